//! Small sessions with chosen timings.

use std::time::Duration;

use lanebench_session::record::{Batch, Benchmark, Ending, Recorder, Row};
use lanebench_session::schema::*;
use lanebench_session::{ScriptedClock, Store, SystemClock};
use serde_json::Value;

pub fn benchmark(workload: &str, solution: &str) -> Benchmark {
    Benchmark::new(workload, solution, "steady")
}

/// A pending record whose workloads are `def/<name>`.
pub fn pending(id: &str, names: impl IntoIterator<Item = impl ToString>) -> BenchmarkSession {
    let workload = |name: String| ModelInfo {
        model_id: format!("def/{name}"),
        name: "def".into(),
        precision: "fp32".into(),
        flops_estimate: Some(2_000),
        metadata: WorkloadMetadata { op_type: "conv2d".into(), sha256: Some(name), ..Default::default() },
        ..Default::default()
    };
    let workloads = names.into_iter().map(|name| workload(name.to_string()));
    let workload = workloads.map(|workload| (workload.model_id.clone(), workload)).collect();
    BenchmarkSession { session_id: id.into(), workload, ..Default::default() }
}

/// Tight samples around `seconds` a call.
pub fn samples(seconds: f64) -> [Batch; 3] {
    [0.999, 1.0, 1.001].map(|share| Batch::measured(100, Duration::from_secs_f64(100.0 * share * seconds)))
}

pub fn record(recorder: &mut Recorder, workload: &str, solution: &str, seconds: f64) {
    recorder.record(benchmark(workload, solution), samples(seconds), Row::passed("exact")).unwrap();
}

/// A finalized session, whose rows `fill` records.
pub fn session(pending: BenchmarkSession, fill: impl FnOnce(&mut Recorder)) -> BenchmarkSession {
    let root = tempfile::tempdir().unwrap();
    let mut recorder = Store::new(root.path()).begin(pending, Vec::new(), &SystemClock).unwrap();
    fill(&mut recorder);
    recorder.finish(Ending::Finished, &ScriptedClock::new([])).unwrap()
}

#[track_caller]
pub fn assert_says<T>(result: lanebench_session::Result<T>, phrases: &[&str]) {
    let message = result.err().expect("it should fail").to_string();
    assert!(phrases.iter().all(|phrase| message.contains(phrase)), "not all of {phrases:?} in: {message}");
}

/// Whether `new` holds all that `old` does. New optional fields need no new version.
pub fn keeps(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            old.iter().all(|(key, old)| new.get(key).is_some_and(|new| keeps(new, old)))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| keeps(new, old))
        }
        _ => new == old,
    }
}
