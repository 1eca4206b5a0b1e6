//! Speed-ups over the baselines, their geometric means, and whole networks' totals.
//!
//! Every figure is for one named solution on one machine, under one protocol, at one commit.
//! Times are [`Record::typical_ms`].

mod text;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use indexmap::IndexSet;

use crate::schema::{BenchmarkSession, Status};
use crate::table::{
    Cell, Columns, Expression, Record, ResultTable, Role, Scope, TableError, group, records_of,
};

pub(crate) use text::{Sheet, note};

/// Solutions with this prefix are libraries to beat.
const LIBRARY_PREFIX: &str = "baseline-";
const REFERENCE: &str = "reference-scalar";

/// The table that `cargo bench` ends with, which [`Display`](std::fmt::Display) prints.
///
/// Speed-ups are given over every `baseline-*` solution present, the reference, and `baselines`.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    /// The results that ran, rightly or not.
    pub table: ResultTable,
    /// The results that were unsupported or never reached. They are only counted.
    pub skipped: Vec<Record>,
    /// More solutions to give speed-ups over.
    pub baselines: Vec<String>,
    /// Splits the means by these columns. `tag` gives a mean for each tag; `operator`, `batch_size`
    /// and `device` are understood too.
    pub by: Vec<String>,
}

impl From<ResultTable> for Summary {
    fn from(table: ResultTable) -> Self {
        Self { table, ..Self::default() }
    }
}

impl Summary {
    /// The summary of some sessions, in order.
    pub fn of(sessions: &[BenchmarkSession]) -> Self {
        Self::merge(sessions.iter().map(|session| Self {
            table: ResultTable::from_session(session),
            skipped: records_of(session, |status| status == Status::Skipped),
            baselines: session.configuration.backend.baseline.iter().cloned().collect(),
            by: Vec::new(),
        }))
    }

    /// Concatenates summaries.
    pub fn merge(parts: impl IntoIterator<Item = Self>) -> Self {
        let (mut all, mut tables) = (Self::default(), Vec::new());
        for part in parts {
            tables.push(part.table);
            all.skipped.extend(part.skipped);
            all.baselines.extend(part.baselines);
        }
        Self { table: ResultTable::merge(tables), ..all }
    }

    /// As [`ResultTable::rename_platform`], for skipped results too.
    pub fn rename_platform(&mut self, old: &str, new: &str) -> usize {
        crate::table::rename_platform(&mut self.skipped, old, new) + self.table.rename_platform(old, new)
    }

    /// As [`ResultTable::retain_where`], for skipped results too.
    pub fn retain_where(&mut self, condition: &Expression) -> Result<(), TableError> {
        self.table.retain_where(condition)?;
        condition.retain(&Columns::of(&self.skipped), &mut self.skipped);
        Ok(())
    }

    /// As [`ResultTable::retain`], for skipped results too.
    pub fn retain(&mut self, keep: impl Fn(&Record) -> bool) {
        self.table.retain(&keep);
        self.skipped.retain(keep);
    }

    /// Works out the speed-ups. Fails if `by` names an unknown column.
    pub fn analyse(&self) -> Result<Analysis<'_>, TableError> {
        let records = self.table.records();
        let columns = Columns::of(records);
        for name in self.by.iter().filter(|name| !records.is_empty() && !FACETS.contains(&name.as_str())) {
            columns.find(name)?;
        }
        let present: BTreeSet<&str> = records.iter().map(|record| record.backend.as_str()).collect();
        let libraries = present.iter().copied().filter(|name| name.starts_with(LIBRARY_PREFIX));
        let named = self.baselines.iter().map(String::as_str).chain(libraries).chain([REFERENCE]);
        let baselines: IndexSet<&str> = named.filter(|name| present.contains(name)).collect();

        let not_work = ["platform", "backend", "protocol", "commit", "tags"];
        let work_columns: Vec<_> = (columns.0.iter())
            .filter(|column| column.role() == Role::Identity && !not_work.contains(&column.name.as_str()))
            .collect();
        let (mut works, mut seen) = (IndexSet::new(), HashMap::new());
        let mut rows = Vec::with_capacity(records.len());
        for record in records {
            let work =
                works.insert_full(Vec::from_iter(work_columns.iter().map(|column| column.cell(record)))).0;
            let repeat =
                *seen.entry((Entrant::of(record), work)).and_modify(|count| *count += 1).or_insert(0);
            rows.push(Timing { record, work, repeat, speedups: Vec::new() });
        }

