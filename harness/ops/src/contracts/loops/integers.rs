//! Inputs for the loops over integers: every bit is random, unless the pass or the loop has something to plant.

use lanebench_catalog::Dtype;

use super::{Loop, LoopKind, plant_zeros};
use crate::contract::Pass::{self, *};
use crate::draw::Draw;
use crate::tensor::{Tensor, Tensors};

/// Above this, keys that are all equal or nearly in order would take a plain quicksort too long and too deep.
const LONGEST_DEGENERATE_SORT: usize = 8192;

pub(super) fn edges(op: &Loop) -> &'static [Pass] {
    match op.kind {
        LoopKind::Sort if op.rows > LONGEST_DEGENERATE_SORT => &[Ties, Large],
        LoopKind::Sort => &[Zeros, Blank, Ties, Extremes, Large, Small, First, Last],
        LoopKind::DotUntil => &[Zeros, Blank, Extremes, Large, Small, First, Last],
        _ => &[Zeros, Blank, Extremes, Large, Small],
    }
}

pub(super) fn fill(op: &Loop, pass: Pass, draw: &mut Draw, inputs: &mut Tensors) {
    for slot in if op.a == op.b { vec![op.a] } else { vec![op.a, op.b] } {
        let tensor = &mut inputs.0[slot.0];
        draw.bytes(tensor.get_mut());
        let edges = edge_values(tensor.dtype());
        let is_signed =
            matches!(op.kind, LoopKind::ComplexDot | LoopKind::MatrixProduct(_) | LoopKind::Autocorrelation);
        match pass {
            // Each value of `a` meets each of `b`.
            Extremes if slot == op.a => set(tensor, |at| edges[at % edges.len()]),
            Extremes => set(tensor, |at| edges[(at + at / edges.len()) % edges.len()]),
            // The largest terms throughout, which overflow a narrow accumulator.
            Large if op.kind == LoopKind::Sort => {}
            Large if op.kind == LoopKind::AbsoluteDifferences && slot == op.b => set(tensor, |_| 0),
            Large => set(tensor, |_| if is_signed { edges[0] } else { -1 }),
            Small => set(tensor, |_| draw.integer(3) as i64),
            Zeros => plant_zeros(op, slot, draw, inputs),
            _ => {}
        }
    }
    match op.kind {
        LoopKind::Sort => keys(inputs.get_mut(op.a), op.pattern, pass, draw),
        LoopKind::DotUntil => sentinels(op, pass, draw, inputs),
        LoopKind::Histogram(Dtype::U8) => repeat_some(inputs.get_mut::<u8>(op.a)),
        LoopKind::Histogram(_) => {
            let records = inputs.get_mut::<u32>(op.a);
            records.iter_mut().for_each(|record| *record %= op.outputs as u32);
            repeat_some(records);
        }
        _ => {}
    }
}

/// The ends of the signed and unsigned ranges of `dtype`, their neighbours, and the carry between its halves.
/// The least signed value is first. Their number is prime, so that each visits every lane.
fn edge_values(dtype: Dtype) -> [i64; 7] {
    let bits = 8 * dtype.bytes();
    let least = -1 << (bits - 1);
    [least, !least, -1, 1, 0, least + 1, (1 << (bits / 2)) - 1]
}

/// Gives each element the low bits of the `value` of its index.
fn set(tensor: &mut Tensor, mut value: impl FnMut(usize) -> i64) {
    let width = tensor.dtype().bytes();
    for (at, element) in tensor.get_mut::<u8>().chunks_exact_mut(width).enumerate() {
        element.copy_from_slice(&value(at).to_le_bytes()[..width]);
    }
}

/// Pattern 0 is the full range, 1 a few repeated keys, 2 sorted and 3 reversed. The second run is never in
/// order, so that doing nothing cannot pass, and has repeats if the first has none.
fn keys(keys: &mut [i32], pattern: usize, pass: Pass, draw: &mut Draw) {
    let length = keys.len();
    let is_second_run = pass == Exact && draw.round() > 0;
    let pattern = match pass {
        Exact if is_second_run => usize::from(pattern == 0),
        Exact | Real => pattern,
        Ties => 1,
        First | Last => 2,
        Large if length <= LONGEST_DEGENERATE_SORT => 3,
        Large => 0,
        _ => return,
    };
    match pass {
        // Keys that differ only in their low bits, which a float or a short radix would not tell apart.
        Large => keys.iter_mut().for_each(|key| *key = i32::MAX - draw.below(2 * length) as i32),
        _ if length > 2 => {
            let at = draw.below(length - 1);
            keys[at..at + 2].copy_from_slice(&[i32::MAX, i32::MIN]);
        }
        _ => {}
    }
    match pattern {
        1 => {
            let few = [&keys[..length.isqrt()], &[i32::MIN, i32::MAX]].concat();
            keys.fill_with(|| few[draw.below(few.len())]);
            if length > 2 {
                keys[0] = keys[length - 1];
            }
        }
        2 => keys.sort_unstable(),
        3 => keys.sort_unstable_by(|left, right| right.cmp(left)),
        _ => {}
    }
    // One key must then travel the whole way.
    match pass {
        First => keys.rotate_right(1),
        Last => keys.rotate_left(1),
        _ => {}
    }
}

/// Near misses in `a` and the sentinel in `b`, then the sentinel in `a`, where it comes again and again.
fn sentinels(op: &Loop, pass: Pass, draw: &mut Draw, inputs: &mut Tensors) {
    let stop = match pass {
        First => 0,
        Zeros => op.rows / 2,
        Last => op.rows - 1,
        Exact if draw.round() > 0 => draw.below(op.rows),
        // The first exact run is modelled and the real one timed, so neither cuts the work short.
        Exact => op.rows.saturating_sub(2 + op.rows / 32),
        _ => op.rows,
    };
    let (before, after) = inputs.get_mut::<u32>(op.a).split_at_mut(stop);
    after.iter_mut().step_by(3).for_each(|value| *value = Loop::SENTINEL);
    if matches!(pass, Exact | Last) && stop > 0 {
        for (count, value) in before.iter_mut().step_by(2).enumerate() {
            *value = Loop::SENTINEL ^ 1 << (31 - count % 32);
        }
        let b = inputs.get_mut::<u32>(op.b);
        b[stop / 2] = Loop::SENTINEL;
        // The last product must show in the sum.
        b[stop] |= 1;
    }
}

/// Equal neighbours, which collide in a scatter.
fn repeat_some<T: Copy>(values: &mut [T]) {
    for index in (2..values.len()).step_by(7) {
        values[index] = values[index - 1];
    }
}
