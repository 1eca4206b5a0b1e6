//! From a session's results to records.

use serde_json::Value;

use super::record::{EMULATED, ESTIMATED};
use super::{Record, ResultTable};
use crate::schema::{BenchmarkResult, BenchmarkSession, ESTIMATED_CYCLES, ModelInfo, Status};

/// Modelled cycles are entered as times at 1 GHz, which also makes GFLOP/s read as FLOP per cycle.
const CYCLES_PER_MS: f64 = 1e6;

impl ResultTable {
    /// One record for each result that was not skipped.
    pub fn from_session(session: &BenchmarkSession) -> Self {
        let records = records_of(session, |status| status != Status::Skipped);
        let first = records.first().map_or("", |record| record.text("op_type"));
        let shared = records.iter().all(|record| record.text("op_type") == first);
        let name = if shared { first.to_owned() } else { String::new() };
        Self::new(records, name)
    }
}

/// The records of the results whose status is `wanted`.
pub(crate) fn records_of(session: &BenchmarkSession, wanted: fn(Status) -> bool) -> Vec<Record> {
    let modelled = session.results.iter().any(|result| cycles(result).is_some());
    let commit = session.system.git_commit.as_ref().map(|commit| {
        format!("{commit:.12}{}", if session.system.git_dirty == Some(true) { "-dirty" } else { "" })
    });
    let unknown = ModelInfo::default();
    let convert = |result: &BenchmarkResult| {
        let workload = session.workload.get(result.key("workload")).unwrap_or(&unknown);
        let metadata = &workload.metadata;
        let success = result.status == Status::Success;
        let cycles = cycles(result);
        let milliseconds = |name| result.statistic(name).filter(|_| success).map(|seconds| seconds * 1e3);
        let mean_ms = cycles.map(|cycles| cycles / CYCLES_PER_MS).or(milliseconds("mean_seconds"));

        let device = Some(result.key("device")).filter(|device| !device.is_empty());
        let mut platform = device.map_or_else(|| session.device(), str::to_owned);
        // A failure has no figure to tell its kind by, and belongs with the rest of its session.
        if cycles.is_some() || modelled && !success {
            let core = platform.trim_start_matches(EMULATED).trim_start_matches(ESTIMATED);
            platform = format!("{ESTIMATED}{core} at 1 GHz");
        }

        let user_tags = session.configuration.tags.iter().map(|(name, value)| format!("{name}:{value}"));
        let tags: Vec<String> = metadata.tags.iter().cloned().chain(user_tags).collect();
        let facts = [
            ("op_type", Some(metadata.op_type.as_str())),
            ("precision", Some(&workload.precision)),
            ("protocol", Some(result.key("protocol"))),
            ("verdict", result.summary.verdict.as_deref()),
            ("algorithm", result.summary.algorithm.as_deref()),
            ("commit", commit.as_deref()),
        ];
        let facts =
            facts.into_iter().filter_map(|(key, text)| entry(key, text.filter(|text| !text.is_empty())));
        let axis = |(name, size): (&String, &i64)| (name.clone(), Value::from(*size));
        let kernel = metadata.constant_axes.iter().map(axis).chain(metadata.scalars.clone()).chain(facts);
        let sizes = [
            entry("flops", workload.flops_estimate),
            entry("bytes", metadata.bytes),
            entry("median_ms", milliseconds("median_seconds")),
            entry("batch_size", result.key("batch_size").parse::<u64>().ok()),
        ];
        let throughput = workload.flops_estimate.zip(mean_ms).map(|(flops, ms)| flops as f64 / ms / 1e6);
        Record {
            platform,
            backend: result.key("backend").into(),
            label: result.key("workload").into(),
            mean_ms,
            std_ms: milliseconds("stdev_seconds"),
            min_ms: milliseconds("min_seconds"),
            throughput: throughput.filter(|rate| rate.is_normal()),
            success,
            error: result.error.as_ref().map(|failure| failure.message.clone()),
            kernel_kwargs: kernel.chain(entry("tags", Some(tags).filter(|tags| !tags.is_empty()))).collect(),
            data_kwargs: metadata.variable_axes.iter().map(axis).chain(sizes.into_iter().flatten()).collect(),
        }
    };
    session.results.iter().filter(|result| wanted(result.status)).map(convert).collect()
}

/// The modelled cycles of a result that was not also timed.
fn cycles(result: &BenchmarkResult) -> Option<f64> {
    result.statistics.is_empty().then(|| result.value(ESTIMATED_CYCLES)).flatten()
}

fn entry(key: &str, value: Option<impl Into<Value>>) -> Option<(String, Value)> {
    Some((key.to_owned(), value?.into()))
}
