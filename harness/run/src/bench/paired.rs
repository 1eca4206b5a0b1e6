//! Times two solutions against each other in paired rounds, so that drift cancels.
//!
//! A round is one short batch on each side, on the same CPU. A trial is a few rounds in a fresh pair
//! of workers, since a process keeps its luck with memory placement for life. Trials are repeated
//! until Wald's sequential sign test decides: three if nothing has changed, about twenty to name a change.

use std::time::Duration;

use lanebench_ops::{Pass, Protocol};
use lanebench_results::compare::Outcome;
use lanebench_results::statistics::{median, robust_deviation};

use crate::{Checker, Failure, Launcher, Verdict, Worker};

/// Long enough to hide the switch between workers, and short enough that most batches meet no interruption.
const BATCH_SECONDS: f64 = 500e-6;
const TRIAL_SECONDS: f64 = 0.02;
const LEAST_ROUNDS: usize = 3;
const LEAST_TRIALS: usize = 3;
const MOST_TRIALS: usize = 100;
/// The chance that a whole comparison names a regression where there is none.
const FALSE_ALARM_RATE: f64 = 0.02;
/// The share of trials expected to show a real change. One in two at most shows a change that is not there.
const POWER: f64 = 0.75;
/// A change is given up once the odds on it have fallen this far.
const DISMISSAL_ODDS: f64 = 1.0 / 15.0;

/// One side of a comparison. Each trial starts it afresh.
pub trait Contender {
    /// Starts a worker that is ready to be timed.
    fn start(&mut self) -> Result<(), Failure>;
    /// Times one batch.
    fn time(&mut self, calls: u64) -> Result<Duration, Failure>;
    /// Judges the output that a trial left, and ends the worker.
    fn finish(&mut self) -> Result<(), Failure>;
}

/// A solution that has passed its check.
pub struct Verified<'a> {
    checker: &'a Checker<'a>,
    launcher: &'a Launcher,
    solution: &'a str,
    protocol: Protocol,
    worker: Worker,
    /// The verdict that it earned.
    pub verdict: Verdict,
}

impl<'a> Verified<'a> {
    /// Checks `solution` in a worker from `launcher`. The error is the verdict on one that did not pass.
    pub fn check(
        checker: &'a Checker,
        launcher: &'a Launcher,
        solution: &'a str,
        protocol: Protocol,
    ) -> Result<Self, Box<Verdict>> {
        let verdict = checker.verify(&mut Worker::new(launcher), solution, protocol);
        match verdict.status.passed() {
            true => {
                Ok(Self { checker, launcher, solution, protocol, worker: Worker::new(launcher), verdict })
            }
            false => Err(verdict.into()),
        }
    }
}

impl Contender for Verified<'_> {
    fn start(&mut self) -> Result<(), Failure> {
        self.checker.outputs(&mut self.worker, self.solution, self.protocol, Pass::Real).map(drop)
    }

    fn time(&mut self, calls: u64) -> Result<Duration, Failure> {
        self.worker.time_apart(calls).map(|(elapsed, preempted)| elapsed - preempted)
    }

    fn finish(&mut self) -> Result<(), Failure> {
        let mut worker = std::mem::replace(&mut self.worker, Worker::new(self.launcher));
        self.checker.recheck(&mut worker, &self.verdict)
    }
}

/// What counts as a change.
#[derive(Clone, Copy, Debug)]
pub struct Sensitivity {
    /// The relative change in time that is allowed.
    pub threshold: f64,
    /// How many pairs are compared in all. The more there are, the more evidence each needs.
    pub comparisons: usize,
}

/// How a candidate's time compares with a baseline's.
#[derive(Clone, Copy, Debug)]
pub struct Paired {
    /// The baseline's median time for one call.
    pub baseline_seconds: f64,
    /// The candidate's time over the baseline's.
    pub ratio: f64,
    /// About two standard errors of the ratio.
    pub noise: f64,
    /// How many trials it took.
    pub trials: usize,
    /// `Unchanged`, `Regressed`, `Improved` or `Inconclusive`.
    pub outcome: Outcome,
}

/// A side that failed while it was timed.
#[derive(Clone, Debug)]
pub struct Dropout {
    /// 0 for the baseline, 1 for the candidate.
    pub side: usize,
    /// What happened.
    pub failure: Failure,
}

