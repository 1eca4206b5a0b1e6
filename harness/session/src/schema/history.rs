//! A stored comparison.

use lanebench_results::compare::Comparison;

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
}

impl RunHistory {
    /// Reads a stored comparison, refusing other formats and newer versions.
    pub fn read(path: &std::path::Path) -> crate::Result<Self> {
        versioned::parse(&crate::files::read_text(path)?, path, HISTORY_FORMAT)
    }
}

impl From<Comparison> for RunHistory {
    fn from(comparison: Comparison) -> Self {
        Self {
            format: HISTORY_FORMAT.into(),
            schema_version: SCHEMA_VERSION,
            history_id: comparison.id(),
            baseline_session_id: comparison.baseline,
            candidate_session_id: comparison.candidate,
            session_ids: comparison.sessions,
            comparison_keys: comparison.keys,
            deltas: comparison.deltas,
            thresholds: comparison.thresholds,
            outcomes: comparison.outcomes,
            reasons: comparison.reasons,
            notes: comparison.notes,
        }
    }
}

impl From<RunHistory> for Comparison {
    fn from(history: RunHistory) -> Self {
        Self {
            baseline: history.baseline_session_id,
            candidate: history.candidate_session_id,
            sessions: history.session_ids,
            keys: history.comparison_keys,
            deltas: history.deltas,
            thresholds: history.thresholds,
            outcomes: history.outcomes,
            reasons: history.reasons,
            notes: history.notes,
        }
    }
}
