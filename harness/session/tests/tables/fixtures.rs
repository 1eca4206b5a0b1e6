use lanebench_session::schema::*;
use lanebench_session::table::{Baseline, Record, RenderOptions, ResultTable};

/// A record on `platform`; without a mean, a failure.
pub fn record(platform: &str, backend: &str, size: u32, mean_ms: Option<f64>) -> Record {
    Record {
        platform: platform.into(),
        backend: backend.into(),
        label: format!("h{size}"),
        mean_ms,
        success: mean_ms.is_some(),
        data_kwargs: [("H".into(), size.into())].into(),
        ..Record::default()
    }
}

/// Two solutions at three sizes, with one failure.
pub fn table() -> ResultTable {
    let rows = [
        ("ncnn", 112, Some(8.0)),
        ("sve", 112, Some(2.0)),
        ("ncnn", 56, Some(0.000_123_46)),
        ("sve", 56, Some(0.000_246_92)),
        ("ncnn", 7, None),
        ("sve", 7, Some(1.234_56)),
    ];
    ResultTable::new(rows.map(|(backend, size, mean)| record("g3", backend, size, mean)).into(), "conv")
}

pub fn names(list: &str) -> Vec<String> {
    list.split(',').map(Into::into).collect()
}

pub fn compare_by(condition: &str) -> RenderOptions {
    let compare_by = Some(Baseline::Expression(condition.parse().unwrap()));
    RenderOptions { compare_by, ..RenderOptions::default() }
}

/// The trimmed cells of each line that has any, header included.
pub fn cells(text: &str) -> Vec<Vec<&str>> {
    text.lines()
        .filter(|line| line.contains('|'))
        .map(|line| line.split('|').map(str::trim).collect())
        .collect()
}

/// The cells under `name`, with any best mark as a trailing ` *`.
pub fn column(text: &str, name: &str) -> Vec<String> {
    let rows = cells(text);
    let at =
        rows[0].iter().position(|heading| *heading == name).unwrap_or_else(|| panic!("no {name} in {text}"));
    rows[1..].iter().map(|row| row[at].split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

/// A session from lines of `WORKLOAD SOLUTION PROTOCOL OUTCOME`, where the outcome is milliseconds,
/// `cycles:N`, `wrong` or `unsupported`. A workload's definition is its operator, and each does 2 MFLOP.
pub fn session(device: &str, results: &str) -> BenchmarkSession {
    let mut session = BenchmarkSession { session_id: format!("on-{device}"), ..BenchmarkSession::default() };
    for line in results.trim().lines() {
        let [workload, backend, protocol, outcome] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            panic!("malformed fixture: {line}")
        };
        let op_type = workload.split('/').next().unwrap().into();
        let metadata = WorkloadMetadata { op_type, bytes: Some(100_000), ..WorkloadMetadata::default() };
        let info = ModelInfo {
            precision: "fp32".into(),
            metadata,
            flops_estimate: Some(2_000_000),
            ..ModelInfo::default()
        };
        session.workload.insert(workload.into(), info);

        let keys = [
            ("workload", workload),
            ("backend", backend),
            ("protocol", protocol),
            ("device", device),
            ("batch_size", "1"),
        ];
        let mut result = BenchmarkResult {
            comparison_keys: keys.map(|(key, value)| (key.into(), value.into())).into(),
            status: Status::Success,
            summary: Summary { verdict: Some("exact".into()), ..Summary::default() },
            ..BenchmarkResult::default()
        };
        if let Ok(ms) = outcome.parse::<f64>() {
            result.statistics = [("mean_seconds".into(), ms / 1e3), ("min_seconds".into(), ms / 2e3)].into();
        } else if let Some(cycles) = outcome.strip_prefix("cycles:") {
            let cycles = cycles.parse().unwrap();
            result.primary_metrics.push(Metric::new(
                MetricKind::Estimated,
                ESTIMATED_CYCLES,
                "",
                "cycles",
                "user",
                cycles,
            ));
        } else {
            result.status = if outcome == "wrong" { Status::Failed } else { Status::Skipped };
            result.summary.verdict = Some(outcome.into());
            result.error =
                Some(Failure::new(ErrorClass::Validation, "output[3] differs\nrepeat it with ..."));
        }
        session.results.push(result);
    }
    session
}
