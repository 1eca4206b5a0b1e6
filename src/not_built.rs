//! Stands in for a baseline whose cargo feature is off, so that sessions and errors can say so.

use lanebench_ops::{Info, Kernel, Problem, Protocol, Role, Solution, Unsupported};

/// The baseline of the feature with this name.
pub struct NotBuilt(pub &'static str);

impl NotBuilt {
    fn reason(&self) -> Unsupported {
        Unsupported(format!("was not built; enable the cargo feature `{}`", self.0))
    }
}

impl Solution for NotBuilt {
    fn info(&self) -> Info {
        let info = Info::new(format!("baseline-{}", self.0), Role::Baseline);
        Info { family: self.0.into(), version: "none".into(), on_request: true, ..info }
    }

    fn available(&self) -> Result<(), Unsupported> {
        Err(self.reason())
    }

    fn bind(&self, _: &Problem, _: Protocol) -> Result<Box<dyn Kernel>, Unsupported> {
        Err(self.reason())
    }
}
