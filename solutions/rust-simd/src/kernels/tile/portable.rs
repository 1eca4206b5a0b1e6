//! The matrix kernel over any vector type.

use std::marker::PhantomData;

use super::{MicroKernel, Operands, Row, Strip};
use crate::vector::Lanes;

/// The micro-kernel for any [`Lanes`], with at most `ROWS` by `VECTORS` accumulators.
pub struct Portable<L, const ROWS: usize, const VECTORS: usize>(PhantomData<L>);

// SAFETY: its vectors are those of `L`, and a short one steps back or is masked.
unsafe impl<L: Lanes, const ROWS: usize, const VECTORS: usize> MicroKernel for Portable<L, ROWS, VECTORS> {
    const ROWS: usize = ROWS;
    const VECTORS: usize = VECTORS;

    unsafe fn lanes() -> usize {
        L::COUNT
    }

    #[inline(always)]
    unsafe fn sweep<const R: usize, const V: usize, const NARROW: bool>(
        strip: &Strip,
        operands: &Operands,
        first: usize,
        count: usize,
    ) {
        // SAFETY: the caller vouches for the CPU and for the strip's elements, which the tiles share out.
        unsafe {
            L::enabled(
                #[inline(always)]
                move || {
                    let mut bias = operands.bias;
                    for (index, rows) in strip.rows.as_chunks().0.iter().enumerate() {
                        if !bias.is_null() {
                            bias = operands.bias.add(strip.first_row + index * R);
                        }
                        let mut done = 0;
                        while done < count {
                            let width = (V * L::COUNT).min(count - done);
                            tile::<L, R, V, NARROW>(strip, operands, rows, bias, first + done, width);
                            done += width;
                        }
                    }
                },
            );
        }
    }
}

#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "constant ranges unroll into registers")]
unsafe fn tile<L: Lanes, const R: usize, const V: usize, const NARROW: bool>(
    strip: &Strip,
    operands: &Operands,
    rows: &[Row; R],
    bias: *const f32,
    column: usize,
    width: usize,
) {
    // A short last vector steps back over its neighbour, which needs no masks.
    let mut columns = [0; V];
    for v in 1..V {
        columns[v] = if v + 1 == V { width - L::COUNT } else { v * L::COUNT };
    }
    // SAFETY: each access is to one of the tile's rows and columns, which the caller vouches for.
    unsafe {
        let c = operands.c.add(column);
        let mut sums = [[L::splat(0.0); V]; R];
        if operands.resume {
            for r in 0..R {
                for v in 0..V {
                    sums[r][v] = load::<L, NARROW>(c.add(rows[r].c as usize + columns[v]), width);
                }
            }
        } else if !bias.is_null() {
            for r in 0..R {
                sums[r] = [L::splat(*bias.add(r)); V];
            }
        }

        if !operands.resume {
            for r in 0..R {
                for v in 0..V {
                    L::prefetch(c.add(rows[r].c as usize + columns[v]));
                }
            }
        }

        let mut a = [operands.a; R];
        for r in 0..R {
            a[r] = operands.a.wrapping_add(rows[r].a as usize);
        }
        let mut prefetch = operands.prefetch.get();
        for term in &strip.terms {
            let mut at = term.a as usize;
            let mut b = operands.b.add(column + term.b as usize);
            let mut left = operands.run;
            loop {
                let mut vectors = [L::splat(0.0); V];
                for v in 0..V {
                    vectors[v] = load::<L, NARROW>(b.add(columns[v]), width);
                }
                L::prefetch(prefetch.cast());
                for r in 0..R {
                    let factor = L::factor(a[r].add(at));
                    for v in 0..V {
                        sums[r][v] = sums[r][v].add_scaled(vectors[v], factor);
                    }
                }
                at += strip.a_step;
                b = b.wrapping_add(strip.b_step);
                prefetch = prefetch.wrapping_add(operands.prefetch_step);
                left -= 1;
                if left == 0 {
                    break;
                }
            }
        }
        operands.prefetch.set(prefetch);

        if operands.clamp {
            for r in 0..R {
                for v in 0..V {
                    sums[r][v] = sums[r][v].clamp(operands.bounds);
                }
            }
        }
        for r in 0..R {
            let c = c.add(rows[r].c as usize);
            for v in 0..V {
                if NARROW { sums[r][v].store_first(c, width) } else { sums[r][v].store(c.add(columns[v])) }
            }
        }
    }
}

#[inline(always)]
unsafe fn load<L: Lanes, const NARROW: bool>(from: *const f32, width: usize) -> L {
    // SAFETY: the caller vouches for `width` lanes if the tile is narrow, and otherwise for all.
    unsafe { if NARROW { L::load_first(from, width) } else { L::load(from) } }
}
