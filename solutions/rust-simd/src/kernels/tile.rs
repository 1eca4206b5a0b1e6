//! The matrix micro-kernel's contract, and its portable form.
//!
//! One indexed product serves every driver. For each [`Row`] and each column `n`:
//!
//! ```text
//! c[row.c + n] = start + sum over terms, and over k < run, of
//!                a[row.a + term.a + k * a_step] * b[term.b + k * b_step + n]
//! ```
//!
//! Elements of `a` are broadcast and `b` lies along the lanes. Because rows and terms are tables,
//! filter taps, strides, skipped padding and Winograd points need no kernel of their own.

use std::marker::PhantomData;

use super::lanes::Lanes;
use crate::scratch::LINE;

/// The most rows that a tile may have.
pub const MAX_ROWS: usize = 8;
/// The most vectors that a tile's row may have.
pub const MAX_VECTORS: usize = 4;

/// Where one row of the product starts in `a` and in `c`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct Row {
    /// Offset in `a`.
    pub a: u32,
    /// Offset in `c`.
    pub c: u32,
}

/// Where one run of the sum starts in `a` and in `b`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct Term {
    /// Offset in `a`, added to the row's.
    pub a: u32,
    /// Offset in `b`.
    pub b: u32,
}

/// Rows that are all computed by tiles of one height, and what each of them sums.
pub struct Strip {
    /// A whole number of tiles' rows.
    pub rows: Box<[Row]>,
    /// The index of the first row's bias.
    pub first_row: usize,
    /// May be empty, which leaves each output at its start value.
    pub terms: Box<[Term]>,
    /// Distance in `a` between the elements of a run.
    pub a_step: usize,
    /// Distance in `b` between the elements of a run.
    pub b_step: usize,
}

/// What changes from call to call.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Operands {
    /// The operand that is broadcast.
    pub a: *const f32,
    /// The operand that lies along the lanes.
    pub b: *const f32,
    /// The result. It is read only if `resume` is set.
    pub c: *mut f32,
    /// Each row's start value, or null for zero.
    pub bias: *const f32,
    /// Elements per term: at least 1.
    pub run: usize,
    /// How far beyond each element of `b` to prefetch.
    pub ahead: usize,
    /// Limits applied to the result, if `clamp` is set.
    pub bounds: [f32; 2],
    /// Whether to apply `bounds`.
    pub clamp: bool,
    /// Start from `c` rather than from the bias.
    pub resume: bool,
}

impl Operands {
    /// A plain product, with no bias, limits or prefetching.
    #[inline]
    pub fn new(a: *const f32, b: *const f32, c: *mut f32, run: usize) -> Self {
        Self { a, b, c, bias: std::ptr::null(), run, ahead: 0, bounds: [0.0; 2], clamp: false, resume: false }
    }

    /// The same with these limits, or none.
    #[inline]
    pub fn limited(self, bounds: Option<[f32; 2]>) -> Self {
        Self { bounds: bounds.unwrap_or_default(), clamp: bounds.is_some(), ..self }
    }
}

/// The part of a strip that one set of accumulators computes.
pub struct Tile<'a> {
    /// The strip that holds the terms.
    pub strip: &'a Strip,
    /// The call's operands.
    pub operands: &'a Operands,
    /// The first of the tile's rows.
    pub rows: *const Row,
    /// The first row's start value, or null for zero.
    pub bias: *const f32,
    /// The first column.
    pub column: usize,
    /// The number of columns. Only the last vector may be short of a whole one.
    pub width: usize,
    /// How far beyond each element of `b` to prefetch.
    pub ahead: usize,
}

/// A register-tiled matrix kernel, in every size up to its largest.
pub trait MicroKernel {
    /// Rows in the largest tile: at most [`MAX_ROWS`].
    const ROWS: usize;
    /// Vectors per row in the largest tile: from 2 to [`MAX_VECTORS`].
    const VECTORS: usize;
    /// The vector type whose instruction set the loops around the tile are compiled for.
    type Lanes: Lanes;

    /// Lanes per vector.
    ///
    /// # Safety
    /// The CPU must have the kernel's instruction set.
    #[inline(always)]
    unsafe fn lanes() -> usize {
        Self::Lanes::COUNT
    }

    /// Computes `R` rows of `V` vectors. `NARROW` is set when the tile is less than one vector wide.
    ///
    /// # Safety
    /// The CPU must have the kernel's instruction set, and every element that the module's formula
    /// names for the tile's rows and columns must be valid. The kernel touches no others.
    unsafe fn tile<const R: usize, const V: usize, const NARROW: bool>(tile: &Tile);
}

/// Computes a strip's rows over `count` columns from `first`: `(strip, operands, first, count)`.
pub type SweepFn = unsafe fn(&Strip, &Operands, usize, usize);

/// A micro-kernel as the drivers see it.
#[derive(Clone, Copy)]
pub struct Tiles {
    /// Rows in the largest tile.
    pub rows: usize,
    /// Vectors per row in the largest tile.
    pub vectors: usize,
    /// Lanes per vector; callable only where the kernel can run.
    pub lanes: unsafe fn() -> usize,
    /// By rows less one, then by vectors, where 0 stands for less than one vector.
    pub sweeps: &'static [[SweepFn; MAX_VECTORS + 1]; MAX_ROWS],
}

