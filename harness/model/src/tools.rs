//! Finding and running the outside programs that the model stands on.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use crate::{Error, Result};

/// The Rust target that is modelled.
pub const TARGET: &str = "aarch64-unknown-linux-gnu";
/// Older releases model Neoverse cores too coarsely, and cannot price a call.
const OLDEST_LLVM: u32 = 19;
/// The release that the published figures come from; newer ones are tried next.
const PREFERRED_LLVM: u32 = 22;

/// A program that is installed.
#[derive(Clone, Debug)]
pub struct Tool {
    /// The command that starts it.
    pub program: String,
    /// Its version, such as `22.1.0`.
    pub version: String,
}

impl Tool {
    /// Asks `program` for its version. `None` if it cannot be run.
    pub fn find(program: &str) -> Option<Self> {
        let banner = run(Command::new(program).arg("--version"), "").ok()?;
        let numbers = |word: &str| {
            word.split(|letter: char| !letter.is_ascii_digit() && letter != '.').next().map(str::to_owned)
        };
        let version = banner.split_whitespace().filter_map(numbers).find(|word| word.contains('.'))?;
        Some(Self { program: program.to_owned(), version })
    }

    /// As [`Tool::find`]; the error gives `remedy`, the command that installs it.
    pub fn require(program: &str, remedy: &'static str) -> Result<Self> {
        Self::find(program).ok_or_else(|| Error::Missing { what: program.to_owned(), remedy })
    }

    /// The user-mode emulator. Static builds of it cannot load plugins.
    pub fn qemu() -> Result<Self> {
        let remedy = "apt-get install qemu-user";
        let qemu = Self::require("qemu-aarch64", remedy)?;
        if !run(qemu.command().arg("-h"), "")?.contains("-plugin") {
            return Err(Error::Missing { what: "a qemu-aarch64 that can load plugins".to_owned(), remedy });
        }
        Ok(qemu)
    }

    /// `llvm-mca` or `llvm-mc`, under its own name or Debian's numbered one.
    pub fn llvm(name: &str) -> Result<Self> {
        let releases = (PREFERRED_LLVM..PREFERRED_LLVM + 10).chain((OLDEST_LLVM..PREFERRED_LLVM).rev());
        let programs = releases.map(|release| format!("{name}-{release}")).chain([name.to_owned()]);
        programs
            .filter_map(|program| Self::find(&program))
            .find(|tool| tool.major() >= OLDEST_LLVM)
            .ok_or_else(|| Error::Missing {
                what: format!("{name} {OLDEST_LLVM} or newer"),
                remedy: "apt-get install llvm-22",
            })
    }

    /// The C compiler and linker for aarch64 Linux.
    pub fn cross_gcc() -> Result<Self> {
        Self::require("aarch64-linux-gnu-gcc", "apt-get install g++-aarch64-linux-gnu")
    }

    /// The Rust compiler, which builds the plugin.
    pub fn rustc() -> Result<Self> {
        Self::require("rustc", "rustup default stable")
    }

    /// The Rust compiler, if it has the standard library of [`TARGET`].
    pub fn cross_rustc() -> Result<Self> {
        let rustc = Self::rustc()?;
        let libraries = run(rustc.command().args(["--print", "target-libdir", "--target", TARGET]), "")?;
        if !Path::new(libraries.trim()).is_dir() {
            let remedy = "rustup target add aarch64-unknown-linux-gnu";
            return Err(Error::Missing { what: format!("Rust's {TARGET} target"), remedy });
        }
        Ok(rustc)
    }

    pub(crate) fn major(&self) -> u32 {
        self.version.split('.').next().and_then(|major| major.parse().ok()).unwrap_or(0)
    }

    pub(crate) fn command(&self) -> Command {
        Command::new(&self.program)
    }
}

/// The folder that holds aarch64's `lib/ld-linux-aarch64.so.1`.
pub(crate) fn target_root() -> Result<PathBuf> {
    let chosen = std::env::var_os("QEMU_LD_PREFIX").map(PathBuf::from);
    let mut roots = chosen.into_iter().chain(["/usr/aarch64-linux-gnu", "/"].map(PathBuf::from));
    roots.find(|root| root.join("lib/ld-linux-aarch64.so.1").exists()).ok_or_else(|| Error::Missing {
        what: "aarch64's C library (QEMU_LD_PREFIX names its root)".to_owned(),
        remedy: "apt-get install g++-aarch64-linux-gnu",
    })
}

/// Runs a command on `input` and returns its standard output; its failure is an error.
pub(crate) fn run(command: &mut Command, input: &str) -> Result<String> {
    let name = command.get_program().to_string_lossy().into_owned();
    let Output { status, stdout, stderr } =
        feed(command, input).map_err(|error| Error::tool(&name, error.to_string()))?;
    if !status.success() {
        return Err(Error::tool(&name, format!("{status}\n{}", String::from_utf8_lossy(&stderr).trim())));
    }
    Ok(String::from_utf8_lossy(&stdout).into_owned())
}

pub(crate) fn feed(command: &mut Command, input: &str) -> std::io::Result<Output> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let mut stdin = child.stdin.take().expect("stdin is piped");
    std::thread::scope(|scope| {
        // A program that stops reading explains itself on stderr, so a broken pipe is no news.
        scope.spawn(move || stdin.write_all(input.as_bytes()));
        child.wait_with_output()
    })
}
