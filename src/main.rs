//! The `lanebench` command, with the shipped suite embedded.

fn main() -> std::process::ExitCode {
    lanebench_cli::main(lanebench::registry(), lanebench_macros::suite_files!())
}
