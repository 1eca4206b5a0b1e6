//! Matrix multiplication by bf16, q8_0 or q4_k_m weights.

use lanebench_catalog::Dtype::{Bf16, F32, U8};

use super::blocks::BLOCK;
use super::matrix::{ColumnAxes, Matrix};
use super::product;
use super::row::{Row, adjacent_power, repeat};
use crate::contract::{Contract, Pass};
use crate::draw::Draw;
use crate::reader::Reader;
use crate::solution::Unsupported;
use crate::tensor::{Slot, Tensors};

/// `output = a * transpose(b)`, of the values that the two stand for, summed in f32.
#[derive(Clone, Debug, PartialEq)]
pub struct Linear {
    /// `[m, k]`: the activations, in f32 or bf16 or, if the weights are too, in 8-bit blocks.
    pub a: Matrix,
    /// `[n, k]`: the weights.
    pub b: Matrix,
    /// `[m, n]`, f32.
    pub output: Slot,
}

/// Whole numbers up to this are exact in f32.
const EXACT: usize = 1 << 24;
/// The smallest block scale of the exact pass.
const UNIT: f32 = 1.0 / 64.0;
/// In the exact pass, a block of 8-bit activations has one pair of ±127, and the rest within this.
const QUIET: u32 = 7;
/// A row of weights against such activations uses its full range in this many blocks.
const LOUD_BLOCKS: usize = 8;

impl Linear {
    /// Whether a `gemm` has weights of this kind.
    pub(crate) fn covers(reader: &Reader) -> bool {
        matches!(reader.dtype("B"), Some(Bf16 | U8)) || reader.dtype("B_scales").is_some()
    }

    pub(crate) fn read(reader: &mut Reader) -> Result<Self, Unsupported> {
        const COLUMNS: ColumnAxes = ["K", "K_half", "K_blk", "K_sub", "K_bytes"];
        let a = Matrix::read(reader, ["A", "A_q4", "A_scales", "A_mins"], ["M", "K"], COLUMNS)?;
        let b = Matrix::read(reader, ["B", "B_q4", "B_scales", "B_mins"], ["N", "K"], COLUMNS)?;
        check_formats(reader, &a, &b)?;
        Ok(Self { a, b, output: reader.output(F32, ["M", "N"])?.0 })
    }

    /// The non-zero products in a sum.
    fn terms(&self) -> usize {
        self.a.cols.min(Pass::REAL_PRODUCTS)
    }

    /// The largest whole weight of the exact pass, in units of the smallest scale. Nibbles leave room for a
    /// kernel that sums scaled codes and minima apart.
    fn largest_weight(&self) -> usize {
        match () {
            _ if self.b.is_q8() => 128 * 4,
            _ if self.b.is_q4() => 256,
            _ => (EXACT / self.terms()).isqrt().min(256),
        }
    }

    fn exact_weights(&self, draw: &mut Draw) -> Row {
        let (cols, blocks) = (self.b.cols, self.b.cols / BLOCK);
        if !self.b.is_q8() && !self.b.is_q4() {
            let largest = self.largest_weight() as u32;
            return Row { codes: repeat(cols, || draw.integer(largest)), ..Row::default() };
        }
        let scales = repeat(blocks, || UNIT * adjacent_power(draw));
        if self.b.is_q4() {
            let mins = repeat(blocks, || UNIT * (1 + draw.below(63)) as f32);
            return Row { codes: repeat(cols, || draw.below(16) as f32), scales, mins };
        }
        let full_range = |draw: &mut Draw| match draw.word().to_le_bytes() {
            [0..64, ..] => -128.0,
            [64..128, ..] => 127.0,
            [_, byte, ..] => f32::from(byte as i8),
        };
        if !self.a.is_q8() {
            return Row { codes: repeat(cols, || full_range(draw)), scales, mins: Vec::new() };
        }
        // Two scales of up to 4 leave 2^20 for the codes' products, most of which the loud blocks may take.
        let block_mass = 2 * 127 + (BLOCK - 2) * QUIET as usize;
        let spare = EXACT / 16 / block_mass - LOUD_BLOCKS * 128;
        let quiet = (spare / (self.terms() / BLOCK)).min(127) as u32;
        let mut codes = repeat(cols, || draw.integer(quiet));
        for _ in 0..LOUD_BLOCKS {
            codes[draw.below(blocks) * BLOCK..][..BLOCK].fill_with(|| full_range(draw));
        }
        Row { codes, scales, mins: Vec::new() }
    }

    fn exact_activations(&self, draw: &mut Draw) -> Row {
        if !self.a.is_q8() {
            let largest = (EXACT / self.terms() / self.largest_weight()).min(256) as u32;
            return Row { codes: repeat(self.a.cols, || draw.integer(largest)), ..Row::default() };
        }
        let mut codes = repeat(self.a.cols, || draw.integer(QUIET));
        for block in codes.chunks_mut(BLOCK) {
            // Side by side, so that their products overflow a 16-bit sum.
            block[draw.below(BLOCK / 2) * 2..][..2].fill(127.0 * draw.integer(1));
        }
        Row { codes, scales: repeat(self.a.cols / BLOCK, || UNIT * adjacent_power(draw)), mins: Vec::new() }
    }

    /// A handful of signed sums could cancel, so they get positive values.
    fn is_signed(&self) -> bool {
        self.a.rows * self.b.rows >= 16
    }
}

/// Refuses activations that no model pairs with such weights.
pub(super) fn check_formats(
    reader: &Reader,
    activations: &Matrix,
    weights: &Matrix,
) -> Result<(), Unsupported> {
    if activations.is_q4() || activations.is_q8() && !weights.is_q8() {
        return reader.refuse("takes activations in float32 or bfloat16 or, with q8_0 weights, in q8_0");
    }
    Ok(())
}

impl Contract for Linear {
    fn flops(&self) -> u64 {
        product([2, self.a.rows, self.b.rows, self.a.cols])
    }

    fn weights(&self) -> Vec<Slot> {
        self.b.slots()
    }

    fn fill_weights(&self, pass: Pass, draw: &mut Draw, inputs: &mut Tensors) {
        self.b.fill(draw, inputs, true, |draw| match pass {
            Pass::Exact => self.exact_weights(draw),
            Pass::Real => Row::real(&self.b, draw, 1.0 / 8.0, self.is_signed()),
        });
    }

    fn fill_activations(&self, pass: Pass, draw: &mut Draw, inputs: &mut Tensors) {
        self.a.fill(draw, inputs, true, |draw| match pass {
            Pass::Exact => self.exact_activations(draw).thinned(draw),
            Pass::Real => Row::real(&self.a, draw, 1.0, self.is_signed()).thinned(draw),
        });
    }
}
