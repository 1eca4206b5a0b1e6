//! What the portable kernels need of an instruction set beyond [`Lanes`].

use super::{Form, Kernels};
use crate::kernels::lanes::Lanes;

/// Turns packed numbers into f32 lanes. A word is the 32 bits of one lane, and every `index` is a
/// constant once loops are unrolled.
///
/// # Safety
/// As for [`Lanes`]. No pointer needs any alignment, and `byte` and `nibble` may read three bytes more.
#[allow(clippy::missing_safety_doc, reason = "one contract, on the trait, covers every method")]
pub trait Codes: Lanes {
    /// The number of vector registers.
    const REGISTERS: usize;
    /// The instruction set's table.
    const KERNELS: Kernels;

    /// Reads one bf16 for each lane.
    unsafe fn load_bf16(from: *const u8) -> Self;
    /// Reads one f16 for each lane.
    unsafe fn load_f16(from: *const u8) -> Self;
    /// The first or second bf16 of each word.
    unsafe fn half(self, index: usize) -> Self;
    /// One unsigned byte of each word, less 128.
    unsafe fn byte(words: *const u8, index: usize) -> Self;
    /// One nibble of each word, counted from the lowest.
    unsafe fn nibble(words: *const u8, index: usize) -> Self;
    /// Inverts the top bit of every byte.
    unsafe fn flip_bytes(self) -> Self;
    /// The sum of the lanes.
    unsafe fn sum(self) -> f32;
    /// The largest lane.
    unsafe fn largest(self) -> f32;
}

/// Four 8-bit products into each 32-bit lane.
///
/// # Safety
/// Every method needs a CPU with `FEATURES`.
#[allow(clippy::missing_safety_doc, reason = "one contract, on the trait, covers every method")]
pub trait ByteDot {
    /// The register, whose lanes here hold integers.
    type Lanes: Codes;
    /// A vector of weights, ready for [`ByteDot::add`].
    type Weights: Copy;
    /// The instruction's name.
    const NAME: &'static str;
    /// What it needs.
    const FEATURES: &'static [&'static str];
    /// A [`Form::Blocks`].
    const FORM: Form;

    /// As [`Lanes::enabled`].
    unsafe fn enabled(body: impl FnOnce());
    /// Readies four weights for each lane.
    unsafe fn weights(words: Self::Lanes) -> Self::Weights;
    /// Adds to each lane the products of its weights with the four codes at `token`.
    unsafe fn add(sums: Self::Lanes, weights: Self::Weights, token: *const u8) -> Self::Lanes;
}

/// Two bf16 products into each lane.
///
/// # Safety
/// Every method needs a CPU with the instruction.
#[allow(clippy::missing_safety_doc, reason = "one contract, on the trait, covers every method")]
pub trait HalfDot {
    /// The register.
    type Lanes: Codes;

    /// As [`Lanes::enabled`].
    #[inline(always)]
    unsafe fn enabled(body: impl FnOnce()) {
        // SAFETY: the caller vouches for the CPU.
        unsafe { Self::Lanes::enabled(body) }
    }

    /// Adds to each lane the products of its two pairs.
    #[inline(always)]
    unsafe fn add_pairs(sums: Self::Lanes, left: Self::Lanes, right: Self::Lanes) -> Self::Lanes {
        // SAFETY: the caller vouches for the CPU.
        unsafe { sums.add_product(left.half(0), right.half(0)).add_product(left.half(1), right.half(1)) }
    }
}

/// Any instruction set can widen and multiply.
pub struct Widened<L>(L);

impl<L: Codes> HalfDot for Widened<L> {
    type Lanes = L;
}
