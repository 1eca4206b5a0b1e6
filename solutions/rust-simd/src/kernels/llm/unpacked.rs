//! Dot products with weights where they lie, which beat packing when the weights meet only a few tokens.
#![allow(clippy::needless_range_loop, reason = "constant ranges unroll into registers")]

use lanebench_ops::BLOCK;

use super::{BIAS, Form, WORD};
use crate::vector::{Decode, FloatDot, Int8Dot};
use crate::vector::{Lanes, MAX_LANES};

/// The rows that quantised kernels read side by side.
pub const BLOCK_ROWS: usize = 4;

/// Some tokens by some rows of weights.
#[derive(Clone, Copy)]
pub struct Rows {
    /// The first token: its values, then for quantised weights one f32 for each block, padded with zeros.
    pub tokens: *const u8,
    /// Bytes between tokens.
    pub token_stride: usize,
    /// The first row's values or codes.
    pub codes: *const u8,
    /// Bytes between rows.
    pub stride: usize,
    /// The first row's f16 scales. Those of the other rows follow.
    pub scales: *const u8,
    /// Likewise its minima.
    pub mins: *const u8,
    /// Values in each sum.
    pub depth: usize,
    /// The number of rows.
    pub count: usize,
    /// Finite scratch: [`Rows::factors_each`] for each of [`BLOCK_ROWS`], and once more.
    pub factors: *mut f32,
    /// The first result.
    pub out: *mut f32,
    /// Elements between the results of two tokens.
    pub out_stride: usize,
}

/// One way to multiply by unpacked weights of one width.
#[derive(Clone, Copy)]
pub struct Dots {
    /// The CPU features that it needs beyond its table's.
    pub features: &'static [&'static str],
    /// Bits in a weight.
    pub bits: usize,
    /// [`Form::Floats`], [`Form::Halves`], or any [`Form::Blocks`] for 8-bit codes as they are.
    pub form: Form,
    /// The lanes of its vectors. Quantised rows must have as many blocks.
    pub lanes: usize,
    /// The depth must be a multiple of this.
    pub step: usize,
    /// With more tokens than this, packing pays.
    pub most_tokens: usize,
    /// By tokens less one.
    pub tiles: &'static [unsafe fn(&Rows)],
}

impl Dots {
    /// For bf16 weights.
    pub const fn halves<D: FloatDot>(most_tokens: usize) -> Self {
        let lanes = D::Lanes::COUNT;
        let form = Form::of_floats::<D>();
        let tiles: &[unsafe fn(&Rows)] = if D::Lanes::REGISTERS > 16 {
            &[halves::<D, 1, 8>, halves::<D, 2, 8>, halves::<D, 3, 6>, halves::<D, 4, 6>]
        } else {
            &[halves::<D, 1, 8>, halves::<D, 2, 4>]
        };
        Self { features: D::FEATURES, bits: 16, form, lanes, step: D::VALUES * lanes, most_tokens, tiles }
    }

    /// For 8-bit weights and tokens.
    pub const fn bytes<D: Int8Dot>(most_tokens: usize) -> Self {
        let lanes = D::Floats::COUNT;
        let form = Form::of_bytes::<D>();
        Self {
            features: D::FEATURES,
            bits: 8,
            form,
            lanes,
            step: WORD * lanes,
            most_tokens,
            tiles: &[bytes::<D>],
        }
    }

    /// For 4-bit weights and bf16 tokens.
    pub const fn nibbles<D: FloatDot>(most_tokens: usize) -> Self {
        assert!(D::VALUES == 2);
        let lanes = D::Lanes::COUNT;
        let form = Form::of_floats::<D>();
        Self {
            features: D::FEATURES,
            bits: 4,
            form,
            lanes,
            step: 8 * lanes,
            most_tokens,
            tiles: &[nibbles::<D>],
        }
    }
}

impl Rows {
    /// Room for one f32 for each block of a row, and for a vector to be read from the last.
    #[inline(always)]
    pub fn factors_each(depth: usize) -> usize {
        depth / BLOCK + MAX_LANES
    }