        for &baseline in &baselines {
            let timed = rows.iter().filter(|row| row.record.backend == baseline && row.record.success);
            let found: HashMap<_, _> =
                timed.flat_map(|row| row.pairings().map(|key| (key, row.record))).collect();
            for row in &mut rows {
                let theirs = row.pairings().iter().find_map(|key| found.get(key));
                row.speedups
                    .push(theirs.and_then(|theirs| row.record.speedup_over(theirs, Record::typical_ms)));
            }
        }
        Ok(Analysis { baselines: baselines.into_iter().collect(), rows, skipped: &self.skipped, columns })
    }
}

/// Names that `by` accepts whatever the columns.
const FACETS: [&str; 5] = ["operator", "precision", "batch_size", "device", "tag"];

/// Records with their speed-ups.
pub struct Analysis<'a> {
    /// The solutions that speed-ups are over.
    pub baselines: Vec<&'a str>,
    /// One for each record, in order.
    pub rows: Vec<Timing<'a>>,
    skipped: &'a [Record],
    columns: Columns,
}

/// A record with its speed-ups.
pub struct Timing<'a> {
    /// The record.
    pub record: &'a Record,
    /// Over each of [`Analysis::baselines`], on the same work in the same scope.
    pub speedups: Vec<Option<f64>>,
    /// Equal for records of the same workload with the same shape.
    pub(crate) work: usize,
    /// How many earlier records are true repeats of this one.
    repeat: usize,
}

/// A scope, a piece of work and, for a baseline from the same run, a commit and a repeat.
type Pairing<'a> = (Scope<'a>, usize, Option<(&'a str, usize)>);

impl<'a> Timing<'a> {
    /// A baseline from the same run is best; failing that, the last one on the same work.
    fn pairings(&self) -> [Pairing<'a>; 2] {
        [Some((self.record.text("commit"), self.repeat)), None]
            .map(|run| (self.record.scope(), self.work, run))
    }
}

/// Whose figure it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Entrant<'a> {
    /// The machine and protocol.
    pub scope: Scope<'a>,
    /// The solution.
    pub backend: &'a str,
    /// The commit, if known.
    pub commit: &'a str,
}

impl<'a> Entrant<'a> {
    fn of(record: &'a Record) -> Self {
        Self { scope: record.scope(), backend: &record.backend, commit: record.text("commit") }
    }
}

/// A geometric mean in which each workload counts once, however often it was timed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Geomean {
    /// The mean.
    pub value: f64,
    /// The number of workloads behind it.
    pub count: usize,
}

impl Geomean {
    /// The mean of `(workload, value)` pairs, if any value is positive.
    pub(crate) fn of(values: impl Iterator<Item = (usize, Option<f64>)>) -> Option<Self> {
        let logs = values.filter_map(|(work, value)| Some((work, value.filter(|value| *value > 0.0)?.ln())));
        let works = group(logs, |(work, _)| *work);
        let sum: f64 = works.values().map(|logs| average(logs.iter().map(|(_, log)| *log))).sum();
        (!works.is_empty()).then(|| Self { value: (sum / works.len() as f64).exp(), count: works.len() })
    }
}

pub(crate) fn average(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

/// How one solution did on one class of workloads.
#[derive(Debug)]
pub struct Mean<'a> {
    /// The solution, and where it ran.
    pub entrant: Entrant<'a>,
    /// The class: one value for each name asked for.
    pub class: Vec<Cell<'a>>,
    /// Time of a call, in milliseconds.
    pub time_ms: Option<Geomean>,
    /// GFLOP/s.
    pub throughput: Option<Geomean>,
    /// Over each of [`Analysis::baselines`], on the workloads where both succeeded.
    pub speedups: Vec<Option<Geomean>>,
    /// Rows that were wrong, crashed or hung.
    pub failed: usize,
    /// Rows that the solution cannot run here.
    pub unsupported: usize,
    /// Rows that an interrupted session never reached.
    pub not_run: usize,
}

