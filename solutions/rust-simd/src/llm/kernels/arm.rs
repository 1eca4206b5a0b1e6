//! NEON and SVE, with `bfmmla`, `bfdot`, `smmla` and `sdot` where the CPU has them.
#![allow(unsafe_op_in_unsafe_fn, reason = "each body is the operation that its trait's contract covers")]

use std::arch::aarch64::*;
use std::arch::asm;

use lanebench_ops::BLOCK;

use super::codes::{ByteDot, Codes, FloatDot, Widened};
use super::products::dotted;
use super::{BIAS, Dots, Form, Kernels, Method, Tile, TileFn};
use crate::isa::neon::Neon;
use crate::isa::sve;
use crate::kernels::lanes::Lanes;
use crate::llm::layout::Layout;

const NEON_METHODS: [Method; 4] =
    [matrices::<false, 16>(), matrices::<false, 8>(), matrices::<false, 4>(), dotted::<Sdot>()];

/// The table of `rust-sve`. Its matrix products are SVE, and what works along rows is shared with NEON.
pub const SVE_KERNELS: Kernels = Kernels {
    narrow: &[
        matrices::<true, 16>(),
        matrices::<true, 8>(),
        // Without SVE2's bit inserts a nibble takes twice as long to widen, which a few tokens do not repay.
        Method { least_rows: 5, ..matrices::<true, 4>() },
        NEON_METHODS[2],
        NEON_METHODS[3],
    ],
    ..Neon::KERNELS
};

/// The bits of each word that are in `mask`, among the other bits of `base`.
#[inline(always)]
unsafe fn under(mut words: uint8x16_t, mask: u32, base: u32) -> uint8x16_t {
    asm!(
        "bif {0:v}.16b, {1:v}.16b, {2:v}.16b",
        inout(vreg) words, in(vreg) vdupq_n_u32(base), in(vreg) vdupq_n_u32(mask),
        options(pure, nomem, nostack, preserves_flags),
    );
    words
}

/// The field of `bits` at `shift` in each word, less `offset`. Under the bits of a power of two it is a float
/// already, and a conversion would take twice as long.
#[inline(always)]
unsafe fn field(words: *const u8, shift: usize, bits: usize, offset: f32) -> Neon {
    let (words, shift) = (vld1q_u8(words.add(shift / 8)), shift % 8);
    let (base, mask) = ((1u32 << (23 - shift)) as f32, ((1u32 << bits) - 1) << shift);
    Neon(vreinterpretq_f32_u8(under(words, mask, base.to_bits()))).sub(Neon::splat(base + offset))
}

impl Codes for Neon {
    const REGISTERS: usize = 32;
    const KERNELS: Kernels = Kernels::portable::<Self>(
        &NEON_METHODS,
        &[
            Dots::halves::<Bfdot>(8),
            Dots::halves::<Widened<Self>>(2),
            Dots::bytes::<Sdot>(2),
            Dots::nibbles::<Bfdot>(2),
        ],
    );

    #[inline(always)]
    unsafe fn load_bf16(from: *const u8) -> Self {
        Self(vreinterpretq_f32_u32(vshll_n_u16::<16>(vreinterpret_u16_u8(vld1_u8(from)))))
    }
    #[inline(always)]
    unsafe fn load_f16(from: *const u8) -> Self {
        let wide;
        asm!("fcvtl {:v}.4s, {:v}.4h", lateout(vreg) wide, in(vreg) vld1_u8(from), options(pure, nomem, nostack, preserves_flags));
        Self(wide)
    }
    #[inline(always)]
    unsafe fn half(self, index: usize) -> Self {
        let words = vreinterpretq_u32_f32(self.0);
        Self(vreinterpretq_f32_u32(match index {
            0 => vshlq_n_u32::<16>(words),
            _ => vandq_u32(words, vdupq_n_u32(!0xffff)),
        }))
    }
    #[inline(always)]
    unsafe fn byte(words: *const u8, index: usize) -> Self {
        field(words, 8 * index, 8, 128.0)
    }
    #[inline(always)]
    unsafe fn nibble(words: *const u8, index: usize) -> Self {
        field(words, 4 * index, 4, 0.0)
    }
    #[inline(always)]
    unsafe fn flip_bytes(self) -> Self {
        Self(vreinterpretq_f32_u8(veorq_u8(vreinterpretq_u8_f32(self.0), vdupq_n_u8(0x80))))
    }
    #[inline(always)]
    unsafe fn sum(self) -> f32 {
        vaddvq_f32(self.0)
    }
    #[inline(always)]
    unsafe fn largest(self) -> f32 {
        vmaxvq_f32(self.0)
    }
}

struct Sdot;

impl ByteDot for Sdot {
    type Lanes = Neon;
    type Weights = Neon;
    const NAME: &'static str = "sdot";
    const FEATURES: &'static [&'static str] = &["dotprod"];
    const FORM: Form = Form::Blocks { wide: false, unsigned: false };

    #[inline(always)]
    unsafe fn enabled(body: impl FnOnce()) {
        body();
    }
    #[inline(always)]
    unsafe fn weights(words: Neon) -> Neon {
        words
    }
    #[inline(always)]
    unsafe fn add(mut sums: Neon, weights: Neon, token: *const u8) -> Neon {
        asm!(
            ".arch_extension dotprod",
            "sdot {0:v}.4s, {1:v}.16b, {2:v}.4b[0]",
            inout(vreg) sums.0, in(vreg) weights.0, in(vreg) *token.cast::<f32>(),
            options(pure, nomem, nostack, preserves_flags),
        );
        sums
    }
    #[inline(always)]
    unsafe fn add_lanes(mut sums: Neon, weights: Neon, codes: Neon) -> Neon {
        asm!(
            ".arch_extension dotprod",
            "sdot {0:v}.4s, {1:v}.16b, {2:v}.16b",
            inout(vreg) sums.0, in(vreg) weights.0, in(vreg) codes.0,
            options(pure, nomem, nostack, preserves_flags),
        );
        sums
    }
}

