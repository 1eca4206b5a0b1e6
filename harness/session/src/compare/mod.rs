//! Judges a candidate's results against a baseline's.

mod drift;
mod render;

use std::collections::{BTreeSet, HashMap};

pub use render::{Style, change_in_percent, quantity};

use self::drift::Drift;
use crate::record::Benchmark;
use crate::schema::*;

/// The keys that pair results.
const PAIRING_KEYS: [&str; 3] = ["workload", "backend", "protocol"];
/// The keys that must then agree, beside `tag.<name>`.
pub const MATCHING_KEYS: [&str; 7] =
    ["workload_sha256", "device", "precision", "batch_size", "threads", "cache", "basis"];

/// What is judged.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    /// The relative change allowed in each metric. No other metric is judged.
    pub thresholds: Map<f64>,
    /// Comparison keys that need not agree.
    pub ignored_keys: Vec<String>,
}

/// The judgement of one metric of one benchmark.
#[derive(Clone, Debug)]
pub struct Change {
    /// What was compared.
    pub benchmark: Benchmark,
    /// The metric's name.
    pub metric: String,
    /// The judgement.
    pub outcome: Outcome,
    /// Both values, if they can be compared.
    pub delta: Option<Delta>,
    /// Why they cannot, or how the candidate failed.
    pub reason: Option<String>,
}

impl Delta {
    /// The change from `baseline` to `candidate`.
    pub fn new(baseline: f64, candidate: f64, unit: &str, noise: Option<f64>) -> Self {
        let absolute = candidate - baseline;
        Self { baseline, candidate, absolute, relative: absolute / baseline, unit: unit.into(), noise }
    }

    /// The outcome of a change in a metric.
    pub fn judge(&self, threshold: f64, higher_is_better: bool) -> Outcome {
        // The threshold is inclusive, and 1.05 - 1.0 is a little over 0.05.
        match self.relative.abs() - 1e-12 {
            size if size <= threshold => Outcome::Unchanged,
            size if self.noise.is_some_and(|noise| size <= noise) => Outcome::Inconclusive,
            _ if (self.relative > 0.0) == higher_is_better => Outcome::Improved,
            _ => Outcome::Regressed,
        }
    }
}

impl Outcome {
    /// What two statuses settle by themselves; `None` if both are successes. What was skipped is not there.
    pub fn of_statuses(baseline: Status, candidate: Status) -> Option<Self> {
        match (baseline, candidate) {
            (Status::Skipped, _) => Some(Self::Added),
            (_, Status::Skipped) => Some(Self::Removed),
            (Status::Success, Status::Failed) => Some(Self::Broken),
            (Status::Failed, Status::Success) => Some(Self::Fixed),
            (Status::Failed, Status::Failed) => Some(Self::Incomparable),
            (Status::Success, Status::Success) => None,
        }
    }
}

impl RunHistory {
    /// A comparison that has no outcomes yet.
    pub fn new(baseline: &str, candidate: &str, thresholds: &Map<f64>) -> Self {
        Self {
            format: HISTORY_FORMAT.into(),
            schema_version: SCHEMA_VERSION,
            history_id: format!("{baseline}..{candidate}"),
            baseline_session_id: baseline.into(),
            candidate_session_id: candidate.into(),
            comparison_keys: PAIRING_KEYS.map(String::from).into(),
            thresholds: thresholds.clone(),
            ..Self::default()
        }
    }

    /// Adds one judgement.
    pub fn add(&mut self, change: &Change) {
        let id = change.benchmark.id();
        if let Some(delta) = &change.delta {
            self.deltas.entry(id.clone()).or_default().insert(change.metric.clone(), delta.clone());
        }
        self.reasons.extend(change.reason.clone().map(|reason| (id.clone(), reason)));
        self.outcomes.entry(id).or_default().insert(change.metric.clone(), change.outcome);
    }

    /// Adds another shard of the same comparison.
    pub fn merge(&mut self, shard: Self) -> Result<(), String> {
        if (&shard.history_id, &shard.thresholds) != (&self.history_id, &self.thresholds) {
            return Err(format!("it is not a shard of {} with the same thresholds", self.history_id));
        }
        if let Some(id) = shard.outcomes.keys().find(|&id| self.outcomes.contains_key(id)) {
            return Err(format!("an earlier file has judged {id} already"));
        }
        self.outcomes.extend(shard.outcomes);
        self.deltas.extend(shard.deltas);
        self.reasons.extend(shard.reasons);
        self.notes.retain(|note| !shard.notes.contains(note));
        self.notes.extend(shard.notes);
        Ok(())
    }

    /// 1 if anything regressed or broke; else 2 if no pair could be compared; else 0.
    pub fn exit_code(&self) -> u8 {
        let any = |wanted: &[Outcome]| {
            self.outcomes.values().flatten().any(|(_, outcome)| wanted.contains(outcome))
        };
        match () {
            () if any(&[Outcome::Regressed, Outcome::Broken]) => 1,
            () if self.deltas.is_empty() && !any(&[Outcome::Fixed]) => 2,
            () => 0,
        }
    }
}

