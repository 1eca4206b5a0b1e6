//! The product as dot products of the operands where they lie.

use super::TERMS;
use crate::isa::Target;
use crate::kernels::dot::{Dots, GROUP};

/// The most rows of each operand in one block of a long product: a multiple of every tile's.
const BLOCK_ROWS: usize = 48;
/// Up to this many tiles of `a`, the time goes in fetching `b`.
const FEW_TILES: usize = 4;

/// `c[i][j] = dot(a[i], b[j])`, where every row of `a` and `b` has `length` elements.
///
/// # Panics
/// If `c` does not have an element for each pair of rows.
pub fn dot_products(target: &Target, a: &[f32], b: &[f32], length: usize, c: &mut [f32]) {
    let m = a.len() / length;
    let n = b.len() / length;
    assert!(m.checked_mul(n) == Some(c.len()), "the result does not fit");
    let dots = Dots {
        a: a.as_ptr(),
        b: b.as_ptr(),
        c: c.as_mut_ptr(),
        c_steps: [n, 1],
        length,
        stride: length,
        count: n,
        ahead: 0,
    };
    // SAFETY: the operands have `m` and `n` whole rows, and there is a result for each pair.
    unsafe {
        if length <= 2 * TERMS * target.lanes() {
            multiply(target, m, dots);
        } else {
            multiply_long_rows(target, m, dots);
        }
    }
}

/// Cuts the sums into blocks, so that the operands of a block stay in the second-level cache and no accumulator
/// takes more than [`TERMS`] terms. The blocks' results are added up in `f64`.
///
/// # Safety
/// `whole` must be valid for `m` rows of `a`, with results that are adjacent along each row.
#[inline(never)]
unsafe fn multiply_long_rows(target: &Target, m: usize, whole: Dots) {
    let n = whole.count;
    let cached_rows = m.min(BLOCK_ROWS) + if m > target.dots.rows { n.min(BLOCK_ROWS) } else { GROUP };
    let cached_depth = target.core().l2 / 2 / size_of::<f32>() / cached_rows;
    let depth = cached_depth.clamp(1, TERMS * target.lanes()).next_multiple_of(target.lanes());
    let mut sums = [0.0f32; BLOCK_ROWS * BLOCK_ROWS];
    let mut totals = [0.0f64; BLOCK_ROWS * BLOCK_ROWS];
    for column in (0..n).step_by(BLOCK_ROWS) {
        let width = BLOCK_ROWS.min(n - column);
        for row in (0..m).step_by(BLOCK_ROWS) {
            let height = BLOCK_ROWS.min(m - row);
            let totals = &mut totals[..height * width];
            for first in (0..whole.length).step_by(depth) {
                // SAFETY: these are parts of the caller's rows, and `sums` has room for a block.
                unsafe {
                    let block = Dots {
                        a: whole.a.add(row * whole.stride + first),
                        b: whole.b.add(column * whole.stride + first),
                        c: sums.as_mut_ptr(),
                        c_steps: [width, 1],
                        length: depth.min(whole.length - first),
                        count: width,
                        ..whole
                    };
                    multiply(target, height, block);
                }
                totals.iter_mut().zip(&sums).for_each(|(total, &sum)| *total += f64::from(sum));
            }
            for (row, totals) in (row..).zip(totals.chunks_mut(width)) {
                for (column, total) in (column..).zip(totals) {
                    // SAFETY: the row is below `m`, and the column below `n`.
                    unsafe { *whole.c.add(row * whole.c_steps[0] + column) = std::mem::take(total) as f32 };
                }
            }
        }
    }
}

/// Multiplies `m` rows of `a` by every row of `b`.
///
/// # Safety
/// As for [`multiply_long_rows`].
#[inline(always)]
unsafe fn multiply(target: &Target, m: usize, dots: Dots) {
    // Rows of `b` that do not fill a group trade places with `a`, if it has enough rows to fill one.
    let left_over = if m >= GROUP { dots.count % GROUP } else { 0 };
    let grouped = dots.count - left_over;
    // SAFETY: between them, the two calls name each row and each result once.
    unsafe {
        sweep_blocks(target, m, Dots { count: grouped, ..dots });
        if left_over > 0 {
            let a = dots.b.add(grouped * dots.stride);
            let c_steps = [1, dots.c_steps[0]];
            sweep_blocks(
                target,
                left_over,
                Dots { a, b: dots.a, c: dots.c.add(grouped), c_steps, count: m, ..dots },
            );
        }
    }
}

/// Takes `b` a block at a time, and all `rows` of `a` over each block.
unsafe fn sweep_blocks(target: &Target, rows: usize, dots: Dots) {
    let Dots { a, b, c, c_steps: [down, across], length, stride, count, .. } = dots;
    let tiles = rows.div_ceil(target.dots.rows);
    let groups = match tiles {
        0 => return,
        1 => count,
        // Each tile prefetches a share of the next group.
        2..=FEW_TILES => 1,
        _ => target.core().l2 / 4 / (GROUP * length * size_of::<f32>()),
    };
    let block = groups.max(1) * GROUP;
    for first in (0..count).step_by(block) {
        let mut row = 0;
        for tile in 0..tiles {
            let height = (rows - row).div_ceil(tiles - tile);
            // SAFETY: these rows and results are among those that the caller vouches for.
            unsafe {
                target.dots.sweeps[height - 1](&Dots {
                    a: a.add(row * stride),
                    b: b.add(first * stride),
                    c: c.add(row * down + first * across),
                    count: block.min(count - first),
                    ahead: (GROUP + tile % 2 * 2) * stride,
                    ..dots
                });
            }
            row += height;
        }
    }
}
