//! What `lanebench test --snippets` says about definitions' own snippets.

use std::fmt;

use lanebench_run::{Failure, Status};

/// How a workload's snippet compared with the reference, if it was run.
#[derive(Default)]
pub struct Snippet(pub Option<Result<(), Failure>>);

impl Snippet {
    pub fn word(&self) -> &'static str {
        match self.0.as_ref().map(|result| result.as_ref().map_err(Status::of)) {
            Some(Ok(())) => "agrees",
            Some(Err(Status::Wrong)) => "differs",
            None | Some(Err(Status::Unsupported)) => "not run",
            Some(Err(_)) => "failed",
        }
    }

    /// Why it does not agree.
    pub fn failure(&self) -> Option<&Failure> {
        self.0.as_ref()?.as_ref().err().filter(|failure| Status::of(failure) != Status::Unsupported)
    }
}

/// Counts workloads.
#[derive(Default)]
pub struct SnippetTally {
    is_asked_for: bool,
    agreed: usize,
    failed: usize,
    total: usize,
}

impl SnippetTally {
    pub fn new(is_asked_for: bool) -> Self {
        Self { is_asked_for, ..Self::default() }
    }

    pub fn add(&mut self, snippet: &Snippet) {
        self.agreed += usize::from(matches!(snippet.0, Some(Ok(()))));
        self.failed += usize::from(snippet.failure().is_some());
        self.total += 1;
    }

    pub fn is_fine(&self) -> bool {
        self.failed == 0
    }
}

impl fmt::Display for SnippetTally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { is_asked_for: true, agreed, failed, total } = self else {
            return f.write_str("snippets: not run; --snippets compares them with the reference");
        };
        write!(
            f,
            "snippets: {agreed} workloads agree with the reference, {failed} do not, {} not run",
            total - agreed - failed
        )
    }
}
