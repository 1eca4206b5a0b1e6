//! Criterion's output directory: what it saved, and a manifest that says what that measured.
//!
//! Criterion records no date, machine or workload, and never removes old results. So each run leaves
//! `.lanebench/<baseline>.json` beside its files, and conversion reads only what that names.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::files::sha256;
use crate::record::{Batch, Benchmark, Ending, Entry, Journal, Row};
use crate::schema::*;
use crate::{Error, Result, files};

/// The baseline name under which Criterion keeps each benchmark's last run.
pub const LATEST: &str = "new";

/// Criterion cuts directory names to this many bytes.
const NAME_LIMIT: usize = 64;

/// Criterion's directory: `CRITERION_HOME`, else `criterion` in cargo's target directory.
pub fn home() -> PathBuf {
    let enclosing = || {
        let executable = env::current_exe().ok()?;
        executable.ancestors().find(|folder| folder.join("CACHEDIR.TAG").is_file()).map(PathBuf::from)
    };
    let target =
        || env::var_os("CARGO_TARGET_DIR").map(PathBuf::from).or_else(enclosing).unwrap_or("target".into());
    env::var_os("CRITERION_HOME").map_or_else(|| target().join("criterion"), PathBuf::from)
}

/// The name of each workload's group: its id, unless Criterion would cut two ids to one directory.
/// Those end in a hash instead, so that neither inherits the other's baseline.
pub fn group_names(workloads: &[String]) -> Vec<String> {
    let mut users = HashMap::<_, usize>::new();
    workloads.iter().for_each(|id| *users.entry(file_name(id).to_lowercase()).or_default() += 1);
    Vec::from_iter(workloads.iter().map(|id| match users[&file_name(id).to_lowercase()] {
        1 => id.clone(),
        _ => format!("{}~{}", &id[..id.floor_char_boundary(NAME_LIMIT - 9)], &sha256(id.as_bytes())[..8]),
    }))
}

/// The directory, within Criterion's, of a function in a group from [`group_names`].
pub fn directory_name(group: &str, function: &str) -> String {
    format!("{}/{}", file_name(group), file_name(function))
}

fn file_name(name: &str) -> String {
    name[..name.floor_char_boundary(NAME_LIMIT)]
        .replace(['?', '"', '/', '\\', '*', '<', '>', ':', '|', '^'], "_")
}

/// What Criterion saved about one benchmark.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Figures {
    /// The benchmark's directory within Criterion's.
    pub directory: String,
    /// `Linear` or `Flat`.
    pub sampling_mode: String,
    /// Each sample's calls and nanoseconds.
    pub batches: Vec<(u64, f64)>,
    /// The mean's confidence interval and the slope, named as a result's statistics.
    pub estimates: BTreeMap<Text, f64>,
}

#[derive(Deserialize)]
struct Identity {
    group_id: String,
    function_id: Option<String>,
    value_str: Option<String>,
}

#[derive(Deserialize)]
struct Sample {
    sampling_mode: String,
    iters: Vec<f64>,
    times: Vec<f64>,
}

#[derive(Deserialize)]
struct Estimates {
    mean: Estimate,
    slope: Option<Estimate>,
}

#[derive(Deserialize)]
struct Estimate {
    point_estimate: f64,
    confidence_interval: Interval,
}

#[derive(Deserialize)]
struct Interval {
    lower_bound: f64,
    upper_bound: f64,
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_str(&files::read_text(path)?).map_err(|error| Error::invalid(path, error))
}

impl Figures {
    /// Reads one benchmark's files, and the name that they give it.
    pub fn read(home: &Path, directory: &str, baseline: &str) -> Result<(Benchmark, Self)> {
        let folder = home.join(directory).join(baseline);
        let Identity { group_id, function_id, value_str } = read(&folder.join("benchmark.json"))?;
        let Sample { sampling_mode, iters, times } = read(&folder.join("sample.json"))?;
        let Estimates { mean, slope } = read(&folder.join("estimates.json"))?;
        let usable = iters.iter().all(|&calls| calls >= 1.0) && times.iter().all(|&time| time > 0.0);
        if iters.is_empty() || iters.len() != times.len() || !usable {
            let problem = "`iters` and `times` must be lists of positive numbers, of the same length";
            return Err(Error::invalid(folder.join("sample.json"), problem));
        }

        let function = function_id.unwrap_or_default();
        let benchmark = match (function.rsplit_once('/'), value_str) {
            (Some((solution, protocol)), None) => Benchmark::new(group_id, solution, protocol),
            (_, Some(protocol)) if protocol == "oneshot" || protocol == "steady" => {
                Benchmark::new(group_id, function, protocol)
            }
            (_, Some(input)) => Benchmark::new(format!("{group_id}/{input}"), function, ""),
            (None, None) => Benchmark::new(group_id, function, ""),
        };
        let Interval { lower_bound, upper_bound } = mean.confidence_interval;
        let interval = [("mean_ci_low_seconds", lower_bound), ("mean_ci_high_seconds", upper_bound)];
        let estimates =
            interval.into_iter().chain(slope.map(|slope| ("slope_seconds", slope.point_estimate)));
        let estimates = estimates.map(|(name, nanoseconds)| (name.into(), nanoseconds / 1e9)).collect();
        let batches = iters.into_iter().map(|calls| calls as u64).zip(times).collect();
        Ok((benchmark, Self { directory: directory.into(), sampling_mode, batches, estimates }))
    }
}

fn manifest_path(home: &Path, baseline: &str) -> PathBuf {
    home.join(".lanebench").join(format!("{baseline}.json"))
}

