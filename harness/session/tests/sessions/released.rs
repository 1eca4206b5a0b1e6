//! What version 0.1.0 wrote. The files under `released/` never change.
//!
//! Each session is a real run on one matrix product, finalized by that version's `collect` once the
//! host's name had been taken out of its journal. `modelled` has the shape of a run of `model`, with
//! made-up cycles. The tables are that version's `export warm rotated modelled`.

use std::fs;
use std::path::{Path, PathBuf};

use lanebench_results::compare::Comparison;
use lanebench_results::{Cache, Measurement, Method, Role, Source};
use lanebench_session::schema::{BenchmarkSession, RunHistory};
use lanebench_session::summary::Summary;
use lanebench_session::table::{RenderOptions, ResultTable};
use lanebench_session::{Store, SystemClock};
use serde_json::{Value, json};

use crate::support::keeps;

const SESSIONS: [&str; 4] = ["warm", "cold", "rotated", "modelled"];

fn released(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/sessions/released").join(name)
}

fn session(id: &str) -> BenchmarkSession {
    Store::new(released("")).load(id).unwrap()
}

fn json_in(path: PathBuf) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

#[test]
fn sessions_and_comparisons_open_whole() {
    for id in SESSIONS {
        assert!(keeps(&json!(session(id)), &json_in(released(id).join("session.json"))), "{id}");
    }
    let comparison = Comparison::from(RunHistory::read(&released("comparison.json")).unwrap());
    assert_eq!(json!(RunHistory::from(comparison)), json_in(released("comparison.json")));
}

#[test]
fn journals_give_the_same_results_again() {
    let root = tempfile::tempdir().unwrap();
    let store = Store::new(root.path());
    for id in SESSIONS {
        fs::create_dir(store.directory(id)).unwrap();
        fs::copy(released(id).join("journal.jsonl"), store.directory(id).join("journal.jsonl")).unwrap();
        let collected = store.collect(id, &SystemClock).unwrap();
        assert_eq!(collected.measurements(), session(id).measurements(), "{id}");
        assert_eq!(collected.runs, session(id).runs, "{id}");
    }
}

#[test]
fn a_role_that_was_not_stored_comes_from_the_family_and_not_the_name() {
    let text = fs::read_to_string(released("warm/session.json")).unwrap();
    let renamed = text.replace("baseline-ncnn", "kleidiai").replace("rust-avx2", "baseline-beater");
    let session = BenchmarkSession::parse(&renamed, "renamed".as_ref()).unwrap();
    assert_eq!(
        Vec::from_iter(session.measurements().iter().map(|result| result.role)),
        [Role::Baseline, Role::Kernel]
    );
}

#[test]
fn each_kind_of_row_meets_only_its_own_baseline() {
    let summary = Summary::of(&SESSIONS.map(session));
    let analysis = summary.analyse().unwrap();
    let ours =
        analysis.means(&[]).into_iter().filter(|mean| mean.entrant.backend == "rust-avx2").map(|mean| {
            (mean.entrant.scope.kind(), mean.headline.map(|headline| format!("{:.2}", headline.value)))
        });
    let expected = [
        ((Method::Modelled, Cache::Warm), Some("4.00".into())),
        ((Method::Timed, Cache::Warm), Some("3.80".into())),
        ((Method::Timed, Cache::Cold), None),
        ((Method::Timed, Cache::Rotated), Some("2.27".into())),
    ];
    assert_eq!(Vec::from_iter(ours), expected);
}

#[test]
fn tables_mean_what_their_sessions_do() {
    let sessions = ["warm", "rotated", "modelled"].map(|id| ResultTable::from_session(&session(id)));
    let expected = ResultTable::merge(sessions);
    for name in ["table.json", "table.csv", "table.cbor"] {
        let table = ResultTable::load(released(name)).unwrap();
        assert_eq!(table.measurements().len(), 7);
        for (loaded, expected) in table.measurements().iter().zip(expected.measurements()) {
            assert_eq!(loaded.workload.identity(), expected.workload.identity(), "{name}");
            assert_eq!(
                &Measurement { workload: expected.workload.clone(), ..loaded.clone() },
                expected,
                "{name}"
            );
        }
        let last = &table.records()[6];
        assert_eq!((last.mean_ms, last.get("cycles")), (None, Some(&json!(125_000.0))), "{name}");

        // An old row and a new one of the same work fall into one group, which has one best mark.
        let options = RenderOptions { vary_by: vec!["backend".into()], ..RenderOptions::default() };
        let both = ResultTable::merge([table, expected.clone()]).render(&options).unwrap();
        assert_eq!(both.matches('*').count(), 3, "{both}");
    }
}
