//! Validates `definitions/` and `workloads/`, and rebuilds when they change.

fn main() {
    lanebench_catalog::build();
}
