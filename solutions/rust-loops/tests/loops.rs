//! Every loop against the reference, at seeded random sizes, with each buffer against a guard page.

#[path = "../../rust-simd/tests/support/mod.rs"]
mod support;

use lanebench_ops::{Case, CaseText, Draw, Inputs, LoopKind, Op, Outputs, Pass, Problem, Reference, Tensors};
use lanebench_reference::ReferenceScalar;
use lanebench_simd::isa::Target;
use support::{describe, guarded, targets, targets_for, with_guards};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// The first workload of each shipped loop.
fn shipped() -> Vec<Case> {
    let read = |path: String| std::fs::read_to_string(format!("{ROOT}/{path}")).ok();
    let case = |number: usize| {
        let definition = read(format!("definitions/simd-loop/loop_{number:03}.json"))?;
        let workload = read(format!("workloads/simd-loop/loop_{number:03}.jsonl"))?.lines().next()?.into();
        Some(Case::parse(&CaseText { path: number.to_string(), definition, workload }).unwrap())
    };
    (0..=223).filter_map(case).collect()
}

/// The same loop at other sizes, most of them within a few of the widest unrolled step.
fn resized(case: &Case, draw: &mut Draw) -> Problem {
    let Op::Loop(op) = Problem::new(case).unwrap().op else { panic!("{} is no loop", case.id()) };
    let axes = Vec::from_iter(case.definition.open_axes());
    let limits = match op.kind {
        LoopKind::MatrixProduct(_) => [5, 20, 20, 140],
        LoopKind::Stencil => [5, 20, 20, 40],
        LoopKind::Autocorrelation => [10, 70, 70, 300],
        _ if axes.len() == 2 => [5, 20, 70, 300],
        _ => [10, 100, 600, 3000],
    };
    let least = 1 + usize::from(op.kind == LoopKind::Upsample);
    let mut size = || {
        let limit = limits[draw.below(limits.len())];
        least + draw.below(limit)
    };
    let sizes = Vec::from_iter(axes.iter().map(|_| size()));
    let scalars = match op.kind {
        LoopKind::Sort | LoopKind::Signs => format!(r#""pattern": {}"#, draw.below(4)),
        _ if case.scalars.contains_key("distance") => {
            format!(r#""distance": {}"#, (size() - 1).min(sizes[0]))
        }
        _ => String::new(),
    };
    let axes =
        Vec::from_iter(axes.iter().zip(sizes).map(|(axis, size)| format!(r#""{axis}": {size}"#))).join(", ");
    let workload = format!(r#"{{"axes": {{{axes}}}, "scalar_inputs": {{{scalars}}}}}"#);
    let shift = format!(r#""value": {}"#, draw.below(9));
    let definition = case.definition.text.replace(r#""value": 4"#, &shift);
    Problem::new(&Case::parse(&CaseText { workload, definition, ..case.text() }).unwrap()).unwrap()
}

/// Runs one kernel on guarded copies of three draws. Returns whether the target has a kernel,
/// which `coverage.rs` checks against its table.
fn check(target: &Target, problem: &Problem, seed: u64) -> bool {
    let Op::Loop(op) = &problem.op else { unreachable!() };
    let Ok(mut kernel) = with_guards(seed % 4 < 2, || lanebench_loops::bind(target, op)) else {
        return false;
    };
    let mut inputs = Tensors::zeros(&problem.case.inputs);
    // One exact edge at each size keeps the test quick.
    let edges = Vec::from_iter(problem.contract().edge_passes().into_iter().filter(|pass| pass.is_exact()));
    let edge = edges[seed as usize % edges.len()];
    for (pass, round, at_end) in [(Pass::Exact, 0, false), (Pass::Exact, 1, true), (edge, 0, true)] {
        problem.refill(pass, seed, round, &mut inputs);
        let mut expected = Tensors::zeros(&problem.case.outputs);
        ReferenceScalar.exact(problem, &inputs.as_inputs(), &mut expected.as_outputs());

        let copies = Vec::from_iter(inputs.0.iter().map(|input| guarded(input.get::<u8>(), at_end)));
        let mut output = guarded(&vec![0xa5u8; problem.output_buffers()[0].bytes()], at_end);
        let mut views = Inputs(copies.iter().map(Vec::as_slice).collect());
        let mut outputs = Outputs(vec![&mut output]);
        let in_place = problem.contract().in_place();
        in_place.inspect(|in_place| in_place.restore(in_place.take(&mut views), &mut outputs));
        kernel.run(&views, &mut outputs).unwrap();

        let (expected, mut actual) = (&expected.0[0], expected.0[0].clone());
        actual.get_mut().copy_from_slice(&output[in_place.map_or(0, |in_place| in_place.lead)..]);
        // Only the sign of zero is free.
        let agrees =
            actual == *expected || expected.dtype().is_float() && actual.to_f64() == expected.to_f64();
        let Case { definition, workload_text, .. } = &problem.case;
        assert!(
            agrees,
            "{} on {} {workload_text}, seed {seed}, {pass:?}, round {round}",
            describe(target),
            definition.name
        );
    }
    true
}

#[test]
fn kernels_agree_with_the_reference_at_random_sizes() {
    let cases = shipped();
    assert_eq!(cases.len(), 47);
    let mut draw = Draw::new(8, 0);
    for case in &cases {
        let name = case.definition.name.as_str();
        for seed in 0..24 {
            let problem = resized(case, &mut draw);
            for target in &targets_for(seed) {
                // A fault ends the process, so `--nocapture` is what names its case.
                println!("{} on {name} {}", describe(target), problem.case.workload_text);
                check(target, &problem, seed);
            }
        }
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn long_dot_products_agree_with_the_reference() {
    for case in &shipped()[..4] {
        let workload = r#"{"axes": {"N": 1400017}}"#.into();
        let problem = Problem::new(&Case::parse(&CaseText { workload, ..case.text() }).unwrap()).unwrap();
        assert!(targets().iter().all(|target| check(target, &problem, 0)));
    }
}

/// Equal terms are the worst case, since each addition to a large sum rounds the same way.
#[test]
fn long_sums_keep_their_precision() {
    const LENGTH: usize = (1 << 20) + 500;
    let sizes = [
        ("loop_001", format!(r#""N": {LENGTH}"#)),
        ("loop_105", format!(r#""N": {LENGTH}"#)),
        ("loop_216", format!(r#""m": 1, "n": {LENGTH}"#)),
        ("loop_220", format!(r#""m": 1, "n": {LENGTH}"#)),
    ];
    let (cases, targets) = (shipped(), targets());
    for (name, axes) in sizes {
        let case = cases.iter().find(|case| case.definition.name == name).unwrap();
        let workload = format!(r#"{{"axes": {{{axes}}}}}"#);
        let problem = Problem::new(&Case::parse(&CaseText { workload, ..case.text() }).unwrap()).unwrap();
        let Op::Loop(op) = &problem.op else { unreachable!() };
        let mut inputs = Tensors::zeros(&problem.case.inputs);
        inputs.get_mut(op.b).fill(1.0f32);
        inputs.get_mut(op.a).fill(0.1f32);
        let expected = f64::from(0.1f32) * LENGTH as f64;
        for target in &targets {
            let mut outputs = Tensors::zeros(&problem.case.outputs);
            lanebench_loops::bind(target, op)
                .unwrap()
                .run(&inputs.as_inputs(), &mut outputs.as_outputs())
                .unwrap();
            let error = (outputs.0[0].to_f64()[0] / expected - 1.0).abs();
            assert!(error < 1e-5, "{} is off by {error:e} on {name}", target.name);
        }
    }
}
