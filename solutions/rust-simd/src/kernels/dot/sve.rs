//! The dot-product kernel in SVE.

use std::mem::MaybeUninit;

use super::{DotKernel, GROUP, MAX_ROWS};
use crate::vector::Lanes;
use crate::vector::neon::Neon;
use crate::vector::sve::lanes;

/// Lanes in the longest vector that SVE allows.
const MOST_LANES: usize = 64;

/// The SVE dot-product kernel.
pub struct SveDots;

// SAFETY: a predicate masks the last load of each row.
unsafe impl DotKernel for SveDots {
    const ROWS: usize = MAX_ROWS;
    type Lanes = Neon;

    /// Leaves each sum's lanes in memory, since folding them there suits every vector length.
    #[inline(always)]
    unsafe fn tile<const ROWS: usize>(
        a: *const f32,
        b: [*const f32; GROUP],
        length: usize,
        stride: usize,
        _: usize,
    ) -> [[f32; GROUP]; ROWS] {
        let mut partial = MaybeUninit::<[[[f32; MOST_LANES]; GROUP]; ROWS]>::uninit();
        let partial = partial.as_mut_ptr().cast::<f32>();
        // SAFETY: the caller vouches for SVE and the rows, and a predicate stops the last loads at their end.
        // `partial` has room for the longest vectors, and only what was stored is read.
        unsafe {
            let lanes = lanes();
            kernel_asm!(
                "tile.s", sve = true, all_registers,
                ROWS = const ROWS,
                a = inout(reg) a => _,
                at = inout(reg) 0usize => _,
                b0 = in(reg) b[0],
                b1 = in(reg) b[1],
                b2 = in(reg) b[2],
                b3 = in(reg) b[3],
                length = in(reg) length,
                stride = in(reg) stride,
                lanes = in(reg) lanes,
                last_whole = in(reg) length as isize - lanes as isize,
                partial = in(reg) partial,
                out("x0") _, out("x1") _, out("x2") _, out("x3") _, out("x4") _, out("x5") _,
            );
            std::array::from_fn(|row| {
                let quarter =
                    |at: usize| [0, 1, 2, 3].map(|j| Neon::load(partial.add((row * GROUP + j) * lanes + at)));
                let mut sums = quarter(0);
                for at in (Neon::COUNT..lanes).step_by(Neon::COUNT) {
                    sums.iter_mut().zip(quarter(at)).for_each(|(sum, more)| *sum = sum.add(more));
                }
                Neon::totals(sums)
            })
        }
    }
}
