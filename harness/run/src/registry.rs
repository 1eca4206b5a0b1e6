//! The solutions that an executable holds.

use lanebench_ops::{Problem, Reference, Solution};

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
        self.solutions.iter().map(Box::as_ref).find(|solution| solution.info().name == name).ok_or_else(
            || {
                let names: Vec<String> = self.solutions.iter().map(|solution| solution.info().name).collect();
                format!("no solution is named `{name}`; this build has {}", names.join(", "))
            },
        )
    }

    /// The solutions in `names`, in the registry's order; with no names, all that run by default.
    pub fn select(&self, names: &[String]) -> Result<Vec<&dyn Solution>, String> {
        names.iter().try_for_each(|name| self.find(name).map(drop))?;
        let is_chosen = |solution: &&dyn Solution| {
            let info = solution.info();
            if names.is_empty() { !info.on_request } else { names.contains(&info.name) }
        };
        Ok(self.solutions.iter().map(Box::as_ref).filter(is_chosen).collect())
    }

    /// As [`Registry::select`], but the reference is not checked against itself unless it is named.
    pub fn select_for_test(&self, names: &[String]) -> Result<Vec<&dyn Solution>, String> {
        let mut solutions = self.select(names)?;
        solutions
            .retain(|solution| !names.is_empty() || solution.info().role != lanebench_ops::Role::Reference);
        Ok(solutions)
    }

    /// As [`Registry::select_for_test`], with the reference too where it is the baseline of `problem`.
    pub fn select_for(&self, problem: &Problem, names: &[String]) -> Result<Vec<&dyn Solution>, String> {
        if problem.contract().reference_is_baseline() {
            self.select(names)
        } else {
            self.select_for_test(names)
        }
    }
}
