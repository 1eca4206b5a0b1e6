//! The layers of configuration.

use std::fs;

use lanebench_session::config::{Choices, parse_setting};
use lanebench_session::schema::{Configuration, MEDIAN_LATENCY};

use crate::support::assert_says;

fn resolve(
    file: &str,
    variables: &[(&str, &str)],
    settings: &[&str],
) -> lanebench_session::Result<Configuration> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("lanebench.toml");
    fs::write(&path, file).unwrap();
    let settings = settings.iter().map(|setting| parse_setting(setting).unwrap()).collect();
    let variable =
        |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string());
    Choices { file: Some(path), profile: None, settings }.resolve_with(variable)
}

const FILE: &str = r#"
profile = "ci"
execution = { seed = 1, sample_size = 20, retry_attempts = 1 }
backend.solutions = ["a", "b"]
metrics.thresholds.memory_max_bytes = 0.2
storage.root = "kept"

[profiles.ci]
execution = { seed = 2, sample_size = 30 }
backend.solutions = ["c"]
"#;

#[test]
fn later_layers_win_and_tables_merge() {
    let seed = |variables, settings| resolve(FILE, variables, settings).unwrap().execution.seed;
    assert_eq!(seed(&[("LANEBENCH_PROFILE", "default")], &[]), 1);
    assert_eq!(seed(&[], &[]), 2);
    assert_eq!(seed(&[("LANEBENCH_SEED", "3")], &[]), 3);
    assert_eq!(seed(&[("LANEBENCH_SEED", "18446744073709551615")], &[]), u64::MAX);

    let configuration =
        resolve(FILE, &[("LANEBENCH_SEED", "3")], &["execution.seed=4", "tags.run=007"]).unwrap();
    let Configuration { execution, backend, metrics, storage, sources, tags, .. } = configuration;
    assert_eq!((execution.seed, execution.sample_size, execution.retry_attempts), (4, 30, 1));
    assert_eq!((backend.solutions, &*tags["run"]), (vec!["c".to_owned()], "007"));
    assert!(metrics.thresholds.keys().eq([MEDIAN_LATENCY, "memory_max_bytes"]));
    assert_eq!(storage.root, sources[1].path.as_ref().unwrap().with_file_name("kept"));
    let kinds = Vec::from_iter(sources.iter().map(|source| source.kind.to_string()));
    assert_eq!(kinds, ["default", "file", "profile", "environment", "cli", "cli"]);
}

#[test]
fn thorough_is_criterions_own_effort() {
    let execution = resolve("", &[("LANEBENCH_PROFILE", "thorough")], &[]).unwrap().execution;
    assert_eq!(
        (execution.warmup_seconds, execution.measurement_seconds, execution.sample_size),
        (3.0, 5.0, 100)
    );
}

#[test]
fn a_file_as_editors_save_it_means_the_same() {
    let saved = format!("\u{feff}{}", FILE.replace("= 30", "= 30.0").replace('\n', "\r\n\r\n"));
    assert_eq!(resolve(&saved, &[], &[]).unwrap().execution, resolve(FILE, &[], &[]).unwrap().execution);
}

#[test]
fn mistakes_name_their_place_and_cause() {
    let in_file = |text, phrases| assert_says(resolve(text, &[], &[]), phrases);
    in_file("[execution]\nsamples = 20", &["lanebench.toml", "`execution.samples`", "sample_size"]);
    in_file("[profiles.unused.execution]\nseeed = 1", &["[profiles.unused]", "execution.seeed"]);
    in_file("[device.hardware]\nturbo = true", &["`device.hardware.turbo`"]);
    in_file("profile = 'absent'", &["no profile \"absent\"", "thorough"]);
    in_file("execution.sample_size = 9", &["at least 10"]);
    in_file("execution.sampler = 'exact'", &["execution.sampler", "`fixed`"]);
    in_file("execution.timeout_seconds = nan", &["timeout_seconds"]);
    in_file("metrics.thresholds.latency = 0.1", &["no metric \"latency\""]);
    in_file("\n[execution", &["lanebench.toml", "line 2"]);
    assert_says(resolve(&"\n".repeat(2 << 20), &[], &[]), &["lanebench.toml", "limit of 1 MiB"]);
    assert_says(resolve("", &[("LANEBENCH_SHARD", "0/2")], &[]), &["LANEBENCH_SHARD", "I/N"]);
    assert_says(resolve("", &[("LANEBENCH_LARGE", "maybe")], &[]), &["LANEBENCH_LARGE", "maybe"]);
    assert_says(resolve("", &[], &["backend.threads=2"]), &["command line", "must be 1"]);
}
