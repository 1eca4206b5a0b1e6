//! The summary's tables, worded once for the terminal and the report.

use std::collections::BTreeSet;
use std::fmt;

use super::{Analysis, Entrant, Geomean, LIBRARY_PREFIX, REFERENCE, Summary};
use crate::table::{Grid, Scope, TableError, printable};

/// A cell's text, and the number that it sorts by.
pub(crate) type Entry = (String, Option<f64>);

/// A titled table. Columns that are blank throughout are left out.
pub(crate) struct Sheet {
    pub title: &'static str,
    pub header: Vec<String>,
    pub rows: Vec<Vec<Entry>>,
}

impl Sheet {
    fn new(title: &'static str, mut header: Vec<String>, mut rows: Vec<Vec<Entry>>) -> Option<Self> {
        for column in (0..header.len()).rev() {
            if rows.iter().all(|row| row[column].0.is_empty()) {
                header.remove(column);
                rows.iter_mut().for_each(|row| drop(row.remove(column)));
            }
        }
        (!rows.is_empty()).then_some(Self { title, header, rows })
    }
}

impl fmt::Display for Sheet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut grid = Grid::new(&self.header);
        self.rows.iter().for_each(|row| grid.row(row.iter().map(|(text, _)| text)));
        write!(f, "{}\n{grid}", self.title)
    }
}

/// What a reader must know about a platform's figures.
pub(crate) fn note(platform: &str) -> Option<&'static str> {
    let scope = Scope { platform, protocol: "" };
    let emulated = "These times are an emulator's and say nothing about speed, so there are no speed-ups.";
    let estimated = "These figures are estimates from a model of the core. They were not measured on it.";
    scope.is_emulated().then_some(emulated).or(scope.is_estimated().then_some(estimated))
}

/// Builds one platform's sheets.
pub(crate) struct Sheets<'a> {
    analysis: &'a Analysis<'a>,
    platform: &'a str,
    estimated: bool,
    several_commits: bool,
}

impl<'a> Analysis<'a> {
    /// The platforms, in order of appearance.
    pub fn platforms(&self) -> Vec<&'a str> {
        let records = self.rows.iter().map(|row| row.record).chain(self.skipped);
        records
            .map(|record| record.platform.as_str())
            .collect::<indexmap::IndexSet<_>>()
            .into_iter()
            .collect()
    }

    pub(crate) fn sheets(&'a self, platform: &'a str) -> Sheets<'a> {
        let records = self.rows.iter().map(|row| row.record).filter(|record| record.platform == platform);
        let several_commits = records.map(|record| record.text("commit")).collect::<BTreeSet<_>>().len() > 1;
        Sheets {
            analysis: self,
            platform,
            estimated: Scope { platform, protocol: "" }.is_estimated(),
            several_commits,
        }
    }
}

