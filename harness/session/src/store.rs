//! The directory of sessions.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::schema::BenchmarkSession;
use crate::{Error, Result};

/// A directory that holds one directory per session.
#[derive(Clone, Debug)]
pub struct Store {
    root: PathBuf,
}

impl Store {
    /// The store at a configuration's `storage.root`, which need not exist yet.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    /// The ids of all sessions, oldest first.
    pub fn ids(&self) -> Result<Vec<String>> {
        let entries = match fs::read_dir(&self.root) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(Error::at(&self.root))?,
        };
        let mut ids: Vec<_> =
            entries.flatten().filter_map(|entry| entry.file_name().into_string().ok()).collect();
        ids.sort();
        Ok(ids)
    }

    /// Loads a session by its id, directory or file.
    pub fn load(&self, name: impl AsRef<Path>) -> Result<BenchmarkSession> {
        let name = name.as_ref();
        let path = if name.exists() { name.to_owned() } else { self.root.join(name) };
        BenchmarkSession::read(&if path.is_dir() { path.join("session.json") } else { path })
    }

    /// Loads the newest session.
    pub fn latest(&self) -> Result<BenchmarkSession> {
        let missing = || Error::invalid(&self.root, "there are no sessions yet; run `cargo bench` first");
        self.load(self.ids()?.pop().ok_or_else(missing)?)
    }
}
