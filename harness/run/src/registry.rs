//! The solutions that an executable holds.

use lanebench_ops::{Problem, Reference, Solution};

use crate::{Choice, Part, Purpose};

/// The reference, and every solution that can be named.
pub struct Registry {
    /// Defines the right answers.
    pub reference: Box<dyn Reference>,
    /// In the order in which results list them.
    pub solutions: Vec<Box<dyn Solution>>,
}

impl Registry {
    /// Adds a solution.
    pub fn with(mut self, solution: impl Solution + 'static) -> Self {
        self.solutions.push(Box::new(solution));
        self
    }

    /// The solution called `name`. The error lists the choices.
    pub fn find(&self, name: &str) -> Result<&dyn Solution, String> {
        Ok(self.select(&[name.into()])?[0])
    }

    /// The solutions that `choice` picks.
    pub fn choose(&self, choice: Choice) -> Result<Vec<&dyn Solution>, String> {
        let offered = self.solutions.iter().map(|solution| (solution.as_ref(), solution.info().into()));
        choice.pick(offered, "this build")
    }

    /// The solutions in `names`, in the registry's order; with no names, all that run by default.
    pub fn select(&self, names: &[String]) -> Result<Vec<&dyn Solution>, String> {
        self.choose(Choice::named(names))
    }

    /// As [`Registry::select`], but the reference is not checked against itself unless it is named.
    pub fn select_for_test(&self, names: &[String]) -> Result<Vec<&dyn Solution>, String> {
        self.select_to_check(None, names)
    }

    /// As [`Registry::select_for_test`], with the reference too where it is the baseline of `problem`.
    pub fn select_for(&self, problem: &Problem, names: &[String]) -> Result<Vec<&dyn Solution>, String> {
        self.select_to_check(Some(problem), names)
    }

    fn select_to_check(
        &self,
        problem: Option<&Problem>,
        names: &[String],
    ) -> Result<Vec<&dyn Solution>, String> {
        let choice = Choice::named(names);
        let mut solutions = self.choose(choice)?;
        solutions
            .retain(|solution| choice.part(&solution.info().into(), Purpose::Check, problem) == Part::Runs);
        Ok(solutions)
    }
}
