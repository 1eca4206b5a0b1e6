//! What the baselines' build scripts share: a folder of finished build products, which serves every
//! profile, checkout and concurrent build, and the hashes that name them.

use std::{
    env,
    fs::{self, File},
    path::{self, Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

/// The folder.
pub struct Cache(PathBuf);

impl Cache {
    /// `LANEBENCH_NATIVE_CACHE`, or else the build script's own folder.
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

/// In hexadecimal.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A hash of the names and contents of every file under `folder`.
pub fn tree_digest(folder: &Path) -> Result<String> {
    let mut listing = String::new();
    for path in glob::glob(&format!("{}/**/*", glob::Pattern::escape(&folder.to_string_lossy())))? {
        let path = path?;
        if path.is_file() {
            listing += &format!("{} {}\n", sha256(fs::read(&path)?), path.strip_prefix(folder)?.display());
        }
    }
    Ok(sha256(listing))
}

/// A compiler whose settings do not follow cargo's profile, so that every profile times the same code.
pub fn release_compiler() -> cc::Build {
    let mut build = cc::Build::new();
    build.pic(true).opt_level(3).debug(false).force_frame_pointer(false).inherit_rustflags(false);
    build.warnings(false).define("NDEBUG", None);
    build
}

/// The first line of the C++ compiler's `--version`. The error says what to install for `library`, and
/// ends with `advice`.
pub fn compiler_identity(library: &str, advice: &str) -> Result<String> {
    let version =
        release_compiler().cpp(true).cargo_warnings(false).try_get_compiler().ok().and_then(|tool| {
            let output = Command::new(tool.path()).arg("--version").output().ok()?;
            Some(String::from_utf8_lossy(&output.stdout).lines().next()?.to_owned())
        });
    let triple = env::var("TARGET")?;
    let cross = env::var("HOST")? != triple && triple == "aarch64-unknown-linux-gnu";
    let package = if cross { "g++-aarch64-linux-gnu" } else { "g++" };
    version.with_context(|| {
        format!(
            "{library} needs a C++ compiler for {triple}, and none runs. Install one (Debian, Ubuntu: apt install \
             {package}; macOS: xcode-select --install), or name it in CXX.\n{advice}"
        )
    })
}
