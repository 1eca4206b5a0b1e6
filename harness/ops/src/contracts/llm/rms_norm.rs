//! Root-mean-square normalisation.

use lanebench_catalog::Dtype::F32;

use super::product;
use crate::contract::{Contract, Pass};
use crate::draw::Draw;
use crate::reader::Reader;
use crate::solution::Unsupported;
use crate::tensor::{Slot, Tensors};

/// `output = x / sqrt(mean(x * x) + epsilon) * weight`, row by row, in f32.
#[derive(Clone, Debug, PartialEq)]
pub struct RmsNorm {
    /// The number of rows.
    pub rows: usize,
    /// Values in a row.
    pub width: usize,
    /// The scalar `eps`, or 1e-6.
    pub epsilon: f32,
    /// `[rows, width]`.
    pub input: Slot,
    /// `[width]`.
    pub weight: Slot,
    /// `[rows, width]`.
    pub output: Slot,
}

/// Sets of five whose mean square is 64.
const FIVES: [[u8; 5]; 5] =
    [[2, 6, 6, 10, 12], [1, 3, 6, 7, 15], [4, 4, 4, 4, 16], [5, 5, 5, 7, 14], [1, 2, 3, 9, 15]];

/// Another such set, for the pass with zeros.
const FIVE_WITH_ZEROS: [u8; 5] = [0, 0, 0, 8, 16];

impl RmsNorm {
    /// A longer row's sum of squares could not be exact.
    const MAX_WIDTH: usize = 1 << 18;

    pub(crate) fn read(reader: &mut Reader) -> Result<Self, Unsupported> {
        let (input, [rows, width]) = reader.input("x", F32, ["M", "D"])?;
        let (weight, _) = reader.input("weight", F32, ["D"])?;
        let (output, _) = reader.output(F32, ["M", "D"])?;
        let epsilon = reader.real("eps").unwrap_or(1e-6);
        if !(1e-20..=1.0).contains(&epsilon) || width > Self::MAX_WIDTH {
            return reader
                .refuse(format!("needs `eps` from 1e-20 to 1, and `D` at most {}", Self::MAX_WIDTH));
        }
        Ok(Self { rows, width, epsilon, input, weight, output })
    }

    /// A mean square that is a power of four, and so large that adding epsilon leaves it unchanged.
    fn fill_exact_row(&self, pass: Pass, draw: &mut Draw, row: &mut [f32]) {
        // The longest row's squares just fit an f32.
        let mut scale = (1 << draw.below(3)) as f32 * pass.scale(48).max(1.0);
        while 64.0 * scale * scale + 2.0 * self.epsilon != 64.0 * scale * scale {
            scale *= 2.0;
        }
        row.fill(8.0);
        let sets: &[_] = if pass == Pass::Zeros { &[FIVE_WITH_ZEROS] } else { &FIVES };
        for five in row.as_chunks_mut().0 {
            *five = sets[draw.below(sets.len())].map(f32::from);
        }
        for last in (0..row.len()).rev() {
            row.swap(last, draw.below(last + 1));
            row[last] *= scale * draw.integer(1);
        }
    }
}

impl Contract for RmsNorm {
    fn flops(&self) -> u64 {
        product([4, self.rows, self.width])
    }

    fn weights(&self) -> Vec<Slot> {
        vec![self.weight]
    }

    fn edge_passes(&self) -> Vec<Pass> {
        use Pass::*;
        vec![Rectified, Outliers, Zeros, Blank, Sparse, Large, Small]
    }

    fn fill_weights(&self, pass: Pass, draw: &mut Draw, inputs: &mut Tensors) {
        let weights = inputs.get_mut(self.weight);
        match pass {
            Pass::Real => weights.fill_with(|| draw.real()),
            Pass::Sparse => weights.fill_with(|| draw.unroundable()),
            _ => weights.fill_with(|| draw.integer(64) * pass.scale(60)),
        }
        if pass == Pass::Zeros {
            draw.plant_zeros_in_rows(weights, self.width);
        }
    }

    fn fill_activations(&self, pass: Pass, draw: &mut Draw, inputs: &mut Tensors) {
        // The first has a mean square near epsilon, and the last has squares that overflow an f16.
        let magnitudes = [2.0 * self.epsilon.sqrt(), 1.0, 1000.0];
        for (index, row) in inputs.get_mut(self.input).chunks_mut(self.width).enumerate() {
            match pass {
                Pass::Real => draw.fill_dense(pass, magnitudes[index % 3], row),
                Pass::Rectified => draw.fill_dense(pass, magnitudes[(index + 1) % 3], row),
                Pass::Outliers => draw.fill_dense(pass, magnitudes[(index + 2) % 3], row),
                // So small that their squares underflow, and epsilon alone is left under the root.
                Pass::Sparse => row.fill_with(|| draw.unroundable() * Pass::Small.scale(80)),
                Pass::Zeros if index % 4 == 1 => row.fill(0.0),
                _ => self.fill_exact_row(pass, draw, row),
            }
        }
    }

    fn divides(&self) -> bool {
        true
    }
}
