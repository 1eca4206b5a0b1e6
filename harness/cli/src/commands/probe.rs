//! `lanebench probe`.

use std::process::ExitCode;

use lanebench_report::table::Grid;
use lanebench_run::probe;

use crate::context::Context;
use crate::output;

/// Measure how fast one core reads memory
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanebench probe\n  lanebench probe 16 128 --json")]
pub struct Probe {
    /// Buffer sizes, from 0.25 to 2048 [default: 0.5, 8, and more than every cache holds]
    #[arg(value_name = "MIB", value_parser = parse_size)]
    sizes: Vec<usize>,
}

fn parse_size(text: &str) -> Result<usize, String> {
    let bytes = text.parse().ok().map(|mebibytes: f64| (mebibytes * f64::from(1 << 20)) as usize);
    let bytes = bytes.filter(|bytes| (probe::LEAST_BYTES..=2 << 30).contains(bytes));
    bytes.ok_or_else(|| "write a number of MiB from 0.25 to 2048".into())
}

impl Probe {
    pub fn run(self, context: &Context) -> anyhow::Result<ExitCode> {
        let sizes =
            if self.sizes.is_empty() { vec![512 << 10, 8 << 20, probe::cold_bytes()] } else { self.sizes };
        let mut grid = Grid::new(["MiB", "GB/s"]);
        for bytes in sizes {
            let rate = probe::streaming_read(bytes);
            if context.options.json {
                output::line(format_args!(
                    "{}",
                    serde_json::json!({"bytes": bytes, "bytes_per_second": rate})
                ))?;
            }
            grid.row([format!("{:.2}", bytes as f64 / f64::from(1 << 20)), format!("{:.1}", rate / 1e9)]);
        }
        if !context.options.json {
            output::line(format_args!("{}", grid.to_string().trim_end()))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
