//! `lanebench completions`.

use std::process::ExitCode;

use clap::CommandFactory;

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = "Example:\n  source <(lanebench completions bash)")]
pub struct Completions {
    /// The shell
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut crate::Cli::command(), "lanebench", &mut script);
        crate::output::line(String::from_utf8(script)?)?;
        Ok(ExitCode::SUCCESS)
    }
}
