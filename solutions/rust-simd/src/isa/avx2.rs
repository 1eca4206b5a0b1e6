//! AVX2 with FMA: 16 registers of eight lanes.

use std::arch::x86_64::*;

use super::{Core, Isa};
use crate::kernels::lanes::{Lanes, MAX_LANES};
use crate::kernels::tile::{Portable, Tiles};

/// A laptop or CI core, with the smallest caches that are still common.
const CORE: Core = Core {
    arithmetic: 2.0,
    loads: 2.0,
    latency: 4.0,
    term: 4.0,
    transpose: 0.45,
    l1: 32 << 10,
    l2: 512 << 10,
    l3: 16 << 20,
    l2_bandwidth: 32.0,
    l3_bandwidth: 10.0,
    memory_bandwidth: 4.0,
    stalls: 1.0,
};

/// The kernels of `rust-avx2`.
pub const ISA: Isa = Isa {
    int8: crate::int8::kernels::x86::avx2,
    ..Isa::portable::<Avx2>(
        "rust-avx2",
        &["avx2", "fma", "f16c"],
        Tiles::of::<Portable<Avx2, 6, 2>>(),
        |_| CORE,
    )
};

/// A 256-bit register.
#[derive(Clone, Copy)]
pub struct Avx2(pub __m256);

#[inline]
#[target_feature(enable = "avx2")]
fn first_lanes(count: usize) -> __m256i {
    _mm256_cmpgt_epi32(_mm256_set1_epi32(count as i32), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7))
}

#[allow(unsafe_op_in_unsafe_fn, reason = "each body is the operation that the trait's contract covers")]
impl Lanes for Avx2 {
    const COUNT: usize = 8;
    type Factor = Self;

    #[inline]
    #[target_feature(enable = "avx2,fma,f16c")]
    unsafe fn enabled(body: impl FnOnce()) {
        body();
    }
    #[inline(always)]
    unsafe fn splat(value: f32) -> Self {
        Self(_mm256_set1_ps(value))
    }
    #[inline(always)]
    unsafe fn load(from: *const f32) -> Self {
        Self(_mm256_loadu_ps(from))
    }
    #[inline(always)]
    unsafe fn load_first(from: *const f32, count: usize) -> Self {
        Self(_mm256_maskload_ps(from, first_lanes(count)))
    }
    #[inline(always)]
    unsafe fn store(self, to: *mut f32) {
        _mm256_storeu_ps(to, self.0);
    }
    #[inline(always)]
    unsafe fn store_first(self, to: *mut f32, count: usize) {
        _mm256_maskstore_ps(to, first_lanes(count), self.0);
    }
    #[inline(always)]
    unsafe fn copy_four_even(from: *const f32, to: *mut f32) {
        _mm_storeu_ps(to, _mm_shuffle_ps::<0x88>(_mm_loadu_ps(from), _mm_loadu_ps(from.add(4))));
    }
    #[inline(always)]
    unsafe fn prefetch(address: *const f32) {
        _mm_prefetch::<_MM_HINT_T1>(address.cast());
    }
    #[inline(always)]
    unsafe fn add(self, other: Self) -> Self {
        Self(_mm256_add_ps(self.0, other.0))
    }
    #[inline(always)]
    unsafe fn sub(self, other: Self) -> Self {
        Self(_mm256_sub_ps(self.0, other.0))
    }
    #[inline(always)]
    unsafe fn mul(self, other: Self) -> Self {
        Self(_mm256_mul_ps(self.0, other.0))
    }
    #[inline(always)]
    unsafe fn div(self, other: Self) -> Self {
        Self(_mm256_div_ps(self.0, other.0))
    }
    #[inline(always)]
    unsafe fn at_least(self, low: Self) -> Self {
        Self(_mm256_max_ps(low.0, self.0))
    }
    #[inline(always)]
    unsafe fn at_most(self, high: Self) -> Self {
        Self(_mm256_min_ps(high.0, self.0))
    }
    #[inline(always)]
    unsafe fn add_product(self, left: Self, right: Self) -> Self {
        Self(_mm256_fmadd_ps(left.0, right.0, self.0))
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
        Self(_mm256_castsi256_ps(_mm256_slli_epi32::<23>(_mm256_castps_si256(self.0))))
    }
    #[inline(always)]
    unsafe fn transpose(square: &mut [Self; MAX_LANES]) {
        for half in [0, 4] {
            for _ in 0..2 {
                let (a, b, c, d) =
                    (square[half].0, square[half + 1].0, square[half + 2].0, square[half + 3].0);
                square[half] = Self(_mm256_unpacklo_ps(a, c));
                square[half + 1] = Self(_mm256_unpackhi_ps(a, c));
                square[half + 2] = Self(_mm256_unpacklo_ps(b, d));
                square[half + 3] = Self(_mm256_unpackhi_ps(b, d));
            }
        }
        for row in 0..4 {
            let (top, bottom) = (square[row].0, square[row + 4].0);
            square[row] = Self(_mm256_permute2f128_ps::<0x20>(top, bottom));
            square[row + 4] = Self(_mm256_permute2f128_ps::<0x31>(top, bottom));
        }
    }
}
