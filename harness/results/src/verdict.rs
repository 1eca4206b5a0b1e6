//! How a benchmark ended.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Whether a benchmark or batch succeeded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It gave the right answer.
    Success,
    /// It gave a wrong answer, or none.
    Failed,
    /// It is unsupported here, or was never reached.
    #[default]
    Skipped,
}

/// How a benchmark ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Right, bit for bit.
    Exact,
    /// Right but for rounding, within a stated limit.
    Bounded,
    /// It ran, and nothing checked its answer: the smoke test, or another tool's timing.
    Unchecked,
    /// It gave a wrong answer.
    Wrong,
    /// It crashed, hung or returned an error.
    Failed,
    /// The solution cannot run this workload here.
    Unsupported,
    /// An interrupted run never reached it.
    NotRun,
}

impl Verdict {
    /// The verdict that a file means by a status and a [`name`](Self::name). The status decides,
    /// since a right answer can still crash or hang while it is timed.
    pub fn from_stored(status: Status, name: &str) -> Self {
        match (status, name) {
            (Status::Success, "exact") => Self::Exact,
            (Status::Success, "bounded") => Self::Bounded,
            (_, "wrong") => Self::Wrong,
            (Status::Success, _) => Self::Unchecked,
            (Status::Failed, _) => Self::Failed,
            (Status::Skipped, "unsupported") => Self::Unsupported,
            (Status::Skipped, _) => Self::NotRun,
        }
    }

    /// The word that tables and JSON use; empty where there was no check.
    pub fn name(self) -> &'static str {
        match self {
            Self::Exact => "exact",
            Self::Bounded => "bounded",
            Self::Wrong => "wrong",
            Self::Failed => "failed",
            Self::Unsupported => "unsupported",
            Self::Unchecked | Self::NotRun => "",
        }
    }

    /// Whether it counts as a success, a failure or neither.
    pub fn status(self) -> Status {
        match self {
            Self::Exact | Self::Bounded | Self::Unchecked => Status::Success,
            Self::Wrong | Self::Failed => Status::Failed,
            Self::Unsupported | Self::NotRun => Status::Skipped,
        }
    }
}
