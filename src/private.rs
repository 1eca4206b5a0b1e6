//! What the macros' output calls.

use std::process::ExitCode;
use std::sync::Arc;

use lanebench_catalog::Confirmations;
use lanebench_ops::{Case, CaseText};
use lanebench_run::Registry;

/// The body of the test `name` in `module`.
pub fn test(registry: &Registry, module: &str, name: &str, [path, definition, workload]: [&str; 3]) {
    // The test harness leaves the crate out of a test's name.
    let (_, module) = module.split_once("::").expect("each definition has its own module");
    let case = CaseText { path: path.into(), definition: definition.into(), workload: workload.into() };
    lanebench_run::test_workload(registry, &format!("{module}::{name}"), &case);
}

/// The `main` of a bench target. Each definition comes with its path, its text and its workloads' lines.
pub fn bench(registry: &Registry, definitions: &[(&str, &str, &[&str])], confirmations: &str) -> ExitCode {
    // A worker is sent its one case, and need not read the suite.
    lanebench_run::serve_if_worker(registry);
    let confirmations = Confirmations::parse(Confirmations::PATH, confirmations);
    let confirmations = &Arc::new(confirmations.expect("the build validated the suite"));
    let cases = definitions.iter().flat_map(|&(path, definition, workloads)| {
        workloads.iter().map(move |&workload| {
            let text =
                CaseText { path: path.into(), definition: definition.into(), workload: workload.into() };
            let case = Case::parse(&text).expect("the build validated the suite");
            Case { confirmations: confirmations.clone(), ..case }
        })
    });
    lanebench_run::bench::main(registry, &Vec::from_iter(cases))
}
