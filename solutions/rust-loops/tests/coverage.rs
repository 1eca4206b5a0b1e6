//! Which kernel each solution has for the shipped definitions, against the table in `coverage.txt`.
//!
//! A solution that loses a kernel only reports `unsupported`, or falls back to a slower instruction. No check of
//! results would notice either.

use std::collections::BTreeMap;
use std::path::Path;

use lanebench_catalog::Suite;
use lanebench_ops::{Op, Problem, Protocol};
use lanebench_simd::isa::{self, Target};

/// Larger workloads take too long to allocate for, and every kind of definition has smaller ones.
const MOST_BYTES: u64 = 4 << 20;

/// One line of the table.
struct Rule {
    solutions: Vec<&'static str>,
    /// Features that the CPU has, or with a leading `-`, lacks.
    features: Vec<&'static str>,
    expected: &'static str,
    definitions: Vec<&'static str>,
}

impl Rule {
    fn parse(line: &'static str) -> Self {
        let fields = Vec::from_iter(line.split('|').map(str::trim));
        let words = |field: usize| Vec::from_iter(fields[field].split_whitespace());
        Self { solutions: words(0), features: words(1), expected: fields[2], definitions: words(3) }
    }

    fn covers(&self, target: &Target, definition: &str) -> bool {
        let holds =
            |feature: &&str| target.cpu().has(feature.trim_start_matches('-')) != feature.starts_with('-');
        self.solutions.iter().any(|solution| target.name.starts_with(solution))
            && self.features.iter().all(holds)
            && self.definitions.contains(&definition)
    }
}

/// The algorithm that the target chooses, or `unsupported`.
fn algorithm(target: &Target, problem: &Problem) -> String {
    let kernel = match &problem.op {
        Op::Loop(op) => lanebench_loops::bind(target, op),
        _ => lanebench_simd::op::bind(target, problem, Protocol::Steady),
    };
    kernel.map_or("unsupported".into(), |kernel| kernel.algorithm())
}

#[test]
fn every_tier_has_the_kernels_that_the_table_says() {
    let lines =
        include_str!("coverage.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let rules = Vec::from_iter(lines.map(Rule::parse));
    let named = Vec::from_iter(rules.iter().flat_map(|rule| rule.definitions.iter().copied()));

    // One problem for each definition that the table names, and for each other operator and set of input types.
    let suite = Suite::load(Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))).unwrap();
    let mut problems = BTreeMap::new();
    for case in suite.cases.iter().filter(|case| case.bytes() <= MOST_BYTES) {
        let kind = match case.definition.name.as_str() {
            name if named.contains(&name) => name.to_owned(),
            _ => format!(
                "{} {:?}",
                case.definition.op_type,
                Vec::from_iter(case.inputs.iter().map(|input| input.dtype))
            ),
        };
        problems.entry(kind).or_insert_with(|| Problem::new(case).unwrap());
    }
    for name in named {
        assert!(problems.contains_key(name), "coverage.txt names `{name}`, which has no small workload");
    }

    for target in isa::ALL.iter().filter_map(|isa| isa.target().ok()).flat_map(Target::tiers) {
        for problem in problems.values() {
            let found = algorithm(&target, problem);
            let is_expected =
                match rules.iter().find(|rule| rule.covers(&target, &problem.case.definition.name)) {
                    Some(rule) => found.contains(rule.expected),
                    None => found != "unsupported",
                };
            assert!(
                is_expected,
                "{} with {:?} gives `{found}` for {}",
                target.name,
                target.cpu(),
                problem.case.id()
            );
        }
    }
}
