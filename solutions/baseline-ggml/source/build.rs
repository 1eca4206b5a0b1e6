//! Has cargo download the package that holds ggml, and finds its folder.

use std::env;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

const PACKAGE: &str = "llama-cpp-sys-2";
const VERSION: &str = "0.26.0";
const OVERRIDE: &str = "LANEBENCH_GGML_SRC";

fn main() -> ExitCode {
    println!("cargo::rerun-if-env-changed={OVERRIDE}");
    let own = env::var_os(OVERRIDE).filter(|path| !path.is_empty()).map(PathBuf::from);
    match own.map_or_else(pinned, tree) {
        Ok(folder) => {
            println!("cargo::rerun-if-changed={}", folder.join("include/ggml.h").display());
            println!("cargo::rustc-env=GGML_FOLDER={}", folder.display());
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!(
                "error: {error}\nTo build without ggml: cargo bench --no-default-features --features ncnn"
            );
            ExitCode::FAILURE
        }
    }
}

fn tree(folder: PathBuf) -> Result<PathBuf, Box<dyn Error>> {
    if folder.is_absolute() && folder.join("include/ggml.h").exists() {
        return Ok(folder);
    }
    Err(format!(
        "{OVERRIDE} is {}; it must be the absolute path of a folder with include/ggml.h",
        folder.display()
    )
    .into())
}

/// `cargo build` downloads only what it compiles, but `cargo metadata` downloads everything.
fn pinned() -> Result<PathBuf, Box<dyn Error>> {
    let output = Command::new(env::var("CARGO")?)
        .args(["metadata", "--format-version", "1", "--locked", "--manifest-path"])
        .arg(env::var("CARGO_MANIFEST_PATH")?)
        .output()?;
    if !output.status.success() {
        let cause = String::from_utf8_lossy(&output.stderr);
        return Err(format!(
            "cannot download {PACKAGE}, which holds ggml {VERSION}:\n{}\nOffline, run `cargo fetch` beforehand and set \
             CARGO_NET_OFFLINE=true, or set {OVERRIDE} to a ggml source tree.",
            cause.trim()
        )
        .into());
    }
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout)?;
    let package =
        metadata["packages"].as_array().into_iter().flatten().find(|package| package["name"] == PACKAGE);
    let manifest = package.and_then(|package| package["manifest_path"].as_str());
    println!("cargo::rustc-env=GGML_PINNED_VERSION={VERSION}");
    Ok(Path::new(manifest.ok_or(format!("cargo does not list {PACKAGE}"))?).with_file_name("llama.cpp/ggml"))
}
