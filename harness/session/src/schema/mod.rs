//! Version 1 of the stored models. `docs/session.schema.json` is generated from these types.
//!
//! Durations are in seconds unless a name says otherwise, and what is unknown is `None`.

mod configuration;
mod history;
mod machine;
mod metric;
mod result;
mod session;
mod versioned;

pub use configuration::*;
pub use history::*;
pub use jiff::Timestamp;
pub use lanebench_results::Status;
pub use lanebench_results::compare::{Delta, MetricKind, Outcome};
pub use machine::*;
pub use metric::*;
pub use result::*;
pub use session::*;
pub use versioned::{HISTORY_FORMAT, SCHEMA_VERSION, SESSION_FORMAT};

/// A map whose keys are written in sorted order.
pub type Map<T> = std::collections::BTreeMap<String, T>;

/// A JSON object whose keys are written in sorted order.
pub type Object = Map<serde_json::Value>;

/// Text that is usually a constant, and so costs no allocation.
pub type Text = std::borrow::Cow<'static, str>;

/// Declares stored types, with the derives that they all share.
macro_rules! models {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "snake_case")]
        $item
    )*};
}
pub(crate) use models;

lanebench_results::display_as_stored!(
    SessionStatus,
    ErrorClass,
    Basis,
    Phase,
    Severity,
    SourceKind,
    Profiler,
    ReportFormat
);