/// Compares the time of `sides[1]`, the candidate, with that of `sides[0]`, the baseline.
pub fn compare(mut sides: [&mut dyn Contender; 2], sensitivity: Sensitivity) -> Result<Paired, Dropout> {
    // A trial counts as evidence from a quarter of the threshold, so that a trifling change counts against.
    let pivot = sensitivity.threshold.ln_1p() / 4.0;
    let convincing = sensitivity.comparisons.max(1) as f64 / FALSE_ALARM_RATE;
    let weigh = |agrees| 2.0 * if agrees { POWER } else { 1.0 - POWER };
    let (mut odds_slower, mut odds_faster) = (1.0f64, 1.0);
    let (mut seconds, mut log_ratios) = (Vec::new(), Vec::new());
    while log_ratios.len() < MOST_TRIALS
        && (DISMISSAL_ODDS..convincing).contains(&odds_slower.max(odds_faster))
    {
        let (baseline_seconds, log_ratio) = trial(&mut sides, log_ratios.len() % 2)?;
        odds_slower *= weigh(log_ratio > pivot);
        odds_faster *= weigh(log_ratio < -pivot);
        seconds.push(baseline_seconds);
        log_ratios.push(log_ratio);
        if log_ratios.len() == LEAST_TRIALS && log_ratios.iter().all(|ratio| ratio.abs() < 2.0 * pivot) {
            break;
        }
    }

    let trials = log_ratios.len();
    let noise = 2.5 * robust_deviation(&log_ratios).unwrap_or_default() / (trials as f64).sqrt();
    let ratio = middle(log_ratios).exp();
    let outcome = match ratio - 1.0 {
        change if change.abs() <= sensitivity.threshold => Outcome::Unchanged,
        change if change > 0.0 && odds_slower >= convincing => Outcome::Regressed,
        change if change < 0.0 && odds_faster >= convincing => Outcome::Improved,
        _ => Outcome::Inconclusive,
    };
    Ok(Paired { baseline_seconds: middle(seconds), ratio, noise, trials, outcome })
}

/// Returns the baseline's seconds per call, and the logarithm of the candidate's time over that.
fn trial(sides: &mut [&mut dyn Contender; 2], first: usize) -> Result<(f64, f64), Dropout> {
    let order = [first, 1 - first];
    let blame = |side| move |failure| Dropout { side, failure };
    order.into_iter().try_for_each(|side| sides[side].start().map_err(blame(side)))?;
    let mut round = |calls| {
        let mut seconds = [0.0; 2];
        for side in order {
            seconds[side] = sides[side].time(calls).map_err(blame(side))?.as_secs_f64().max(1e-9);
        }
        Ok(seconds)
    };

    // These rounds warm both sides up. The faster side sets the size, so that one interruption cannot cut it short.
    let mut calls = 1;
    let round_seconds = loop {
        let [baseline, candidate] = round(calls)?;
        let (faster, slower) = (baseline.min(candidate), baseline.max(candidate));
        if faster >= BATCH_SECONDS / 2.0 || slower >= TRIAL_SECONDS {
            break baseline + candidate;
        }
        calls *= ((BATCH_SECONDS / faster) as u64).clamp(2, 100);
    };
    let count = LEAST_ROUNDS.max((TRIAL_SECONDS / round_seconds) as usize);
    let rounds = (0..count).map(|_| round(calls)).collect::<Result<Vec<_>, Dropout>>()?;
    // A new worker inherits the pages that were freed last, and their luck. In this order the sides trade them.
    order.into_iter().rev().try_for_each(|side| sides[side].finish().map_err(blame(side)))?;

    // Each batch is paired with both of its neighbours, so that a steady trend cancels too.
    let across = rounds.windows(2).map(|pair| [pair[1 - first][0], pair[first][1]]);
    let log_ratios =
        rounds.iter().copied().chain(across).map(|[baseline, candidate]| (candidate / baseline).ln());
    Ok((middle(rounds.iter().map(|round| round[0] / calls as f64)), middle(log_ratios)))
}

fn middle(values: impl IntoIterator<Item = f64>) -> f64 {
    median(values).expect("there is always a round and a trial")
}
