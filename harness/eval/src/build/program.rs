//! Runs a compiler, and tells its complaints about a source from the machine's own faults.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use super::Fault;
use crate::worker::limits;

/// A program, with the first line of its `--version`.
pub struct Program {
    /// Its name or path, then any arguments that come with it.
    pub words: Vec<String>,
    pub version: String,
}

impl Program {
    /// `command` is split at spaces.
    pub fn new(command: &str) -> Self {
        let mut words = Vec::from_iter(command.split_whitespace().map(String::from));
        // It will run in another folder.
        if words[0].contains('/')
            && let Ok(path) = std::path::absolute(&words[0])
        {
            words[0] = path.display().to_string();
        }
        Self { words, version: String::new() }
    }

    /// Runs it in `folder`, within limits of time and memory. Returns its standard output.
    pub fn run<'a>(
        &self,
        folder: &Path,
        arguments: impl IntoIterator<Item = &'a str>,
    ) -> Result<String, Fault> {
        const SHOWN: usize = 4_000;
        let output = self.output(folder, arguments)?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into());
        }
        let complaint: String = String::from_utf8_lossy(&output.stderr).trim().chars().take(SHOWN).collect();
        let ending = format!("{} ended with {}", self.words[0], output.status);
        match (output.status.code(), output.status.signal()) {
            // A source can crash a compiler, or use up its time. A shell's codes for a program that it could not
            // run, or that was killed, follow the signals.
            (
                _,
                Some(
                    libc::SIGKILL
                    | libc::SIGTERM
                    | libc::SIGINT
                    | libc::SIGHUP
                    | libc::SIGBUS
                    | libc::SIGXFSZ,
                ),
            )
            | (Some(126 | 127 | 137 | 143), _) => {
                Err(Fault::Machine(format!("{ending}\n{complaint}").trim().into()))
            }
            _ => Err(Fault::Rejected(if complaint.is_empty() { ending } else { complaint })),
        }
    }

    /// All that it prints on either stream, whether or not it succeeds.
    pub fn ask<'a>(
        &self,
        folder: &Path,
        arguments: impl IntoIterator<Item = &'a str>,
    ) -> Result<String, Fault> {
        let output = self.output(folder, arguments)?;
        Ok(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into())
    }

    fn output<'a>(
        &self,
        folder: &Path,
        arguments: impl IntoIterator<Item = &'a str>,
    ) -> Result<Output, Fault> {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).args(arguments).current_dir(folder).stdin(Stdio::null());
        // Its messages are read here, in English.
        command.env("LANGUAGE", "C");
        let output = limits::limit_compiler(&mut command).output();
        output.map_err(|error| Fault::Machine(format!("{}: {error}", self.words[0])))
    }
}

/// Whether `complaint` tells of a fault of the machine, in words that are not merely quoted from `code`.
pub fn blames_machine(complaint: &str, code: &str) -> bool {
    const SIGNS: &[&str] = &[
        "No space left on device",
        "Disk quota exceeded",
        "Read-only file system",
        "Input/output error",
        "File size limit exceeded",
        "Too many open files",
        "Resource temporarily unavailable",
        "Cannot create temporary file",
        "unable to make temporary file",
        "couldn't create a temp dir",
        "cannot execute",
        "Killed signal terminated program",
        "Terminated signal terminated program",
        "terminated with signal 9 ",
        "terminated with signal 15 ",
        "unable to execute command: Killed",
        "(SIGKILL)",
    ];
    SIGNS.iter().any(|sign| complaint.contains(sign) && !code.contains(sign))
}
