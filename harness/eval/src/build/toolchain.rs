//! The compilers for one machine.

use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use lanebench_model::{Cpu, TARGET};

use crate::candidate::Language;
use crate::worker::limits;

/// A program, with the first line of its `--version`.
pub struct Program {
    words: Vec<String>,
    pub version: String,
}

pub struct Toolchain {
    /// The core to cross-compile for; `None` for this machine.
    pub cross: Option<Cpu>,
    programs: [OnceLock<Result<Program, String>>; 3],
}

impl Toolchain {
    pub fn new(cross: Option<Cpu>) -> Self {
        Self { cross, programs: Default::default() }
    }

    /// The compiler of `language`. The variables are those that the `cc` crate and cargo read.
    pub fn compiler(&self, language: Language) -> Result<&Program, String> {
        let (variable, default, package) = match (language, self.cross) {
            (Language::Rust, _) => ("RUSTC", "rustc", "Rust"),
            (Language::C, None) => ("CC", "cc", "gcc"),
            (Language::Cpp, None) => ("CXX", "c++", "g++"),
            (Language::C, Some(_)) => {
                ("CC_aarch64_unknown_linux_gnu", "aarch64-linux-gnu-gcc", "g++-aarch64-linux-gnu")
            }
            (Language::Cpp, Some(_)) => {
                ("CXX_aarch64_unknown_linux_gnu", "aarch64-linux-gnu-g++", "g++-aarch64-linux-gnu")
            }
        };
        let find = || {
            let chosen =
                std::env::var(variable).ok().filter(|text| !text.trim().is_empty()).unwrap_or(default.into());
            let mut program = Program {
                words: chosen.split_whitespace().map(String::from).collect(),
                version: String::new(),
            };
            let printed = program.run(Path::new("."), ["--version"]);
            let printed = printed
                .map_err(|error| format!("{error}; install {package}, or name a compiler in {variable}"))?;
            program.version = printed.lines().next().unwrap_or_default().into();
            Ok(program)
        };
        self.programs[language as usize].get_or_init(find).as_ref().map_err(Clone::clone)
    }

    /// Lists the symbols that object files use but do not define.
    pub fn undefined_symbols(&self, folder: &Path, files: &[String]) -> Result<String, String> {
        let nm = if self.cross.is_some() { "aarch64-linux-gnu-nm" } else { "nm" };
        let program = Program { words: vec![nm.into()], version: String::new() };
        program.run(folder, ["-u", "-C"].into_iter().chain(files.iter().map(String::as_str)))
    }

    /// Flags that every candidate in `language` needs, and with `tune` those that make the most of the CPU.
    pub fn flags(&self, language: Language, tune: bool) -> Result<Vec<String>, String> {
        let mut flags = Vec::new();
        if language == Language::Rust {
            flags.extend(
                ["--edition=2021", "--crate-type=cdylib", "--crate-name=candidate", "-Copt-level=3"]
                    .map(String::from),
            );
            flags.extend([
                "-Cpanic=abort".into(),
                format!("-Ctarget-cpu={}", self.cross.map_or("native", |cpu| cpu.name)),
            ]);
            if self.cross.is_some() {
                flags.extend([
                    format!("--target={TARGET}"),
                    format!("-Clinker={}", self.compiler(Language::C)?.words[0]),
                ]);
            }
            return Ok(flags);
        }
        flags.extend(["-fPIC", "-I."].map(String::from));
        let extensions = |cpu: Cpu| {
            cpu.features
                .split(',')
                .filter(|name| *name != "neon")
                .map(|name| format!("+{name}"))
                .collect::<String>()
        };
        match self.cross {
            // A record that gives no architecture still expects its features to compile.
            Some(cpu) => flags.push(format!("-march=armv8.4-a{}", extensions(cpu))),
            None if cfg!(target_arch = "aarch64") => flags.push("-mcpu=native".into()),
            None => flags.push("-march=native".into()),
        }
        flags.extend(tune.then(|| "-O3".into()));
        Ok(flags)
    }
}

impl Program {
    /// Runs it in `folder`, within limits of time and memory. Returns its output, or else its complaint.
    pub fn run<'a>(
        &self,
        folder: &Path,
        arguments: impl IntoIterator<Item = &'a str>,
    ) -> Result<String, String> {
        const SHOWN: usize = 4_000;
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).args(arguments).current_dir(folder).stdin(Stdio::null());
        let output = limits::limit_compiler(&mut command)
            .output()
            .map_err(|error| format!("{}: {error}", self.words[0]))?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into());
        }
        let complaint: String = String::from_utf8_lossy(&output.stderr).trim().chars().take(SHOWN).collect();
        Err(if complaint.is_empty() {
            format!("{} ended with {}", self.words[0], output.status)
        } else {
            complaint
        })
    }
}
