//! Inputs for the loops that add up floats, or their products.

use lanebench_catalog::Dtype;

use super::floats::set;
use super::{Loop, LoopKind, plant_zeros};
use crate::contract::Pass::{self, *};
use crate::draw::Draw;
use crate::tensor::{Slot, Tensors};

pub(super) const EDGES: &[Pass] = &[Rectified, Outliers, Zeros, Blank, Wide, Sparse, Large, Small];

/// One input of the sums.
#[derive(Clone, Copy)]
struct Operand {
    slot: Slot,
    /// How many neighbouring elements belong to the same term of their sums.
    run: usize,
    /// Whether it carries the outliers, and the zeros that make sums short.
    is_leading: bool,
}

pub(super) fn fill(op: &Loop, pass: Pass, draw: &mut Draw, inputs: &mut Tensors) {
    let is_double = inputs.0[op.a.0].dtype() == Dtype::F64;
    let operands = operands(op);
    let values = Values::new(op, is_double, operands.len() as i32, draw);
    for operand in operands {
        let outlier = draw.below(op.depth());
        set(&mut inputs.0[operand.slot.0], |index| match pass {
            Wide | Sparse => values.in_short_sum(pass, operand, index, draw),
            Outliers if operand.is_leading && index == outlier => 300.0 * f64::from(draw.positive()),
            Outliers if operand.is_leading => {
                values.real(draw) / (f64::from(draw.real().abs()) + 1e-3).sqrt()
            }
            Real | Outliers => values.real(draw),
            Rectified => values.real(draw).max(0.0),
            _ => values.whole(pass, draw),
        });
        if pass == Zeros {
            plant_zeros(op, operand.slot, draw, inputs);
        }
    }
}

fn operands(op: &Loop) -> Vec<Operand> {
    let along_rows = |slot, is_leading| Operand { slot, run: 1, is_leading };
    let down_columns = |slot, run| Operand { slot, run, is_leading: false };
    match op.kind {
        LoopKind::Sum(_) => vec![along_rows(op.a, true)],
        // Most of both inputs must be passed over, and holds values like the rest.
        LoopKind::StridedDot => vec![along_rows(op.a, true), down_columns(op.b, 5)],
        LoopKind::RowProducts(_) => vec![along_rows(op.a, false), along_rows(op.b, true)],
        LoopKind::ColumnProducts(_) => vec![down_columns(op.a, op.cols), along_rows(op.b, true)],
        LoopKind::MatrixProduct(_) => vec![along_rows(op.a, true), down_columns(op.b, op.outputs / op.rows)],
        _ => vec![along_rows(op.a, true), along_rows(op.b, false)],
    }
}

/// The values that suit one loop's sums.
struct Values {
    kind: LoopKind,
    is_double: bool,
    depth: usize,
    /// Whole numbers up to this keep every sum exact.
    magnitude: u32,
    /// Whether even terms of one sign stay exact.
    fits_one_sign: bool,
    /// The powers of two that take whole numbers to the ends of the range.
    large: f64,
    small: f64,
    /// The bits of a wide mantissa.
    wide_bits: u32,
    /// The terms of a short sum: the first, the last and two between.
    kept: [usize; 4],
}

impl Values {
    /// Each term is a product of `factors` values.
    fn new(op: &Loop, is_double: bool, factors: i32, draw: &mut Draw) -> Self {
        let (digits, max_exponent) = match is_double {
            true => (f64::MANTISSA_DIGITS, f64::MAX_EXP),
            false => (f32::MANTISSA_DIGITS, f32::MAX_EXP),
        };
        // Strassen's and Gauss's products add operands before they multiply.
        let spare_bits =
            if matches!(op.kind, LoopKind::MatrixProduct(_) | LoopKind::ComplexProduct(_)) { 4 } else { 0 };
        let depth = op.depth();
        let largest_term = (1u64 << (digits - spare_bits)) / depth as u64;
        let magnitude = if factors == 2 { largest_term.isqrt() } else { largest_term };
        Self {
            kind: op.kind,
            is_double,
            depth,
            magnitude: magnitude.clamp(1, 1 << 23) as u32,
            fits_one_sign: largest_term > 0,
            large: 2f64.powi((max_exponent - digits as i32 - 2) / factors),
            small: 2f64.powi((2 - max_exponent) / factors),
            wide_bits: digits - spare_bits - 2,
            kept: [0, draw.below(depth), depth / 2, depth - 1],
        }
    }

    /// Never zero. Beyond the mantissa's reach they are 1 or -1, whose sums stay near the root of their number.
    fn whole(&self, pass: Pass, draw: &mut Draw) -> f64 {
        let value = f64::from(draw.integer(self.magnitude));
        match pass {
            // Terms of one sign cannot cancel, so any that are lost show.
            Large if self.fits_one_sign => value.abs() * self.large,
            Large => value * self.large,
            Small => value * self.small,
            _ => value,
        }
    }

    /// A value in about `[-1, 1]` that uses the whole mantissa.
    fn real(&self, draw: &mut Draw) -> f64 {
        let trailing = if self.is_double { f64::from(draw.word()) / (1u64 << 56) as f64 } else { 0.0 };
        f64::from(draw.real()) + trailing
    }

    /// All are positive and lose their last bits the same way, so that lowered precision adds up.
    fn in_short_sum(&self, pass: Pass, operand: Operand, index: usize, draw: &mut Draw) -> f64 {
        /// Continues the alternating bits of an unroundable `f32` to the end of an `f64`.
        const ALTERNATING: u64 = 0x0aaa_aaaa;
        let rank = self.kept.iter().position(|&term| term == index / operand.run % self.depth);
        if operand.is_leading && rank.is_none() {
            return 0.0;
        }
        let bits = f64::from(draw.unroundable()).to_bits() | ALTERNATING;
        // In a wide product one factor is 1. The operands take turns, wherever fast algorithms allow.
        let is_leading_wide = match self.kind {
            LoopKind::Sum(_) | LoopKind::MatrixProduct(_) => true,
            LoopKind::ComplexProduct(_) => (index / 2).is_multiple_of(2),
            _ => rank.is_none_or(|rank| rank.is_multiple_of(2)),
        };
        let last_bit = 1 << (f64::MANTISSA_DIGITS - self.wide_bits);
        match pass {
            Wide if operand.is_leading == is_leading_wide => {
                f64::from_bits(bits & !(last_bit - 1) | last_bit)
            }
            Wide => 1.0,
            _ => f64::from_bits(bits),
        }
    }
}
