//! Stores the speed-ups that [`lanebench_results`] works out, which are those that a summary prints.

use lanebench_results::{Baselines, Geomean, Method, Source, Speedups, Timing, means};

use super::metrics::{SOURCE, SPEEDUP};
use crate::schema::{BenchmarkSession, Metric, MetricKind};

/// Adds each timed result's speed-up, and the geometric means of each solution.
pub fn add(session: &mut BenchmarkSession) {
    let measurements = session.measurements();
    let chosen = session.configuration.backend.baseline.as_deref();
    let Speedups { baselines, rows } = Speedups::of(&measurements, Baselines { chosen, extra: &[] });
    let timed = || rows.iter().filter(|row| row.measurement.time().is_some());

    let mut aggregates = Vec::new();
    for mean in means(timed().map(|row| ((), row))) {
        let mut add = |name, display, baseline: &str, geomean: Option<Geomean>| {
            let Some(Geomean { value, count }) = geomean.filter(|_| baseline != mean.entrant.backend) else {
                return;
            };
            let tags = [
                ("backend", mean.entrant.backend),
                ("protocol", mean.entrant.scope.protocol),
                ("baseline", baseline),
                ("count", &count.to_string()),
            ];
            aggregates.push(ratio(name, display, value, &tags));
        };
        for (baseline, &geomean) in baselines.iter().zip(&mean.speedups) {
            add("speedup_geometric_mean", "Geometric mean speed-up", baseline, geomean);
        }
        add(
            "speedup_headline",
            "Geometric mean speed-up, from 1 MFLOP",
            chosen.unwrap_or("fastest"),
            mean.headline,
        );
    }
    session.metrics = aggregates;
    for row in timed() {
        session.results[row.index].secondary_metrics.push(speedup(row));
    }
}

fn speedup(row: &Timing) -> Metric {
    let unavailable = |reason| ratio(SPEEDUP, "Speed-up", 1.0, &[]).unavailable(reason);
    match row.speedup {
        Some(speedup) => {
            ratio(SPEEDUP, "Speed-up", speedup.ratio, &[("baseline", &speedup.baseline.solution)])
        }
        None if row.measurement.cost.method() == Method::Emulated => {
            unavailable("emulated times say nothing of speed")
        }
        None if row.measurement.delegates => unavailable("a library does its work"),
        None => unavailable("no baseline was timed"),
    }
}

fn ratio(name: &'static str, display: &'static str, value: f64, tags: &[(&'static str, &str)]) -> Metric {
    let tags = tags.iter().map(|&(name, value)| (name.into(), value.to_owned().into())).collect();
    Metric { tags, ..Metric::new(MetricKind::Derived, name, display, "x", SOURCE, value).higher_is_better() }
}