    /// Stores the sum of the lanes that `sums` gives for each `N` rows. The last row is repeated to make up `N`.
    #[inline(always)]
    unsafe fn reduce<L: Decode, const T: usize, const N: usize>(
        &self,
        mut sums: impl FnMut([usize; N]) -> [[L; N]; T],
    ) {
        for first in (0..self.count).step_by(N) {
            let mut rows = [0; N];
            for n in 0..N {
                rows[n] = (first + n).min(self.count - 1);
            }
            let sums = sums(rows);
            for t in 0..T {
                for n in 0..N {
                    // SAFETY: the caller vouches for the CPU and for the results.
                    unsafe { *self.out.add(t * self.out_stride + rows[n]) = sums[t][n].sum() };
                }
            }
        }
    }

    /// A byte of a row. If a vector is a whole line, the one `ahead` rows further on is prefetched.
    #[inline(always)]
    unsafe fn at<L: Lanes>(&self, row: usize, byte: usize, ahead: usize) -> *const u8 {
        // SAFETY: the caller vouches for the CPU and for the row.
        unsafe {
            let at = self.codes.add(row * self.stride).add(byte);
            if L::COUNT > 8 {
                L::prefetch(at.wrapping_add(ahead * self.stride).cast());
            }
            at
        }
    }

    /// Widens a row's f16 for each block into one part of the scratch, through `map`, which is told the block.
    #[inline(always)]
    unsafe fn widen<L: Decode>(
        &self,
        halves: *const u8,
        row: usize,
        part: usize,
        map: impl Fn(L, usize) -> L,
    ) -> *const f32 {
        let blocks = self.depth / BLOCK;
        // SAFETY: the caller vouches for the CPU, for the scratch, and for a vector of blocks or more.
        unsafe {
            let from = halves.add(2 * row * blocks);
            let to = self.factors.add(part * Self::factors_each(self.depth));
            for block in (0..blocks).step_by(L::COUNT) {
                let block = block.min(blocks - L::COUNT);
                map(L::load_f16(from.add(2 * block)), block).store(to.add(block));
            }
            to
        }
    }
}

unsafe fn halves<D: FloatDot, const T: usize, const N: usize>(all: &Rows) {
    let all = *all;
    let lanes = D::Lanes::COUNT;
    // SAFETY: the caller vouches for the CPU, for the rows, tokens and results, and for whole steps in a row.
    unsafe {
        D::enabled(
            #[inline(always)]
            || {
                all.reduce(
                    #[inline(always)]
                    |rows: [usize; N]| {
                        let zero = D::Lanes::splat(0.0);
                        let mut sums = [[zero; N]; T];
                        let mut tokens = [zero; T];
                        for step in 0..all.depth / (D::VALUES * lanes) {
                            for t in 0..T {
                                tokens[t] = D::Lanes::load(
                                    all.tokens.add(t * all.token_stride + step * WORD * lanes).cast(),
                                );
                            }
                            for n in 0..N {
                                let weights =
                                    D::row(all.at::<D::Lanes>(rows[n], step * 2 * D::VALUES * lanes, N));
                                for t in 0..T {
                                    sums[t][n] = D::add_lanes(sums[t][n], weights, tokens[t]);
                                }
                            }
                        }
                        sums
                    },
                );
            },
        );
    }
}

/// Adds to each lane of `sums`, an integer, the products of its four weights and codes. Both are given signed,
/// but where the form is unsigned each weight counts 128 more.
#[inline(always)]
unsafe fn add_bytes<D: Int8Dot>(sums: D::Floats, weights: D::Floats, codes: D::Floats) -> D::Floats {
    let is_unsigned = matches!(Form::of_bytes::<D>(), Form::Blocks { unsigned: true, .. });
    // SAFETY: the caller vouches for the CPU.
    unsafe {
        let weights = D::from_bits(if is_unsigned { weights.flip_bytes() } else { weights }).split::<false>();
        let codes = D::from_bits(codes).split::<true>();
        let mut sums = D::from_bits(sums);
        for part in 0..WORD / D::DEPTH {
            sums = sums.add_dot(weights[part], codes[part]);
        }
        sums.to_bits()
    }
}

