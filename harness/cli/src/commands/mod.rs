//! One module for each command.

mod completions;
mod dump;
mod list;
mod once;
mod test;

use std::process::ExitCode;

use crate::context::Context;

#[derive(clap::Subcommand)]
pub enum Command {
    List(list::List),
    Test(test::Test),
    Once(once::Once),
    Dump(dump::Dump),
    Completions(completions::Completions),
}

impl Command {
    pub fn run(self, context: &Context) -> anyhow::Result<ExitCode> {
        match self {
            Self::List(command) => command.run(context),
            Self::Test(command) => command.run(context),
            Self::Once(command) => command.run(context),
            Self::Dump(command) => command.run(context),
            Self::Completions(command) => command.run(),
        }
    }
}