impl Tiles {
    /// Instantiates every tile size of `K`.
    pub const fn of<K: MicroKernel>() -> Self {
        const fn widths<K: MicroKernel, const R: usize>() -> [SweepFn; MAX_VECTORS + 1] {
            [
                sweep::<K, R, 1, true>,
                sweep::<K, R, 1, false>,
                sweep::<K, R, 2, false>,
                sweep::<K, R, 3, false>,
                sweep::<K, R, 4, false>,
            ]
        }
        assert!(K::ROWS <= MAX_ROWS && K::VECTORS >= 2 && K::VECTORS <= MAX_VECTORS);
        let sweeps = const {
            &[
                widths::<K, 1>(),
                widths::<K, 2>(),
                widths::<K, 3>(),
                widths::<K, 4>(),
                widths::<K, 5>(),
                widths::<K, 6>(),
                widths::<K, 7>(),
                widths::<K, 8>(),
            ]
        };
        Self { rows: K::ROWS, vectors: K::VECTORS, lanes: K::lanes, sweeps }
    }
}

unsafe fn sweep<K: MicroKernel, const R: usize, const V: usize, const NARROW: bool>(
    strip: &Strip,
    operands: &Operands,
    first: usize,
    count: usize,
) {
    if const { R > K::ROWS || V > K::VECTORS } {
        unreachable!("a tile larger than the kernel's largest");
    } else {
        // SAFETY: the caller vouches for the CPU and for the strip's elements, which the tiles share out.
        unsafe {
            K::Lanes::enabled(
                #[inline(always)]
                || {
                    let (panel, end) = (V * K::lanes(), first + count);
                    let (mut row, mut ahead) = (0, operands.ahead);
                    loop {
                        let rows = strip.rows.as_ptr().add(row);
                        let bias = operands.bias;
                        let bias = if bias.is_null() { bias } else { bias.add(strip.first_row + row) };
                        let mut column = first;
                        loop {
                            let width = panel.min(end - column);
                            K::tile::<R, V, NARROW>(&Tile {
                                strip,
                                operands,
                                rows,
                                bias,
                                column,
                                width,
                                ahead,
                            });
                            column += panel;
                            if column >= end {
                                break;
                            }
                        }
                        row += R;
                        // Successive tiles read the same part of `b`, so each can prefetch another line.
                        ahead += LINE;
                        if row >= strip.rows.len() {
                            break;
                        }
                    }
                },
            );
        }
    }
}

/// The micro-kernel for any [`Lanes`], with at most `ROWS` by `VECTORS` accumulators.
pub struct Portable<L, const ROWS: usize, const VECTORS: usize>(PhantomData<L>);

impl<L: Lanes, const ROWS: usize, const VECTORS: usize> MicroKernel for Portable<L, ROWS, VECTORS> {
    const ROWS: usize = ROWS;
    const VECTORS: usize = VECTORS;
    type Lanes = L;

    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "constant ranges unroll into registers")]
    unsafe fn tile<const R: usize, const V: usize, const NARROW: bool>(tile: &Tile) {
        let Tile { strip, operands, width, .. } = *tile;
        // A short last vector steps back over its neighbour, which needs no masks.
        let mut columns = [0; V];
        for v in 1..V {
            columns[v] = if v + 1 == V { width - L::COUNT } else { v * L::COUNT };
        }
        // SAFETY: each access is to one of the tile's rows and columns, which the caller vouches for.
        unsafe {
            let rows = &*tile.rows.cast::<[Row; R]>();
            let c = operands.c.add(tile.column);
            let mut sums = [[L::splat(0.0); V]; R];
            if operands.resume {
                for r in 0..R {
                    for v in 0..V {
                        sums[r][v] = load::<L, NARROW>(c.add(rows[r].c as usize + columns[v]), width);
                    }
                }
            } else if !tile.bias.is_null() {
                for r in 0..R {
                    sums[r] = [L::splat(*tile.bias.add(r)); V];
                }
            }

            let mut a = [operands.a; R];
            for r in 0..R {
                a[r] = operands.a.wrapping_add(rows[r].a as usize);
            }
            for term in &strip.terms {
                let mut at = term.a as usize;
                let mut b = operands.b.add(tile.column + term.b as usize);
                let mut left = operands.run;
                loop {
                    let mut vectors = [L::splat(0.0); V];
                    for v in 0..V {
                        vectors[v] = load::<L, NARROW>(b.add(columns[v]), width);
                    }
                    L::prefetch(b.wrapping_add(tile.ahead));
                    for r in 0..R {
                        let factor = L::factor(a[r].add(at));
                        for v in 0..V {
                            sums[r][v] = sums[r][v].add_scaled(vectors[v], factor);
                        }
                    }
                    at += strip.a_step;
                    b = b.wrapping_add(strip.b_step);
                    left -= 1;
                    if left == 0 {
                        break;
                    }
                }
            }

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
                    if NARROW {
                        sums[r][v].store_first(c, width)
                    } else {
                        sums[r][v].store(c.add(columns[v]))
                    }
                }
            }
        }
    }
}

#[inline(always)]
unsafe fn load<L: Lanes, const NARROW: bool>(from: *const f32, width: usize) -> L {
    // SAFETY: the caller vouches for `width` lanes if the tile is narrow, and otherwise for all.
    unsafe { if NARROW { L::load_first(from, width) } else { L::load(from) } }
}
