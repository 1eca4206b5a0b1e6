//! The kernel of depthwise convolution and pooling: a window that slides over each plane where it lies.
//!
//! A tile is up to eight output rows of one vector. It takes the window a [`Column`] at a time, so that each
//! input vector is loaded once for all the rows that it reaches, and only one column of weights is in
//! registers. Padding is never stored: rows of it are skipped, and lanes of it are masked.

pub mod interleaved;
mod portable;
#[cfg(target_arch = "aarch64")]
mod sve;

pub use self::portable::Portable;
#[cfg(target_arch = "aarch64")]
pub use self::sve::SveStencil;
use crate::vector::Lanes;

/// The heights that a tile may have, largest first.
pub const HEIGHTS: [usize; 5] = [8, 7, 4, 2, 1];

/// The value of `STRIDE_X` that stands for [`Grid::stride`], whatever it is.
pub const ANY_STRIDE: usize = 0;

/// One column of the window, as one strip of the output sees it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct Column {
    /// The lanes that lie inside the image, as an SVE predicate.
    pub predicate: [u8; 32],
    /// Where lane 0 reads, from the strip's start in the input.
    pub offset: i32,
    /// The column's index in the window.
    pub tap: u32,
    /// The same lanes, a bit each; all ones if none that is stored lies outside.
    pub bits: u16,
}

/// One vector's width of each output row.
#[derive(Clone, Copy, Debug)]
pub struct Strip {
    /// Its first output column.
    pub output: usize,
    /// Its share of [`Grid::columns`]: the first, and one past the last.
    pub columns: [usize; 2],
}

/// What all the tiles of a plane share.
#[derive(Debug)]
pub struct Grid {
    /// Strips that cover each output row. The last may overlap its neighbour.
    pub strips: Vec<Strip>,
    /// The columns of the window that reach the image, for each kind of strip.
    pub columns: Vec<Column>,
    /// The lanes that each strip stores: all of them, unless a row is shorter.
    pub width: usize,
    /// The distance in the input between lanes.
    pub stride: usize,
    /// The distance between the input rows that a tile reads.
    pub row_step: usize,
    /// The distance in the input between passes.
    pub pass_step: usize,
    /// The distance between output rows.
    pub output_step: usize,
    /// The distance between rows of weights.
    pub window_width: usize,
}

/// Output rows that one tile computes, in each strip.
#[derive(Clone, Copy, Debug)]
pub struct Band {
    /// The offset of its first input row, which may be above the plane.
    pub input: isize,
    /// The offset of its first output row.
    pub output: usize,
    /// The offset of its first row of weights.
    pub weights: usize,
    /// Rows of the window that a kernel with `TAPS == 1` takes one after another; otherwise 1.
    pub passes: usize,
    /// Its input rows that lie above the plane, and below it: at most `TAPS / 2` each.
    pub outside: [usize; 2],
}

/// Consecutive planes.
#[derive(Clone, Copy)]
pub struct Planes {
    /// The first input plane.
    pub input: *const f32,
    /// The first output plane.
    pub output: *mut f32,
    /// The first plane's weights. A maximum reads none.
    pub weights: *const f32,
    /// The value from which the first plane's outputs start: a bias, zero or minus infinity.
    pub start: *const f32,
    /// The distance between planes, for each of those four in turn.
    pub steps: [usize; 4],
    /// The number of planes.
    pub count: usize,
    /// Limits on the outputs.
    pub bounds: Option<[f32; 2]>,
}

/// One band of one strip of one plane.
pub struct Tile<'a> {
    /// The plane's geometry.
    pub grid: &'a Grid,
    /// The band.
    pub band: &'a Band,
    /// The strip's columns.
    pub columns: &'a [Column],
    /// The band's first input row, at the strip's start.
    pub input: *const f32,
    /// The first output.
    pub output: *mut f32,
    /// The band's first row of weights.
    pub weights: *const f32,
    /// The value from which outputs start.
    pub start: *const f32,
    /// Limits on the outputs.
    pub bounds: Option<[f32; 2]>,
}

/// A stencil kernel, for every shape of tile.
///
/// # Safety
/// A tile must touch only what [`StencilKernel::tile`] asks its caller to vouch for.
pub unsafe trait StencilKernel {
    /// The vector type whose instruction set the loops around the tile are compiled for.
    type Lanes: Lanes;

