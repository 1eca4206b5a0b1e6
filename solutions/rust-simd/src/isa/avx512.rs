//! AVX-512: 32 registers of sixteen lanes.

use std::arch::x86_64::*;

use super::{Core, Isa};
use crate::kernels::lanes::{Lanes, MAX_LANES};
use crate::kernels::tile::{Portable, Tiles};

/// An Ice Lake server core.
const CORE: Core = Core {
    arithmetic: 2.0,
    loads: 2.0,
    latency: 4.0,
    term: 4.0,
    transpose: 0.35,
    l1: 48 << 10,
    l2: 1280 << 10,
    l3: 16 << 20,
    l2_bandwidth: 32.0,
    l3_bandwidth: 10.0,
    memory_bandwidth: 4.0,
    stalls: 1.0,
};

/// The kernels of `rust-avx512`.
pub const ISA: Isa = Isa {
    half_stencils: Some(super::avx2::ISA.stencils),
    int8: crate::int8::kernels::x86::avx512,
    ..Isa::portable::<Avx512>(
        "rust-avx512",
        &["avx512f", "avx512vl", "avx2", "fma"],
        Tiles::of::<Portable<Avx512, 6, 4>>(),
        |_| CORE,
    )
};

/// A 512-bit register.
#[derive(Clone, Copy)]
pub struct Avx512(pub __m512);

#[inline(always)]
fn first_lanes(count: usize) -> __mmask16 {
    ((1u32 << count) - 1) as __mmask16
}

#[allow(unsafe_op_in_unsafe_fn, reason = "each body is the operation that the trait's contract covers")]
impl Lanes for Avx512 {
    const COUNT: usize = 16;
    type Factor = Self;

    #[inline]
    // Without VL, a register whose lanes are added up must be one of the first 16.
    #[target_feature(enable = "avx512f,avx512vl,avx2,fma")]
    unsafe fn enabled(body: impl FnOnce()) {
        body();
    }
    #[inline(always)]
    unsafe fn splat(value: f32) -> Self {
        Self(_mm512_set1_ps(value))
    }
    #[inline(always)]
    unsafe fn load(from: *const f32) -> Self {
        Self(_mm512_loadu_ps(from))
    }
    #[inline(always)]
    unsafe fn load_first(from: *const f32, count: usize) -> Self {
        Self(_mm512_maskz_loadu_ps(first_lanes(count), from))
    }
    #[inline(always)]
    unsafe fn store(self, to: *mut f32) {
        _mm512_storeu_ps(to, self.0);
    }
    #[inline(always)]
    unsafe fn store_first(self, to: *mut f32, count: usize) {
        _mm512_mask_storeu_ps(to, first_lanes(count), self.0);
    }
    #[inline(always)]
    unsafe fn copy_four_even(from: *const f32, to: *mut f32) {
        super::avx2::Avx2::copy_four_even(from, to);
    }
    #[inline(always)]
    unsafe fn prefetch(address: *const f32) {
        _mm_prefetch::<_MM_HINT_T1>(address.cast());
    }
    #[inline(always)]
    unsafe fn add(self, other: Self) -> Self {
        Self(_mm512_add_ps(self.0, other.0))
    }
    #[inline(always)]
    unsafe fn sub(self, other: Self) -> Self {
        Self(_mm512_sub_ps(self.0, other.0))
    }
    #[inline(always)]
    unsafe fn mul(self, other: Self) -> Self {
        Self(_mm512_mul_ps(self.0, other.0))
    }
    #[inline(always)]
    unsafe fn div(self, other: Self) -> Self {
        Self(_mm512_div_ps(self.0, other.0))
    }
    #[inline(always)]
    unsafe fn at_least(self, low: Self) -> Self {
        Self(_mm512_max_ps(low.0, self.0))
    }
    #[inline(always)]
    unsafe fn at_most(self, high: Self) -> Self {
        Self(_mm512_min_ps(high.0, self.0))
    }
    #[inline(always)]
    unsafe fn add_product(self, left: Self, right: Self) -> Self {
        Self(_mm512_fmadd_ps(left.0, right.0, self.0))
    }
    #[inline(always)]
    unsafe fn factor(from: *const f32) -> Self {
        Self::splat(*from)
    }
    #[inline(always)]
    unsafe fn add_scaled(self, vector: Self, factor: Self) -> Self {
        self.add_product(vector, factor)
    }
    #[inline(always)]
    unsafe fn low_bits_as_exponent(self) -> Self {
        Self(_mm512_castsi512_ps(_mm512_slli_epi32::<23>(_mm512_castps_si512(self.0))))
    }
    #[inline(always)]
    unsafe fn transpose(square: &mut [Self; MAX_LANES]) {
        let low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
        let high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
        for _ in 0..4 {
            let before = *square;
            for row in 0..8 {
                square[2 * row] = Self(_mm512_permutex2var_ps(before[row].0, low, before[row + 8].0));
                square[2 * row + 1] = Self(_mm512_permutex2var_ps(before[row].0, high, before[row + 8].0));
            }
        }
    }
}
