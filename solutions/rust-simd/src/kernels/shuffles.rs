//! Operations across lanes, which stencils and dot products need beyond [`Lanes`].

use super::lanes::Lanes;

/// More of one register of `f32` lanes.
///
/// # Safety
/// As for [`Lanes`].
#[allow(clippy::missing_safety_doc, reason = "one contract, on the trait, covers every method")]
pub trait Shuffles: Lanes {
    /// A choice of lanes.
    type Mask: Copy;
    /// The number of such registers.
    const REGISTERS: usize = 32;
    /// Whether masking a load costs nothing, so that it is not worth a branch.
    const MASKS_ARE_FREE: bool = false;

    /// The lanes whose bits are set.
    unsafe fn mask(bits: u16) -> Self::Mask;
    /// `self` in the lanes of `mask`, and `other` elsewhere.
    unsafe fn or_else(self, mask: Self::Mask, other: Self) -> Self;
    /// The even lanes of `self`, and then those of `next`.
    unsafe fn evens(self, next: Self) -> Self;
    /// The sum of each vector's lanes.
    unsafe fn totals(vectors: [Self; 4]) -> [f32; 4];
}

#[cfg(target_arch = "aarch64")]
#[allow(unsafe_op_in_unsafe_fn, reason = "each body is the operation that the trait's contract covers")]
mod arm {
    use std::arch::aarch64::*;

    use crate::isa::neon::Neon;

    impl super::Shuffles for Neon {
        type Mask = uint32x4_t;

        #[inline(always)]
        unsafe fn mask(bits: u16) -> uint32x4_t {
            vtstq_u32(vdupq_n_u32(bits.into()), vld1q_u32([1, 2, 4, 8].as_ptr()))
        }
        #[inline(always)]
        unsafe fn or_else(self, mask: uint32x4_t, other: Self) -> Self {
            Self(vbslq_f32(mask, self.0, other.0))
        }
        #[inline(always)]
        unsafe fn evens(self, next: Self) -> Self {
            Self(vuzp1q_f32(self.0, next.0))
        }
        #[inline(always)]
        unsafe fn totals([a, b, c, d]: [Self; 4]) -> [f32; 4] {
            std::mem::transmute(vpaddq_f32(vpaddq_f32(a.0, b.0), vpaddq_f32(c.0, d.0)))
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_op_in_unsafe_fn, reason = "each body is the operation that the trait's contract covers")]
mod x86 {
    use std::arch::x86_64::*;

    use super::Shuffles;
    use crate::isa::avx2::Avx2;
    use crate::isa::avx512::Avx512;

    impl Shuffles for Avx2 {
        type Mask = __m256;
        const REGISTERS: usize = 16;

        #[inline(always)]
        unsafe fn mask(bits: u16) -> __m256 {
            let lanes = _mm256_setr_epi32(1, 2, 4, 8, 16, 32, 64, 128);
            _mm256_castsi256_ps(_mm256_cmpeq_epi32(
                _mm256_and_si256(_mm256_set1_epi32(bits.into()), lanes),
                lanes,
            ))
        }
        #[inline(always)]
        unsafe fn or_else(self, mask: __m256, other: Self) -> Self {
            Self(_mm256_blendv_ps(other.0, self.0, mask))
        }
        #[inline(always)]
        unsafe fn evens(self, next: Self) -> Self {
            let by_half = _mm256_castps_pd(_mm256_shuffle_ps::<0x88>(self.0, next.0));
            Self(_mm256_castpd_ps(_mm256_permute4x64_pd::<0xd8>(by_half)))
        }
        #[inline(always)]
        unsafe fn totals([a, b, c, d]: [Self; 4]) -> [f32; 4] {
            let ab = _mm256_add_ps(_mm256_unpacklo_ps(a.0, b.0), _mm256_unpackhi_ps(a.0, b.0));
            let cd = _mm256_add_ps(_mm256_unpacklo_ps(c.0, d.0), _mm256_unpackhi_ps(c.0, d.0));
            let halves = _mm256_add_ps(_mm256_shuffle_ps::<0x44>(ab, cd), _mm256_shuffle_ps::<0xee>(ab, cd));
            std::mem::transmute(_mm_add_ps(
                _mm256_castps256_ps128(halves),
                _mm256_extractf128_ps::<1>(halves),
            ))
        }
    }

    impl Shuffles for Avx512 {
        type Mask = __mmask16;
        const MASKS_ARE_FREE: bool = true;

        #[inline(always)]
        unsafe fn mask(bits: u16) -> __mmask16 {
            bits
        }
        #[inline(always)]
        unsafe fn or_else(self, mask: __mmask16, other: Self) -> Self {
            Self(_mm512_mask_blend_ps(mask, other.0, self.0))
        }
        #[inline(always)]
        unsafe fn evens(self, next: Self) -> Self {
            let lanes = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
            Self(_mm512_permutex2var_ps(self.0, lanes, next.0))
        }
        #[inline(always)]
        unsafe fn totals([a, b, c, d]: [Self; 4]) -> [f32; 4] {
            let ab = _mm512_add_ps(_mm512_unpacklo_ps(a.0, b.0), _mm512_unpackhi_ps(a.0, b.0));
            let cd = _mm512_add_ps(_mm512_unpacklo_ps(c.0, d.0), _mm512_unpackhi_ps(c.0, d.0));
            let quarters =
                _mm512_add_ps(_mm512_shuffle_ps::<0x44>(ab, cd), _mm512_shuffle_ps::<0xee>(ab, cd));
            let upper = _mm256_castpd_ps(_mm512_extractf64x4_pd::<1>(_mm512_castps_pd(quarters)));
            let halves = _mm256_add_ps(_mm512_castps512_ps256(quarters), upper);
            std::mem::transmute(_mm_add_ps(
                _mm256_castps256_ps128(halves),
                _mm256_extractf128_ps::<1>(halves),
            ))
        }
    }
}
