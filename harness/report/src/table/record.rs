//! One row of the result table, in the shape that brainevent gives it.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

/// One timing of one solution on one workload.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// The machine. It starts with `emulated:` under an emulator, and with `estimated:` for
    /// modelled cycles, which are under the key `cycles` and have no times.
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
    /// GFLOP/s, or FLOP per cycle if modelled, counting the operations of the direct algorithm.
    #[serde(default, deserialize_with = "finite")]
    pub throughput: Option<f64>,
    /// Whether the result was right and was timed.
    #[serde(default = "assume_success")]
    pub success: bool,
    /// Why not.
    #[serde(default)]
    pub error: Option<String>,
    /// Constant axes, scalar inputs, and facts about the run such as `protocol`, `cache`, `role` and `verdict`.
    #[serde(default)]
    pub kernel_kwargs: BTreeMap<String, Value>,
    /// Variable axes, `median_ms` or `cycles`, and the workload's `batch_size`, `flops` and `bytes`.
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

    /// The tags of the definition, the workload and the session.
    pub fn tags(&self) -> impl Iterator<Item = &str> {
        self.get("tags").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
    }
}
