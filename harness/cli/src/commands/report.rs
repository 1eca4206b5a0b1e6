//! `lanebench report`.

use std::path::PathBuf;
use std::process::ExitCode;

use lanebench_report::page::{Run, page};
use lanebench_run::notice;

use crate::context::Context;
use crate::inputs::{self, Inputs};

/// How many stored sessions the trend covers when no input is named.
const TREND_SESSIONS: usize = 20;

/// Write one self-contained HTML page: speed-ups per operator, a roofline, every row, and the trend
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  lanebench report\n  lanebench report g3/session.json g4/session.json -o graviton.html"
)]
pub struct Report {
    #[command(flatten)]
    inputs: Inputs,
    /// The file to write
    #[arg(
        long,
        short,
        visible_alias = "output",
        value_name = "FILE",
        default_value = "lanebench-report.html"
    )]
    out: PathBuf,
}

impl Report {
    pub fn run(self, context: &Context) -> anyhow::Result<ExitCode> {
        let shown = self.inputs.runs(context)?;
        let mut runs = Vec::new();
        if self.inputs.names.is_empty() {
            let store = inputs::store(context)?;
            for id in store.ids()?.iter().rev().skip(1).take(TREND_SESSIONS - 1).rev() {
                match store.load_results(id) {
                    Ok(session) => runs.push(Run::of(&session)),
                    Err(error) => notice!("warning: the trend leaves out a session: {error}"),
                }
            }
            self.inputs.rename_platforms(&mut runs);
        }
        runs.extend_from_slice(&shown);
        let html = page(&self.inputs.merge(context, shown)?, &runs)?;
        self.inputs.write(Some(&self.out), |out| out.write_all(html.as_bytes()))?;
        Ok(ExitCode::SUCCESS)
    }
}
