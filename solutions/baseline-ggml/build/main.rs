//! Compiles ggml, once per source, compiler and build, and links each build with the shim into a shared library.

#[cfg(feature = "library")]
#[path = "../src/builds.rs"]
#[allow(dead_code, reason = "the crate reads the rest")]
mod builds;
#[cfg(feature = "library")]
mod library;

use std::process::ExitCode;

fn main() -> ExitCode {
    println!("cargo::rerun-if-changed=native");
    #[cfg(feature = "library")]
    if let Err(error) = library::build() {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
