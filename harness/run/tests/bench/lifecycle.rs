//! Runs of solutions that misbehave at chosen moments.

use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::time::Duration;
use std::{env, fs};

use lanebench_ops::*;
use lanebench_reference::ReferenceScalar;
use lanebench_run::bench::{self, NoOp, Request};
use lanebench_run::{ErrorClass, Launcher, Registry, serve_if_worker};
use lanebench_session::schema::{
    BenchmarkSession, Configuration, Phase, Profiler, Sampler, SessionStatus, Status,
};
use lanebench_session::{Clock, ScriptedClock, SystemClock};
use serde_json::json;
use tempfile::TempDir;

/// A right solution until, as its name says, it goes wrong. A check takes fewer calls than this.
const LATE: u32 = 16;

#[derive(Clone, Copy)]
struct Moody(&'static str);

struct Running(Moody, Problem, u32);

impl Solution for Moody {
    fn info(&self) -> Info {
        Info::new(self.0, if self.0 == "baseline-good" { Role::Baseline } else { Role::Kernel })
    }

    fn bind(&self, problem: &Problem, _: Protocol) -> Result<Box<dyn Kernel>, Unsupported> {
        if self.0 == "unsupported" {
            Err(Unsupported("has no such kernel".into()))
        } else {
            Ok(Box::new(Running(*self, problem.clone(), 0)))
        }
    }
}

impl Kernel for Running {
    fn algorithm(&self) -> String {
        "moody".into()
    }

    fn run(&mut self, inputs: &Inputs, outputs: &mut Outputs) -> Result<(), KernelError> {
        let Self(Moody(name), problem, calls) = self;
        ReferenceScalar.exact(problem, inputs, outputs);
        *calls += 1;
        let is_first_time =
            || fs::File::create_new(PathBuf::from(env::var_os("FOLDER").unwrap()).join("crashed")).is_ok();
        match (*name, *calls >= LATE) {
            ("wrong", _) | ("wrong-late", true) => outputs.get::<f32>(Slot(0))[0] += 1.0,
            ("crashes-late", true) => std::process::abort(),
            ("crashes-once", true) if is_first_time() => std::process::abort(),
            ("hangs-late", true) => std::thread::sleep(Duration::MAX),
            _ => {}
        }
        Ok(())
    }
}

struct Rig {
    registry: Registry,
    request: Request,
    folder: TempDir,
}

impl Rig {
    /// In the worker that `test` starts, this serves and never returns.
    fn new(test: &str, solutions: &[&str]) -> Self {
        let names = [
            "baseline-good",
            "wrong",
            "wrong-late",
            "crashes-late",
            "crashes-once",
            "hangs-late",
            "unsupported",
            "good",
        ];
        let registry =
            Registry { reference: Box::new(ReferenceScalar), solutions: vec![Box::new(ReferenceScalar)] };
        let registry = names.into_iter().map(Moody).fold(registry, Registry::with).with(NoOp);
        serve_if_worker(&registry);

        let (folder, mut configuration) = (tempfile::tempdir().unwrap(), Configuration::default());
        configuration.storage.root = folder.path().join("sessions");
        configuration.backend.solutions = solutions.iter().map(|&name| name.into()).collect();
        configuration.backend.protocols = vec!["steady".into()];
        configuration.execution.measurement_seconds = 0.02;
        let mut launcher = Launcher::test(&format!("lifecycle::{test}"));
        launcher.env.push(("FOLDER".into(), folder.path().into()));
        Self { registry, request: Request::new(configuration, launcher), folder }
    }

    fn run(&self, clock: &mut dyn Clock) -> BenchmarkSession {
        bench::run(&self.registry, &[case("small", 3)], self.request.clone(), clock, &mut |_, _| ()).unwrap()
    }
}

fn case(uuid: &str, channels: usize) -> Case {
    let path = format!("{}/../../definitions/conv-edge/edge_conv2d_1x1.json", env!("CARGO_MANIFEST_DIR"));
    let workload = json!({
        "uuid": uuid,
        "axes": {"N": 2, "C_in": channels, "C_out": channels, "H": 4, "W": 4},
        "scalar_inputs": {"pad_top": 0, "pad_left": 0, "activation_type": 0},
    });
    Case::parse(&CaseText {
        definition: fs::read_to_string(&path).unwrap(),
        path,
        workload: workload.to_string(),
    })
    .unwrap()
}

#[test]
fn a_scripted_run_has_known_statistics_and_the_same_bytes_every_time() {
    let mut rig = Rig::new("a_scripted_run_has_known_statistics_and_the_same_bytes_every_time", &[]);
    (rig.request.smoke, rig.request.session_id) = (true, "scripted".into());
    let execution = &mut rig.request.configuration.execution;
    (execution.sampler, execution.iterations) = (Sampler::Fixed, 2);
    let run = |milliseconds: &[u64]| {
        let session =
            rig.run(&mut ScriptedClock::new(milliseconds.iter().copied().map(Duration::from_millis)));
        let bytes = fs::read(rig.folder.path().join("sessions/scripted/session.json")).unwrap();
        fs::remove_dir_all(rig.folder.path().join("sessions")).unwrap();
        (session, bytes)
    };

    let (session, bytes) = run(&[20, 30, 40]);
    let result = &session.results[0];
    let expected = [("mean", 0.035), ("stdev", 0.0070711), ("p95", 0.0395), ("p99", 0.0399), ("total", 0.07)];
    for (name, seconds) in expected {
        approx::assert_abs_diff_eq!(
            result.statistic(&format!("{name}_seconds")).unwrap(),
            seconds,
            epsilon = 1e-7
        );
    }
    approx::assert_abs_diff_eq!(
        result.value("throughput_iterations_per_second").unwrap(),
        28.571,
        epsilon = 1e-3
    );
    assert_eq!((result.key("basis"), &result.summary.verdict), ("single_call", &None));
    assert_eq!(session.completed_at.unwrap().to_string(), "1970-01-01T00:00:00.09Z");
    assert!(run(&[20, 30, 40]).1 == bytes);

    let (session, _) = run(&[20, 30]);
    assert_eq!(session.status, SessionStatus::Failed);
    assert!(session.diagnostics[0].cause.contains("run out"));
}

#[test]
fn a_solution_that_fails_costs_only_its_own_row() {
    let names = ["wrong", "wrong-late", "crashes-late", "unsupported", "good"];
    let session = Rig::new("a_solution_that_fails_costs_only_its_own_row", &names).run(&mut SystemClock);
    let outcomes = Vec::from_iter(
        session.results.iter().map(|result| (result.status, result.summary.verdict.as_deref().unwrap())),
    );
    let expected = [
        (Status::Failed, "wrong"),
        (Status::Failed, "wrong"),
        (Status::Failed, "failed"),
        (Status::Skipped, "unsupported"),
        (Status::Success, "exact"),
    ];
    assert_eq!((session.status, outcomes), (SessionStatus::Partial, expected.into()));
    assert!(session.results[..4].iter().all(|result| result.statistics.is_empty()));
    assert!(session.results[1].error.as_ref().unwrap().message.contains("while it was timed"));

    let timed = |solution| {
        session
            .runs
            .iter()
            .filter(move |run| run.result_id.contains(solution) && run.observations["calls"] > 0)
    };
    assert_eq!(timed("/wrong/").count(), 0);
    assert_eq!(timed("/good/").filter(|run| run.phase == Phase::Measurement).count(), 12);
    assert!(timed("/good/").any(|run| run.phase == Phase::Warmup));
    let good = &session.results[4];
    assert_eq!(
        good.value("throughput_samples_per_second"),
        good.statistic("mean_seconds").map(|mean| 2.0 / mean)
    );
}

#[test]
fn a_hang_is_ended_by_the_timeout() {
    let mut rig = Rig::new("a_hang_is_ended_by_the_timeout", &["hangs-late", "good"]);
    let seconds = if env::var_os("LANEBENCH_RUNNER").is_some() { 10 } else { 2 };
    rig.request.launcher.timeout = Duration::from_secs(seconds);
    let session = rig.run(&mut SystemClock);
    assert_eq!(session.results[0].error.as_ref().unwrap().class, ErrorClass::Timeout);
    assert_eq!(session.results[1].status, Status::Success);
}

#[test]
fn a_retry_repeats_a_crash_but_never_a_wrong_answer() {
    let mut rig = Rig::new("a_retry_repeats_a_crash_but_never_a_wrong_answer", &["wrong", "crashes-once"]);
    rig.request.configuration.execution.retry_attempts = 2;
    let session = rig.run(&mut SystemClock);
    assert_eq!((session.results[1].status, session.results[1].summary.samples), (Status::Success, 12));
    let failed =
        Vec::from_iter((0..session.runs.len()).filter(|&index| session.runs[index].status == Status::Failed));
    assert_eq!(failed.len(), 2);
    let (attempt, retry) = (&session.runs[failed[1]], &session.runs[failed[1] + 1]);
    assert_eq!(retry.execution_id, format!("{}/1", attempt.execution_id.strip_suffix("/0").unwrap()));
}

#[test]
fn cancelling_keeps_what_has_finished() {
    let rig = Rig::new("cancelling_keeps_what_has_finished", &["good"]);
    let (cases, cancel) = (["a", "b", "c"].map(|uuid| case(uuid, 3)), rig.request.cancel.clone());
    let session = bench::run(&rig.registry, &cases, rig.request, &mut SystemClock, &mut |_, _| {
        cancel.store(true, Ordering::Relaxed)
    })
    .unwrap();
    let statuses = Vec::from_iter(session.results.iter().map(|result| result.status));
    assert_eq!(
        (session.status, statuses),
        (SessionStatus::Cancelled, vec![Status::Success, Status::Skipped, Status::Skipped])
    );
}

#[test]
fn profilers_give_figures_or_reasons() {
    let mut rig = Rig::new("profilers_give_figures_or_reasons", &["good"]);
    rig.request.configuration.profiling.enabled = vec![Profiler::Perf, Profiler::Memory];
    let session = rig.run(&mut SystemClock);
    let (result, [perf, memory]) = (&session.results[0], &session.profiles[..]) else {
        panic!("two profiles")
    };
    assert!(result.value("memory_max_bytes") > Some(1e5) && memory.samples.len() == 12);
    match result.value("instructions_per_call") {
        Some(instructions) => assert!(instructions > 100.0),
        None => assert_eq!(
            result.metric("instructions_per_call").unwrap().assumptions,
            [&*perf.diagnostics[0].cause]
        ),
    }
    assert_eq!(result.value("cpu_utilization_mean_percent").is_some(), cfg!(target_os = "linux"));
}

#[test]
fn the_plan_follows_filters_sizes_and_shards() {
    let rig = Rig::new("the_plan_follows_filters_sizes_and_shards", &[]);
    let cases = [case("small", 3), case("heavy", 1_000), case("large", 10_000)];
    let plan = |edit: fn(&mut Configuration)| {
        let mut configuration = Configuration::default();
        edit(&mut configuration);
        let plan = bench::plan(&rig.registry, &cases, &configuration).map_err(|error| error.to_string())?;
        Ok::<_, String>(
            Vec::from_iter(plan.iter().map(|planned| {
                format!("{} {}+{}", planned.case.uuid, planned.rows.len(), planned.fallback.len())
            }))
            .join(", "),
        )
    };
    assert_eq!(plan(|_| ()).unwrap(), "small 18+0, heavy 16+2");
    assert_eq!(
        plan(|all| all.backend.baseline = Some("reference-scalar".into())).unwrap(),
        "small 18+0, heavy 18+0"
    );
    assert_eq!(plan(|all| all.workload.filter = Some("small$".into())).unwrap(), "small 18+0");
    assert_eq!(
        plan(|all| all.workload.filter = Some("/good/steady".into())).unwrap(),
        "small 1+0, heavy 1+0"
    );
    assert_eq!(
        plan(|all| (all.workload.large, all.workload.shard) = (true, Some("1/2".into()))).unwrap(),
        "small 18+0, large 16+2"
    );
    assert_eq!(plan(|all| all.plugins.disabled = vec!["wrong".into()]).unwrap(), "small 16+0, heavy 14+2");
    assert!(plan(|all| all.workload.filter = Some("large".into())).unwrap_err().contains("--large"));
    assert!(plan(|all| all.backend.protocols = vec!["warm".into()]).unwrap_err().contains("`warm`"));
}
