//! Everything outside a recipe that its build depends on.

mod gather;
mod setting;

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use lanebench_session::files::sha256;
use serde::{Deserialize, Serialize};

pub use self::gather::gather;
pub use self::setting::Setting;

/// The files that a build read, and the places where a new file would be read instead.
#[derive(Serialize, Deserialize)]
pub struct Inputs {
    files: BTreeSet<PathBuf>,
    searches: Vec<Search>,
    /// Those that Rust's `env!` read.
    variables: BTreeSet<String>,
}

/// Any of `names`, in any of `folders`.
#[derive(Serialize, Deserialize)]
struct Search {
    folders: BTreeSet<PathBuf>,
    names: BTreeSet<PathBuf>,
}

impl Inputs {
    /// A text that changes whenever one of the inputs changes, appears or goes. Relative paths start at `base`.
    pub fn state(&self, base: &Path) -> String {
        let files = self
            .existing(base)
            .into_iter()
            .map(|(path, metadata)| format!("{path:?} {}\n", fingerprint(&base.join(&path), &metadata)));
        files.chain(self.variables.iter().map(|name| format!("{name} {:?}\n", variable(name)))).collect()
    }

    /// Whether any input was changed after `start` was.
    pub fn changed_since(&self, base: &Path, start: &Metadata) -> bool {
        let changed = |metadata: &Metadata| (metadata.ctime(), metadata.ctime_nsec());
        self.existing(base).values().any(|metadata| changed(metadata) >= changed(start))
    }

    fn existing(&self, base: &Path) -> BTreeMap<PathBuf, Metadata> {
        let mut paths = Vec::from_iter(self.files.iter().cloned());
        for Search { folders, names } in &self.searches {
            for folder in folders.iter().filter(|folder| base.join(folder).is_dir()) {
                paths.extend(names.iter().map(|name| folder.join(name)));
            }
        }
        let found =
            |path: PathBuf| Some((fs::metadata(base.join(&path)).ok().filter(Metadata::is_file)?, path));
        paths.into_iter().filter_map(found).map(|(metadata, path)| (path, metadata)).collect()
    }
}

fn variable(name: &str) -> Option<String> {
    env::var_os(name).map(|value| value.to_string_lossy().into())
}

/// Whether a package manager looks after `path`. Such files are many, so they are not opened.
fn is_system(path: &Path) -> bool {
    let folders = ["/lib", "/usr/aarch64-linux-gnu", "/usr/bin", "/usr/include", "/usr/lib"];
    folders.iter().any(|folder| path.starts_with(folder))
}

/// A file's hash; or, for a large or system file, its place on the disk and the time of its last change, which no
/// program can set back.
fn fingerprint(path: &Path, metadata: &Metadata) -> String {
    const LARGEST_HASHED: u64 = 4 << 20;
    let is_hashed = metadata.len() <= LARGEST_HASHED && !is_system(path);
    match is_hashed.then(|| fs::read(path)) {
        Some(Ok(bytes)) => sha256(&bytes),
        _ => format!("{} {} {}.{}", metadata.ino(), metadata.len(), metadata.ctime(), metadata.ctime_nsec()),
    }
}
