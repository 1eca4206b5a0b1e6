//! NEON and SVE, with `bfmmla`, `bfdot`, `smmla` and `sdot` where the CPU has them.
#![allow(unsafe_op_in_unsafe_fn, reason = "each body is one call's worth of assembly or intrinsics")]

use std::arch::aarch64::*;

use lanebench_ops::BLOCK;

use super::products::dotted;
use super::{BIAS, Dots, Form, Kernels, Layout, Method, Tile, TileFn};
use crate::vector::neon::Neon;
use crate::vector::neon_dots::{Bfdot, Sdot};
use crate::vector::{Lanes, Widened, sve};

const NEON_METHODS: [Method; 4] =
    [matrices::<false, 16>(), matrices::<false, 8>(), matrices::<false, 4>(), dotted::<Sdot>()];

/// The table of `rust-neon`.
pub const NEON_KERNELS: Kernels = Kernels::portable::<Neon>(
    &NEON_METHODS,
    &[
        Dots::halves::<Bfdot>(8),
        Dots::halves::<Widened<Neon>>(2),
        Dots::bytes::<Sdot>(2),
        Dots::nibbles::<Bfdot>(2),
    ],
);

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
    ..NEON_KERNELS
};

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
    kernel_asm!(
        "matrix.s", sve = SVE, all_registers,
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
    );
}

/// Gives each column eight bytes at a time.
unsafe fn transpose(layout: &Layout, rows: *const u8, stride: usize, panel: *mut u8) {
    let layout = *layout;
    let granules = layout.granules();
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
