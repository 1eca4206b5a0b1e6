//! Pairs each measurement with the baselines that did the same work under the same conditions.

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexSet;

use crate::{Entrant, Measurement, Role, Scope, Statistic};

/// What a user says about baselines. By default the solutions' roles decide.
#[derive(Clone, Copy, Debug, Default)]
pub struct Baselines<'a> {
    /// The solution that the speed-up is against, in place of the fastest baseline.
    pub chosen: Option<&'a str>,
    /// More solutions to give ratios over.
    pub extra: &'a [String],
}

/// A measurement's speed-up: over the chosen solution if there is one, or else over the fastest
/// baseline on its row, or else over the reference.
#[derive(Clone, Copy, Debug)]
pub struct Speedup<'a> {
    /// What it is against.
    pub baseline: &'a Measurement,
    /// The baseline's typical cost over the measurement's own.
    pub ratio: f64,
}

/// A measurement with its speed-up.
#[derive(Clone, Debug)]
pub struct Timing<'a> {
    /// The measurement.
    pub measurement: &'a Measurement,
    /// Its place among those that were given.
    pub index: usize,
    /// Equal for measurements of the same workload with the same shape.
    pub work: usize,
    /// Its speed-up.
    pub speedup: Option<Speedup<'a>>,
    /// Its ratio over each of [`Speedups::baselines`]. The speed-up is one of these.
    pub speedups: Vec<Option<f64>>,
    /// How many earlier measurements are true repeats of this one.
    repeat: usize,
}

/// A scope, a piece of work and, for a baseline from the same run, a commit and a repeat.
type Pairing<'a> = (Scope<'a>, usize, Option<(&'a str, usize)>);

impl<'a> Timing<'a> {
    /// The speed-up, unless it is over the reference, which is no rival.
    pub fn speedup_over_rival(&self) -> Option<f64> {
        self.speedup.filter(|speedup| speedup.baseline.role != Role::Reference).map(|speedup| speedup.ratio)
    }

    /// A baseline from the same run is best; failing that, the last one on the same work.
    fn pairings(&self) -> [Pairing<'a>; 2] {
        let same_run = (self.measurement.commit.as_str(), self.repeat);
        [Some(same_run), None].map(|run| (self.measurement.scope(), self.work, run))
    }
}

/// Measurements with their speed-ups.
#[derive(Clone, Debug)]
pub struct Speedups<'a> {
    /// The solutions that ratios are over: those that were named, then baselines, then the reference.
    pub baselines: Vec<&'a str>,
    /// One for each measurement, in order.
    pub rows: Vec<Timing<'a>>,
}

impl<'a> Speedups<'a> {
    /// Works out every speed-up.
    pub fn of(measurements: impl IntoIterator<Item = &'a Measurement>, named: Baselines<'a>) -> Self {
        let mut rows = number(measurements);
        let baselines = baselines(&rows, named);
        for &name in &baselines {
            let theirs =
                rows.iter().filter(|row| row.measurement.solution == name && row.measurement.succeeded());
            let theirs: HashMap<_, _> =
                theirs.flat_map(|row| row.pairings().map(|pairing| (pairing, row.measurement))).collect();
            for row in &mut rows {
                let speedup =
                    row.pairings().iter().find_map(|pairing| theirs.get(pairing)).and_then(|&baseline| {
                        Some(Speedup {
                            baseline,
                            ratio: row.measurement.speedup_over(baseline, Statistic::Typical)?,
                        })
                    });
                row.speedups.push(speedup.map(|speedup| speedup.ratio));
                let contender = speedup.filter(|speedup| match named.chosen {
                    Some(chosen) => name == chosen,
                    None => speedup.baseline.role != Role::Kernel,
                });
                // The fastest baseline gives the least ratio.
                row.speedup = row.speedup.into_iter().chain(contender).min_by(|one, other| {
                    one.baseline.role.cmp(&other.baseline.role).then(one.ratio.total_cmp(&other.ratio))
                });
            }
        }
        Self { baselines, rows }
    }
}

/// Rows that know their work and their repeat, and have no speed-ups yet.
fn number<'a>(measurements: impl IntoIterator<Item = &'a Measurement>) -> Vec<Timing<'a>> {
    let mut works = IndexSet::new();
    let mut works_by_address = HashMap::new();
    let mut runs = HashMap::new();
    let mut rows = Vec::new();
    for (index, measurement) in measurements.into_iter().enumerate() {
        let work = *works_by_address
            .entry(std::sync::Arc::as_ptr(&measurement.workload))
            .or_insert_with(|| works.insert_full(measurement.workload.identity()).0);
        let earlier_runs = runs.entry((Entrant::of(measurement), work)).or_insert(0);
        rows.push(Timing {
            measurement,
            index,
            work,
            speedup: None,
            speedups: Vec::new(),
            repeat: *earlier_runs,
        });
        *earlier_runs += usize::from(measurement.ran());
    }
    rows
}

fn baselines<'a>(rows: &[Timing<'a>], named: Baselines<'a>) -> Vec<&'a str> {
    let ran = rows.iter().map(|row| row.measurement).filter(|measurement| measurement.ran());
    let present =
        BTreeSet::from_iter(ran.map(|measurement| (measurement.role, measurement.solution.as_str())));
    let by_role = present.iter().filter(|(role, _)| *role != Role::Kernel).map(|&(_, name)| name);
    let by_name = named.extra.iter().map(String::as_str).chain(named.chosen);
    let by_name = by_name.filter(|name| present.iter().any(|(_, other)| other == name));
    IndexSet::<&str>::from_iter(by_name.chain(by_role)).into_iter().collect()
}
