//! Dot products of rows with rows: a matrix product that packs neither operand.

#[cfg(target_arch = "aarch64")]
mod sve;

use std::marker::PhantomData;

#[cfg(target_arch = "aarch64")]
pub use self::sve::SveDots;
use crate::vector::Lanes;

/// The most rows of `a` that a tile may have.
pub const MAX_ROWS: usize = 6;
/// The rows of `b` in a tile.
pub const GROUP: usize = 4;

/// `c[i * c_steps[0] + j * c_steps[1]] = dot(row i of a, row j of b)`, for a few `i` and any number of `j`.
#[derive(Clone, Copy)]
pub struct Dots {
    /// The first row.
    pub a: *const f32,
    /// The first row.
    pub b: *const f32,
    /// The first result.
    pub c: *mut f32,
    /// The distance between results, for each row of `a` and of `b`.
    pub c_steps: [usize; 2],
    /// The length of every row.
    pub length: usize,
    /// The distance between rows, in both operands.
    pub stride: usize,
    /// The number of rows of `b`.
    pub count: usize,
    /// How far beyond the first two rows of each group of `b` to prefetch.
    pub ahead: usize,
}

/// A dot-product kernel, in every height up to its largest.
///
/// # Safety
/// A tile must read nothing but its rows.
pub unsafe trait DotKernel {
    /// Rows of `a` in the largest tile: at most [`MAX_ROWS`].
    const ROWS: usize;
    /// The vector type whose instruction set the loops around the tile are compiled for.
    type Lanes: Lanes;

    /// The dot products of `ROWS` rows from `a`, `stride` apart, with each row in `b`.
    ///
    /// # Safety
    /// The CPU must have the kernel's instruction set, and each row must have `length` elements.
    unsafe fn tile<const ROWS: usize>(
        a: *const f32,
        b: [*const f32; GROUP],
        length: usize,
        stride: usize,
        ahead: usize,
    ) -> [[f32; GROUP]; ROWS];
}

/// Computes the products of as many rows of `a` as it was made for.
pub type DotFn = unsafe fn(&Dots);

/// A kernel's entry points.
#[derive(Clone, Copy)]
pub struct DotTiles {
    /// Rows of `a` in the largest tile.
    pub rows: usize,
    /// One for each height, from 1.
    pub sweeps: [DotFn; MAX_ROWS],
}

impl DotTiles {
    /// The entry points of `K`.
    pub const fn of<K: DotKernel>() -> Self {
        let sweeps =
            [sweep::<K, 1>, sweep::<K, 2>, sweep::<K, 3>, sweep::<K, 4>, sweep::<K, 5>, sweep::<K, 6>];
        Self { rows: K::ROWS, sweeps }
    }
}

unsafe fn sweep<K: DotKernel, const ROWS: usize>(dots: &Dots) {
    if const { ROWS > K::ROWS } {
        unreachable!("no tile is so tall");
    }
    // SAFETY: the caller vouches for the CPU, the rows and the results. A short group repeats its last row.
    unsafe {
        K::Lanes::enabled(
            #[inline(always)]
            || {
                let Dots { a, b, c, c_steps: [down, across], length, stride, count, ahead } = *dots;
                for first in (0..count).step_by(GROUP) {
                    let last = count - 1 - first;
                    let rows = [0, 1, 2, 3].map(|row| b.add((first + last.min(row)) * stride));
                    for (row, totals) in
                        K::tile::<ROWS>(a, rows, length, stride, ahead).into_iter().enumerate()
                    {
                        let to = c.add(row * down + first * across);
                        if across == 1 && last >= GROUP - 1 {
                            to.cast::<[f32; GROUP]>().write(totals);
                        } else {
                            for (index, total) in totals.into_iter().enumerate() {
                                to.add(last.min(index) * across).write(total);
                            }
                        }
                    }
                }
            },
        );
    }
}

/// The dot-product kernel over any vector type.
pub struct Portable<L>(PhantomData<L>);

// SAFETY: the last load of each row is masked.
unsafe impl<L: Lanes> DotKernel for Portable<L> {
    const ROWS: usize = L::REGISTERS * 3 / 16;
    type Lanes = L;

    #[inline(always)]
    unsafe fn tile<const ROWS: usize>(
        a: *const f32,
        b: [*const f32; GROUP],
        length: usize,
        stride: usize,
        ahead: usize,
    ) -> [[f32; GROUP]; ROWS] {
        // SAFETY: the caller vouches for the CPU and the rows, and the last load stops at their end.
        unsafe {
            let mut sums = [[L::splat(0.0); GROUP]; ROWS];
            let mut at = 0;
            while at + L::COUNT <= length {
                if L::COUNT > 4 {
                    L::prefetch(b[0].wrapping_add(at + ahead));
                    L::prefetch(b[1].wrapping_add(at + ahead));
                }
                step(
                    &mut sums,
                    a,
                    b,
                    stride,
                    #[inline(always)]
                    |row| L::load(row.add(at)),
                );
                at += L::COUNT;
            }
            if at < length {
                step(
                    &mut sums,
                    a,
                    b,
                    stride,
                    #[inline(always)]
                    |row| L::load_first(row.add(at), length - at),
                );
            }
            let mut totals = [[0.0; GROUP]; ROWS];
            for (total, sums) in totals.iter_mut().zip(sums) {
                *total = L::totals(sums);
            }
            totals
        }
    }
}

#[inline(always)]
unsafe fn step<L: Lanes, const ROWS: usize>(
    sums: &mut [[L; GROUP]; ROWS],
    a: *const f32,
    b: [*const f32; GROUP],
    stride: usize,
    load: impl Fn(*const f32) -> L,
) {
    // With few registers, the smaller side stays in them and the other passes through.
    if const { (ROWS + 1) * GROUP >= L::REGISTERS } {
        let mut left = [load(a); ROWS];
        for (row, left) in left.iter_mut().enumerate() {
            *left = load(a.wrapping_add(row * stride));
        }
        for (column, row) in b.into_iter().enumerate() {
            let right = load(row);
            for (sums, left) in sums.iter_mut().zip(left) {
                // SAFETY: the caller vouches for the CPU.
                sums[column] = unsafe { sums[column].add_product(left, right) };
            }
        }
        return;
    }
    let right = [load(b[0]), load(b[1]), load(b[2]), load(b[3])];
    for (row, sums) in sums.iter_mut().enumerate() {
        let left = load(a.wrapping_add(row * stride));
        for (sum, &right) in sums.iter_mut().zip(&right) {
            // SAFETY: the caller vouches for the CPU.
            *sum = unsafe { sum.add_product(left, right) };
        }
    }
}
