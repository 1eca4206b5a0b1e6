//! Someone at a shell, in an empty folder.

use std::fs;
use std::path::Path;
use std::process::Command;

pub struct User(tempfile::TempDir);

impl User {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    /// `lanebench` with `arguments` split at spaces, and no settings from the test's own environment.
    pub fn command(&self, arguments: &str) -> Command {
        // Under an emulator, the words before this test's own path start the emulator.
        let mut words = lanebench_run::Launcher::current().command;
        *words.last_mut().unwrap() = env!("CARGO_BIN_EXE_lanebench").into();
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).args(arguments.split(' ')).current_dir(self.folder());
        for setting in ["SUITE", "STORE", "SOLUTION", "PROTOCOL", "SHARD", "MAX_FLOPS", "CONFIG", "PROFILE"] {
            command.env_remove(format!("LANEBENCH_{setting}"));
        }
        command
    }

    /// The standard output of a command that succeeds.
    pub fn ok(&self, arguments: &str) -> String {
        self.run(0, arguments).0
    }

    /// The standard error of a command that exits with `code`.
    pub fn fails(&self, code: i32, arguments: &str) -> String {
        self.run(code, arguments).1
    }

    fn run(&self, code: i32, arguments: &str) -> (String, String) {
        let output = self.command(arguments).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(code), "lanebench {arguments}\n{stdout}{stderr}");
        (stdout, stderr)
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.folder().join(path)).unwrap()
    }

    pub fn write(&self, path: &str, text: &str) {
        fs::write(self.folder().join(path), text).unwrap();
    }
}