pub(crate) fn write_manifests(
    journal: &Journal,
    home: &Path,
    baseline: Option<&str>,
    whole: bool,
) -> Result<()> {
    let write = |name, manifest: &Journal| {
        // A manifest holds a pending session, which the usual function would refuse to replace.
        files::write_in_session(&manifest_path(home, name), |file| Ok(serde_json::to_writer(file, manifest)?))
    };
    let mut manifest = journal.clone();
    manifest.entries.retain(|entry| entry.row.is_some());
    write(LATEST, &manifest)?;
    let Some(baseline) = baseline else { return Ok(()) };

    // A filtered run replaces only its own part of a baseline, as long as the rest still describes the same work.
    if let (false, Ok(Journal { session: older, entries, .. })) =
        (whole, read::<Journal>(&manifest_path(home, baseline)))
    {
        let session = &mut manifest.session;
        let fresh: HashSet<_> = manifest.entries.iter().map(|entry| entry.benchmark.clone()).collect();
        let same_setting = older.device() == session.device()
            && older.cache() == session.cache()
            && older.configuration.tags == session.configuration.tags;
        for entry in entries.into_iter().filter(|entry| same_setting && !fresh.contains(&entry.benchmark)) {
            let id = &entry.benchmark.workload;
            if older
                .workload
                .get(id)
                .is_some_and(|old| session.workload.entry(id.clone()).or_insert(old.clone()) == old)
            {
                manifest.entries.push(entry);
            }
        }
    }
    write(baseline, &manifest)
}

/// The directories under `home` that hold a benchmark saved as `baseline`. Others are leftovers.
fn directories(home: &Path, baseline: &str) -> Vec<String> {
    let (mut found, mut pending) = (Vec::new(), vec![(PathBuf::new(), 0)]);
    while let Some((directory, depth)) = pending.pop() {
        let folder = home.join(&directory);
        if folder.join(baseline).join("benchmark.json").is_file() {
            found.push(directory.to_string_lossy().into_owned());
        }
        // An id has at most three parts.
        if depth < 3 && !folder.join("benchmark.json").exists() {
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
            pending.extend(folders.map(|entry| (directory.join(entry.file_name()), depth + 1)));
        }
    }
    found.sort();
    found
}

/// Whether anything is saved under the name `baseline`.
pub fn has_baseline(home: &Path, baseline: &str) -> bool {
    manifest_path(home, baseline).is_file() || !directories(home, baseline).is_empty()
}

/// The session that wrote the last results in `home`, if lanebench did. Those files must be intact.
pub fn last_session_id(home: &Path) -> Result<Option<String>> {
    manifest_path(home, LATEST).is_file().then(|| Ok(journal(home, LATEST)?.session.session_id)).transpose()
}

/// A saved baseline as a session, which takes its name and is not stored.
pub fn load(home: &Path, baseline: &str) -> Result<BenchmarkSession> {
    let mut journal = journal(home, baseline)?;
    journal.session.session_id = baseline.into();
    Ok(journal.assemble())
}

pub(crate) fn journal(home: &Path, baseline: &str) -> Result<Journal> {
    let path = manifest_path(home, baseline);
    let labelled = path.is_file();
    let mut journal = if labelled { read(&path)? } else { unlabelled(home, baseline)? };
    journal.planned.clear();
    journal.ending = Some(Ending::Finished);
    for Entry { row, batches, .. } in &mut journal.entries {
        let Some(figures) = row.as_mut().and_then(|row| row.criterion.as_mut()) else { continue };
        let on_disk = labelled.then(|| Figures::read(home, &figures.directory, baseline)).transpose()?;
        if let Some((_, newer)) = on_disk.filter(|(_, newer)| newer.batches != figures.batches) {
            let message = "some samples were replaced after they were checked and labelled";
            let (cause, advice) =
                (home.join(&newer.directory).join(baseline), "Run `cargo bench` again, to its end.");
            journal.session.diagnostics.push(Diagnostic::new(
                Severity::Warning,
                "validation.replaced",
                message,
                cause.display(),
                advice,
            ));
            *figures = newer;
        }
        let batch = |&(calls, nanoseconds)| Batch { calls, nanoseconds, ..Batch::default() };
        batches.extend(figures.batches.iter().map(batch));
    }
    Ok(journal)
}

/// All that Criterion's own files can tell.
fn unlabelled(home: &Path, baseline: &str) -> Result<Journal> {
    let mut session = BenchmarkSession {
        format: SESSION_FORMAT.into(),
        schema_version: SCHEMA_VERSION,
        ..Default::default()
    };
    let mut entries = Vec::new();
    for directory in directories(home, baseline) {
        let (benchmark, figures) = Figures::read(home, &directory, baseline)?;
        let id = benchmark.workload.clone();
        let name = id.split('/').next().unwrap_or_default().into();
        let workload =
            ModelInfo { model_id: id.clone(), name, format: "criterion".into(), ..Default::default() };
        session.workload.insert(id, workload);
        session.backend.entry(benchmark.solution.clone()).or_default();
        let row = Row { status: Status::Success, criterion: Some(figures), ..Row::default() };
        entries.push(Entry { benchmark, batches: Vec::new(), row: Some(row) });
    }
    if entries.is_empty() {
        return Err(Error::invalid(
            home,
            format!("it holds no Criterion results: there is no `{baseline}/benchmark.json` in it"),
        ));
    }
    session.diagnostics.push(Diagnostic::new(
        Severity::Warning,
        "validation.bare_criterion",
        "the hardware, dates and correctness of these results are unknown, and some may be left from earlier runs",
        "Criterion's files were written without lanebench",
        "`cargo bench` in a lanebench suite records all of these.",
    ));
    Ok(Journal { session, entries, ..Journal::default() })
}
