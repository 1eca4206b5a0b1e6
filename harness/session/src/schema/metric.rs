//! One named figure, with its unit and origin.

use super::*;

/// The name of the metric that comparisons judge by default.
pub const MEDIAN_LATENCY: &str = "latency_median_seconds";
/// The name of the metric that holds modelled cycles.
pub const ESTIMATED_CYCLES: &str = "estimated_cycles_per_call";

models! {
    /// One named figure.
    pub struct Metric {
        /// Its stable name.
        pub name: Text,
        /// Its name for people.
        pub display_name: Text,
        /// Its unit.
        pub unit: Text,
        /// Null exactly when it is unavailable.
        pub value: Option<MetricValue>,
        /// How it was obtained.
        pub kind: MetricKind,
        /// `backend:<name>`, `profiler:<name>`, `provider:<name>` or `user`.
        pub source: Text,
        /// Which way is better, if either.
        pub higher_is_better: Option<bool>,
        /// What an estimate rests on, or why the value is unavailable.
        pub assumptions: Vec<Text>,
        /// The workload's data type.
        pub precision: Option<String>,
        /// `basis` and `emulated`; for aggregates, `backend`, `protocol` and `count`.
        pub tags: std::collections::BTreeMap<Text, Text>,
    }

    /// A metric's value.
    #[serde(untagged)]
    pub enum MetricValue {
        /// A finite number.
        Number(f64),
        /// Only for metadata.
        Text(String),
    }
}

impl Metric {
    /// A metric for which lower is better. It is unavailable if `value` is not finite.
    pub fn new(
        kind: MetricKind,
        name: impl Into<Text>,
        display_name: impl Into<Text>,
        unit: impl Into<Text>,
        source: impl Into<Text>,
        value: f64,
    ) -> Self {
        let metric = Self {
            name: name.into(),
            display_name: display_name.into(),
            unit: unit.into(),
            value: Some(MetricValue::Number(value)),
            kind,
            source: source.into(),
            higher_is_better: Some(false),
            assumptions: Vec::new(),
            precision: None,
            tags: Default::default(),
        };
        if value.is_finite() { metric } else { metric.unavailable("the value is not finite") }
    }

    /// Marks higher values as better.
    pub fn higher_is_better(self) -> Self {
        Self { higher_is_better: Some(true), ..self }
    }

    /// Adds assumptions.
    pub fn assuming(mut self, assumptions: impl IntoIterator<Item = impl Into<Text>>) -> Self {
        self.assumptions.extend(assumptions.into_iter().map(Into::into));
        self
    }

    /// Replaces the value with the reason that there is none.
    pub fn unavailable(self, reason: impl Into<Text>) -> Self {
        Self { value: None, kind: MetricKind::Unavailable, assumptions: vec![reason.into()], ..self }
    }

    /// The value, if it is a number.
    pub fn number(&self) -> Option<f64> {
        match self.value {
            Some(MetricValue::Number(number)) => Some(number),
            _ => None,
        }
    }
}
