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

    /// Whether this CPU reads a panel fastest by [`Codes::prefetch_near`], line after line.
    #[inline(always)]
    fn prefetches_in_order() -> bool {
        false
    }
    /// Prefetches into the first-level cache.
    #[inline(always)]
    unsafe fn prefetch_near(address: *const u8) {
        // SAFETY: the caller vouches for the CPU.
        unsafe { Self::prefetch(address.cast()) }
    }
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
    /// Reads f32 values, each into `times` lanes in turn, for `times` of four or more. It may read four.
    #[inline(always)]
    unsafe fn repeat(from: *const f32, times: usize) -> Self {
        assert!(times >= Self::COUNT, "wider vectors must override this");
        // SAFETY: the caller vouches for the CPU and for the value.
        unsafe { Self::splat(*from) }
    }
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
    /// Adds to each lane the products of its own four weights and codes, both given signed. If the form is
    /// unsigned, each weight counts 128 more.
    unsafe fn add_lanes(sums: Self::Lanes, weights: Self::Lanes, codes: Self::Lanes) -> Self::Lanes;
}

/// One f32 product, or two bf16 products, into each lane.
///
/// # Safety
/// Every method needs a CPU with `FEATURES`.
#[allow(clippy::missing_safety_doc, reason = "one contract, on the trait, covers every method")]
pub trait FloatDot {
    /// The register.
    type Lanes: Codes;
    /// What results call it.
    const NAME: &'static str;
    /// What it needs.
    const FEATURES: &'static [&'static str];
    /// [`Form::Floats`] or [`Form::Halves`].
    const FORM: Form;
    /// The values in a lane.
    const VALUES: usize = if matches!(Self::FORM, Form::Halves) { 2 } else { 1 };
    /// Whether [`FloatDot::weights`] adds a constant to nibbles, which only unpacked rows allow for.
    const HAS_NIBBLE_OFFSET: bool = false;

    /// As [`Lanes::enabled`].
    #[inline(always)]
    unsafe fn enabled(body: impl FnOnce()) {
        // SAFETY: the caller vouches for the CPU.
        unsafe { Self::Lanes::enabled(body) }
    }
    /// The `index`th value or pair of `BITS` in each word.
    unsafe fn weights<const BITS: usize>(words: *const u8, index: usize) -> Self::Lanes;
    /// As many consecutive bf16 weights as fill the lanes.
    #[inline(always)]
    unsafe fn row(from: *const u8) -> Self::Lanes {
        // SAFETY: the caller vouches for the CPU and for the weights.
        unsafe {
            if Self::VALUES == 2 { Self::Lanes::load(from.cast()) } else { Self::Lanes::load_bf16(from) }
        }
    }
    /// Adds to each lane the products of its own weights and values.
    unsafe fn add_lanes(sums: Self::Lanes, weights: Self::Lanes, values: Self::Lanes) -> Self::Lanes;
    /// Adds to each lane the products of its weights with the one word at `token`.
    #[inline(always)]
    unsafe fn add(sums: Self::Lanes, weights: Self::Lanes, token: *const f32) -> Self::Lanes {
        // SAFETY: the caller vouches for the CPU and for the token.
        unsafe { Self::add_lanes(sums, weights, Self::Lanes::splat(*token)) }
    }
}

/// Any instruction set can widen and multiply.
pub struct Widened<L>(L);

#[allow(unsafe_op_in_unsafe_fn, reason = "each body is the operation that the trait's contract covers")]
impl<L: Codes> FloatDot for Widened<L> {
    type Lanes = L;
    const NAME: &'static str = "widened";
    const FEATURES: &'static [&'static str] = &[];
    const FORM: Form = Form::Floats;

    #[inline(always)]
    unsafe fn weights<const BITS: usize>(words: *const u8, index: usize) -> L {
        match BITS {
            32 => L::load(words.cast()),
            16 => L::load(words.cast()).half(index),
            8 => L::byte(words, index),
            _ => L::nibble(words, index),
        }
    }
    #[inline(always)]
    unsafe fn add_lanes(sums: L, weights: L, values: L) -> L {
        sums.add_product(weights, values)
    }
    #[inline(always)]
    unsafe fn add(sums: L, weights: L, token: *const f32) -> L {
        sums.add_scaled(weights, L::factor(token))
    }
}
