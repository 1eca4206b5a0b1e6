//! Libraries that earlier runs built.
//!
//! A recipe's key names a list of the files that its last build depended on. The key and the present state of those
//! files name the library's folder, which is never changed once it is there.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use lanebench_session::files::sha256;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::Fault;
use super::compile::{LIBRARY, compile};
use super::inputs::{self, Inputs, Setting};
use super::recipe::Recipe;
use super::toolchain::Toolchain;

const OUTCOME: &str = "lanebench_outcome.json";

pub struct Cache {
    root: PathBuf,
}

/// A library in the cache.
pub struct Kept {
    pub library: PathBuf,
    pub delegates_to: Vec<String>,
    pub is_reused: bool,
}

/// What is stored beside a library.
#[derive(Serialize, Deserialize)]
struct Outcome {
    library_sha256: String,
    delegates_to: Vec<String>,
}

impl Cache {
    pub fn new(root: PathBuf) -> Self {
        Self { root: std::path::absolute(&root).unwrap_or(root) }
    }

    /// Finds the library or builds it. A failure is not kept.
    pub fn build(&self, toolchain: &Toolchain, recipe: &Recipe) -> Result<Kept, Fault> {
        // A relative path in a flag means the same from here as from any build's folder.
        let empty = self.root.join("empty");
        fs::create_dir_all(&empty).map_err(|error| self.fault(error))?;
        let setting = Setting::read(toolchain, recipe, &empty)?;
        let key = hash(&(recipe, &setting));
        let list = self.root.join(format!("{key}.json"));
        let folder_for = |inputs: &Inputs| self.root.join(hash(&(&key, inputs.state(&empty))));
        if let Some(kept) = read_json(&list).and_then(|inputs| find(&folder_for(&inputs))) {
            return Ok(kept);
        }

        let scratch = self.scratch()?;
        let start = fs::metadata(scratch.path()).map_err(|error| self.fault(error))?;
        let delegates_to = compile(toolchain, recipe, scratch.path())?;
        let inputs = inputs::gather(toolchain, recipe, &setting, scratch.path());
        let folder = inputs.as_ref().map(folder_for);
        // A file that was saved during the build may have been read before that.
        let reusable = inputs.zip(folder).filter(|(inputs, _)| !inputs.changed_since(&empty, &start));
        let stored = match reusable {
            Some((inputs, folder)) => store(scratch, &folder, &delegates_to)
                .and_then(|()| fs::write(&list, serde_json::to_vec(&inputs)?))
                .map(|()| folder),
            None => Ok(scratch.keep()),
        };
        let library = stored.map_err(|error| self.fault(error))?.join(LIBRARY);
        self.require_loadable(&library)?;
        Ok(Kept { library, delegates_to, is_reused: false })
    }

    /// Builds a recipe that has nothing wrong with it, and keeps nothing.
    pub fn try_out(&self, toolchain: &Toolchain, control: &Recipe) -> Result<(), Fault> {
        match compile(toolchain, control, self.scratch()?.path()) {
            Err(Fault::Rejected(complaint)) => {
                Err(Fault::Machine(format!("the compiler fails on an empty program too:\n{complaint}")))
            }
            result => result.map(drop),
        }
    }

    fn scratch(&self) -> Result<TempDir, Fault> {
        tempfile::tempdir_in(&self.root).map_err(|error| self.fault(error))
    }

    fn require_loadable(&self, library: &Path) -> Result<(), Fault> {
        let path = std::ffi::CString::new(library.as_os_str().as_encoded_bytes()).unwrap_or_default();
        // SAFETY: the path is a C string.
        if library.exists() && unsafe { libc::access(path.as_ptr(), libc::X_OK) } != 0 {
            return Err(self.fault(io::Error::other("code may not run from here; choose another --store")));
        }
        Ok(())
    }

    fn fault(&self, error: io::Error) -> Fault {
        Fault::Machine(format!("{}: {error}", self.root.display()))
    }
}

fn hash(content: &impl Serialize) -> String {
    sha256(&serde_json::to_vec(content).expect("keys are plain data"))[..32].into()
}

/// A torn file counts as a missing one.
fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

/// The library in `folder`, if it is whole.
fn find(folder: &Path) -> Option<Kept> {
    let outcome: Outcome = read_json(&folder.join(OUTCOME))?;
    let library = folder.join(LIBRARY);
    let is_whole = sha256(&fs::read(&library).ok()?) == outcome.library_sha256;
    is_whole.then_some(Kept { library, delegates_to: outcome.delegates_to, is_reused: true })
}

fn store(scratch: TempDir, folder: &Path, delegates_to: &[String]) -> io::Result<()> {
    let library_sha256 = sha256(&fs::read(scratch.path().join(LIBRARY))?);
    let outcome = Outcome { library_sha256, delegates_to: delegates_to.into() };
    fs::write(scratch.path().join(OUTCOME), serde_json::to_vec(&outcome)?)?;
    // A folder in the way is that of an identical candidate that got there first, or else it is damaged.
    if fs::rename(scratch.path(), folder).is_err() && find(folder).is_none() {
        fs::remove_dir_all(folder).ok();
        fs::rename(scratch.path(), folder)?;
    }
    Ok(())
}
