//! The stored format: its frozen first version, its JSON Schema, and what readers refuse.

use std::fs;
use std::path::{Path, PathBuf};

use lanebench_session::schema::*;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::support::{assert_says, keeps};

fn path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

fn frozen() -> Value {
    serde_json::from_slice(&fs::read(path("tests/sessions/version-1.json")).unwrap()).unwrap()
}

fn parse(session: &Value) -> lanebench_session::Result<BenchmarkSession> {
    BenchmarkSession::parse(&session.to_string(), "file.json".as_ref())
}

/// If this fails, the change needs a new `SCHEMA_VERSION` and a migration. The fixture never changes.
#[test]
fn version_1_still_reads_and_loses_nothing() {
    let session = parse(&frozen()).unwrap();
    assert!(keeps(&json!(session), &frozen()));
    assert!(!session.runs.is_empty() && !session.profiles.is_empty() && !session.artifacts.is_empty());
}

#[test]
fn other_formats_and_versions_are_refused_by_name() {
    let with = |key: &str, value| {
        let mut session = frozen();
        session[key] = value;
        parse(&session)
    };
    assert_says(
        with("schema_version", json!(2)),
        &["file.json", "lanebench.session version 2; this build reads up to 1"],
    );
    assert_says(with("format", json!("lanebench.history")), &["file.json", "lanebench.history"]);
    assert_says(parse(&json!({"schema_version": "1.0", "session_id": "foreign"})), &["no `format`"]);
    assert_says(parse(&json!([1])), &["file.json"]);
    assert_eq!(with("a_later_field", json!({"x": 1})).unwrap(), parse(&frozen()).unwrap());
}

#[test]
fn the_published_schemas_match_the_types() {
    let schemas = [
        ("session", schemars::schema_for!(BenchmarkSession)),
        ("history", schemars::schema_for!(RunHistory)),
    ];
    for (name, schema) in schemas {
        let (path, text) =
            (path(&format!("../../docs/{name}.schema.json")), format!("{:#}\n", schema.as_value()));
        if std::env::var_os("UPDATE_SCHEMAS").is_some() {
            fs::write(&path, &text).unwrap();
        }
        assert!(
            fs::read_to_string(&path).unwrap() == text,
            "{path:?} is out of date; run this test with UPDATE_SCHEMAS=1"
        );
    }
}

proptest! {
    #[test]
    fn floats_survive_bit_for_bit(value in prop::num::f64::NORMAL | prop::num::f64::SUBNORMAL) {
        let metric = Metric::new(MetricKind::Measured, "x", "X", "s", "user", value);
        let read: Metric = serde_json::from_str(&serde_json::to_string(&metric).unwrap()).unwrap();
        prop_assert_eq!(read.number().map(f64::to_bits), Some(value.to_bits()));
    }
}