impl Sheets<'_> {
    pub fn results(&self) -> Option<Sheet> {
        let rows = self.analysis.rows.iter().filter(|row| row.record.platform == self.platform).map(|row| {
            let record = row.record;
            let mut cells = vec![word(&record.label)];
            cells.extend(self.entrant(Entrant::of(record)));
            cells.extend([self.time(record.typical_ms()), rate(record.typical_throughput())]);
            cells.extend(row.speedups.iter().map(|&speedup| ratio(speedup)));
            cells.push(word(record.verdict()));
            cells
        });
        Sheet::new("Results", self.header(&["workload"], self.rate_name(), &["verdict"]), rows.collect())
    }

    pub fn failures(&self) -> Option<Sheet> {
        let failed = self.analysis.rows.iter().map(|row| row.record);
        let rows = failed.filter(|record| record.platform == self.platform && !record.success).filter_map(
            |record| {
                let cause = record.error.as_ref()?.lines().next()?;
                Some([&record.label, &record.backend, record.scope().protocol, cause].map(word).into())
            },
        );
        Sheet::new(
            "Failures",
            ["workload", "solution", "protocol", "cause"].map(Into::into).into(),
            rows.collect(),
        )
    }

    pub fn means(&self, by: &[String]) -> Option<Sheet> {
        let means = self.analysis.means(by);
        let interrupted = means.iter().any(|mean| mean.not_run > 0);
        let rows = means.iter().filter(|mean| mean.entrant.scope.platform == self.platform).map(|mean| {
            let value = |mean: Option<Geomean>| mean.map(|mean| mean.value);
            let mut cells: Vec<Entry> =
                mean.class.iter().map(|cell| (cell.to_string(), cell.as_f64())).collect();
            cells.extend(self.entrant(mean.entrant));
            cells.extend([self.time(value(mean.time_ms)), rate(value(mean.throughput))]);
            cells.extend(mean.speedups.iter().map(|speedup| {
                speedup.map_or_else(Entry::default, |Geomean { value, count }| {
                    (format!("{value:.2}x ({count})"), Some(value))
                })
            }));
            cells.extend(
                [mean.time_ms.map_or(0, |mean| mean.count), mean.unsupported, mean.failed].map(count),
            );
            cells.push(if interrupted { count(mean.not_run) } else { Entry::default() });
            cells
        });
        let by: Vec<&str> = by.iter().map(String::as_str).collect();
        let header = self.header(&by, self.rate_name(), &["workloads", "unsupported", "failed", "not run"]);
        Sheet::new("Geometric means (in brackets: workloads that both solutions ran)", header, rows.collect())
    }

    pub fn networks(&self) -> Option<Sheet> {
        let totals = self.analysis.networks();
        let rows = totals.iter().filter(|total| total.entrant.scope.platform == self.platform).map(|total| {
            let mut cells = vec![word(total.network)];
            cells.extend(self.entrant(total.entrant));
            cells.push(total.total_ms.map_or_else(|| word("incomplete"), |ms| self.time(Some(ms))));
            cells.push(word(&format!("{} of {}", total.timed, total.layers)));
            cells.extend(self.analysis.baselines.iter().map(|&backend| {
                let wanted = (total.network, Entrant { backend, ..total.entrant });
                let theirs = totals.iter().find(|other| (other.network, other.entrant) == wanted);
                let theirs =
                    theirs.filter(|_| !total.entrant.scope.is_emulated()).and_then(|other| other.total_ms);
                ratio(theirs.zip(total.total_ms).map(|(theirs, ours)| theirs / ours))
            }));
            cells
        });
        Sheet::new(
            "Networks (each layer times its repeat count)",
            self.header(&["network"], "layers", &[]),
            rows.collect(),
        )
    }

    fn header(&self, first: &[&str], after_time: &str, last: &[&str]) -> Vec<String> {
        let time = if self.estimated { "est. cycles" } else { "time" };
        let names = [first, &["solution", "protocol", "commit", time, after_time]].concat();
        let versus = self.analysis.baselines.iter().map(|&name| match name {
            REFERENCE => "vs reference".to_owned(),
            name => format!("vs {}", name.trim_start_matches(LIBRARY_PREFIX)),
        });
        names.into_iter().map(Into::into).chain(versus).chain(last.iter().map(|&name| name.into())).collect()
    }

    fn entrant(&self, entrant: Entrant) -> [Entry; 3] {
        [entrant.backend, entrant.scope.protocol, if self.several_commits { entrant.commit } else { "" }]
            .map(word)
    }

    pub fn rate_name(&self) -> &'static str {
        if self.estimated { "est. FLOP/cycle" } else { "GFLOP/s" }
    }

    fn time(&self, time_ms: Option<f64>) -> Entry {
        let units = if self.estimated { ["", " k", " M", " G"] } else { [" ns", " µs", " ms", " s"] };
        let text = time_ms.map(|ms| {
            let step = (1..4).take_while(|&step| ms * 1e6 >= 1e3_f64.powi(step)).count();
            significant(ms * 1e6 / 1e3_f64.powi(step as i32), 4) + units[step]
        });
        (text.unwrap_or_default(), time_ms)
    }
}

fn word(text: &str) -> Entry {
    (text.into(), None)
}

fn count(count: usize) -> Entry {
    (count.to_string(), Some(count as f64))
}

fn rate(rate: Option<f64>) -> Entry {
    (rate.map(|rate| significant(rate, 3)).unwrap_or_default(), rate)
}

fn ratio(ratio: Option<f64>) -> Entry {
    (ratio.map(|ratio| format!("{ratio:.2}x")).unwrap_or_default(), ratio)
}

fn significant(number: f64, digits: u8) -> String {
    let decimals = (f64::from(digits) - 1.0 - number.log10().floor()).clamp(0.0, 6.0) as usize;
    format!("{number:.decimals$}")
}

impl Summary {
    /// The summary as text: with `rows`, every result and then the means; otherwise the means alone.
    pub fn render(&self, rows: bool) -> Result<String, TableError> {
        let analysis = self.analyse()?;
        let mut parts = Vec::new();
        for platform in analysis.platforms() {
            let note = note(platform).map(|note| format!("{note}\n")).unwrap_or_default();
            parts.push(format!("== {} ==\n{note}", printable(platform)));
            let sheets = analysis.sheets(platform);
            let details = if rows { [sheets.results(), sheets.failures()] } else { [None, None] };
            let all = details.into_iter().chain([sheets.means(&self.by), sheets.networks()]);
            parts.extend(all.flatten().map(|sheet| sheet.to_string()));
        }
        Ok(if parts.is_empty() { "There are no results.\n".into() } else { parts.join("\n") })
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(true).unwrap_or_else(|error| format!("{error}\n")))
    }
}
