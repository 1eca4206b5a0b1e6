//! The portable kernels that work along rows: softmax, SiLU, normalisation and weighted sums.
#![allow(clippy::needless_range_loop, reason = "constant ranges unroll into registers")]

use super::VECTORS;
use crate::kernels::activation::exp;
use crate::vector::Decode;
use crate::vector::{Lanes, MAX_LANES};

/// A softmax that has seen some of its scores.
#[derive(Clone, Copy)]
pub struct Softmax {
    /// The largest so far.
    pub largest: f32,
    /// The sum of the weights so far.
    pub total: f32,
}

impl Softmax {
    /// Before any score.
    pub const START: Self = Self { largest: f32::MIN, total: 0.0 };
}

/// A few weighted sums of bf16 rows.
pub struct Mix {
    /// For each sum, one weight for each row.
    pub weights: *const f32,
    /// Elements between the weights of two sums.
    pub weight_stride: usize,
    /// The first row.
    pub rows: *const u8,
    /// Bytes between rows.
    pub stride: usize,
    /// The number of rows.
    pub count: usize,
    /// Values in a row or sum: a multiple of [`VECTORS`] vectors.
    pub width: usize,
    /// The sums, one after another.
    pub sums: *mut f32,
    /// Add to the sums rather than replace them.
    pub resume: bool,
}

/// Visits `(first, count)` for each vector of `length` elements. Whole vectors get code of their own.
#[inline(always)]
fn each_vector<L: Lanes>(length: usize, mut visit: impl FnMut(usize, usize)) {
    let whole = length - length % L::COUNT;
    for first in (0..whole).step_by(L::COUNT) {
        visit(first, L::COUNT);
    }
    if whole < length {
        visit(whole, length - whole);
    }
}

#[inline(always)]
unsafe fn load<L: Lanes>(from: *const f32, count: usize) -> L {
    // SAFETY: the caller vouches for the CPU and for `count` elements.
    unsafe { if count == L::COUNT { L::load(from) } else { L::load_first(from, count) } }
}

#[inline(always)]
unsafe fn store<L: Lanes>(vector: L, to: *mut f32, count: usize) {
    // SAFETY: the caller vouches for the CPU and for `count` elements.
    unsafe { if count == L::COUNT { vector.store(to) } else { vector.store_first(to, count) } }
}

/// Replaces each score by `exp(scale * (score - largest))`.
pub unsafe fn softmax<L: Decode>(softmax: &mut Softmax, scores: &mut [f32], scale: f32) -> f32 {
    let start = scores.as_mut_ptr();
    let mut factor = 1.0;
    let length = scores.len();
    let tail = scores.len() - scores.len() % L::COUNT;
    // SAFETY: the caller vouches for the CPU, and every access is within `scores`.
    unsafe {
        L::enabled(
            #[inline(always)]
            || {
                let mut peaks = L::splat(softmax.largest);
                for first in (0..tail).step_by(L::COUNT) {
                    peaks = peaks.at_least(L::load(start.add(first)));
                }
                let largest = (tail..length).fold(peaks.largest(), |largest, at| largest.max(*start.add(at)));
                if largest > softmax.largest && softmax.total > 0.0 {
                    factor = exp(L::splat((softmax.largest - largest) * scale)).largest();
                }
                let mut totals = L::splat(0.0);
                each_vector::<L>(
                    length,
                    #[inline(always)]
                    |first, count| {
                        let at = start.add(first);
                        let mut weights =
                            exp(load::<L>(at, count).sub(L::splat(largest)).mul(L::splat(scale)));
                        store(weights, at, count);
                        if count < L::COUNT {
                            weights = load(at, count);
                        }
                        totals = totals.add(weights);
                    },
                );
                *softmax = Softmax { largest, total: softmax.total * factor + totals.sum() };
            },
        );
    }
    factor
}

pub unsafe fn swiglu<L: Decode>(gates: &mut [f32], ups: &[f32]) {
    assert_eq!(gates.len(), ups.len());
    // SAFETY: the caller vouches for the CPU, and every access is within the slices.
    unsafe {
        L::enabled(
            #[inline(always)]
            || {
                each_vector::<L>(
                    ups.len(),
                    #[inline(always)]
                    |first, count| {
                        let gate = load::<L>(gates.as_ptr().add(first), count);
                        let silu = gate.div(L::splat(1.0).add(exp(L::splat(0.0).sub(gate))));
                        store(
                            silu.mul(load(ups.as_ptr().add(first), count)),
                            gates.as_mut_ptr().add(first),
                            count,
                        );
                    },
                );
            },
        );
    }
}

/// `out` may be `values` itself.
pub unsafe fn scale<L: Decode, const ADD: bool>(out: *mut f32, values: *const [f32], factor: f32) {
    // SAFETY: the caller vouches for the CPU, and for as many results as values.
    unsafe {
        L::enabled(
            #[inline(always)]
            || {
                each_vector::<L>(
                    values.len(),
                    #[inline(always)]
                    |first, count| {
                        let to = out.add(first);
                        let value = load::<L>(values.cast::<f32>().add(first), count);
                        let factor = L::splat(factor);
                        store(
                            if ADD {
                                load::<L>(to, count).add_product(value, factor)
                            } else {
                                value.mul(factor)
                            },
                            to,
                            count,
                        );
                    },
                );
            },
        );
    }
}