/// Compares two sessions. Changes come in the candidate's order, and then what was removed.
pub fn sessions(
    baseline: &BenchmarkSession,
    candidate: &BenchmarkSession,
    rules: &Rules,
) -> (RunHistory, Vec<Change>) {
    let ran = |result: &&BenchmarkResult| result.status != Status::Skipped;
    let mut unpaired: HashMap<_, _> =
        baseline.results.iter().filter(ran).map(|result| (&result.result_id, result)).collect();
    let mut pairs = Vec::from_iter(
        candidate.results.iter().filter(ran).map(|after| (unpaired.remove(&after.result_id), Some(after))),
    );
    pairs.extend(
        baseline.results.iter().filter_map(|before| Some((Some(unpaired.remove(&before.result_id)?), None))),
    );

    let tags = BTreeSet::from_iter(
        [baseline, candidate].into_iter().flat_map(|session| session.configuration.tags.keys()),
    );
    let keys =
        MATCHING_KEYS.map(String::from).into_iter().chain(tags.into_iter().map(|name| format!("tag.{name}")));
    let keys = Vec::from_iter(keys.filter(|key| !rules.ignored_keys.contains(key)));
    let comparable = pairs.iter().filter_map(|&(before, after)| before.zip(after));
    let drift =
        Drift::between(comparable.filter(|(before, after)| differing_key(&keys, before, after).is_none()));

    let mut changes = Vec::new();
    for (before, after) in pairs {
        let Some(result) = after.or(before) else { continue };
        let benchmark = Benchmark::new(result.key("workload"), result.key("backend"), result.key("protocol"));
        let status = |side: Option<&BenchmarkResult>| side.map_or(Status::Skipped, |result| result.status);
        let failure = after.and_then(|after| after.error.as_ref()).map(|failure| failure.message.clone());
        let mismatch = before.zip(after).and_then(|(before, after)| differing_key(&keys, before, after));
        let settled = match mismatch {
            Some(reason) => Some((Outcome::Incomparable, Some(reason))),
            None => Outcome::of_statuses(status(before), status(after)).map(|outcome| (outcome, failure)),
        };
        for (metric, &threshold) in &rules.thresholds {
            let (outcome, delta, reason) = match (settled.clone(), before.zip(after)) {
                (Some((outcome, reason)), _) => (outcome, None, reason),
                (None, None) => continue,
                (None, Some((before, after))) => match measure(metric, before, after, &drift) {
                    Ok((delta, higher_is_better)) => {
                        (delta.judge(threshold, higher_is_better), Some(delta), None)
                    }
                    Err(reason) => (Outcome::Incomparable, None, Some(format!("{metric} {reason}"))),
                },
            };
            changes.push(Change {
                benchmark: benchmark.clone(),
                metric: metric.clone(),
                outcome,
                delta,
                reason,
            });
        }
    }

    let mut history = RunHistory::new(&baseline.session_id, &candidate.session_id, &rules.thresholds);
    let mut consulted = [baseline, candidate];
    consulted.sort_by_key(|session| session.created_at);
    history.session_ids = consulted.map(|session| session.session_id.clone()).into();
    history.comparison_keys.extend(keys);
    for session in [baseline, candidate] {
        let name = &session.session_id;
        let warnings =
            session.diagnostics.iter().filter(|diagnostic| diagnostic.code.starts_with("validation."));
        history
            .notes
            .extend(BTreeSet::from_iter(warnings.map(|warning| format!("In {name}, {}.", warning.message))));
        history.notes.extend(
            (session.status != SessionStatus::Completed)
                .then(|| format!("The status of {name} is {}.", session.status)),
        );
    }
    history.notes.extend(drift.note(&changes));
    changes.iter().for_each(|change| history.add(change));
    (history, changes)
}

/// Why two results did not measure the same thing. A result that was not timed has no `basis`.
fn differing_key(keys: &[String], before: &BenchmarkResult, after: &BenchmarkResult) -> Option<String> {
    let both_timed = before.summary.basis.is_some() && after.summary.basis.is_some();
    let key = keys.iter().find(|&key| before.key(key) != after.key(key) && (both_timed || key != "basis"))?;
    Some(match (key.as_str(), before.key(key), after.key(key)) {
        ("workload_sha256", old, new) if !old.is_empty() && !new.is_empty() => "the workload changed".into(),
        (_, old, new) => format!("{key} was {old:?} and is {new:?}; --ignore-key {key} compares them anyway"),
    })
}

/// The change in one metric, and whether higher is better.
fn measure(
    name: &str,
    before: &BenchmarkResult,
    after: &BenchmarkResult,
    drift: &Drift,
) -> Result<(Delta, bool), &'static str> {
    let (old, new) = before.metric(name).zip(after.metric(name)).ok_or("was not recorded on both sides")?;
    let (baseline, candidate) = old.number().zip(new.number()).ok_or("is unavailable")?;
    if baseline == 0.0 {
        return Err("is zero in the baseline");
    }
    if (&old.unit, old.kind) != (&new.unit, new.kind) {
        return Err("differs in unit or kind");
    }
    let higher_is_better = new.higher_is_better.ok_or("is neither better nor worse for being higher")?;
    let rests_on_time = !matches!(
        name,
        ESTIMATED_CYCLES | "instructions_per_call" | "memory_mean_bytes" | "memory_max_bytes"
    );
    if rests_on_time && [before, after].iter().any(|result| result.key("device").starts_with("emulated:")) {
        return Err("is wall time under emulation");
    }
    // Noise is a factor, so it allows a smaller fall than rise.
    let factor = rests_on_time.then(|| drift.factor(before, after));
    let noise = factor.map(|factor| if candidate >= baseline { factor - 1.0 } else { 1.0 - 1.0 / factor });
    Ok((Delta::new(baseline, candidate, &new.unit, noise), higher_is_better))
}
