//! One row of the result table, and what it may be compared with.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

/// Starts the platform of a timing taken under an emulator.
pub(super) const EMULATED: &str = "emulated:";
/// Starts the platform of modelled cycles.
pub(super) const ESTIMATED: &str = "estimated:";

/// One timing of one solution on one workload.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// The machine. It starts with `emulated:` under an emulator, and with `estimated:` for
    /// modelled cycles, whose times are those of a 1 GHz clock: one millisecond is a million cycles.
    pub platform: String,
    /// The solution.
    pub backend: String,
    /// The workload.
    pub label: String,
    /// Mean time of a call, in milliseconds.
    #[serde(deserialize_with = "finite")]
    pub mean_ms: Option<f64>,
    /// Standard deviation of the samples, in milliseconds.
    #[serde(default, deserialize_with = "finite")]
    pub std_ms: Option<f64>,
    /// The fastest sample, in milliseconds.
    #[serde(default, deserialize_with = "finite")]
    pub min_ms: Option<f64>,
    /// GFLOP/s, counting the operations of the direct algorithm.
    #[serde(default, deserialize_with = "finite")]
    pub throughput: Option<f64>,
    /// Whether the result was right and was timed.
    #[serde(default = "assume_success")]
    pub success: bool,
    /// Why not.
    #[serde(default)]
    pub error: Option<String>,
    /// Constant axes, scalar inputs, and facts about the run such as `protocol` and `verdict`.
    #[serde(default)]
    pub kernel_kwargs: BTreeMap<String, Value>,
    /// Variable axes, `median_ms`, and the workload's `batch_size`, `flops` and `bytes`.
    #[serde(default)]
    pub data_kwargs: BTreeMap<String, Value>,
}

/// brainevent writes `NaN` for the timings of a failure.
fn finite<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    Ok(Option::<f64>::deserialize(deserializer)?.filter(|number| number.is_finite()))
}

fn assume_success() -> bool {
    true
}

impl Record {
    /// The value under `key` in either map.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.kernel_kwargs.get(key).or_else(|| self.data_kwargs.get(key))
    }

    /// The machine and protocol of this timing.
    pub fn scope(&self) -> Scope<'_> {
        Scope { platform: &self.platform, protocol: self.text("protocol") }
    }

    /// The tags of the definition, the workload and the session.
    pub fn tags(&self) -> impl Iterator<Item = &str> {
        self.get("tags").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
    }

    /// `exact`, `bounded`, `wrong` or `failed`; empty for a success that was not checked.
    pub fn verdict(&self) -> &str {
        match self.text("verdict") {
            // A right answer can still crash or hang while it is timed.
            "" | "exact" | "bounded" if !self.success => "failed",
            verdict => verdict,
        }
    }

    /// The mean, if it counts: a failure's never does.
    pub fn mean(&self) -> Option<f64> {
        self.mean_ms.filter(|_| self.success)
    }

    /// The median where there is one, since a single interrupted sample cannot move it; else the mean.
    pub fn typical_ms(&self) -> Option<f64> {
        self.mean().map(|mean| self.get("median_ms").and_then(Value::as_f64).unwrap_or(mean))
    }

    /// The throughput at [`Self::typical_ms`].
    pub fn typical_throughput(&self) -> Option<f64> {
        Some(self.throughput? * (self.mean()? / self.typical_ms()?)).filter(|rate| rate.is_finite())
    }

    /// How many times faster this is than `baseline`, by `time`: [`Self::mean`] or [`Self::typical_ms`].
    /// There is no such figure for a failure, under emulation, or between an estimate and a measurement.
    pub fn speedup_over(&self, baseline: &Self, time: fn(&Self) -> Option<f64>) -> Option<f64> {
        let (ours, theirs) = (self.scope(), baseline.scope());
        let comparable =
            !ours.is_emulated() && !theirs.is_emulated() && ours.is_estimated() == theirs.is_estimated();
        Some(time(baseline)? / time(self)?).filter(|ratio| comparable && ratio.is_normal() && *ratio > 0.0)
    }

    /// The text under `key`, or nothing.
    pub(crate) fn text(&self, key: &str) -> &str {
        self.get(key).and_then(Value::as_str).unwrap_or_default()
    }
}

/// The timings that may be compared without being asked: one machine, one protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Scope<'a> {
    /// As [`Record::platform`].
    pub platform: &'a str,
    /// `oneshot` or `steady`; empty in tables from elsewhere.
    pub protocol: &'a str,
}

impl Scope<'_> {
    /// Whether the times are an emulator's, which say nothing about speed.
    pub fn is_emulated(&self) -> bool {
        self.platform.starts_with(EMULATED)
    }

    /// Whether the times stand for modelled cycles.
    pub fn is_estimated(&self) -> bool {
        self.platform.starts_with(ESTIMATED)
    }
}

impl fmt::Display for Scope<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.protocol {
            "" => f.write_str(self.platform),
            protocol => write!(f, "{}, {protocol}", self.platform),
        }
    }
}