/// One solution's time for the workloads tagged `network:NAME`, each weighted by its `repeat:COUNT`.
#[derive(Debug)]
pub struct NetworkTotal<'a> {
    /// The solution, and where it ran.
    pub entrant: Entrant<'a>,
    /// The network's name.
    pub network: &'a str,
    /// How many distinct layers it timed.
    pub timed: usize,
    /// How many there are: the tag `layers:COUNT`, or else as many as any solution was given.
    pub layers: usize,
    /// Absent unless every layer was timed.
    pub total_ms: Option<f64>,
}

impl<'a> Analysis<'a> {
    /// Geometric means for each solution, split as [`Summary::by`] describes.
    pub fn means(&self, by: &[String]) -> Vec<Mean<'a>> {
        let mut classes = BTreeMap::<_, (Vec<&Timing>, Vec<&Record>)>::new();
        let ran = self.rows.iter().map(|row| (row.record, Some(row)));
        for (record, row) in ran.chain(self.skipped.iter().map(|record| (record, None))) {
            for class in self.classes(record, by) {
                let (rows, skipped) = classes.entry((class, Entrant::of(record))).or_default();
                match row {
                    Some(row) => rows.push(row),
                    None => skipped.push(record),
                }
            }
        }
        let means = classes.into_iter().map(|((class, entrant), (rows, skipped))| {
            let mean = |value: &dyn Fn(&Timing) -> Option<f64>| {
                Geomean::of(rows.iter().filter(|row| row.record.success).map(|row| (row.work, value(row))))
            };
            let unsupported = skipped.iter().filter(|record| record.text("verdict") == "unsupported").count();
            Mean {
                entrant,
                class,
                time_ms: mean(&|row| row.record.typical_ms()),
                throughput: mean(&|row| row.record.typical_throughput()),
                speedups: (0..self.baselines.len()).map(|at| mean(&|row| row.speedups[at])).collect(),
                failed: rows.iter().filter(|row| !row.record.success).count(),
                unsupported,
                not_run: skipped.len() - unsupported,
            }
        });
        means.collect()
    }

    /// The classes that a record counts toward: several only because it may have several tags.
    fn classes(&self, record: &'a Record, by: &[String]) -> Vec<Vec<Cell<'a>>> {
        by.iter().fold(vec![Vec::new()], |classes, name| {
            let values = match name.as_str() {
                "tag" if record.tags().next().is_some() => record
                    .tags()
                    .collect::<BTreeSet<_>>()
                    .into_iter()
                    .map(|tag| Cell::Text(tag.into()))
                    .collect(),
                "operator" => vec![record.get("op_type").into()],
                "device" => vec![Cell::Text(record.platform.as_str().into())],
                name => vec![
                    self.columns
                        .get(name)
                        .map_or_else(|| record.get(name).into(), |column| column.cell(record)),
                ],
            };
            let extended = |class: &Vec<_>| {
                values
                    .iter()
                    .map(|value| [&class[..], std::slice::from_ref(value)].concat())
                    .collect::<Vec<_>>()
            };
            classes.iter().flat_map(extended).collect()
        })
    }

    /// The total of each network for each solution that ran any of it.
    pub fn networks(&self) -> Vec<NetworkTotal<'a>> {
        let tag = |record: &'a Record, name: &str| record.tags().find_map(|tag| tag.strip_prefix(name));
        let number = |record, name| tag(record, name).and_then(|count| count.parse::<usize>().ok());
        let records = self.rows.iter().map(|row| row.record).chain(self.skipped);
        let tagged = records.filter_map(|record| Some((tag(record, "network:")?, record)));
        let mut totals = Vec::new();
        for (network, members) in group(tagged, |(network, _)| *network) {
            let records = || members.iter().map(|(_, record)| *record);
            let given = records().map(|record| &record.label).collect::<BTreeSet<_>>().len();
            let layers = records().filter_map(|record| number(record, "layers:")).fold(given, usize::max);
            let timed = records().filter_map(|record| Some((record, record.typical_ms()?)));
            for (entrant, timed) in group(timed, |(record, _)| Entrant::of(record)) {
                let timed = group(timed, |(record, _)| &record.label);
                let weighted = |&(record, ms): &(_, f64)| ms * number(record, "repeat:").unwrap_or(1) as f64;
                let total = timed.values().map(|repeats| average(repeats.iter().map(weighted))).sum();
                let total_ms = (timed.len() == layers).then_some(total);
                totals.push(NetworkTotal { entrant, network, timed: timed.len(), layers, total_ms });
            }
        }
        totals.sort_by_key(|total| (total.network, total.entrant));
        totals
    }
}
