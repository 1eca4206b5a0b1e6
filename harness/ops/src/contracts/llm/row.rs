//! Rows of a [`Matrix`] as the passes draw them.

use half::{bf16, f16};

use super::blocks::{BLOCK, BlockQ4K};
use super::matrix::{Encoding, Matrix};
use crate::contract::Pass;
use crate::draw::Draw;

/// Each value is `scale * code - min`. An encoding without scales or minima leaves those empty.
#[derive(Default)]
pub(super) struct Row {
    pub codes: Vec<f32>,
    pub scales: Vec<f32>,
    pub mins: Vec<f32>,
}

/// `count` values from `make`.
pub(super) fn repeat(count: usize, make: impl FnMut() -> f32) -> Vec<f32> {
    std::iter::repeat_with(make).take(count).collect()
}

/// 1, 2 or 4.
pub(super) fn adjacent_power(draw: &mut Draw) -> f32 {
    [1.0, 2.0, 4.0][draw.below(3)]
}

impl Row {
    /// Values of about `±magnitude` at the encoding's full precision; only positive ones unless `signed`.
    pub fn real(matrix: &Matrix, draw: &mut Draw, magnitude: f32, signed: bool) -> Self {
        let (cols, blocks) = (matrix.cols, matrix.cols / BLOCK);
        let mut row = Self::default();
        if matrix.is_q8() {
            row.codes = repeat(cols, || if signed { draw.integer(127) } else { draw.integer(127).abs() });
            // A quantiser gives the largest value of each block the largest code.
            for block in row.codes.chunks_mut(BLOCK) {
                let largest = &mut block[draw.below(BLOCK)];
                *largest = 127f32.copysign(*largest);
            }
            row.scales = repeat(blocks, || f16::from_f32(magnitude / 96.0 * draw.positive()).to_f32());
        } else if matrix.is_q4() {
            row.codes = repeat(cols, || draw.below(16) as f32);
            // Five bits of unit and six of multiple fill an f16, so that both layouts hold the same values.
            let step = (magnitude / 8192.0).log2().ceil().max(-24.0).exp2();
            for first in (0..blocks).step_by(BlockQ4K::BLOCKS) {
                let unit = step * (16 + draw.below(16)) as f32;
                for _ in first..blocks.min(first + BlockQ4K::BLOCKS) {
                    let multiple = (28 + draw.below(36)) as f32;
                    row.scales.push(unit * multiple);
                    row.mins.push(unit * if signed { 8.0 } else { 1.0 } * (multiple - draw.below(7) as f32));
                }
            }
        } else {
            row.codes = repeat(cols, || magnitude * if signed { draw.real() } else { draw.positive() });
            if matrix.encoding == Encoding::Bf16 {
                row.codes.iter_mut().for_each(|value| *value = bf16::from_f32(*value).to_f32());
            }
        }
        row
    }

    /// Zeros, but for 1, 2 or 4 times each `(column, sign)`. Blocks still differ in scale and minimum.
    pub fn sparse(matrix: &Matrix, draw: &mut Draw, entries: &[(usize, f32)]) -> Self {
        let mut row = Self { codes: vec![0.0; matrix.cols], ..Self::default() };
        let is_plain = !matrix.is_q8() && !matrix.is_q4();
        if !is_plain {
            row.scales = repeat(matrix.cols / BLOCK, || adjacent_power(draw));
        }
        if matrix.is_q4() {
            for (block, scale) in row.codes.chunks_mut(BLOCK).zip(&row.scales) {
                block.fill((1 + draw.below(8)) as f32);
                row.mins.push(scale * block[0]);
            }
        }
        for &(column, sign) in entries {
            let zero = row.mins.get(column / BLOCK).map_or(0.0, |min| min / row.scales[column / BLOCK]);
            row.codes[column] = zero + if is_plain { sign * adjacent_power(draw) } else { sign };
        }
        row
    }

    /// Zeroes blocks until a sum over the row has no more products than a pass allows. The last block stays.
    pub fn thinned(mut self, draw: &mut Draw) -> Self {
        let mut blocks = Vec::from_iter(self.codes.chunks_mut(BLOCK));
        while blocks.len() > Pass::REAL_PRODUCTS / BLOCK {
            blocks.remove(draw.below(blocks.len() - 1)).fill(0.0);
        }
        self
    }

    /// What `column` stands for, in a row without minima.
    pub fn value(&self, column: usize) -> f32 {
        self.codes[column] * self.scales.get(column / BLOCK).unwrap_or(&1.0)
    }
}
