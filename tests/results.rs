//! `lanebench show`, `export`, `plot` and `report`.

mod user;

use std::time::Duration;

use lanebench_session::record::{Batch, Benchmark, Row};
use lanebench_session::schema::BenchmarkSession;
use lanebench_session::{Store, SystemClock, config};
use serde_json::{Value, json};
use user::User;

/// A user with a session for each `(id, machine, milliseconds of rust-sve)`. ncnn always takes 8.
fn with_sessions(sessions: &[(&str, &str, u64)]) -> User {
    let user = User::new();
    let store = Store::new(config::sessions_in(&user.folder().join(".lanebench")));
    for &(id, machine, sve) in sessions {
        let mut session = BenchmarkSession { session_id: id.into(), ..BenchmarkSession::default() };
        session.configuration.device.name = Some(machine.into());
        let mut recorder = store.begin(session, Vec::new(), &SystemClock).unwrap();
        for (solution, ms) in [("baseline-ncnn", 8), ("rust-sve", sve)] {
            let batch = Batch::measured(1, Duration::from_millis(ms));
            recorder
                .record(Benchmark::new("conv/a", solution, "steady"), [batch], Row::passed("exact"))
                .unwrap();
        }
        recorder.finish(Default::default(), &SystemClock).unwrap();
    }
    user
}

#[test]
fn show_summarises_the_latest_session_or_prints_the_table() {
    let user = with_sessions(&[("a", "g3", 4), ("b", "g3", 2)]);
    let summary = user.ok("show");
    assert!(summary.starts_with("b: ") && summary.contains("4.00x (1)"), "{summary}");
    assert!(
        user.ok("show a --vary-by backend --speedup-vs baseline-ncnn").ends_with("2.00x             *\n")
    );
    assert!(user.ok("show --fastest").contains("rust-sve"));
    assert!(!user.ok("show --where mean_ms>5").contains("rust-sve"));
    assert!(!user.ok("show --solution baseline-ncnn").contains("rust-sve"));
    assert!(user.fails(0, "show --order-by backend --sort-by label").contains("--sort-by is ignored"));
    assert!(user.fails(1, "show --fastest --label other").contains("`other`"));
    assert!(user.fails(2, "show --sort-by colour").contains("the columns are"));
    assert!(User::new().fails(2, "show").contains("no sessions yet"));

    let row: Value = serde_json::from_str(user.ok("show --json").lines().last().unwrap()).unwrap();
    assert_eq!(
        [&row["status"], &row["seconds"], &row["speedups"]],
        [&json!("exact"), &json!(0.002), &json!({"baseline-ncnn": 4.0})]
    );
}

#[test]
fn three_machines_merge_through_three_formats_and_stay_apart() {
    let user = with_sessions(&[("a", "g2", 4), ("b", "g3", 2), ("c", "g4", 1)]);
    for (id, file) in [("a", "a.csv"), ("b", "deep/b.CBOR"), ("c", "c.json")] {
        user.ok(&format!("export {id} -o {file}"));
    }
    let means = user.ok("show a.csv deep/b.CBOR c.json --platform g4=new --geomean-by device --json");
    let means = means.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let ours = means.filter(|mean| mean["solution"] == "rust-sve").map(|mean| {
        format!("{} {:.2}", mean["platform"], mean["speedups"]["baseline-ncnn"]["geomean"].as_f64().unwrap())
    });
    assert_eq!(Vec::from_iter(ours), [r#""g2" 2.00"#, r#""g3" 4.00"#, r#""new" 8.00"#]);
    assert_eq!(user.ok("plot a.csv b c.json --kind bar").matches(", steady").count(), 3);
}

#[test]
fn sessions_and_inputs_are_never_overwritten() {
    let user = with_sessions(&[("a", "g3", 4)]);
    let session = user.read(".lanebench/sessions/a/session.json");
    user.write("copy.json", &session);
    user.ok("export copy.json -o table.json");
    assert!(user.fails(2, "export table.json -o ./table.json").contains("one of the inputs"));
    for command in ["export -o copy.json", "report -o .lanebench/sessions/a/artifacts/page.html"] {
        assert!(user.fails(2, command).contains("sessions never change"));
    }
    assert_eq!(user.read("copy.json"), session);
}

#[test]
fn the_report_traces_the_stored_sessions() {
    let user = with_sessions(&[("older", "g3", 4), ("then", "g3", 2)]);
    user.ok("report");
    let page = user.read("lanebench-report.html");
    assert!(page.contains("1. older") && page.contains("2. then") && !page.contains("4.000 ms"));
}
