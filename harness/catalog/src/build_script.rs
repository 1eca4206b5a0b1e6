//! The call that a build script makes.

use std::env;
use std::path::{Path, PathBuf};

use crate::suite::Suite;

/// The variable through which [`build`] tells the macros where the suite is.
pub const BUILT_SUITE_VARIABLE: &str = "LANEBENCH_BUILT_SUITE";

/// Validates the package's suite, and has cargo rebuild when one of its files is added, changed or removed.
///
/// The suite is in the package's root, or in `LANEBENCH_SUITE`, which is relative to that root.
/// Errors fail the build, all at once.
pub fn build() {
    // The macros read the last two as they expand.
    for variable in ["LANEBENCH_SUITE", "LANEBENCH_LARGE", "LANEBENCH_MAX_FLOPS"] {
        println!("cargo::rerun-if-env-changed={variable}");
    }
    let package = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").expect("cargo runs build scripts"));
    let chosen = PathBuf::from(env::var_os("LANEBENCH_SUITE").unwrap_or_default());
    println!("cargo::rustc-env={BUILT_SUITE_VARIABLE}={}", package.join(&chosen).display());
    // The package's own suite is embedded in its binary even when another is under test.
    for root in [Path::new(""), &chosen] {
        // Cargo reruns the script on every build if a watched path does not exist.
        for folder in
            ["definitions", "workloads"].map(|name| root.join(name)).iter().filter(|path| path.exists())
        {
            println!("cargo::rerun-if-changed={}", folder.display());
        }
    }
    if let Err(errors) = Suite::load(&chosen) {
        for line in errors.to_string().lines() {
            println!("cargo::error={line}");
        }
    }
}
