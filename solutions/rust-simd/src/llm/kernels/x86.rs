//! AVX2 and AVX-512, with VNNI and bf16 where the CPU has them.
#![allow(unsafe_op_in_unsafe_fn, reason = "each body is the operation that its trait's contract covers")]

use std::arch::x86_64::*;
use std::sync::LazyLock;

use super::codes::{ByteDot, Codes, FloatDot, Widened};
use super::products::{dotted, in_registers};
use super::{Dots, Form, Kernels};
use crate::isa::avx2::Avx2;
use crate::isa::avx512::Avx512;
use crate::kernels::lanes::Lanes;

/// The float 2^23, whose lowest bits count in ones.
const WHOLE: i32 = 0x4b00_0000;
const UPPER_HALF: i32 = !0xffff;
const TOP_BITS: i8 = i8::MIN;

/// On Zen 5, prefetching across pages costs a third of the bandwidth. The vendor's name starts with these letters.
static IS_AMD: LazyLock<bool> = LazyLock::new(|| __cpuid(0).ebx.to_le_bytes() == *b"Auth");

impl Codes for Avx2 {
    const REGISTERS: usize = 16;
    const KERNELS: Kernels = Kernels::portable::<Self>(
        &[dotted::<AvxVnni>(), dotted::<Madd>()],
        &[Dots::halves::<Widened<Self>>(24), Dots::bytes::<AvxVnni>(3), Dots::bytes::<Madd>(2)],
    );

    #[inline(always)]
    fn prefetches_in_order() -> bool {
        *IS_AMD
    }
    #[inline(always)]
    unsafe fn prefetch_near(address: *const u8) {
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[inline(always)]
    unsafe fn load_bf16(from: *const u8) -> Self {
        Self(_mm256_castsi256_ps(_mm256_cvtepu16_epi32(_mm_loadu_si128(from.cast())))).half(0)
    }
    #[inline(always)]
    unsafe fn load_f16(from: *const u8) -> Self {
        Self(_mm256_cvtph_ps(_mm_loadu_si128(from.cast())))
    }
    #[inline(always)]
    unsafe fn half(self, index: usize) -> Self {
        let words = _mm256_castps_si256(self.0);
        Self(_mm256_castsi256_ps(match index {
            0 => _mm256_slli_epi32::<16>(words),
            _ => _mm256_and_si256(words, _mm256_set1_epi32(UPPER_HALF)),
        }))
    }
    #[inline(always)]
    unsafe fn byte(words: *const u8, index: usize) -> Self {
        let bytes = _mm256_and_si256(_mm256_loadu_si256(words.add(index).cast()), _mm256_set1_epi32(255));
        Self(_mm256_cvtepi32_ps(_mm256_sub_epi32(bytes, _mm256_set1_epi32(128))))
    }
    #[inline(always)]
    unsafe fn nibble(words: *const u8, index: usize) -> Self {
        let bytes = _mm256_loadu_si256(words.add(index / 2).cast());
        let low = if index.is_multiple_of(2) { bytes } else { _mm256_srli_epi32::<4>(bytes) };
        Self(_mm256_cvtepi32_ps(_mm256_and_si256(low, _mm256_set1_epi32(15))))
    }
    #[inline(always)]
    unsafe fn flip_bytes(self) -> Self {
        Self(_mm256_xor_ps(self.0, _mm256_castsi256_ps(_mm256_set1_epi8(TOP_BITS))))
    }
    #[inline(always)]
    unsafe fn sum(self) -> f32 {
        let four = _mm_add_ps(_mm256_castps256_ps128(self.0), _mm256_extractf128_ps::<1>(self.0));
        let two = _mm_add_ps(four, _mm_movehl_ps(four, four));
        _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)))
    }
    #[inline(always)]
    unsafe fn largest(self) -> f32 {
        let four = _mm_max_ps(_mm256_castps256_ps128(self.0), _mm256_extractf128_ps::<1>(self.0));
        let two = _mm_max_ps(four, _mm_movehl_ps(four, four));
        _mm_cvtss_f32(_mm_max_ss(two, _mm_movehdup_ps(two)))
    }
}

