//! Inputs for the loops over integers: every bit is random, unless the loop has something to find.

use lanebench_catalog::Dtype;

use super::{Loop, LoopKind};
use crate::contract::Pass;
use crate::draw::Draw;
use crate::tensor::Tensors;

pub(super) fn fill(op: &Loop, pass: Pass, draw: &mut Draw, inputs: &mut Tensors) {
    // The first exact run and the real ones are modelled and timed, so only later exact runs cut the work short.
    let is_second_run = pass == Pass::Exact && draw.round() > 0;
    inputs.0.iter_mut().for_each(|tensor| draw.bytes(tensor.get_mut()));
    match op.kind {
        LoopKind::Sort => keys(inputs.get_mut(op.a), op.pattern, is_second_run, draw),
        LoopKind::DotUntil => {
            let stop = match pass {
                Pass::Real => op.rows,
                _ if is_second_run => draw.below(op.rows),
                _ => op.rows - 1 - draw.below(op.rows.div_ceil(32)),
            };
            sentinels(inputs.get_mut(op.a), stop, draw);
            if stop > 0 {
                inputs.get_mut(op.b)[draw.below(stop)] = Loop::SENTINEL;
            }
        }
        LoopKind::Histogram(Dtype::U8) => repeat_some(inputs.get_mut::<u8>(op.a), draw),
        LoopKind::Histogram(_) => {
            let records = inputs.get_mut::<u32>(op.a);
            records.iter_mut().for_each(|record| *record %= op.outputs as u32);
            repeat_some(records, draw);
        }
        // Negating -128 overflows, which random bytes would show too rarely in a short array.
        LoopKind::ComplexDot | LoopKind::MatrixProduct(_) => {
            for bytes in inputs.0.iter_mut().map(|tensor| tensor.get_mut::<i8>()) {
                (0..bytes.len() / 8).for_each(|_| bytes[draw.below(bytes.len())] = i8::MIN);
            }
        }
        _ => {}
    }
}

/// Pattern 0 is the full range, 1 a few repeated keys, 2 sorted and 3 reversed. The second run is never in
/// order, so that doing nothing cannot pass, and has repeats if the first has none.
fn keys(keys: &mut [i32], pattern: usize, is_second_run: bool, draw: &mut Draw) {
    let length = keys.len();
    if length > 2 {
        keys[draw.below(length)] = i32::MIN;
        keys[draw.below(length)] = i32::MAX;
    }
    match (pattern, is_second_run) {
        (1, false) | (0, true) => {
            let mut few = keys[..length.isqrt()].to_vec();
            few.extend([i32::MIN, i32::MAX]);
            keys.fill_with(|| few[draw.below(few.len())]);
        }
        (2, false) => keys.sort_unstable(),
        (3, false) => keys.sort_unstable_by(|left, right| right.cmp(left)),
        _ => {}
    }
}

/// Near misses before `stop`, and the sentinel at it and again after it.
fn sentinels(values: &mut [u32], stop: usize, draw: &mut Draw) {
    let (before, after) = values.split_at_mut(stop);
    for value in before.iter_mut().filter(|value| **value % 64 == 0) {
        *value = Loop::SENTINEL ^ 1 << draw.below(32);
    }
    after.iter_mut().step_by(3).for_each(|value| *value = Loop::SENTINEL);
}

/// Equal neighbours, which collide in a scatter.
fn repeat_some<T: Copy>(values: &mut [T], draw: &mut Draw) {
    for index in (1..values.len()).filter(|_| draw.below(8) == 0) {
        values[index] = values[index - 1];
    }
}
