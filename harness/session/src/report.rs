//! One self-contained HTML page about some sessions, and the files stored with a session.

mod charts;

use std::collections::HashSet;
use std::fmt;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::plot::{Kind, PlotOptions};
use crate::schema::{BenchmarkSession, ReportFormat, Severity};
use crate::summary::{Analysis, Sheet, Summary, note};
use crate::table::{Format, TableError, printable};

/// The page fetches nothing, whatever a name in it may say.
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";

/// The contents of one of the files that `reports.formats` asks to store with a session.
pub fn artifact(format: ReportFormat, session: &BenchmarkSession) -> std::io::Result<Vec<u8>> {
    let run = Run::of(session);
    let summary = &run.summary;
    let saved = |format| {
        let mut bytes = Vec::new();
        summary.table.write(&mut bytes, format).map(|()| bytes)
    };
    let text = match format {
        ReportFormat::Json => return saved(Format::Json),
        ReportFormat::Csv => return saved(Format::Csv),
        ReportFormat::Cbor => return saved(Format::Cbor),
        ReportFormat::Text => summary.render(true),
        ReportFormat::Svg => {
            summary.table.plot(&PlotOptions { kind: Kind::Bar, log_y: true, ..PlotOptions::default() })
        }
        ReportFormat::Html => page(summary, std::slice::from_ref(&run)),
    };
    text.map(String::into_bytes).map_err(std::io::Error::other)
}

/// A session or a saved table: one step of the trend.
#[derive(Clone, Debug)]
pub struct Run {
    /// What the trend and the list of sessions call it.
    pub name: String,
    /// When and how it ran.
    pub description: String,
    /// The session's own warnings and errors, which may explain its figures.
    pub cautions: Vec<String>,
    /// Its results.
    pub summary: Summary,
}

impl Run {
    /// A session's name, circumstances and results.
    pub fn of(session: &BenchmarkSession) -> Self {
        let system = &session.system;
        let snippets = if system.snippets_checked { "snippets checked" } else { "snippets not checked" };
        let mut facts =
            vec![format!("{:.0}", session.created_at), session.status.to_string(), snippets.into()];
        facts.extend(system.git_commit.iter().map(|commit| format!("commit {commit:.12}")));
        facts.extend(system.versions.iter().map(|(name, version)| format!("{name} {version}")));
        let cautions = session
            .diagnostics
            .iter()
            .filter(|note| note.severity != Severity::Info && note.result_id.is_none());
        Self {
            cautions: cautions.map(ToString::to_string).collect(),
            name: session.session_id.clone(),
            description: facts.join(", "),
            summary: Summary::of(std::slice::from_ref(session)),
        }
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", printable(&self.name), printable(&self.description))?;
        self.cautions.iter().try_for_each(|caution| write!(f, "\n  {}", printable(caution)))
    }
}

/// The page for `summary`, with the trend across `runs`, which go from oldest to newest. Where a
/// benchmark was run more than once, the tables, speed-ups and roofline show its last result.
pub fn page(summary: &Summary, runs: &[Run]) -> Result<String, TableError> {
    let mut analysis = summary.analyse()?;
    let mut seen = HashSet::new();
    analysis.rows.reverse();
    analysis.rows.retain(|row| seen.insert((row.record.scope(), &row.record.backend, &row.record.label)));
    analysis.rows.reverse();

    let title = format!(
        "lanebench report{}{}",
        if summary.table.name().is_empty() { "" } else { ": " },
        summary.table.name()
    );
    let platforms = analysis.platforms();
    let sections =
        platforms.iter().map(|platform| section(&analysis, platform, runs)).collect::<Result<Vec<_>, _>>()?;
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                link rel="icon" href="data:,";
                title { (title) }
                style { (PreEscaped(include_str!("report/page.css"))) }
            }
            body {
                h1 { (title) }
                @if platforms.is_empty() { p { "There are no results." } }
                @if platforms.len() > 1 {
                    nav { @for (at, platform) in platforms.iter().enumerate() { a href={ "#machine-" (at) } { (platform) } } }
                }
                @for (at, body) in sections.iter().enumerate() { section id={ "machine-" (at) } { (body) } }
                h2 { "Sessions" }
                dl { @for run in runs {
                    dt { (run.name) }
                    dd { (run.description) }
                    @for caution in &run.cautions { dd.note { (caution) } }
                } }
                script { (PreEscaped(include_str!("report/page.js"))) }
            }
        }
    };
    Ok(page.into_string())
}

fn section(analysis: &Analysis, platform: &str, runs: &[Run]) -> Result<Markup, TableError> {
    let sheets = analysis.sheets(platform);
    let by = ["operator".to_owned(), "precision".to_owned()];
    let charts = charts::Charts::new(analysis, platform);
    let figures =
        |plots: Vec<String>| html! { div.figures { @for svg in plots { figure { (PreEscaped(svg)) } } } };
    let (rooflines, trends) = (charts.rooflines(sheets.rate_name())?, charts.trends(runs)?);
    Ok(html! {
        h2 { (platform) }
        @if let Some(note) = note(platform) { p.note { (note) } }
        (sheet(sheets.means(&[])))
        (sheet(sheets.failures()))
        (sheet(sheets.networks()))
        @if let Some(means) = sheets.means(&by) {
            h3 { "Speed-ups per operator" }
            (figures(charts.speedups(&by)?))
            (grid(&means))
        }
        @if !rooflines.is_empty() {
            h3 { "Roofline" }
            p {
                "Operations are those of the direct algorithm, and bytes those of all inputs and outputs. "
                "The dashed roof is the best rate and the best bandwidth among these results, not the machine's rated peak."
            }
            (figures(rooflines))
        }
        @if !trends.is_empty() {
            h3 { "Trend" }
            p { "Each session's speed relative to the results on this page, on the workloads that they share, as a geometric mean. Higher is faster." }
            (figures(trends))
        }
        @if let Some(results) = sheets.results() {
            h3 { (results.title) }
            input type="search" aria-label="Filter the results" placeholder="Filter: words that a row must contain";
            (grid(&results))
        }
    })
}

fn sheet(sheet: Option<Sheet>) -> Markup {
    html! { @if let Some(sheet) = sheet { h3 { (sheet.title) } (grid(&sheet)) } }
}

fn grid(sheet: &Sheet) -> Markup {
    let numeric = |column: usize| sheet.rows.iter().any(|row| row[column].1.is_some());
    let numeric: Vec<bool> = (0..sheet.header.len()).map(numeric).collect();
    html! {
        div.scroll { table {
            thead { tr { @for (name, &numeric) in sheet.header.iter().zip(&numeric) { th.number[numeric] { button { (name) } } } } }
            tbody { @for row in &sheet.rows { tr {
                @for ((text, value), name) in row.iter().zip(&sheet.header) {
                    td data-value=[value] data-verdict=[(name == "verdict").then_some(text)] { (text) }
                }
            } } }
        } }
    }
}
