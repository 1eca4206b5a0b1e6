//! Criterion's directory as a source of sessions.

use std::fs;
use std::path::Path;

use lanebench_session::criterion::{self, Figures, LATEST};
use lanebench_session::record::{Batch, Row};
use lanebench_session::schema::*;
use lanebench_session::{Store, SystemClock};
use serde_json::json;

use crate::support::*;

/// Writes what Criterion would for two batches of 4 calls, and returns their directory.
fn save(home: &Path, group: &str, baseline: &str, times: [f64; 2]) -> String {
    let directory = criterion::directory_name(group, "kernel/steady");
    let folder = home.join(&directory).join(baseline);
    let estimate =
        json!({"point_estimate": 1, "confidence_interval": {"lower_bound": 900, "upper_bound": 1100}});
    let files = [
        ("benchmark.json", json!({"group_id": group, "function_id": "kernel/steady", "value_str": null})),
        ("sample.json", json!({"sampling_mode": "Flat", "iters": [4.0, 4.0], "times": times})),
        ("estimates.json", json!({"mean": estimate, "slope": null})),
    ];
    fs::create_dir_all(&folder).unwrap();
    files.iter().for_each(|(name, contents)| fs::write(folder.join(name), contents.to_string()).unwrap());
    directory
}

/// A run whose warm-up ends on the size of its samples, saved as `new` and as `main`.
fn bench(home: &Path, names: &[&str], whole: bool, times: [f64; 2]) -> BenchmarkSession {
    session(pending("run", names), |recorder| {
        for workload in names.iter().map(|name| format!("def/{name}")) {
            save(home, &workload, "main", [4e3, 8e3]);
            let figures = Figures::read(home, &save(home, &workload, LATEST, [4e3, 8e3]), LATEST).unwrap().1;
            let batches = [(1, 9e3), (2, 9e3), (4, times[0]), (4, times[1])];
            let batches =
                batches.map(|(calls, nanoseconds)| Batch { calls, nanoseconds, ..Default::default() });
            let row = Row { criterion: Some(figures), ..Row::passed("exact") };
            recorder.record(benchmark(&workload, "kernel"), batches, row).unwrap();
        }
        recorder.label_criterion_files(home, Some("main"), whole).unwrap();
    })
}

fn workloads(home: &Path, baseline: &str) -> Vec<String> {
    criterion::load(home, baseline)
        .unwrap()
        .results
        .iter()
        .map(|result| result.key("workload").into())
        .collect()
}

#[test]
fn warm_up_is_kept_apart_and_stale_files_fail() {
    let home = tempfile::tempdir().unwrap();
    let session = bench(home.path(), &["a"], true, [4e3, 8e3]);
    let ids = Vec::from_iter(
        session.runs.iter().map(|run| run.execution_id.strip_prefix("def/a/kernel/steady/").unwrap()),
    );
    assert_eq!(ids, ["warmup/0/0", "warmup/1/0", "measurement/0/0", "measurement/1/0"]);
    let result = &session.results[0];
    assert_eq!(
        (result.statistic("mean_seconds"), result.statistic("mean_ci_low_seconds")),
        (Some(1.5e-6), Some(9e-7))
    );
    assert!(result.metric("latency_p99_seconds").unwrap().display_name.contains("batch means"));

    let stale = &bench(home.path(), &["a"], true, [4e3, 8001.0]).results[0];
    assert_eq!((stale.status, stale.error.as_ref().unwrap().class), (Status::Failed, ErrorClass::Validation));
}

#[test]
fn leftovers_are_neither_fatal_nor_passed_off_as_new() {
    let home = tempfile::tempdir().unwrap();
    let home = home.path();
    bench(home, &["a", "b", "c"], true, [4e3, 8e3]);
    fs::remove_file(home.join("def_b/kernel_steady/new/benchmark.json")).unwrap();
    bench(home, &["a"], false, [4e3, 8e3]);
    assert_eq!(workloads(home, LATEST), ["def/a"]);
    assert_eq!(workloads(home, "main"), ["def/a", "def/b", "def/c"]);
    bench(home, &["a", "b"], true, [4e3, 8e3]);
    assert_eq!(workloads(home, "main"), ["def/a", "def/b"]);

    fs::write(home.join("def_a/kernel_steady/new/sample.json"), r#"{"sampling_mode":"Fl"#).unwrap();
    assert_says(criterion::load(home, LATEST), &["def_a/kernel_steady/new/sample.json", "EOF"]);
    fs::remove_file(home.join("def_a/kernel_steady/main/estimates.json")).unwrap();
    assert_says(criterion::load(home, "main"), &["def_a/kernel_steady/main/estimates.json"]);
}

#[test]
fn a_bare_directory_converts_with_a_warning() {
    let folder = tempfile::tempdir().unwrap();
    let (home, store) = (folder.path().join("criterion"), Store::new(folder.path().join("store")));
    assert_says(store.import(&home, LATEST, "", &SystemClock), &["no Criterion results"]);
    let long = format!("def/{}", "x".repeat(80));
    save(&home, &long, LATEST, [4e3, 8e3]);
    fs::create_dir_all(home.join("old/kernel/new")).unwrap();

    let session = store.import(&home, LATEST, "bare", &SystemClock).unwrap();
    assert_eq!(Vec::from_iter(session.results.iter().map(|result| result.key("workload"))), [long]);
    assert_eq!((session.status, session.device()), (SessionStatus::Completed, "unknown".into()));
    assert!(session.runs.iter().all(|run| run.started_at.is_none() && run.phase == Phase::Measurement));
    assert_eq!(
        (session.diagnostics[0].severity, &session.results[0].summary.verdict),
        (Severity::Warning, &None)
    );
}

#[test]
fn ids_that_would_share_a_directory_get_their_own() {
    let long = |end| format!("{}/{end}", "d".repeat(70));
    let ids = [long("a"), long("b"), "x_y/z".into(), "x/y_z".into(), format!("other/{}", "u".repeat(70))];
    let names = criterion::group_names(&ids);
    let directories = std::collections::HashSet::<_>::from_iter(
        names.iter().map(|name| criterion::directory_name(name, "f")),
    );
    assert_eq!((directories.len(), &names[4]), (ids.len(), &ids[4]));
}