struct Bfdot;

impl FloatDot for Bfdot {
    type Lanes = Neon;
    const NAME: &'static str = "bfdot";
    const FEATURES: &'static [&'static str] = &["bf16"];
    const FORM: Form = Form::Halves;
    const HAS_NIBBLE_OFFSET: bool = true;

    /// Under the bits of 128, a nibble is a bf16 already.
    #[inline(always)]
    unsafe fn weights<const BITS: usize>(words: *const u8, index: usize) -> Neon {
        if BITS == 16 {
            return Neon::load(words.cast());
        }
        let low = vshlq_u16(vreinterpretq_u16_u8(vld1q_u8(words)), vdupq_n_s16(-4 * index as i16));
        Neon(vreinterpretq_f32_u8(under(vreinterpretq_u8_u16(low), 0x000f_000f, 0x4300_4300)))
    }
    #[inline(always)]
    unsafe fn add_lanes(mut sums: Neon, left: Neon, right: Neon) -> Neon {
        asm!(
            ".arch_extension bf16",
            "bfdot {0:v}.4s, {1:v}.8h, {2:v}.8h",
            inout(vreg) sums.0, in(vreg) left.0, in(vreg) right.0,
            options(pure, nomem, nostack, preserves_flags),
        );
        sums
    }
}

/// The method that multiplies weights of `BITS` by `bfmmla` or `smmla`.
const fn matrices<const SVE: bool, const BITS: usize>() -> Method {
    macro_rules! tiles {
        ($($rows:literal)*) => { &[$(tile::<SVE, BITS, $rows>),*] };
    }
    let tiles: &[TileFn] = tiles!(1 2 3 4 5 6 7 8 9 10 11 12);
    Method {
        name: [["bfmmla", "smmla"], ["SVE bfmmla", "SVE smmla"]][SVE as usize][(BITS == 8) as usize],
        features: if BITS == 8 { &["i8mm"] } else { &["bf16"] },
        bits: BITS,
        form: Form::Pairs,
        least_rows: 0,
        columns: || {
            // SAFETY: only the table of `rust-sve` has a method with `SVE`.
            let lanes = if SVE { unsafe { sve::lanes() } } else { Neon::COUNT };
            if BITS == 16 { 2 * lanes } else { lanes }
        },
        // Widening nibbles takes the registers of one pair.
        tiles: tiles.split_at(if BITS == 4 { 10 } else { 12 }).0,
        transpose,
        widen: None,
    }
}

unsafe fn tile<const SVE: bool, const BITS: usize, const ROWS: usize>(tile: &Tile) {
    static BIASES: [f32; 4] = [BIAS; 4];
    asm!(
        include_str!("matrix.s"),
        SVE = const SVE as u8,
        BITS = const BITS,
        ROWS = const ROWS,
        PAIRS = const ROWS.div_ceil(2),
        tokens = inout(reg) tile.tokens => _,
        panel = inout(reg) tile.panel => _,
        steps = inout(reg) tile.depth / if BITS == 16 { 4 } else { BLOCK } => _,
        out = inout(reg) tile.out => _,
        stride = in(reg) tile.stride,
        before = inout(reg) &BIASES => _,
        after = out(reg) _,
        scales = out(reg) _,
        first = out(reg) _,
        second = out(reg) _,
        out("p0") _,
        out("v0") _, out("v1") _, out("v2") _, out("v3") _, out("v4") _, out("v5") _, out("v6") _, out("v7") _,
        out("v8") _, out("v9") _, out("v10") _, out("v11") _, out("v12") _, out("v13") _, out("v14") _,
        out("v15") _, out("v16") _, out("v17") _, out("v18") _, out("v19") _, out("v20") _, out("v21") _,
        out("v22") _, out("v23") _, out("v24") _, out("v25") _, out("v26") _, out("v27") _, out("v28") _,
        out("v29") _, out("v30") _, out("v31") _,
        options(nostack),
    );
}

/// Gives each column eight bytes at a time.
unsafe fn transpose(layout: &Layout, rows: *const u8, stride: usize, panel: *mut u8) {
    let (layout, granules) = (*layout, layout.granules());
    for column in (0..layout.columns).step_by(4) {
        for granule in (0..granules).step_by(2) {
            let [a, b, c, d] = [0, 1, 2, 3]
                .map(|row| vreinterpretq_u64_u8(vld1q_u8(rows.add((column + row) * stride + 8 * granule))));
            // Two granules are never in different blocks.
            let to = panel.add(layout.offset(granule) + 8 * column).cast::<u64>();
            vst1q_u64(to, vzip1q_u64(a, b));
            vst1q_u64(to.add(2), vzip1q_u64(c, d));
            if granule + 1 < granules {
                vst1q_u64(to.add(layout.columns), vzip2q_u64(a, b));
                vst1q_u64(to.add(layout.columns + 2), vzip2q_u64(c, d));
            }
        }
    }
}
