//! `lanebench new`.

use std::path::PathBuf;
use std::process::ExitCode;

use crate::context::Context;
use crate::output;
use crate::scaffold::{self, Templates};

/// Write a definition and its workloads, or a whole network's; with no arguments, list the operators
#[derive(clap::Args)]
#[command(after_help = "Files go into --suite, or else the current folder. None is ever overwritten.
Shorthands: batch, size (H, W), kernel (Kh, Kw), stride, dilation, pad, groups, activation.

Examples:
  lanebench new conv2d C_in=32 C_out=48 kernel=3 pad=1 activation=relu size=14,28
  lanebench new gemm_w8a8ch N=512 K=256 M=1,16 --name classifier
  lanebench new --network mobilenet.csv")]
pub struct New {
    /// Such as conv2d, conv2d_depthwise_w8a8ch, gemm or pooling_max
    operator: Option<String>,
    /// Axes and scalar inputs; lists such as M=1,16 give a workload for each combination
    #[arg(value_name = "NAME=VALUE")]
    values: Vec<String>,
    /// A CSV file with a row for each layer, and the columns operator, name, repeat and the NAMEs
    #[arg(long, value_name = "FILE", conflicts_with = "operator")]
    network: Option<PathBuf>,
    /// The definition's or network's name [default: made from the values, or the file's name]
    #[arg(long)]
    name: Option<String>,
}

impl New {
    pub fn run(self, context: &Context) -> anyhow::Result<ExitCode> {
        let templates = Templates::of(&context.shipped_suite()?);
        let files = match (&self.operator, &self.network) {
            (Some(operator), _) => {
                scaffold::definition(&templates, operator, &self.values, self.name.as_deref())?
            }
            (None, Some(layers)) => scaffold::network(&templates, layers, self.name.as_deref())?,
            (None, None) => {
                for template in &templates.0 {
                    output::line(format_args!(
                        "{}: {}",
                        template.operator,
                        Vec::from_iter(template.parameters()).join(" ")
                    ))?;
                }
                return Ok(ExitCode::SUCCESS);
            }
        };
        let root = context.configuration(None)?.workload.suite.unwrap_or_else(|| ".".into());
        scaffold::add(&root, &files)?;
        files.iter().try_for_each(|file| output::line(root.join(&file.path).display()))?;
        eprintln!("check it with: lanebench test --suite {}", root.display());
        Ok(ExitCode::SUCCESS)
    }
}