impl Codes for Avx512 {
    const REGISTERS: usize = 32;
    const KERNELS: Kernels = Kernels::portable::<Self>(
        &[in_registers::<Bf16, 16>(), in_registers::<Bf16, 4>(), dotted::<Vnni>(), dotted::<Madd>()],
        &[
            Dots::halves::<Bf16>(48),
            Dots::halves::<Widened<Self>>(24),
            Dots::bytes::<Vnni>(4),
            Dots::bytes::<Madd>(2),
            Dots::nibbles::<Bf16>(3),
        ],
    );

    #[inline(always)]
    fn prefetches_in_order() -> bool {
        Avx2::prefetches_in_order()
    }
    #[inline(always)]
    unsafe fn prefetch_near(address: *const u8) {
        Avx2::prefetch_near(address);
    }
    #[inline(always)]
    unsafe fn load_bf16(from: *const u8) -> Self {
        Self(_mm512_castsi512_ps(_mm512_cvtepu16_epi32(_mm256_loadu_si256(from.cast())))).half(0)
    }
    #[inline(always)]
    unsafe fn load_f16(from: *const u8) -> Self {
        Self(_mm512_cvtph_ps(_mm256_loadu_si256(from.cast())))
    }
    #[inline(always)]
    unsafe fn half(self, index: usize) -> Self {
        let words = _mm512_castps_si512(self.0);
        Self(_mm512_castsi512_ps(match index {
            0 => _mm512_slli_epi32::<16>(words),
            _ => _mm512_and_si512(words, _mm512_set1_epi32(UPPER_HALF)),
        }))
    }
    #[inline(always)]
    unsafe fn byte(words: *const u8, index: usize) -> Self {
        let low = _mm512_srlv_epi32(_mm512_loadu_si512(words.cast()), _mm512_set1_epi32(8 * index as i32));
        // low & 255 | WHOLE
        let whole = _mm512_ternarylogic_epi32::<0xea>(low, _mm512_set1_epi32(255), _mm512_set1_epi32(WHOLE));
        Self(_mm512_castsi512_ps(whole)).sub(Self::splat(f32::from_bits(WHOLE as u32 + 128)))
    }
    #[inline(always)]
    unsafe fn nibble(words: *const u8, index: usize) -> Self {
        let low = _mm512_srlv_epi32(_mm512_loadu_si512(words.cast()), _mm512_set1_epi32(4 * index as i32));
        // The permutation reads only the low four bits of each index.
        let table = _mm512_setr_ps(0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.);
        Self(_mm512_permutexvar_ps(low, table))
    }
    #[inline(always)]
    unsafe fn repeat(from: *const f32, times: usize) -> Self {
        let indices: [u32; 16] = std::array::from_fn(|lane| (lane / times) as u32);
        Self(_mm512_permutexvar_ps(
            _mm512_loadu_si512(indices.as_ptr().cast()),
            _mm512_castps128_ps512(_mm_loadu_ps(from)),
        ))
    }
    #[inline(always)]
    unsafe fn flip_bytes(self) -> Self {
        Self(_mm512_castsi512_ps(_mm512_xor_si512(_mm512_castps_si512(self.0), _mm512_set1_epi8(TOP_BITS))))
    }
    #[inline(always)]
    unsafe fn sum(self) -> f32 {
        _mm512_reduce_add_ps(self.0)
    }
    #[inline(always)]
    unsafe fn largest(self) -> f32 {
        _mm512_reduce_max_ps(self.0)
    }
}

/// 16-bit products, since `vpmaddubsw` saturates on codes of the full range.
struct Madd;

impl ByteDot for Madd {
    type Lanes = Avx2;
    type Weights = [__m256i; 2];
    const NAME: &'static str = "vpmaddwd";
    const FEATURES: &'static [&'static str] = &["f16c"];
    const FORM: Form = Form::Blocks { wide: true, unsigned: true };

    #[inline(always)]
    unsafe fn enabled(body: impl FnOnce()) {
        Avx2::enabled(body);
    }
    #[inline(always)]
    unsafe fn weights(words: Avx2) -> Self::Weights {
        let words = _mm256_castps_si256(words.0);
        [_mm256_and_si256(words, _mm256_set1_epi16(255)), _mm256_srli_epi16::<8>(words)]
    }
    #[inline(always)]
    unsafe fn add(sums: Avx2, [even, odd]: Self::Weights, token: *const u8) -> Avx2 {
        let even = _mm256_madd_epi16(even, _mm256_set1_epi32(*token.cast::<i32>()));
        let odd = _mm256_madd_epi16(odd, _mm256_set1_epi32(*token.cast::<i32>().add(1)));
        Avx2(_mm256_castsi256_ps(_mm256_add_epi32(_mm256_castps_si256(sums.0), _mm256_add_epi32(even, odd))))
    }
    #[inline(always)]
    unsafe fn add_lanes(sums: Avx2, weights: Avx2, codes: Avx2) -> Avx2 {
        let ([even, odd], codes) = (Self::weights(weights.flip_bytes()), _mm256_castps_si256(codes.0));
        let even = _mm256_madd_epi16(even, _mm256_srai_epi16::<8>(_mm256_slli_epi16::<8>(codes)));
        let odd = _mm256_madd_epi16(odd, _mm256_srai_epi16::<8>(codes));
        Avx2(_mm256_castsi256_ps(_mm256_add_epi32(_mm256_castps_si256(sums.0), _mm256_add_epi32(even, odd))))
    }
}

