//! The reports that are stored with a session.

use lanebench_report::page::{Run, page};
use lanebench_report::plot::{Kind, PlotOptions};
use lanebench_report::table::Format;

use crate::schema::{BenchmarkSession, ReportFormat};

/// The contents of one of the files that `reports.formats` asks to store with a session.
pub fn render(format: ReportFormat, session: &BenchmarkSession) -> std::io::Result<Vec<u8>> {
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