pub unsafe fn rms_norm<L: Decode>(out: &mut [f32], row: &[f32], weights: &[f32], epsilon: f32) {
    const CHAINS: usize = 8;
    assert!(out.len() == row.len() && weights.len() == row.len());
    let width = row.len();
    let unrolled = row.len() - row.len() % (CHAINS * L::COUNT);
    let out = out.as_mut_ptr();
    let row = row.as_ptr();
    let weights = weights.as_ptr();
    // SAFETY: the caller vouches for the CPU, and every access is within the slices.
    unsafe {
        L::enabled(
            #[inline(always)]
            || {
                let mut squares = [L::splat(0.0); CHAINS];
                for first in (0..unrolled).step_by(CHAINS * L::COUNT) {
                    for chain in 0..CHAINS {
                        let value = L::load(row.add(first + chain * L::COUNT));
                        squares[chain] = squares[chain].add_product(value, value);
                    }
                }
                each_vector::<L>(
                    width - unrolled,
                    #[inline(always)]
                    |first, count| {
                        let value = load::<L>(row.add(unrolled + first), count);
                        squares[0] = squares[0].add_product(value, value);
                    },
                );
                for step in [4, 2, 1] {
                    for chain in 0..step {
                        squares[chain] = squares[chain].add(squares[chain + step]);
                    }
                }
                let factor = L::splat((squares[0].sum() / width as f32 + epsilon).sqrt().recip());
                for first in (0..unrolled).step_by(CHAINS * L::COUNT) {
                    for chain in 0..CHAINS {
                        let at = first + chain * L::COUNT;
                        squares[chain] = L::load(row.add(at)).mul(factor).mul(L::load(weights.add(at)));
                    }
                    for chain in 0..CHAINS {
                        squares[chain].store(out.add(first + chain * L::COUNT));
                    }
                }
                each_vector::<L>(
                    width - unrolled,
                    #[inline(always)]
                    |first, count| {
                        let at = unrolled + first;
                        store(
                            load::<L>(row.add(at), count).mul(factor).mul(load(weights.add(at), count)),
                            out.add(at),
                            count,
                        );
                    },
                );
            },
        );
    }
}

pub unsafe fn mix<L: Decode, const R: usize>(mix: &Mix) {
    // SAFETY: the caller vouches for the CPU, and for weights, rows and sums of the stated sizes.
    unsafe {
        L::enabled(
            #[inline(always)]
            || {
                for column in (0..mix.width).step_by(VECTORS * L::COUNT) {
                    let place = |r: usize, v: usize| mix.sums.add(r * mix.width + column + v * L::COUNT);
                    let mut sums = [[L::splat(0.0); VECTORS]; R];
                    for r in 0..if mix.resume { R } else { 0 } {
                        for v in 0..VECTORS {
                            sums[r][v] = L::load(place(r, v));
                        }
                    }
                    let mut from = mix.rows.add(2 * column);
                    for row in 0..mix.count {
                        let mut values = [L::splat(0.0); VECTORS];
                        for v in 0..VECTORS {
                            values[v] = L::load_bf16(from.add(2 * v * L::COUNT));
                        }
                        for r in 0..R {
                            let factor = L::factor(mix.weights.add(r * mix.weight_stride + row));
                            for v in 0..VECTORS {
                                sums[r][v] = sums[r][v].add_scaled(values[v], factor);
                            }
                        }
                        from = from.wrapping_add(mix.stride);
                    }
                    for r in 0..R {
                        for v in 0..VECTORS {
                            sums[r][v].store(place(r, v));
                        }
                    }
                }
            },
        );
    }
}

/// Writes whole vectors, so each row of `to` needs room for `columns` rounded up to those.
pub unsafe fn widen<L: Decode>(
    from: *const u8,
    from_stride: usize,
    to: *mut f32,
    to_stride: usize,
    [rows, columns]: [usize; 2],
) {
    // SAFETY: the caller vouches for the CPU and for both sets of rows.
    unsafe {
        L::enabled(
            #[inline(always)]
            || {
                let unrolled = columns - columns % (2 * L::COUNT);
                for row in 0..rows {
                    let (from, to) = (from.add(row * from_stride), to.add(row * to_stride));
                    let mut first = 0;
                    while first < unrolled {
                        let pair = [
                            L::load_bf16(from.add(2 * first)),
                            L::load_bf16(from.add(2 * (first + L::COUNT))),
                        ];
                        pair[0].store(to.add(first));
                        pair[1].store(to.add(first + L::COUNT));
                        first += 2 * L::COUNT;
                    }
                    while first < columns {
                        let mut padded = [0u8; 2 * MAX_LANES];
                        padded.as_mut_ptr().copy_from(from.add(2 * first), 2 * L::COUNT.min(columns - first));
                        L::load_bf16(padded.as_ptr()).store(to.add(first));
                        first += L::COUNT;
                    }
                }
            },
        );
    }
}
