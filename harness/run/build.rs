//! Tells the crate how it is being built, for sessions to record.

use std::env::var;
use std::process::Command;

fn main() {
    let get = |name| var(name).unwrap_or_default();
    let rustc =
        Command::new(get("RUSTC")).arg("--version").output().expect("cargo names a compiler that runs");
    println!("cargo::rustc-env=BUILD_RUSTC={}", String::from_utf8_lossy(&rustc.stdout).trim());
    println!("cargo::rustc-env=BUILD_TARGET={}", get("TARGET"));
    println!(
        "cargo::rustc-env=BUILD_FLAGS={} {}",
        get("PROFILE"),
        get("CARGO_ENCODED_RUSTFLAGS").replace('\x1f', " ")
    );
    println!("cargo::rerun-if-changed=build.rs");
}
