//! Which benchmarks a configuration selects. Nothing here builds an input.

use lanebench_catalog::require_confirmed;
use lanebench_ops::{Case, Problem, Protocol, Role, Solution, Unsupported};
use lanebench_session::record::Benchmark;
use lanebench_session::schema::Configuration;
use lanebench_session::{Error, Result};

use crate::{Registry, select};

/// Above this, a dozen calls of the scalar reference would take longer than all the other solutions.
const REFERENCE_FLOPS: u64 = 20_000_000;

/// One selected workload, and what runs on it.
pub struct Planned<'a> {
    /// The workload.
    pub case: Case,
    /// What it asks for, if a contract understands it.
    pub problem: Result<Problem, Unsupported>,
    /// Its benchmarks, in order.
    pub rows: Vec<(&'a dyn Solution, Protocol)>,
    /// The reference's benchmarks, if they are too slow to run unless no baseline supports the workload.
    pub fallback: Vec<(&'a dyn Solution, Protocol)>,
}

impl Planned<'_> {
    /// The name of one of its benchmarks.
    pub fn benchmark(&self, (solution, protocol): (&dyn Solution, Protocol)) -> Benchmark {
        Benchmark::new(self.case.id(), solution.info().name, protocol)
    }
}

/// The workloads that `configuration` selects, in order. Its filter may match a workload's id, or a
/// whole `<id>/<solution>/<protocol>`.
pub fn plan<'a>(
    registry: &'a Registry,
    cases: &[Case],
    configuration: &Configuration,
) -> Result<Vec<Planned<'a>>> {
    let plan = plan_unchecked(registry, cases, configuration)?;
    let understood = plan.iter().filter(|planned| planned.problem.is_ok());
    require_confirmed(understood.map(|planned| &planned.case)).map_err(Error::Configuration)?;
    Ok(plan)
}

/// As [`plan`], without refusing unconfirmed snippets. It is for finding the workloads to confirm.
pub fn plan_unchecked<'a>(
    registry: &'a Registry,
    cases: &[Case],
    configuration: &Configuration,
) -> Result<Vec<Planned<'a>>> {
    let Configuration { workload, backend, plugins, .. } = configuration;
    configuration.validate().map_err(Error::Configuration)?;
    lanebench_ops::cpu::features().map_err(|error| Error::Configuration(error.0))?;
    let filter = select::filter(workload).map_err(Error::Configuration)?;
    let named = backend.protocols.iter().map(|name| name.parse()).collect::<Result<Vec<Protocol>, _>>();
    let named = named.map_err(Error::Configuration)?;
    let protocols = Vec::from_iter(
        Protocol::ALL.into_iter().filter(|protocol| named.is_empty() || named.contains(protocol)),
    );
    let families = Vec::from_iter(registry.solutions.iter().map(|solution| solution.info().family));
    if let Some(unknown) = plugins.disabled.iter().find(|family| !families.contains(family)) {
        let problem = format!("plugins.disabled names `{unknown}`; this build has {}", families.join(", "));
        return Err(Error::Configuration(problem));
    }
    let mut solutions = registry.select(&backend.solutions).map_err(Error::Configuration)?;
    if let Some(name) =
        backend.baseline.as_ref().filter(|name| solutions.iter().all(|other| other.info().name != **name))
    {
        solutions.insert(0, registry.find(name).map_err(Error::Configuration)?);
    }
    let rows = solutions
        .into_iter()
        .flat_map(|solution| protocols.iter().map(move |&protocol| (solution, protocol, solution.info())));
    let rows = Vec::from_iter(rows.filter(|(.., info)| !plugins.disabled.contains(&info.family)));
    let matching = |id: String| {
        let (filter, whole) = (&filter, filter.is_match(&id));
        rows.iter().filter(move |(_, protocol, info)| {
            whole || filter.is_match(&format!("{id}/{}/{protocol}", info.name))
        })
    };

    let cases = cases.iter().filter(|case| matching(case.id()).next().is_some());
    let selection = select::select_matching(cases.cloned(), workload).map_err(Error::Configuration)?;
    if selection.large_left_out > 0 {
        eprintln!(
            "{} large workloads are left out; --large or LANEBENCH_LARGE=1 runs them",
            selection.large_left_out
        );
    }
    let plan = selection.workloads.into_iter().map(|(case, problem)| {
        let is_heavy = problem.as_ref().is_ok_and(|problem| problem.flops() >= REFERENCE_FLOPS);
        let mut planned = Planned { case, problem, rows: Vec::new(), fallback: Vec::new() };
        for (solution, protocol, info) in matching(planned.case.id()) {
            let is_named = backend.solutions.iter().chain(&backend.baseline).any(|name| *name == info.name);
            let is_optional = info.role == Role::Reference && is_heavy && !is_named;
            if is_optional { &mut planned.fallback } else { &mut planned.rows }.push((*solution, *protocol));
        }
        planned
    });
    Ok(plan.collect())
}
