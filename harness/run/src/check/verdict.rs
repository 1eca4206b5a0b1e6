//! What the checker concludes.

use std::fmt;

use lanebench_ops::{Bound, Unsupported};
use serde::{Deserialize, Serialize};

use crate::{ErrorClass, Failure};

/// The outcome of a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// Bit for bit on the exact pass, and within the limits of the real one.
    Exact,
    /// A path that cannot be exact stayed within its own stated bound.
    Bounded,
    /// A wrong output, or an access that a guard caught.
    Wrong,
    /// It cannot run here. This is never a pass.
    Unsupported,
    /// It crashed, hung or returned an error.
    Failed,
}

impl Status {
    /// The word that tables and JSON use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Exact => "exact",
            Self::Bounded => "bounded",
            Self::Wrong => "wrong",
            Self::Unsupported => "unsupported",
            Self::Failed => "failed",
        }
    }

    /// Whether the solution may be timed.
    pub fn passed(self) -> bool {
        matches!(self, Self::Exact | Self::Bounded)
    }

    /// The status of a solution that ended in `failure`.
    pub fn of(failure: &Failure) -> Self {
        match failure.class {
            ErrorClass::Configuration => Self::Unsupported,
            ErrorClass::Validation => Self::Wrong,
            _ => Self::Failed,
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The outcome for one solution under one protocol.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// The outcome.
    pub status: Status,
    /// The seed of the inputs.
    pub seed: u64,
    /// The algorithm that ran.
    pub algorithm: Option<String>,
    /// The bound that a `bounded` solution was held to.
    pub bound: Option<Bound>,
    /// On the real pass, the largest error of an element, as a share of the output's RMS.
    pub largest_error: Option<f64>,
    /// On the real pass, the RMS error, as a share of the output's RMS.
    pub rms_error: Option<f64>,
    /// The SVE vector length at which it ran. A verdict says nothing about other lengths.
    pub sve_bits: Option<usize>,
    /// Why it did not pass.
    pub error: Option<Failure>,
}

impl Verdict {
    /// `exact`, or else whatever `error` implies.
    pub fn new(error: Option<Failure>, seed: u64) -> Self {
        let status = error.as_ref().map_or(Status::Exact, Status::of);
        Self {
            status,
            seed,
            algorithm: None,
            bound: None,
            largest_error: None,
            rms_error: None,
            sve_bits: None,
            error,
        }
    }

    /// The verdict on what cannot run here.
    pub fn unsupported(reason: Unsupported, seed: u64) -> Self {
        Self::new(Some(Failure { class: ErrorClass::Configuration, message: reason.0 }), seed)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.status)?;
        match (&self.error, &self.bound, &self.algorithm) {
            (Some(error), ..) if self.status == Status::Unsupported => write!(f, " ({})", error.message),
            (None, Some(bound), _) => write!(f, " ({})", bound.reason),
            (None, None, Some(algorithm)) => write!(f, " ({algorithm})"),
            _ => Ok(()),
        }
    }
}
