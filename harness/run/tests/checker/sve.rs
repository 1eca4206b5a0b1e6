//! A kernel that is right at only some vector lengths.

use lanebench_ops::*;
use lanebench_run::Status;

use crate::support::{Suspect, assert_verdict, conv, launcher, solve, verdict};

/// Copies the right answer eight floats at a time, whatever a vector holds.
fn fixed_lane_count(problem: &Problem, inputs: &Inputs, outputs: &mut Outputs) {
    let mut answer = Tensors::zeros(&problem.case.outputs);
    solve(problem, inputs, &mut answer.as_outputs());
    let (from, to) = (answer.get::<f32>(Slot(0)), outputs.get::<f32>(Slot(0)));
    for start in (0..from.len()).step_by(8) {
        // SAFETY: the suspect needs SVE, and the predicate keeps both accesses within the equal slices.
        unsafe {
            std::arch::asm!(
                ".arch_extension sve",
                "whilelo p0.s, {start}, {end}",
                "ld1w z0.s, p0/z, [{from}, {start}, lsl #2]",
                "st1w z0.s, p0, [{to}, {start}, lsl #2]",
                start = in(reg) start, end = in(reg) from.len(), from = in(reg) from.as_ptr(), to = in(reg) to.as_mut_ptr(),
                out("v0") _, out("p0") _,
            );
        }
    }
}

#[test]
fn a_failure_names_the_vector_length() {
    let suspect = Suspect { isa_features: &["sve"], ..Suspect::new(fixed_lane_count) };
    let launcher = launcher("checker::sve::a_failure_names_the_vector_length", suspect);
    for bits in [128, 256, 512] {
        let verdict = verdict(&launcher.clone().with_sve_bits(bits), &conv(1, [8, 8], [5, 5], 0));
        match verdict.sve_bits {
            None => assert_verdict(&verdict, Status::Unsupported, &["needs sve"]),
            Some(128) => assert_verdict(&verdict, Status::Wrong, &["unwritten", "with 128-bit SVE"]),
            Some(_) => assert_verdict(&verdict, Status::Exact, &[]),
        }
        assert!(verdict.sve_bits <= Some(bits));
    }
}
