//! The judgements of a whole comparison.

use super::{Change, Delta, Map, Outcome, PAIRING_KEYS};

/// A comparison of two sessions or revisions.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Comparison {
    /// The side compared against.
    pub baseline: String,
    /// The side under judgement.
    pub candidate: String,
    /// Every session consulted, oldest first.
    pub sessions: Vec<String>,
    /// The names of the keys that had to agree.
    pub keys: Vec<String>,
    /// The relative change allowed, by metric name.
    pub thresholds: Map<f64>,
    /// By benchmark id, then metric name.
    pub deltas: Map<Map<Delta>>,
    /// By benchmark id, then metric name.
    pub outcomes: Map<Map<Outcome>>,
    /// By benchmark id: why it could not be compared, or how the candidate failed.
    pub reasons: Map<String>,
    /// Cautions about the whole comparison.
    pub notes: Vec<String>,
}

impl Comparison {
    /// A comparison that has no outcomes yet.
    pub fn new(baseline: &str, candidate: &str, thresholds: &Map<f64>) -> Self {
        Self {
            baseline: baseline.into(),
            candidate: candidate.into(),
            keys: PAIRING_KEYS.map(String::from).into(),
            thresholds: thresholds.clone(),
            ..Self::default()
        }
    }

    /// `<baseline>..<candidate>`.
    pub fn id(&self) -> String {
        format!("{}..{}", self.baseline, self.candidate)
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
        if (shard.id(), &shard.thresholds) != (self.id(), &self.thresholds) {
            return Err(format!("it is not a shard of {} with the same thresholds", self.id()));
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
