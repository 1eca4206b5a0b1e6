//! Inputs for the loops over floats.
//!
//! A loop whose every output is one IEEE operation has one right answer for any input, so its exact
//! pass uses the whole mantissa and a wide range. A loop that sums gets small integers.

use half::f16;
use lanebench_catalog::Dtype;

use super::{Loop, LoopKind};
use crate::contract::Pass;
use crate::draw::Draw;
use crate::tensor::{Tensor, Tensors};

pub(super) fn fill(op: &Loop, pass: Pass, draw: &mut Draw, inputs: &mut Tensors) {
    use LoopKind::*;
    let is_exact = pass == Pass::Exact;
    match op.kind {
        Signs => signs(inputs.get_mut(op.a), op.pattern, pass, draw),
        SquareRoot if is_exact => inputs.get_mut(op.a).fill_with(|| match draw.below(64) {
            0 => 0.0,
            1..8 => draw.integer(4096).powi(2),
            _ => f32::from_bits(draw.below(f32::INFINITY.to_bits() as usize) as u32),
        }),
        SquareRoot => inputs.get_mut(op.a).fill_with(|| draw.real().abs()),
        Divide | Add(_) => {
            let binades = if is_exact { 24 } else { 1 };
            inputs.0.iter_mut().for_each(|tensor| set(tensor, || spread(binades, draw)));
        }
        Scale => {
            inputs.get_mut(op.a).fill_with(|| spread(if is_exact { 1022 } else { 1 }, draw));
            inputs.get_mut(op.b).fill_with(|| exponent(pass, draw));
        }
        Stencil => {
            let mut value = || if is_exact { 4.0 * draw.integer(200) } else { draw.real() };
            inputs.0.iter_mut().for_each(|tensor| tensor.get_mut().fill_with(|| f16::from_f32(value())));
        }
        Sum(_) => terms(&mut inputs.0[op.a.0], op, op.rows, true, pass, draw),
        kind => {
            let depth = match kind {
                ComplexProduct(_) | MatrixProduct(_) | RowProducts(_) => op.cols,
                _ => op.rows,
            };
            // Thinning one operand is enough, and it must be one whose sums lie along its memory.
            let thins_a = !matches!(kind, ColumnProducts(_));
            terms(&mut inputs.0[op.a.0], op, depth, thins_a, pass, draw);
            terms(&mut inputs.0[op.b.0], op, depth, !thins_a, pass, draw);
        }
    }
}

fn set(tensor: &mut Tensor, mut value: impl FnMut() -> f64) {
    match tensor.dtype() {
        Dtype::F64 => tensor.get_mut().fill_with(value),
        _ => tensor.get_mut().fill_with(|| value() as f32),
    }
}

/// A whole mantissa with either sign, within `binades` powers of two of 1.
fn spread(binades: usize, draw: &mut Draw) -> f64 {
    const EXPONENT: u64 = 0x7ff << 52;
    let bits = u64::from(draw.word()) << 32 | u64::from(draw.word());
    f64::from_bits(bits & !EXPONENT | ((1023 - binades + draw.below(2 * binades)) as u64) << 52)
}

/// On the exact pass results overflow and underflow, and some exponents have high bits that do not count.
fn exponent(pass: Pass, draw: &mut Draw) -> i64 {
    match (pass, draw.below(16)) {
        (Pass::Real, _) => draw.integer(4) as i64,
        (_, 0) => draw.integer(2200) as i64,
        (_, 1) => i64::from(draw.word() as i32),
        (_, 2) => draw.integer(60) as i64 ^ i64::from(draw.word()) << 32,
        _ => draw.integer(200) as i64,
    }
}

/// One operand of sums of `depth` products. If it `may_thin`, zeros keep long sums within the pass's limit.
fn terms(tensor: &mut Tensor, op: &Loop, depth: usize, may_thin: bool, pass: Pass, draw: &mut Draw) {
    let is_double = tensor.dtype() == Dtype::F64;
    let whole_numbers = 1usize << if is_double { f64::MANTISSA_DIGITS } else { f32::MANTISSA_DIGITS };
    let magnitude = (whole_numbers / depth).isqrt().clamp(1, 1 << 20) as u32;
    let value = |draw: &mut Draw| match pass {
        Pass::Exact => f64::from(draw.integer(magnitude)),
        _ => {
            let leading = if op.outputs < 64 { draw.positive() } else { draw.real() };
            let trailing = if is_double { f64::from(draw.word()) / (1u64 << 58) as f64 } else { 0.0 };
            f64::from(leading) + trailing
        }
    };
    let most = if pass == Pass::Exact { whole_numbers } else { Pass::REAL_PRODUCTS };
    let spacing = if may_thin { depth.div_ceil(most) } else { 1 };
    let mut zeros_left = draw.below(spacing);
    set(tensor, || {
        let is_zero = zeros_left > 0;
        zeros_left = if is_zero { zeros_left - 1 } else { spacing - 1 };
        if is_zero { 0.0 } else { value(draw) }
    });
}

/// Arrays of one sign, or with a single exception, so that every element matters. The three runs of a
/// check take different ones, starting from `pattern`.
fn signs(values: &mut [f32], pattern: usize, pass: Pass, draw: &mut Draw) {
    let turn = (pattern + draw.round() as usize + if pass == Pass::Real { 3 } else { 0 }) % 4;
    let value = |is_negative: bool, draw: &mut Draw| match draw.below(8) {
        _ if is_negative => -draw.positive(),
        0 => 0.0,
        1..4 => -0.0,
        _ => draw.positive(),
    };
    let is_negative = matches!(turn, 0 | 3);
    values.fill_with(|| value(is_negative, draw));
    if turn.is_multiple_of(2) {
        // What is timed must be read to its end, even by a kernel that stops once it knows.
        let is_anywhere = pass == Pass::Exact && draw.round() > 0;
        let from_end = draw.below(if is_anywhere { values.len() } else { values.len().min(3) });
        values[values.len() - 1 - from_end] = value(!is_negative, draw);
    }
}
