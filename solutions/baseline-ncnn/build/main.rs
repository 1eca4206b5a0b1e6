//! Fetches and compiles ncnn, once per source, compiler and target, and then the shim that calls it.

mod headers;
mod library;
mod source;
mod target;
#[path = "../src/x86.rs"]
mod x86;

use std::{env, process::ExitCode};

use anyhow::Result;
use lanebench_native_cache::{Cache, compiler_identity};

use crate::{source::Source, target::Target};

/// Ends every message about something that the machine lacks.
const WITHOUT_NCNN: &str =
    "To build without ncnn, add --no-default-features: cargo bench --no-default-features";

fn main() -> ExitCode {
    println!("cargo::rerun-if-changed=native");
    if cfg!(feature = "library")
        && let Err(error) = build()
    {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn build() -> Result<()> {
    let target = Target::from_cargo()?;
    let compiler = compiler_identity("ncnn", WITHOUT_NCNN)?;
    let cache = Cache::open()?;
    let source = Source::locate(&cache)?;
    let library = library::build(&cache, &source, &target, &compiler)?;

    target
        .compiler()
        .includes(&library.includes)
        .file("native/shim.cpp")
        .try_compile("lanebench_ncnn_shim")?;
    println!("cargo::rustc-link-search=native={}", library.folder.display());
    println!("cargo::rustc-link-lib=static=ncnn");
    println!("cargo::rerun-if-changed={}", library.archive().display());

    println!("cargo::rustc-env=NCNN_VERSION={}", source.version);
    println!("cargo::rustc-env=NCNN_COMPILER={compiler}");
    println!("cargo::rustc-env=NCNN_EXTENSIONS={}", target.extensions.join(" "));
    println!("cargo::rustc-env=NCNN_ISA_FLAGS={}", target.isa_flags.join(" "));
    println!("cargo::rustc-env=NCNN_ARCHIVE={}", library.archive().display());
    println!("cargo::rustc-env=NCNN_INCLUDES={}", env::join_paths(&library.includes)?.display());
    Ok(())
}
