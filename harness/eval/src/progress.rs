//! The evaluations that a run has finished, kept so that it can resume if it is killed.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use lanebench_session::files::sha256;
use serde::Serialize;

use crate::evaluation::Evaluation;

/// An append-only file of finished evaluations, each under a hash of all that it depends on.
pub struct Progress {
    path: PathBuf,
    file: File,
    finished: HashMap<String, Evaluation>,
}

fn key(content: &impl Serialize) -> io::Result<String> {
    Ok(sha256(&serde_json::to_vec(content)?))
}

impl Progress {
    /// Opens the file in `folder` of the run that `settings` describe, with whatever an earlier attempt finished.
    pub fn open(folder: &Path, settings: &impl Serialize) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        let path = folder.join(format!("{}.jsonl", &key(settings)?[..32]));
        let file = File::options().create(true).append(true).open(&path)?;
        // A line that a kill tore is not JSON, and its candidate is evaluated again.
        let finished = fs::read(&path)?
            .split(|&byte| byte == b'\n')
            .flat_map(serde_json::from_slice)
            .collect::<Vec<(_, _)>>();
        Ok(Self { path, file, finished: finished.into_iter().collect() })
    }

    /// The finished evaluation of `subject`, if there is one.
    pub fn find(&self, subject: &impl Serialize) -> io::Result<Option<Evaluation>> {
        Ok(self.finished.get(&key(subject)?).cloned())
    }

    /// Notes that `subject` is finished.
    pub fn add(&mut self, subject: &impl Serialize, evaluation: &Evaluation) -> io::Result<()> {
        self.file.write_all(format!("\n{}", serde_json::json!([key(subject)?, evaluation])).as_bytes())
    }

    /// Ends the run, so that the next one starts afresh.
    pub fn finish(self) -> io::Result<()> {
        fs::remove_file(self.path)
    }
}
