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
    fn fill_exact_row(&self, draw: &mut Draw, row: &mut [f32]) {
        let mut scale = (1 << draw.below(3)) as f32;
        while 64.0 * scale * scale + 2.0 * self.epsilon != 64.0 * scale * scale {
            scale *= 2.0;
        }
        row.fill(8.0);
        row.as_chunks_mut()
            .0
            .iter_mut()
            .for_each(|five| *five = FIVES[draw.below(FIVES.len())].map(f32::from));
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

    fn fill_weights(&self, pass: Pass, draw: &mut Draw, inputs: &mut Tensors) {
        inputs
            .get_mut(self.weight)
            .fill_with(|| if pass == Pass::Exact { draw.integer(64) } else { draw.real() });
    }

    fn fill_activations(&self, pass: Pass, draw: &mut Draw, inputs: &mut Tensors) {
        for (index, row) in inputs.get_mut(self.input).chunks_mut(self.width).enumerate() {
            // The first has a mean square near epsilon, and the last has squares that overflow an f16.
            let magnitude = [2.0 * self.epsilon.sqrt(), 1.0, 1000.0][index % 3];
            match pass {
                Pass::Exact => self.fill_exact_row(draw, row),
                Pass::Real => row.fill_with(|| magnitude * draw.real()),
            }
        }
    }
}
