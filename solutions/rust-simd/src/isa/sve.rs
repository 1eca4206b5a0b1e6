//! SVE at any vector length, in assembly, since stable Rust has no intrinsics for it.
//!
//! The matrix kernel and the Winograd transforms are SVE, and need nothing from SVE2. Copies,
//! transposes and the curved activations are shared with NEON.

use std::arch::asm;
use std::mem::offset_of;

use super::neon::{NEOVERSE, Neon};
use super::{Core, Isa};
use crate::kernels::lanes::Lanes;
use crate::kernels::tile::{MicroKernel, Operands, Tile, Tiles};
use crate::kernels::transform;

/// The kernels of `rust-sve`.
pub const ISA: Isa = Isa {
    transform: transform::sve,
    core: |lanes| match lanes {
        Neon::COUNT => NEOVERSE,
        _ => Core { arithmetic: 2.0, loads: 2.0, ..NEOVERSE },
    },
    ..Isa::portable::<Neon>("rust-sve", &["sve"], Tiles::of::<Sve>(), |_| NEOVERSE)
};

/// The number of `f32` lanes in a vector.
///
/// # Safety
/// The CPU must have SVE.
#[inline(always)]
pub unsafe fn lanes() -> usize {
    let lanes;
    // SAFETY: the caller vouches for SVE, and the instruction only reads the vector length.
    unsafe {
        asm!(".arch_extension sve", "cntw {}", out(reg) lanes, options(pure, nomem, nostack, preserves_flags));
    }
    lanes
}

/// Defines `\s` as `.s`, since the assembler would take the dot of `z\v.s` as part of the name `v`.
macro_rules! with_suffix {
    ($($line:expr),+ $(,)?) => {
        concat!(".irp s, .s\n", $($line, "\n",)+ ".endr")
    };
}

/// Repeats its lines for each row `\r` of the tile.
macro_rules! each_row {
    ($($line:expr),+ $(,)?) => {
        concat!(".irp r, 0,1,2,3,4,5\n.if \\r < {R}\n", $($line, "\n",)+ ".endif\n.endr")
    };
}

/// Repeats its lines for each vector `\v` of a row. Only the last vector, under `p1`, may be short;
/// the others are under `p0`. `p\p` is the right one.
macro_rules! each_vector {
    ($($line:expr),+ $(,)?) => {
        concat!(
            ".irp v, 0,1,2,3\n.irp p, 0,1\n.if (\\v < {V}) && (\\p == (\\v + 1) / {V})\n",
            $($line, "\n",)+
            ".endif\n.endr\n.endr"
        )
    };
}

/// Repeats its lines for each accumulator `z\sum` of row `\r`.
macro_rules! each_sum {
    ($($line:expr),+ $(,)?) => {
        each_vector!(
            ".irp sum, 8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
            ".if \\sum == 31 - {V} * \\r - \\v",
            with_suffix!($($line),+),
            ".endif\n.endr"
        )
    };
}

