//! Other sizes at which a snippet must agree too, since a listed size may hide a difference: with one query, a
//! causal mask hides nothing.

use lanebench_ops::Problem;

/// Keeps Python's loops, and the reference, to a fraction of a second.
const MOST_FLOPS: u64 = 20_000_000;
const MOST_BYTES: u64 = 16 << 20;

/// Sizes that share no factor, so that no two axes can be taken for each other.
const PRIMES: [usize; 8] = [2, 3, 5, 7, 11, 13, 17, 19];
/// For axes that come in powers of two, or in blocks.
const BLOCKS: [usize; 4] = [8, 32, 64, 256];
/// Past the usual lengths of windows and chunks.
const LONG: [usize; 5] = [8209, 1031, 1024, 263, 67];

/// `problem` with all its open sizes small and unequal, in both orders, and then with each in turn long.
pub fn others(problem: &Problem) -> Vec<Problem> {
    let definition = &problem.case.definition;
    let axes = Vec::from_iter(definition.open_axes().filter(|axis| definition.is_in_a_shape(axis)));
    let rising = unequal(problem, axes.iter().copied());
    let falling = unequal(problem, axes.iter().copied().rev());
    let long = axes
        .iter()
        .filter_map(|axis| LONG.into_iter().filter_map(|size| rising.resized(axis, size)).find(is_quick));
    let mut others = Vec::from_iter(long);
    others.splice(0..0, [rising, falling]);
    others.retain(|other| other.case.axes != problem.case.axes);
    others.dedup_by(|a, b| a.case.axes == b.case.axes);
    others
}

/// Gives each of `axes` the smallest size that is allowed and that no earlier one has.
fn unequal<'a>(problem: &Problem, axes: impl Iterator<Item = &'a str>) -> Problem {
    let mut sizes = [&PRIMES[..], &BLOCKS].concat();
    axes.fold(problem.clone(), |problem, axis| {
        let Some(changed) = sizes.iter().find_map(|&size| problem.resized(axis, size)) else {
            return problem;
        };
        sizes.retain(|&size| size != changed.case.axes[axis]);
        changed
    })
}

fn is_quick(problem: &Problem) -> bool {
    problem.flops() <= MOST_FLOPS && problem.case.bytes() <= MOST_BYTES
}