unsafe fn bytes<D: Int8Dot>(all: &Rows) {
    let all = *all;
    let width = WORD * D::Floats::COUNT;
    // Whole vectors and whole blocks.
    let span = width.max(BLOCK);
    // SAFETY: as in `halves`, and for the scales and the scratch.
    unsafe {
        D::enabled(
            #[inline(always)]
            || {
                all.reduce(
                    #[inline(always)]
                    |rows: [usize; BLOCK_ROWS]| {
                        let zero = D::Floats::splat(0.0);
                        let bias = D::Floats::splat(BIAS);
                        let mut sums = [zero; BLOCK_ROWS];
                        let mut scales = [all.factors.cast_const(); BLOCK_ROWS];
                        let token_scales = all.tokens.add(all.depth).cast::<f32>();
                        for n in 0..BLOCK_ROWS {
                            scales[n] = all.widen(
                                all.scales,
                                rows[n],
                                n,
                                #[inline(always)]
                                |scale: D::Floats, block| scale.mul(D::Floats::load(token_scales.add(block))),
                            );
                        }
                        for start in (0..all.depth / span).map(|index| index * span) {
                            // `excess` is what weights of zero would give.
                            let mut dots = [bias; BLOCK_ROWS];
                            let mut excess = bias;
                            for at in (0..span / width).map(|index| start + index * width) {
                                let token = D::Floats::load(all.tokens.add(at).cast());
                                if matches!(Form::of_bytes::<D>(), Form::Blocks { unsigned: true, .. }) {
                                    excess = add_bytes::<D>(excess, zero, token);
                                }
                                for n in 0..BLOCK_ROWS {
                                    let weights =
                                        D::Floats::load(all.at::<D::Floats>(rows[n], at, BLOCK_ROWS).cast());
                                    dots[n] = add_bytes::<D>(dots[n], weights, token);
                                }
                            }
                            for n in 0..BLOCK_ROWS {
                                let scale = D::Floats::repeat(scales[n].add(start / BLOCK), BLOCK / WORD);
                                sums[n] = sums[n].add_product(dots[n].sub(excess), scale);
                            }
                        }
                        [sums]
                    },
                );
            },
        );
    }
}

unsafe fn nibbles<D: FloatDot>(all: &Rows) {
    const PAIRS: usize = 4;
    let all = *all;
    let lanes = D::Lanes::COUNT;
    // SAFETY: as in `bytes`.
    unsafe {
        D::enabled(
            #[inline(always)]
            || {
                all.reduce(
                    #[inline(always)]
                    |rows: [usize; BLOCK_ROWS]| {
                        let zero = D::Lanes::splat(0.0);
                        let zeros = [0u8; WORD * MAX_LANES];
                        let mut sums = [zero; BLOCK_ROWS];
                        let mut scales = [all.factors.cast_const(); BLOCK_ROWS];
                        let negated_sums = all.tokens.add(2 * all.depth).cast::<f32>();
                        for n in 0..BLOCK_ROWS {
                            scales[n] = all.widen(
                                all.scales,
                                rows[n],
                                n,
                                #[inline(always)]
                                |scale: D::Lanes, _| scale,
                            );
                            let mins = all.widen(
                                all.mins,
                                rows[n],
                                BLOCK_ROWS,
                                #[inline(always)]
                                |min: D::Lanes, _| min,
                            );
                            for block in (0..all.depth / BLOCK).step_by(lanes) {
                                let token = D::Lanes::load(negated_sums.add(block));
                                sums[n] = sums[n].add_product(D::Lanes::load(mins.add(block)), token);
                            }
                        }
                        for step in 0..all.depth / (8 * lanes) {
                            // `excess` is what weights of zero would give.
                            let mut tokens = [zero; PAIRS];
                            let mut excess = zero;
                            for pair in 0..PAIRS {
                                tokens[pair] = D::Lanes::load(
                                    all.tokens.cast::<f32>().add((step * PAIRS + pair) * lanes),
                                );
                                if D::HAS_NIBBLE_OFFSET {
                                    excess = D::add_lanes(
                                        excess,
                                        D::weights::<4>(zeros.as_ptr(), 0),
                                        tokens[pair],
                                    );
                                }
                            }
                            for n in 0..BLOCK_ROWS {
                                let words = all.at::<D::Lanes>(rows[n], step * WORD * lanes, BLOCK_ROWS);
                                let mut dots = zero.sub(excess);
                                for pair in 0..PAIRS {
                                    dots = D::add_lanes(dots, D::weights::<4>(words, pair), tokens[pair]);
                                }
                                let scale =
                                    D::Lanes::repeat(scales[n].add(step * 8 * lanes / BLOCK), BLOCK / 8);
                                sums[n] = sums[n].add_product(dots, scale);
                            }
                        }
                        [sums]
                    },
                );
            },
        );
    }
}
