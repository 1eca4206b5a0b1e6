//! Validates the suite, and rebuilds when one of its files is added, changed or removed.

fn main() {
    lanebench_catalog::build();
}