/// The tile in assembly. `z0` to `z3` hold `b`, `z4` an element of `a`, and `x0` to `x5` the rows of `a`.
macro_rules! tile {
    ($tile:ident, $($clobber:tt)*) => {
        asm!(
            ".arch_extension sve",
            "ptrue p0.s",
            "whilelo p1.s, xzr, {at}",
            "ldrb {at:w}, [{operands}, #{RESUME}]",
            "cbnz {at:w}, 3f",
            "cbnz {bias}, 2f",
            each_row!(each_sum!("mov z\\sum\\s, #0")),
            "b 4f",
            "2:",
            each_row!(each_sum!("ld1rw z\\sum\\s, p0/z, [{bias}, #4 * \\r]")),
            "b 4f",
            "3:",
            each_row!(
                "ldr {at:w}, [{rows}, #8 * \\r + 4]",
                "add {at}, {c}, {at}, lsl #2",
                each_sum!("ld1w z\\sum\\s, p\\p/z, [{at}, #\\v, mul vl]"),
            ),
            "4: cmp {term}, {terms_end}",
            "b.eq 7f",
            each_row!("ldr w\\r, [{rows}, #8 * \\r]"),
            "ldr {at}, [{operands}]",
            each_row!("add x\\r, {at}, x\\r, lsl #2"),
            "5: ldp {at:w}, {b:w}, [{term}], #8",
            "add {b}, {first_b}, {b}, lsl #2",
            "mov {left}, {run}",
            "6:",
            each_vector!(with_suffix!("ld1w z\\v\\s, p\\p/z, [{b}, #\\v, mul vl]")),
            "prfm pldl2keep, [{b}, {ahead}]",
            each_row!(
                "add {bias}, x\\r, {at}, lsl #2",
                "ld1rw z4.s, p0/z, [{bias}]",
                each_sum!("fmla z\\sum\\s, p0/m, z\\v\\s, z4.s"),
            ),
            "add {at}, {at}, {a_step}",
            "add {b}, {b}, {b_step}, lsl #2",
            "subs {left}, {left}, #1",
            "b.ne 6b",
            "cmp {term}, {terms_end}",
            "b.ne 5b",
            "7: ldrb {at:w}, [{operands}, #{CLAMP}]",
            "cbz {at:w}, 8f",
            "ld1rw z0.s, p0/z, [{operands}, #{BOUNDS}]",
            "ld1rw z1.s, p0/z, [{operands}, #{BOUNDS} + 4]",
            each_row!(each_sum!(
                "fmax z\\sum\\s, p0/m, z\\sum\\s, z0.s",
                "fmin z\\sum\\s, p0/m, z\\sum\\s, z1.s",
            )),
            "8:",
            each_row!(
                "ldr {at:w}, [{rows}, #8 * \\r + 4]",
                "add {at}, {c}, {at}, lsl #2",
                each_sum!("st1w z\\sum\\s, p\\p, [{at}, #\\v, mul vl]"),
            ),
            R = const R,
            V = const V,
            RESUME = const offset_of!(Operands, resume),
            CLAMP = const offset_of!(Operands, clamp),
            BOUNDS = const offset_of!(Operands, bounds),
            operands = in(reg) $tile.operands,
            rows = in(reg) $tile.rows,
            term = inout(reg) $tile.strip.terms.as_ptr() => _,
            terms_end = in(reg) $tile.strip.terms.as_ptr_range().end,
            first_b = in(reg) $tile.operands.b.wrapping_add($tile.column),
            c = in(reg) $tile.operands.c.wrapping_add($tile.column),
            run = in(reg) $tile.operands.run,
            a_step = in(reg) $tile.strip.a_step,
            b_step = in(reg) $tile.strip.b_step,
            ahead = in(reg) $tile.ahead * size_of::<f32>(),
            bias = inout(reg) $tile.bias => _,
            at = inout(reg) $tile.width - (V - 1) * lanes() => _,
            b = out(reg) _,
            left = out(reg) _,
            out("x0") _, out("x1") _, out("x2") _, out("x3") _, out("x4") _, out("x5") _,
            out("p0") _, out("p1") _,
            out("v0") _, out("v1") _, out("v2") _, out("v3") _, out("v4") _,
            out("v16") _, out("v17") _, out("v18") _, out("v19") _, out("v20") _, out("v21") _,
            out("v22") _, out("v23") _, out("v24") _, out("v25") _, out("v26") _, out("v27") _,
            out("v28") _, out("v29") _, out("v30") _, out("v31") _,
            $($clobber)*
            options(nostack),
        )
    };
}

/// The SVE matrix kernel.
pub struct Sve;

impl MicroKernel for Sve {
    const ROWS: usize = 6;
    const VECTORS: usize = 4;
    type Lanes = Neon;

    #[inline(always)]
    unsafe fn lanes() -> usize {
        // SAFETY: the caller vouches for SVE.
        unsafe { lanes() }
    }

    #[inline(always)]
    unsafe fn tile<const R: usize, const V: usize, const NARROW: bool>(tile: &Tile) {
        const { assert!(offset_of!(Operands, a) == 0) };
        // SAFETY: the caller vouches for SVE and for the tile's elements, and predicates keep every
        // access within its width. Accumulators count down from `z31`, so only tiles of more than
        // sixteen touch `v8` to `v15`, which would otherwise be saved and restored for nothing.
        unsafe {
            if const { R * V <= 16 } {
                tile!(tile,);
            } else {
                tile!(
                    tile,
                    out("v8") _, out("v9") _, out("v10") _, out("v11") _,
                    out("v12") _, out("v13") _, out("v14") _, out("v15") _,
                );
            }
        }
    }
}
