use std::sync::Arc;

use lanebench_report::table::{Baseline, Record, RenderOptions, ResultTable};
use lanebench_results::{Cost, Measurement, Method, Role, Source, Time, Verdict, Workload};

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

/// Stands in for a stored session.
#[derive(Clone)]
pub struct Session {
    pub results: Vec<Measurement>,
    pub cautions: Vec<String>,
}

impl Session {
    pub fn edit_workload(&mut self, id: &str, edit: impl Fn(&mut Workload)) {
        let results = self.results.iter_mut().filter(|result| result.workload.id == id);
        results.for_each(|result| edit(Arc::make_mut(&mut result.workload)));
    }
}

impl Source for Session {
    fn name(&self) -> &str {
        "session"
    }

    fn description(&self) -> String {
        String::new()
    }

    fn cautions(&self) -> Vec<String> {
        self.cautions.clone()
    }

    fn chosen_baseline(&self) -> Option<&str> {
        None
    }

    fn measurements(&self) -> Vec<Measurement> {
        self.results.clone()
    }
}

/// A session from lines of `WORKLOAD SOLUTION PROTOCOL OUTCOME`, where the outcome is milliseconds or
/// cycles, `wrong` or `unsupported`. A workload's definition is its operator, and each does 2 MFLOP.
pub fn session(platform: &str, results: &str) -> Session {
    Session {
        results: results.trim().lines().map(|line| measurement(platform, line)).collect(),
        cautions: Vec::new(),
    }
}

fn measurement(platform: &str, line: &str) -> Measurement {
    let [id, solution, protocol, outcome] = line.split_whitespace().collect::<Vec<_>>()[..] else {
        panic!("malformed fixture: {line}")
    };
    let workload = Workload {
        id: id.into(),
        op_type: id.split('/').next().unwrap().into(),
        precision: "fp32".into(),
        flops: Some(2_000_000),
        bytes: Some(100_000),
        batch_size: Some(1),
        ..Workload::default()
    };
    let (method, _) = Method::split_platform(platform);
    let amount = outcome.parse::<f64>().ok();
    let time = amount.map(|mean_ms| Time { mean_ms, min_ms: Some(mean_ms / 2.0), ..Time::default() });
    Measurement {
        workload: Arc::new(workload),
        role: Role::from_name(solution),
        protocol: protocol.into(),
        platform: platform.into(),
        verdict: match outcome {
            "wrong" => Verdict::Wrong,
            "unsupported" => Verdict::Unsupported,
            _ => Verdict::Exact,
        },
        error: amount.is_none().then(|| "output[3] differs\nrepeat it with ...".into()),
        cost: Cost::new(method, time, amount),
        throughput: amount.map(|amount| if method == Method::Modelled { 2e6 } else { 2.0 } / amount),
        ..Measurement::timed(id, solution, 0.0)
    }
}
