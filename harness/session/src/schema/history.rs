//! A stored comparison.

use super::*;

models! {
    /// A comparison of two sessions or revisions.
    #[derive(Default)]
    pub struct RunHistory {
        /// Always `lanebench.history`.
        pub format: String,
        /// The version of this model.
        pub schema_version: u32,
        /// `<baseline>..<candidate>`.
        pub history_id: String,
        /// The side compared against.
        pub baseline_session_id: String,
        /// The side under judgement.
        pub candidate_session_id: String,
        /// Every session consulted, oldest first.
        pub session_ids: Vec<String>,
        /// The names of the keys that had to agree.
        pub comparison_keys: Vec<String>,
        /// By result id, then metric name.
        pub deltas: Map<Map<Delta>>,
        /// The relative change allowed, by metric name.
        pub thresholds: Map<f64>,
        /// By result id, then metric name.
        pub outcomes: Map<Map<Outcome>>,
        /// By result id: why it could not be compared, or how the candidate failed.
        pub reasons: Map<String>,
        /// Cautions about the whole comparison.
        pub notes: Vec<String>,
    }

    /// The change in one metric.
    #[derive(Default)]
    pub struct Delta {
        /// The value before.
        pub baseline: f64,
        /// The value after.
        pub candidate: f64,
        /// After less before.
        pub absolute: f64,
        /// That, over the value before.
        pub relative: f64,
        /// The unit of the first three.
        pub unit: String,
        /// The relative change that noise could explain; null if that is unknown.
        pub noise: Option<f64>,
    }

    /// The judgement of one metric of one benchmark.
    #[derive(Copy, Eq, PartialOrd, Ord)]
    pub enum Outcome {
        /// It succeeded before, and fails now.
        Broken,
        /// Worse, beyond both the threshold and the noise.
        Regressed,
        /// Better, beyond both the threshold and the noise.
        Improved,
        /// It failed before, and succeeds now.
        Fixed,
        /// Beyond the threshold, but within the noise.
        Inconclusive,
        /// The two sides did not measure the same thing.
        Incomparable,
        /// Only the candidate has it.
        Added,
        /// Only the baseline has it.
        Removed,
        /// Within the threshold.
        Unchanged,
    }
}

impl RunHistory {
    /// Reads a stored comparison, refusing other formats and newer versions.
    pub fn read(path: &std::path::Path) -> crate::Result<Self> {
        versioned::parse(&crate::files::read_text(path)?, path, HISTORY_FORMAT)
    }
}
