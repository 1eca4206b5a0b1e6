//! The stencil kernel for planes that lie along the lanes. Taps in the padding are skipped.

use crate::vector::Lanes;

/// The planes that lie side by side.
pub const BLOCK: usize = 32;

/// The taps of one output, along one axis, that lie inside the image.
pub struct Span {
    /// The first one's offset in the input.
    pub input: usize,
    /// Its offset in the weights.
    pub weights: usize,
    /// Their number.
    pub taps: usize,
}

/// One axis of the window.
pub struct Axis {
    /// One for each output.
    pub spans: Vec<Span>,
    /// The distance between taps, in the input and in the weights.
    pub steps: [usize; 2],
}

/// Folds a block: `([rows, columns], input, weights, output)`.
pub type FoldFn = unsafe fn(&[Axis; 2], *const f32, *const f32, *mut f32);

/// The kernels over one vector type.
#[derive(Clone, Copy)]
pub struct Folds {
    /// Its lanes.
    pub lanes: usize,
    /// Weighted sums.
    pub sum: FoldFn,
    /// Maxima, which read no weights.
    pub max: FoldFn,
}

impl Folds {
    /// The kernels over `L`.
    pub const fn of<L: Lanes>() -> Self {
        Self { lanes: L::COUNT, sum: fold::<L, false>, max: fold::<L, true> }
    }
}

unsafe fn fold<L: Lanes, const MAX: bool>(
    [rows, cols]: &[Axis; 2],
    input: *const f32,
    weights: *const f32,
    mut output: *mut f32,
) {
    // SAFETY: the caller vouches for the CPU, and for a whole block at each tap of each span and at each output.
    unsafe {
        L::enabled(
            #[inline(always)]
            || {
                let (down, across) = (rows.steps, cols.steps);
                for row in &rows.spans {
                    for col in &cols.spans {
                        let mut results = [L::splat(if MAX { f32::NEG_INFINITY } else { 0.0 }); BLOCK / 4];
                        let results = &mut results[..BLOCK / L::COUNT];
                        for i in 0..row.taps {
                            let mut pixels = input.wrapping_add(row.input + col.input + i * down[0]);
                            let mut taps = weights.wrapping_add(row.weights + col.weights + i * down[1]);
                            for _ in 0..col.taps {
                                for (index, result) in results.iter_mut().enumerate() {
                                    let values = L::load(pixels.add(index * L::COUNT));
                                    *result = match MAX {
                                        true => values.at_least(*result),
                                        false => {
                                            result.add_product(values, L::load(taps.add(index * L::COUNT)))
                                        }
                                    };
                                }
                                (pixels, taps) =
                                    (pixels.wrapping_add(across[0]), taps.wrapping_add(across[1]));
                            }
                        }
                        for (index, result) in results.iter().enumerate() {
                            result.store(output.add(index * L::COUNT));
                        }
                        output = output.add(BLOCK);
                    }
                }
            },
        );
    }
}
