//! The result table: one flat record per timing, from any number of sessions and machines.
//!
//! Ratios, best marks, means and plotted points stay within one [`Scope`] unless the caller
//! names `platform` or `protocol` as the thing to compare. Estimates never meet measurements.
//!
//! ```
//! use lanebench_session::table::{Record, RenderOptions, ResultTable};
//!
//! let timing = |backend: &str, mean_ms| Record {
//!     platform: "graviton3".into(),
//!     backend: backend.into(),
//!     label: "stem".into(),
//!     mean_ms: Some(mean_ms),
//!     success: true,
//!     ..Record::default()
//! };
//! let table = ResultTable::new(vec![timing("ncnn", 3.0), timing("sve", 1.5)], "conv2d");
//! assert_eq!(table.fastest(None).unwrap().backend, "sve");
//!
//! let options = RenderOptions {
//!     vary_by: vec!["backend".into()],
//!     speedup_vs: Some("ncnn".into()),
//!     ..RenderOptions::default()
//! };
//! assert!(table.render(&options)?.ends_with("2.00x    *\n"));
//! # Ok::<(), lanebench_session::table::TableError>(())
//! ```

mod column;
mod convert;
mod csv;
mod expression;
mod file;
mod grid;
mod record;
mod render;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use column::{Cell, Row};
pub(crate) use column::{Column, Columns, Role};
pub(crate) use convert::records_of;
pub use csv::CsvRows;
pub use expression::Expression;
pub use file::Format;
pub use grid::Grid;
pub(crate) use grid::printable;
pub use record::{Record, Scope};
pub use render::{Baseline, RenderOptions};

/// Why a table could not be printed or plotted.
#[derive(Debug, thiserror::Error)]
pub enum TableError {
    /// An option names a column that the table does not have.
    #[error("there is no column `{name}`; the columns are {}", valid.join(", "))]
    UnknownColumn {
        /// The name asked for.
        name: String,
        /// The names that exist.
        valid: Vec<String>,
    },
    /// An expression does not parse.
    #[error("at character {position} of the expression: {problem}")]
    Syntax {
        /// Counted in characters, from 1.
        position: usize,
        /// What was expected there.
        problem: String,
    },
    /// The options cannot be applied to these records.
    #[error("{0}")]
    Options(String),
}

/// Named records, in insertion order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ResultTable {
    #[serde(default)]
    primitive_name: String,
    records: Vec<Record>,
}

impl ResultTable {
    /// A table of `records`, called `name` (which may be empty).
    pub fn new(records: Vec<Record>, name: impl Into<String>) -> Self {
        Self { primitive_name: name.into(), records }
    }

    /// Concatenates tables without removing repeats. The name is kept only if all agree.
    pub fn merge(tables: impl IntoIterator<Item = Self>) -> Self {
        let join = |mut all: Self, next: Self| {
            if all.primitive_name != next.primitive_name {
                all.primitive_name.clear();
            }
            all.records.extend(next.records);
            all
        };
        tables.into_iter().reduce(join).unwrap_or_default()
    }

    /// The table's name: for a session, the operator that all its records share.
    pub fn name(&self) -> &str {
        &self.primitive_name
    }

    /// Changes the name.
    pub fn set_name(&mut self, name: impl Into<String>) {
        self.primitive_name = name.into();
    }

    /// The records, in insertion order.
    pub fn records(&self) -> &[Record] {
        &self.records
    }

    /// Renames a platform, and returns how many records that changed. An `emulated:` or
    /// `estimated:` prefix survives, so that no such figure can pass as a measurement.
    pub fn rename_platform(&mut self, old: &str, new: &str) -> usize {
        rename_platform(&mut self.records, old, new)
    }

    /// Keeps the records that `keep` accepts.
    pub fn retain(&mut self, keep: impl Fn(&Record) -> bool) {
        self.records.retain(keep);
    }

    /// Keeps the records that satisfy `condition`.
    pub fn retain_where(&mut self, condition: &Expression) -> Result<(), TableError> {
        let columns = Columns::of(&self.records);
        condition.check(&columns)?;
        condition.retain(&columns, &mut self.records);
        Ok(())
    }

    /// The successful record with the least mean, the first on a tie, among those with exactly
    /// this `label` if one is given. It looks across scopes; [`Self::fastest_per_scope`] does not.
    pub fn fastest(&self, label: Option<&str>) -> Option<&Record> {
        least_mean(self.labelled(label))
    }

    /// What [`Self::fastest`] gives for each machine and protocol alone. Emulators have none.
    pub fn fastest_per_scope(&self, label: Option<&str>) -> Self {
        let scopes = group(self.labelled(label).filter(|record| !record.scope().is_emulated()), |record| {
            record.scope()
        });
        Self::new(scopes.into_values().filter_map(least_mean).cloned().collect(), self.name())
    }

    /// The table as a JSON object with the keys `primitive_name` and `records`.
    pub fn to_dict(&self) -> Value {
        serde_json::json!(self)
    }

    /// The inverse of [`Self::to_dict`].
    pub fn from_dict(dict: Value) -> Result<Self, serde_json::Error> {
        serde_json::from_value(dict)
    }

    fn labelled(&self, label: Option<&str>) -> impl Iterator<Item = &Record> {
        self.records.iter().filter(move |record| label.is_none_or(|label| record.label == label))
    }
}

pub(crate) fn rename_platform(records: &mut [Record], old: &str, new: &str) -> usize {
    let prefix = [record::EMULATED, record::ESTIMATED].into_iter().find(|kind| old.starts_with(kind));
    let prefix = prefix.unwrap_or_default();
    let new = format!("{prefix}{}", new.strip_prefix(prefix).unwrap_or(new));
    let named = records.iter_mut().filter(|record| record.platform == old);
    named.map(|record| record.platform.clone_from(&new)).count()
}

fn least_mean<'a>(records: impl IntoIterator<Item = &'a Record>) -> Option<&'a Record> {
    let timed = records.into_iter().filter_map(|record| Some((record.mean()?, record)));
    timed.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, record)| record)
}

/// Collects `items` by `key`, with groups and their members in order of appearance.
pub(crate) fn group<T, K: std::hash::Hash + Eq>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> IndexMap<K, Vec<T>> {
    let mut groups = IndexMap::<K, Vec<T>>::new();
    for item in items {
        groups.entry(key(&item)).or_default().push(item);
    }
    groups
}
