//! Copies driven by a table: the padding, shifting and striding of an input into scratch.

use crate::vector::Lanes;

/// Elements in the widest move.
pub const WIDE: usize = 16;

/// Where one move reads and writes.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Move {
    /// Offset in the source.
    pub from: u32,
    /// Offset in the destination.
    pub to: u32,
}

/// Moves by kind. They are made in this order, so a later one may correct an earlier.
#[derive(Debug, Default)]
pub struct Moves {
    /// Each copies [`WIDE`] elements.
    pub wide: Vec<Move>,
    /// Each reads twice as many, and writes those at even positions.
    pub wide_even: Vec<Move>,
    /// Each copies four elements.
    pub four: Vec<Move>,
    /// Each reads eight elements and writes the four at even positions.
    pub four_even: Vec<Move>,
    /// Each copies one element.
    pub single: Vec<Move>,
    /// Each clears four elements.
    pub four_zeros: Vec<u32>,
    /// Each clears one element.
    pub zero: Vec<u32>,
}

/// Makes the moves: `(moves, source, destination)`.
pub type MoveFn = unsafe fn(&Moves, *const f32, *mut f32);

/// Makes every move.
///
/// # Safety
/// The CPU must have `L`, and every move must lie within the two buffers, which do not overlap.
pub unsafe fn make<L: Lanes>(moves: &Moves, source: *const f32, destination: *mut f32) {
    // SAFETY: the caller vouches for the CPU and for each move.
    unsafe {
        L::enabled(
            #[inline(always)]
            || {
                copy::<WIDE>(&moves.wide, source, destination);
                copy_even::<L, WIDE>(&moves.wide_even, source, destination);
                copy::<4>(&moves.four, source, destination);
                copy_even::<L, 4>(&moves.four_even, source, destination);
                copy::<1>(&moves.single, source, destination);
                for &to in &moves.four_zeros {
                    destination.add(to as usize).cast::<[f32; 4]>().write([0.0; 4]);
                }
                for &to in &moves.zero {
                    destination.add(to as usize).write(0.0);
                }
            },
        );
    }
}

#[inline(always)]
unsafe fn copy<const N: usize>(moves: &[Move], source: *const f32, destination: *mut f32) {
    for step in moves {
        // SAFETY: the caller vouches for each move.
        unsafe {
            source.add(step.from as usize).copy_to_nonoverlapping(destination.add(step.to as usize), N)
        };
    }
}

#[inline(always)]
unsafe fn copy_even<L: Lanes, const N: usize>(moves: &[Move], source: *const f32, destination: *mut f32) {
    for step in moves {
        // SAFETY: the caller vouches for the CPU and for each move.
        unsafe {
            let (from, to) = (source.add(step.from as usize), destination.add(step.to as usize));
            for four in 0..N / 4 {
                L::copy_four_even(from.add(8 * four), to.add(4 * four));
            }
        }
    }
}
