//! The report's plots. Each is a small derived table, plotted like any other.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::Run;
use crate::plot::{Kind, PlotOptions};
use crate::summary::{Analysis, Geomean};
use crate::table::{Record, ResultTable, Scope, TableError, group};

type Plots = Result<Vec<String>, TableError>;

/// Plots one platform, one protocol at a time. An emulator's times are not plotted.
pub(super) struct Charts<'a> {
    analysis: &'a Analysis<'a>,
    scopes: BTreeSet<Scope<'a>>,
    /// Gives each solution one colour throughout the page.
    solutions: Vec<String>,
}

impl<'a> Charts<'a> {
    pub fn new(analysis: &'a Analysis<'a>, platform: &str) -> Self {
        let records = || analysis.rows.iter().map(|row| row.record);
        let scopes =
            records().map(Record::scope).filter(|scope| scope.platform == platform && !scope.is_emulated());
        let solutions: BTreeSet<&String> = records().map(|record| &record.backend).collect();
        Self { analysis, scopes: scopes.collect(), solutions: solutions.into_iter().cloned().collect() }
    }

    /// Bars for each class of workloads, over the first baseline that ran any of that class.
    pub fn speedups(&self, by: &[String]) -> Plots {
        let means = self.analysis.means(by);
        let mut plots = Vec::new();
        for &scope in &self.scopes {
            let classes = group(means.iter().filter(|mean| mean.entrant.scope == scope), |mean| &mean.class);
            let bars = classes.into_iter().filter_map(|(class, means)| {
                let over = (0..self.analysis.baselines.len())
                    .find(|&at| means.iter().any(|mean| mean.speedups[at].is_some()))?;
                let class = class.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ");
                let baseline = self.analysis.baselines[over];
                let others = means.into_iter().filter(move |mean| mean.entrant.backend != baseline);
                Some(others.filter_map(move |mean| {
                    let values =
                        [("operator", class.trim().into()), ("speed-up", mean.speedups[over]?.value.into())];
                    let mut bar = point(scope, mean.entrant.backend, values);
                    bar.kernel_kwargs.insert("commit".into(), mean.entrant.commit.into());
                    Some((baseline, bar))
                }))
            });
            for (baseline, bars) in group(bars.flatten(), |(baseline, _)| *baseline) {
                let options =
                    self.options(Kind::Bar, &format!("Speed-up over {baseline}"), "operator", "speed-up");
                let options = PlotOptions { guide: vec![(f64::MIN, 1.0), (f64::MAX, 1.0)], ..options };
                plots.extend(plot(bars.into_iter().map(|(_, bar)| bar).collect(), &options)?);
            }
        }
        Ok(plots)
    }

    /// One plot for each protocol and precision, since each precision has its own peak.
    pub fn rooflines(&self, rate_name: &str) -> Plots {
        let records = self.analysis.rows.iter().map(|row| row.record);
        let points = records
            .filter(|record| record.success && self.scopes.contains(&record.scope()))
            .filter_map(|record| {
                let intensity = record.get("flops")?.as_f64()? / record.get("bytes")?.as_f64()?;
                let rate = record.typical_throughput()?;
                [intensity, rate]
                    .iter()
                    .all(|value| value.is_normal() && *value > 0.0)
                    .then_some((record, intensity, rate))
            });
        let mut plots = Vec::new();
        for ((scope, precision), points) in
            group(points, |(record, ..)| (record.scope(), record.text("precision")))
        {
            let most = |value: fn(f64, f64) -> f64| {
                points.iter().map(|&(_, x, y)| value(x, y)).fold(f64::MIN, f64::max)
            };
            let (peak, bandwidth, left) = (most(|_, rate| rate), most(|x, rate| rate / x), -most(|x, _| -x));
            let guide = vec![(left, left * bandwidth), (peak / bandwidth, peak), (f64::MAX, peak)];
            let options =
                self.options(Kind::Scatter, &format!("Roofline {precision}"), "FLOP/byte", rate_name);
            let dots = points.iter().map(|&(record, intensity, rate)| {
                point(scope, &record.backend, [("FLOP/byte", intensity.into()), (rate_name, rate.into())])
            });
            plots.extend(plot(dots.collect(), &PlotOptions { log_x: true, log_y: true, guide, ..options })?);
        }
        Ok(plots)
    }

    /// Ratios rather than times, so that sessions of different selections stay comparable.
    pub fn trends(&self, runs: &'a [Run]) -> Plots {
        let mut plots = Vec::new();
        for &scope in &self.scopes {
            let rows = self.analysis.rows.iter().filter(|row| row.record.scope() == scope);
            let shown: HashMap<_, _> = rows.map(|row| (benchmark(row.record), row)).collect();
            let timed = |run: &'a Run| {
                let records = run.summary.table.records().iter();
                records.filter(|record| {
                    record.success && record.scope() == scope && shown.contains_key(&benchmark(record))
                })
            };
            let runs: Vec<&Run> = runs.iter().filter(|run| timed(run).next().is_some()).collect();
            let mut points = Vec::new();
            for (step, run) in runs.iter().enumerate() {
                for (backend, records) in group(timed(run), |record| &record.backend) {
                    let ratios = records.into_iter().map(|record| {
                        let shown = shown[&benchmark(record)];
                        (shown.work, record.speedup_over(shown.record, Record::typical_ms))
                    });
                    let name = format!("{}. {}", step + 1, run.name);
                    let values =
                        |mean: Geomean| [("session", name.into()), ("relative speed", mean.value.into())];
                    points.extend(Geomean::of(ratios).map(|mean| point(scope, backend, values(mean))));
                }
            }
            if runs.len() > 1 {
                plots.extend(plot(points, &self.options(Kind::Line, "Trend", "session", "relative speed"))?);
            }
        }
        Ok(plots)
    }

    fn options(&self, kind: Kind, title: &str, x: &str, y: &str) -> PlotOptions {
        let (title, hue_order) = (Some(title.into()), self.solutions.clone());
        PlotOptions { kind, title, x: x.into(), y: y.into(), hue_order, ..PlotOptions::default() }
    }
}

/// A workload whose size was edited is another benchmark, though its name is the same.
fn benchmark(record: &Record) -> (&str, &str, [Option<&Value>; 2]) {
    (&record.backend, &record.label, [record.get("flops"), record.get("bytes")])
}

fn point(scope: Scope, backend: &str, values: [(&str, Value); 2]) -> Record {
    let values = values.into_iter().chain([("protocol", scope.protocol.into())]);
    Record {
        platform: scope.platform.into(),
        backend: backend.into(),
        success: true,
        data_kwargs: values.map(|(name, value)| (name.into(), value)).collect(),
        ..Record::default()
    }
}

fn plot(points: Vec<Record>, options: &PlotOptions) -> Result<Option<String>, TableError> {
    (!points.is_empty()).then(|| ResultTable::new(points, "").plot(options)).transpose()
}
