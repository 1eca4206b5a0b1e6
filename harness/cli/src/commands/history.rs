//! `lanebench history`.

use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::{Error, Result, ensure};
use lanebench_session::Store;
use lanebench_session::compare::{change_in_percent, quantity};
use lanebench_session::schema::{
    BenchmarkResult, BenchmarkSession, Configuration, ESTIMATED_CYCLES, MEDIAN_LATENCY, Status,
};
use lanebench_session::table::Grid;
use serde_json::json;

use crate::context::Context;
use crate::output::{self, Row};

/// List the stored sessions, or follow benchmarks through them
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  lanebench history\n  lanebench history c64_c128/56x56 --solution rust-sve --protocol steady"
)]
pub struct History {
    /// A regular expression over workload ids, or over <id>/<solution>/<protocol>
    filter: Option<String>,
    /// Look at only the newest N sessions
    #[arg(long, value_name = "N")]
    last: Option<usize>,
}

impl History {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let configuration = context.configuration(self.filter.as_deref())?;
        let store = Store::new(&configuration.storage.root);
        let ids = store.ids()?;
        if ids.is_empty() {
            eprintln!(
                "there are no sessions in {} yet; `cargo bench` makes one",
                configuration.storage.root.display()
            );
        }
        let newest = &ids[self.last.map_or(0, |last| ids.len().saturating_sub(last))..];
        // One damaged session should not hide the others.
        let sessions = newest
            .iter()
            .filter_map(|id| store.load_results(id).inspect_err(|error| eprintln!("warning: {error}")).ok());
        match self.filter {
            None => list(context, sessions)?,
            Some(_) => follow(context, &configuration, sessions)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// The start of the commit, with a `+` if the tree had changes.
fn commit(session: &BenchmarkSession) -> String {
    let start = session.system.git_commit.iter().flat_map(|commit| commit.chars().take(10));
    start.chain((session.system.git_dirty == Some(true)).then_some('+')).collect()
}

fn started(session: &BenchmarkSession) -> String {
    session.created_at.strftime("%F %T").to_string()
}

fn list(context: &Context, sessions: impl Iterator<Item = BenchmarkSession>) -> Result<()> {
    let mut grid = Grid::new([
        "session",
        "started (UTC)",
        "status",
        "device",
        "commit",
        "succeeded",
        "failed",
        "skipped",
    ]);
    for session in sessions {
        let count = |status| session.results.iter().filter(|result| result.status == status).count();
        let counts @ [succeeded, failed, skipped] =
            [Status::Success, Status::Failed, Status::Skipped].map(count);
        if context.options.json {
            output::line(json!({
                "session": session.session_id, "created_at": session.created_at, "status": session.status,
                "device": session.device(), "commit": session.system.git_commit, "dirty": session.system.git_dirty,
                "succeeded": succeeded, "failed": failed, "skipped": skipped,
            }))?;
        }
        let cells = [
            session.session_id.clone(),
            started(&session),
            session.status.to_string(),
            session.device(),
            commit(&session),
        ];
        grid.row(cells.into_iter().chain(counts.map(|count| count.to_string())));
    }
    if !context.options.json {
        output::line(grid.to_string().trim_end())?;
    }
    Ok(())
}

/// One benchmark's table on one device, and the last result in it that had a value.
struct Series {
    grid: Grid,
    last: Option<BenchmarkResult>,
}

fn follow(
    context: &Context,
    configuration: &Configuration,
    sessions: impl Iterator<Item = BenchmarkSession>,
) -> Result<()> {
    let is_selected = lanebench_run::result_filter(configuration).map_err(Error::msg)?;
    let mut all = BTreeMap::new();
    for session in sessions {
        for result in
            session.results.iter().filter(|result| result.status != Status::Skipped && is_selected(result))
        {
            if context.options.json {
                let id = result.key("workload");
                let row = Row::stored(id, session.workload.get(id)).with_result(result);
                row.with("created_at", session.created_at)
                    .with("commit", &session.system.git_commit)
                    .print()?;
            }
            let header = ["session", "started (UTC)", "commit", "verdict", "median", "change"];
            let title = format!("{} on {}", result.result_id, result.key("device"));
            let series = all.entry(title).or_insert_with(|| Series { grid: Grid::new(header), last: None });
            let metric = result.metric(MEDIAN_LATENCY).or(result.metric(ESTIMATED_CYCLES));
            let [value, change] = metric.and_then(|metric| Some((metric, metric.number()?))).map_or_else(
                Default::default,
                |(metric, value)| {
                    let change =
                        series.last.replace(result.clone()).map(|last| match last.value(&metric.name) {
                            Some(before) if last.comparison_keys == result.comparison_keys => {
                                change_in_percent(value / before - 1.0)
                            }
                            _ => "incomparable".into(),
                        });
                    [quantity(value, &metric.unit), change.unwrap_or_default()]
                },
            );
            let verdict = result.summary.verdict.clone().unwrap_or_default();
            series.grid.row([
                session.session_id.clone(),
                started(&session),
                commit(&session),
                verdict,
                value,
                change,
            ]);
        }
    }
    ensure!(
        !all.is_empty(),
        "no stored result matches `{}`",
        configuration.workload.filter.as_deref().unwrap_or_default()
    );
    if !context.options.json {
        all.iter().try_for_each(|(title, series)| {
            output::line(format_args!("{}\n{}", title.escape_debug(), series.grid))
        })?;
    }
    Ok(())
}
