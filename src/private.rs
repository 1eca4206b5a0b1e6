//! What the macros' output calls.

use lanebench_ops::CaseText;
use lanebench_run::Registry;

/// The body of the test `name` in `module`.
pub fn test(registry: &Registry, module: &str, name: &str, [path, definition, workload]: [&str; 3]) {
    // The test harness leaves the crate out of a test's name.
    let (_, module) = module.split_once("::").expect("each definition has its own module");
    let case = CaseText { path: path.into(), definition: definition.into(), workload: workload.into() };
    lanebench_run::test_workload(registry, &format!("{module}::{name}"), &case);
}
