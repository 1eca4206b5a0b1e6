//! NEON: 32 registers of four lanes.

use std::arch::aarch64::*;
use std::arch::asm;

use super::{Core, Isa};
use crate::kernels::lanes::{Lanes, MAX_LANES};
use crate::kernels::tile::{NeonTile, Tiles};

/// Neoverse V1 and V2, per 128-bit vector.
pub const NEOVERSE: Core = Core {
    arithmetic: 4.0,
    loads: 3.0,
    latency: 2.0,
    term: 0.5,
    transpose: 0.19,
    l1: 64 << 10,
    l2: 1 << 20,
    l3: 32 << 20,
    l2_bandwidth: 32.0,
    l3_bandwidth: 16.0,
    memory_bandwidth: 12.0,
    stalls: 0.25,
};

/// The kernels of `rust-neon`.
pub const ISA: Isa = Isa {
    int8: crate::int8::kernels::neon::kernels,
    loops: crate::loops::select::neon,
    ..Isa::portable::<Neon>("rust-neon", &["neon"], Tiles::of::<NeonTile>(), |_| NEOVERSE)
};

/// A NEON register.
#[derive(Clone, Copy)]
pub struct Neon(pub float32x4_t);

#[allow(unsafe_op_in_unsafe_fn, reason = "each body is the operation that the trait's contract covers")]
impl Lanes for Neon {
    const COUNT: usize = 4;
    const PAIRED: bool = true;
    type Factor = f32;

    #[inline(always)]
    unsafe fn enabled(body: impl FnOnce()) {
        body();
    }
    #[inline(always)]
    unsafe fn splat(value: f32) -> Self {
        Self(vdupq_n_f32(value))
    }
    #[inline(always)]
    unsafe fn load(from: *const f32) -> Self {
        Self(vld1q_f32(from))
    }
    #[inline(always)]
    unsafe fn load_first(from: *const f32, count: usize) -> Self {
        let zero = vdup_n_f32(0.0);
        Self(match count {
            1 => vcombine_f32(vld1_lane_f32::<0>(from, zero), zero),
            2 => vcombine_f32(vld1_f32(from), zero),
            3 => vld1q_lane_f32::<2>(from.add(2), vcombine_f32(vld1_f32(from), zero)),
            _ => vld1q_f32(from),
        })
    }
    #[inline(always)]
    unsafe fn store(self, to: *mut f32) {
        vst1q_f32(to, self.0);
    }
    #[inline(always)]
    unsafe fn store_first(self, to: *mut f32, count: usize) {
        match count {
            1 => vst1q_lane_f32::<0>(to, self.0),
            2 => vst1_f32(to, vget_low_f32(self.0)),
            3 => {
                vst1_f32(to, vget_low_f32(self.0));
                vst1q_lane_f32::<2>(to.add(2), self.0);
            }
            _ => vst1q_f32(to, self.0),
        }
    }
    #[inline(always)]
    unsafe fn copy_four_even(from: *const f32, to: *mut f32) {
        vst1q_f32(to, vuzp1q_f32(vld1q_f32(from), vld1q_f32(from.add(4))));
    }
    #[inline(always)]
    unsafe fn prefetch(address: *const f32) {
        asm!("prfm pldl2keep, [{}]", in(reg) address, options(readonly, nostack, preserves_flags));
    }
    #[inline(always)]
    unsafe fn add(self, other: Self) -> Self {
        Self(vaddq_f32(self.0, other.0))
    }
    #[inline(always)]
    unsafe fn sub(self, other: Self) -> Self {
        Self(vsubq_f32(self.0, other.0))
    }
    #[inline(always)]
    unsafe fn mul(self, other: Self) -> Self {
        Self(vmulq_f32(self.0, other.0))
    }
    #[inline(always)]
    unsafe fn div(self, other: Self) -> Self {
        Self(vdivq_f32(self.0, other.0))
    }
    #[inline(always)]
    unsafe fn at_least(self, low: Self) -> Self {
        Self(vmaxq_f32(self.0, low.0))
    }
    #[inline(always)]
    unsafe fn at_most(self, high: Self) -> Self {
        Self(vminq_f32(self.0, high.0))
    }
    #[inline(always)]
    unsafe fn add_product(self, left: Self, right: Self) -> Self {
        Self(vfmaq_f32(self.0, left.0, right.0))
    }
    #[inline(always)]
    unsafe fn factor(from: *const f32) -> f32 {
        *from
    }
    /// Left to itself the compiler broadcasts with `ld1r`, which takes a vector pipe from the FMAs.
    #[inline(always)]
    unsafe fn add_scaled(mut self, vector: Self, factor: f32) -> Self {
        asm!(
            "fmla {0:v}.4s, {1:v}.4s, {2:v}.s[0]",
            inout(vreg) self.0,
            in(vreg) vector.0,
            in(vreg) factor,
            options(pure, nomem, nostack, preserves_flags),
        );
        self
    }
    #[inline(always)]
    unsafe fn low_bits_as_exponent(self) -> Self {
        Self(vreinterpretq_f32_u32(vshlq_n_u32::<23>(vreinterpretq_u32_f32(self.0))))
    }
    #[inline(always)]
    unsafe fn transpose(square: &mut [Self; MAX_LANES]) {
        let [Self(a), Self(b), Self(c), Self(d), ..] = *square;
        for (row, top, bottom) in
            [(0, vtrn1q_f32(a, b), vtrn1q_f32(c, d)), (1, vtrn2q_f32(a, b), vtrn2q_f32(c, d))]
        {
            // The compiler makes two instructions of the first.
            asm!(
                "trn1 {0:v}.2d, {2:v}.2d, {3:v}.2d",
                "trn2 {1:v}.2d, {2:v}.2d, {3:v}.2d",
                out(vreg) square[row].0,
                lateout(vreg) square[row + 2].0,
                in(vreg) top,
                in(vreg) bottom,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
    }
}
