//! Inputs for the loops over floats that have no long sum.
//!
//! A loop whose every output is one IEEE operation has one right answer for any input, so its exact
//! passes use the whole mantissa and a wide range.

use half::f16;
use lanebench_catalog::Dtype;

use super::{Loop, LoopKind, plant_zeros};
use crate::contract::Pass::{self, *};
use crate::draw::Draw;
use crate::tensor::{Tensor, Tensors};

/// Exponents at which `scalbn` changes its ways, and some whose high bits do not count.
#[rustfmt::skip]
const EDGE_EXPONENTS: [i64; 16] = [
    1024, i32::MAX as i64, -1023, i32::MIN as i64, 0, 1023, -1022, 1 << 32,
    2047, 2048, -2048, -1075, 1, -1, i64::MAX, i64::MIN,
];

pub(super) fn edges(op: &Loop) -> &'static [Pass] {
    match op.kind {
        LoopKind::Signs => &[Zeros, Blank, First, Last, Large, Small],
        LoopKind::Divide => &[Zeros, Large, Small],
        LoopKind::Scale => &[Zeros, Blank, Extremes, Large, Small],
        LoopKind::Add(_) => &[Zeros, Blank, Ties, Large, Small],
        _ => &[Zeros, Blank, Large, Small],
    }
}

pub(super) fn fill(op: &Loop, pass: Pass, draw: &mut Draw, inputs: &mut Tensors) {
    match op.kind {
        LoopKind::Signs => return signs(inputs.get_mut(op.a), op.pattern, pass, draw),
        LoopKind::SquareRoot => set(&mut inputs.0[op.a.0], |index| radicand(pass, index, draw)),
        LoopKind::Scale => scalings(op, pass, draw, inputs),
        LoopKind::Stencil => inputs.0.iter_mut().for_each(|tensor| set(tensor, |_| pixel(pass, draw))),
        _ => pairs(op, pass, draw, inputs),
    }
    if pass == Zeros {
        plant_zeros(op, op.a, draw, inputs);
        if matches!(op.kind, LoopKind::Add(_) | LoopKind::Stencil) {
            plant_zeros(op, op.b, draw, inputs);
        }
    }
}

/// Gives each element the `value` of its index.
pub(super) fn set(tensor: &mut Tensor, mut value: impl FnMut(usize) -> f64) {
    match tensor.dtype() {
        Dtype::F64 => (0..).zip(tensor.get_mut()).for_each(|(at, to)| *to = value(at)),
        Dtype::F32 => (0..).zip(tensor.get_mut()).for_each(|(at, to)| *to = value(at) as f32),
        _ => (0..).zip(tensor.get_mut()).for_each(|(at, to)| *to = f16::from_f32(value(at) as f32)),
    }
}

/// A whole mantissa with either sign, within `binades` powers of two of 1.
fn spread(binades: usize, draw: &mut Draw) -> f64 {
    const EXPONENT: u64 = 0x7ff << 52;
    let bits = u64::from(draw.word()) << 32 | u64::from(draw.word());
    f64::from_bits(bits & !EXPONENT | ((1023 - binades + draw.below(2 * binades)) as u64) << 52)
}

fn radicand(pass: Pass, index: usize, draw: &mut Draw) -> f64 {
    match pass {
        Real => draw.real().abs().into(),
        Large if index == 0 => f32::MAX.into(),
        Small if index == 0 => f32::MIN_POSITIVE.into(),
        Large | Small => spread(1, draw).abs() * f64::from(pass.scale(125)),
        _ if index % 8 == 1 => draw.integer(4096).powi(2).into(),
        _ => spread(126, draw).abs(),
    }
}

/// Sums of five stay below 2^11, or below the largest `f16` once they are scaled.
fn pixel(pass: Pass, draw: &mut Draw) -> f64 {
    let scale = if pass == Small { pass.scale(14) } else { pass.scale(4) };
    f64::from(if pass == Real { draw.real() } else { 4.0 * draw.integer(200) * scale })
}

/// The operands of a sum or a quotient.
fn pairs(op: &Loop, pass: Pass, draw: &mut Draw, inputs: &mut Tensors) {
    let reach = if op.kind == LoopKind::Divide { 1020 } else { 125 };
    let extreme = 2f64.powi(if pass == Large { reach } else { -reach });
    for (side, slot) in [op.a, op.b].into_iter().enumerate() {
        set(&mut inputs.0[slot.0], |index| match pass {
            Real => spread(1, draw),
            // In turn both are extreme, then only one, then only the other.
            Large | Small => spread(1, draw) * if index % 3 == 1 + side { 1.0 } else { extreme },
            Ties if slot == op.a => draw.positive().into(),
            Ties => f64::from(draw.integer(1) * f32::EPSILON / 4.0),
            _ => spread(24, draw),
        });
    }
}

/// On the exact passes results overflow and underflow, or cross the whole range in one step.
fn scalings(op: &Loop, pass: Pass, draw: &mut Draw, inputs: &mut Tensors) {
    set(&mut inputs.0[op.a.0], |_| match pass {
        Real | Extremes => spread(1, draw),
        Large => spread(1, draw) * 2f64.powi(1022),
        Small => spread(1, draw) * 2f64.powi(-1021),
        _ => spread(1022, draw),
    });
    for (index, exponent) in inputs.get_mut::<i64>(op.b).iter_mut().enumerate() {
        *exponent = match (pass, index % 16) {
            (Real, _) => draw.integer(4) as i64,
            (Extremes | Zeros, edge) => EDGE_EXPONENTS[edge],
            (Large, step) => 64 * step as i64 - 2040,
            (Small, step) => 2040 - 64 * step as i64,
            (_, 1) => draw.integer(2200) as i64,
            (_, 2) => i64::from(draw.word() as i32),
            (_, 3) => draw.integer(60) as i64 ^ i64::from(draw.word()) << 32,
            _ => draw.integer(200) as i64,
        };
    }
}

/// Arrays of one sign, or with a single exception, so that every element matters. The exact and real runs take
/// different ones, starting from `pattern`.
fn signs(values: &mut [f32], pattern: usize, pass: Pass, draw: &mut Draw) {
    let last = values.len() - 1;
    let turn = (pattern + draw.round() as usize + if pass == Real { 3 } else { 0 }) % 4;
    let in_turn = |exception: usize| (matches!(turn, 0 | 3), turn.is_multiple_of(2).then_some(exception));
    let (is_negative, exception) = match pass {
        First => (false, Some(0)),
        Small => (false, Some(last / 2)),
        Last => (false, Some(last)),
        Large => (true, Some(0)),
        Zeros => (true, Some(last / 2)),
        Exact if draw.round() > 0 => in_turn(draw.below(last + 1)),
        // What is timed must be read to its end, even by a kernel that stops once it knows.
        _ => in_turn(last),
    };
    for (index, value) in values.iter_mut().enumerate() {
        let magnitude = draw.positive() * pass.scale(125);
        *value = match index % 4 {
            _ if is_negative != (exception == Some(index)) => -magnitude,
            _ if pass == Zeros => -0.0,
            1 => -0.0,
            2 => 0.0,
            _ => magnitude,
        };
    }
}
