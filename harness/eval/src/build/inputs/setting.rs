//! The compilers and the environment.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::variable;
use crate::build::Fault;
use crate::build::recipe::Recipe;
use crate::build::toolchain::Toolchain;
use crate::candidate::{Language, regex};

/// The variables that compilers, linkers and the loader read.
const VARIABLES: &[&str] = &[
    "CCC_OVERRIDE_OPTIONS",
    "COMPILER_PATH",
    "CPATH",
    "CPLUS_INCLUDE_PATH",
    "C_INCLUDE_PATH",
    "GCC_EXEC_PREFIX",
    "GNUTARGET",
    "LDEMULATION",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "LD_RUN_PATH",
    "LIBRARY_PATH",
    "PATH",
    "RUSTC_BOOTSTRAP",
    "SDKROOT",
    "SOURCE_DATE_EPOCH",
];

/// What is known of a build's surroundings before it starts.
#[derive(Serialize)]
pub struct Setting {
    variables: Vec<Option<String>>,
    pub(super) commands: Vec<Vec<String>>,
    /// What each compiler says that it would do with the flags: its version, its search path, and what `native` means.
    pub(super) plans: Vec<String>,
}

impl Setting {
    pub fn read(toolchain: &Toolchain, recipe: &Recipe, folder: &Path) -> Result<Self, Fault> {
        let variables = VARIABLES.iter().map(|name| variable(name)).collect();
        let mut setting = Self { variables, commands: Vec::new(), plans: Vec::new() };
        for language in recipe.languages() {
            let compiler = toolchain.compiler(language)?;
            let question: &[&str] = match language {
                Language::C => &["-E", "-v", "-x", "c", "/dev/null"],
                Language::Cpp => &["-E", "-v", "-x", "c++", "/dev/null"],
                Language::Rust => &["--print=sysroot", "--print=cfg", "--print=target-cpus"],
            };
            let plan = compiler.ask(folder, recipe.flags_for(language).chain(question.iter().copied()))?;
            // GCC passes a response file on under a temporary name.
            let plan = regex(r"@\S*/cc[0-9A-Za-z]{6}").replace_all(&plan, "");
            setting.plans.push(format!("{}\n{plan}", compiler.version));
            setting.commands.push(compiler.words.clone());
        }
        Ok(setting)
    }

    /// The folders that `#include` searches, and those that it would if they existed.
    pub(super) fn include_folders(&self) -> BTreeSet<PathBuf> {
        let lines =
            self.plans.iter().flat_map(|plan| plan.lines().take_while(|line| *line != "End of search list."));
        let folder = |line: &str| {
            let absent =
                line.strip_prefix("ignoring nonexistent directory ").map(|rest| rest.trim_matches('"'));
            absent.or(line.strip_prefix(' ').filter(|_| !line.contains(" -"))).map(PathBuf::from)
        };
        lines.filter_map(folder).collect()
    }
}
