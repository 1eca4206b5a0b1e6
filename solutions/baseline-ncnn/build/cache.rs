//! A folder of finished build products, shared by profiles, checkouts and concurrent builds.

use std::{
    env,
    fs::{self, File},
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

pub struct Cache(PathBuf);

impl Cache {
    pub fn open() -> Result<Self> {
        println!("cargo::rerun-if-env-changed=LANEBENCH_NATIVE_CACHE");
        let named = env::var_os("LANEBENCH_NATIVE_CACHE").filter(|folder| !folder.is_empty());
        let root = path::absolute(named.or_else(|| env::var_os("OUT_DIR")).context("cargo sets OUT_DIR")?)?;
        fs::create_dir_all(&root)
            .with_context(|| format!("cannot create {}; LANEBENCH_NATIVE_CACHE moves it", root.display()))?;
        Ok(Self(root.canonicalize()?))
    }

    /// The folder `name`, which `fill` makes if it is missing. It appears whole or not at all, and a second
    /// build waits for the first instead of repeating its work.
    pub fn entry(&self, name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let folder = self.0.join(name);
        if folder.exists() {
            return Ok(folder);
        }
        let lock_path = self.0.join(format!("{name}.lock"));
        let lock =
            File::create(&lock_path).with_context(|| format!("cannot create {}", lock_path.display()))?;
        lock.lock()?;
        if !folder.exists() {
            let partial = self.0.join(format!("{name}.partial"));
            if partial.exists() {
                fs::remove_dir_all(&partial)?;
            }
            fs::create_dir(&partial)?;
            fill(&partial)?;
            fs::rename(&partial, &folder)?;
        }
        Ok(folder)
    }
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}