/// `vpdpbusd` at one width.
macro_rules! vnni {
    ($name:ident, $lanes:ident, $feature:literal, $enable:literal, $dot:ident, $to_bits:ident, $from_bits:ident) => {
        struct $name;

        impl ByteDot for $name {
            type Lanes = $lanes;
            type Weights = $lanes;
            const NAME: &'static str = "vpdpbusd";
            const FEATURES: &'static [&'static str] = &[$feature];
            const FORM: Form = Form::Blocks { wide: false, unsigned: true };

            #[inline]
            #[target_feature(enable = $enable)]
            unsafe fn enabled(body: impl FnOnce()) {
                body();
            }
            #[inline(always)]
            unsafe fn weights(words: $lanes) -> $lanes {
                words
            }
            #[inline(always)]
            unsafe fn add(sums: $lanes, weights: $lanes, token: *const u8) -> $lanes {
                let codes = $lanes::splat(*token.cast());
                $lanes($from_bits($dot($to_bits(sums.0), $to_bits(weights.0), $to_bits(codes.0))))
            }
            #[inline(always)]
            unsafe fn add_lanes(sums: $lanes, weights: $lanes, codes: $lanes) -> $lanes {
                $lanes($from_bits($dot(
                    $to_bits(sums.0),
                    $to_bits(weights.flip_bytes().0),
                    $to_bits(codes.0),
                )))
            }
        }
    };
}

vnni!(
    AvxVnni,
    Avx2,
    "avxvnni",
    "avx2,fma,f16c,avxvnni",
    _mm256_dpbusd_avx_epi32,
    _mm256_castps_si256,
    _mm256_castsi256_ps
);
vnni!(
    Vnni,
    Avx512,
    "avx512vnni",
    "avx512f,avx512vl,avx512vnni",
    _mm512_dpbusd_epi32,
    _mm512_castps_si512,
    _mm512_castsi512_ps
);

struct Bf16;

impl FloatDot for Bf16 {
    type Lanes = Avx512;
    const NAME: &'static str = "vdpbf16ps";
    const FEATURES: &'static [&'static str] = &["avx512bw", "avx512bf16"];
    const FORM: Form = Form::Halves;

    #[inline]
    #[target_feature(enable = "avx512f,avx512vl,avx512bw,avx512bf16")]
    unsafe fn enabled(body: impl FnOnce()) {
        body();
    }
    #[inline(always)]
    unsafe fn weights<const BITS: usize>(words: *const u8, index: usize) -> Avx512 {
        if BITS == 16 {
            return Avx512::load(words.cast());
        }
        // The permutation reads five bits of each index, so the table is there twice.
        let table: [u16; 32] = std::array::from_fn(|code| (((code % 16) as f32).to_bits() >> 16) as u16);
        let low = _mm512_srlv_epi32(_mm512_loadu_si512(words.cast()), _mm512_set1_epi32(4 * index as i32));
        Avx512(_mm512_castsi512_ps(_mm512_permutexvar_epi16(low, _mm512_loadu_si512(table.as_ptr().cast()))))
    }
    #[inline(always)]
    unsafe fn add_lanes(sums: Avx512, weights: Avx512, values: Avx512) -> Avx512 {
        let pairs = std::mem::transmute::<__m512, __m512bh>;
        Avx512(_mm512_dpbf16_ps(sums.0, pairs(weights.0), pairs(values.0)))
    }
}
