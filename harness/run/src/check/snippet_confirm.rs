//! Decides whether a snippet means what the contract computes, by running it.

use std::collections::HashMap;

use lanebench_catalog::Scope;
use lanebench_ops::{Problem, Reference};

use super::{Checker, Python, Status, snippet_sizes};
use crate::Failure;

/// Runs snippets at their workloads' sizes and at others.
pub struct Confirmer<'a> {
    python: Python,
    reference: &'a dyn Reference,
    seed: u64,
    /// What the other sizes showed. Workloads that differ only in size share it.
    at_other_sizes: HashMap<String, Result<Scope, Failure>>,
}

impl<'a> Confirmer<'a> {
    /// A confirmer whose inputs come from `seed`.
    pub fn new(python: Python, reference: &'a dyn Reference, seed: u64) -> Self {
        Self { python, reference, seed, at_other_sizes: HashMap::new() }
    }

    /// The sizes for which the snippet of `problem` is confirmed, or why it is not.
    pub fn confirm(&mut self, problem: &Problem) -> Result<Scope, Failure> {
        self.compare(problem)?;
        let key = problem.case.confirmation(Scope::AnySize);
        if !self.at_other_sizes.contains_key(&key) {
            let outcome = self.try_other_sizes(problem);
            self.at_other_sizes.insert(key.clone(), outcome);
        }
        self.at_other_sizes[&key].clone()
    }

    fn try_other_sizes(&mut self, problem: &Problem) -> Result<Scope, Failure> {
        let mut scope = Scope::AnySize;
        for other in snippet_sizes::others(problem) {
            let Err(mut failure) = self.compare(&other) else { continue };
            if Status::of(&failure) == Status::Wrong {
                let case = &other.case;
                let sizes = case.definition.open_axes().map(|axis| format!("{axis} = {}", case.axes[axis]));
                let sizes = Vec::from_iter(sizes).join(", ");
                failure.message += &format!("\n  with {sizes}, which the definition also allows");
                return Err(failure);
            }
            // Where a snippet raises, it states no other operation. But nothing is then known of unlisted sizes.
            scope = Scope::ListedSize;
        }
        Ok(scope)
    }

    fn compare(&mut self, problem: &Problem) -> Result<(), Failure> {
        Checker::new(problem, self.reference, self.seed).check_snippet(&mut self.python)
    }
}