    /// Computes `ROWS` output rows, as weighted sums or as maxima. Output row `r` takes tap `t` of each column
    /// from input row `r * STRIDE_Y + t`.
    ///
    /// # Safety
    /// The CPU must have the kernel's instruction set, and the tile's weights and outputs must be valid. In each
    /// input row that is not skipped, so must `STRIDE_X` whole vectors from each column's offset, masked or
    /// not; with [`ANY_STRIDE`], only the lanes inside the image.
    unsafe fn tile<
        const MAX: bool,
        const TAPS: usize,
        const STRIDE_Y: usize,
        const STRIDE_X: usize,
        const ROWS: usize,
    >(
        tile: &Tile,
    );
}

/// Computes one band of each plane.
pub type BandFn = unsafe fn(&Grid, &Band, &Planes);

/// The kernels for one shape of window.
#[derive(Clone, Copy)]
pub struct Form {
    /// Whether they take the maximum.
    pub max: bool,
    /// `TAPS`: the window's height, or 1 for kernels that take any window a row at a time.
    pub taps: usize,
    /// `STRIDE_X`, which is also the vertical stride unless `taps` is 1.
    pub stride: usize,
    /// A kernel for each of [`HEIGHTS`].
    pub bands: [BandFn; HEIGHTS.len()],
}

/// Every form of `K`. The first that fits a window is the fastest.
pub const fn forms<K: StencilKernel>() -> [Form; 16] {
    [
        form::<K, false, 2, 1, 1>(),
        form::<K, false, 3, 1, 1>(),
        form::<K, false, 3, 2, 2>(),
        form::<K, false, 5, 1, 1>(),
        form::<K, false, 5, 2, 2>(),
        form::<K, false, 7, 1, 1>(),
        form::<K, false, 1, 1, 1>(),
        form::<K, false, 1, 1, 2>(),
        form::<K, false, 1, 1, ANY_STRIDE>(),
        form::<K, true, 2, 2, 2>(),
        form::<K, true, 3, 1, 1>(),
        form::<K, true, 3, 2, 2>(),
        form::<K, true, 5, 1, 1>(),
        form::<K, true, 1, 1, 1>(),
        form::<K, true, 1, 1, 2>(),
        form::<K, true, 1, 1, ANY_STRIDE>(),
    ]
}

const fn form<K: StencilKernel, const MAX: bool, const TAPS: usize, const Y: usize, const X: usize>() -> Form
{
    let bands = [
        band::<K, MAX, TAPS, Y, X, { HEIGHTS[0] }>,
        band::<K, MAX, TAPS, Y, X, { HEIGHTS[1] }>,
        band::<K, MAX, TAPS, Y, X, { HEIGHTS[2] }>,
        band::<K, MAX, TAPS, Y, X, { HEIGHTS[3] }>,
        band::<K, MAX, TAPS, Y, X, { HEIGHTS[4] }>,
    ];
    Form { max: MAX, taps: TAPS, stride: X, bands }
}

unsafe fn band<
    K: StencilKernel,
    const MAX: bool,
    const TAPS: usize,
    const Y: usize,
    const X: usize,
    const ROWS: usize,
>(
    grid: &Grid,
    band: &Band,
    planes: &Planes,
) {
    // SAFETY: the caller vouches for the CPU and the planes, and the grid's strips index its own columns.
    unsafe {
        K::Lanes::enabled(
            #[inline(always)]
            || {
                let Planes { input, output, weights, mut start, steps, count, bounds } = *planes;
                let mut input = input.wrapping_offset(band.input);
                let mut output = output.add(band.output);
                let mut weights = weights.wrapping_add(band.weights);
                let stride = if X == ANY_STRIDE { grid.stride } else { X };
                for _ in 0..count {
                    for strip in &grid.strips {
                        K::tile::<MAX, TAPS, Y, X, ROWS>(&Tile {
                            grid,
                            band,
                            columns: grid.columns.get_unchecked(strip.columns[0]..strip.columns[1]),
                            input: input.wrapping_add(strip.output * stride),
                            output: output.add(strip.output),
                            weights,
                            start,
                            bounds,
                        });
                    }
                    (input, output) = (input.wrapping_add(steps[0]), output.wrapping_add(steps[1]));
                    (weights, start) = (weights.wrapping_add(steps[2]), start.wrapping_add(steps[3]));
                }
            },
        );
    }
}
