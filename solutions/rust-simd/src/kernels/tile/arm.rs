//! The matrix kernel for NEON and SVE: one assembly loop nest over two spellings of its instructions.
//!
//! Vector registers 0 to 3 hold `b`, 4 holds an element of `a`, and the accumulators count down from 31.
//! `x0` to `x5` point to the rows of `a`. The assembler's `.if` drops what a smaller tile does not have.

use std::arch::asm;
use std::mem::offset_of;

use super::{MicroKernel, Operands, Portable, Strip};
use crate::vector::Lanes;
use crate::vector::neon::Neon;
use crate::vector::sve;

/// Joins lines of assembly, each given as the pieces to concatenate.
macro_rules! lines {
    ($($($piece:expr),+;)*) => { concat!($($($piece,)+ "\n",)*) };
}

/// NEON. A short last vector steps back over its neighbour, to the byte offset `{spare}`.
macro_rules! neon {
    (enter) => { "" };
    (enter_tile) => { lines! {
        "sub {spare}, {end}, {column}";
        "mov {at}, #4 * {V}";
        "cmp {spare}, {at}";
        "csel {spare}, {spare}, {at}, lo";
        "sub {spare}, {spare}, #4";
        "lsl {spare}, {spare}, #2";
    }};
    (next_column) => { "add {column}, {column}, #4 * {V}" };
    (access $op:literal $v:literal $register:literal $base:literal) => { lines! {
        ".if ", $v, " == {V} - 1 && {V} > 1";
        $op, " q", $register, ", [", $base, ", {spare}]";
        ".else";
        $op, " q", $register, ", [", $base, ", #16 * ", $v, "]";
        ".endif";
    }};
    (load $v:literal $register:literal $base:literal) => { neon!(access "ldr" $v $register $base) };
    (store $v:literal $register:literal $base:literal) => { neon!(access "str" $v $register $base) };
    (splat $v:literal $register:literal $base:literal) => { concat!("ld1r {{v", $register, ".4s}}, [", $base, "]") };
    (zero $v:literal $sum:literal) => { concat!("movi v", $sum, ".2d, #0") };
    (factor $r:literal) => { concat!("ldr s4, [x", $r, ", {at}, lsl #2]") };
    (multiply $v:literal $sum:literal) => { concat!("fmul v", $sum, ".4s, v", $v, ".4s, v4.s[0]") };
    (multiply_add $v:literal $sum:literal) => { concat!("fmla v", $sum, ".4s, v", $v, ".4s, v4.s[0]") };
    (clamp $v:literal $sum:literal) => { lines! {
        "fmax v", $sum, ".4s, v", $sum, ".4s, v0.4s";
        "fmin v", $sum, ".4s, v", $sum, ".4s, v1.4s";
    }};
}

/// SVE. The last vector is under `p1`, and may be short; the others are under `p0`.
macro_rules! sve {
    (enter) => { lines! { ".arch_extension sve"; "ptrue p0.s"; } };
    (enter_tile) => { lines! {
        "mov {spare}, {column}";
        ".if {V} > 1";
        "incw {spare}, all, mul #{V} - 1";
        ".endif";
        "whilelo p1.s, {spare}, {end}";
    }};
    (next_column) => { "incw {column}, all, mul #{V}" };
    (access $op:literal $v:literal $register:literal $zeroing:literal $base:literal) => { lines! {
        ".if ", $v, " == {V} - 1";
        $op, " z", $register, ".s, p1", $zeroing, ", [", $base, ", #", $v, ", mul vl]";
        ".else";
        $op, " z", $register, ".s, p0", $zeroing, ", [", $base, ", #", $v, ", mul vl]";
        ".endif";
    }};
    (load $v:literal $register:literal $base:literal) => { sve!(access "ld1w" $v $register "/z" $base) };
    (store $v:literal $register:literal $base:literal) => { sve!(access "st1w" $v $register "" $base) };
    (splat $v:literal $register:literal $base:literal) => { concat!("ld1rw z", $register, ".s, p0/z, [", $base, "]") };
    (zero $v:literal $sum:literal) => { concat!("mov z", $sum, ".s, #0") };
    (factor $r:literal) => { lines! { "add {spare}, x", $r, ", {at}, lsl #2"; sve!(splat 0 4 "{spare}"); } };
    (multiply $v:literal $sum:literal) => { concat!("fmul z", $sum, ".s, z", $v, ".s, z4.s") };
    (multiply_add $v:literal $sum:literal) => { concat!("fmla z", $sum, ".s, p0/m, z", $v, ".s, z4.s") };
    (clamp $v:literal $sum:literal) => { lines! {
        "fmax z", $sum, ".s, p0/m, z", $sum, ".s, z0.s";
        "fmin z", $sum, ".s, p0/m, z", $sum, ".s, z1.s";
    }};
}

/// One instruction of `$isa` for each vector of a row, given the row's registers.
macro_rules! each_vector {
    ($isa:ident [$r0:literal $r1:literal $r2:literal $r3:literal] $op:ident $($base:literal)?) => { lines! {
        $isa!($op 0 $r0 $($base)?);
        ".if {V} > 1"; $isa!($op 1 $r1 $($base)?); ".endif";
        ".if {V} > 2"; $isa!($op 2 $r2 $($base)?); ".endif";
        ".if {V} > 3"; $isa!($op 3 $r3 $($base)?); ".endif";
    }};
}

/// What a tile does with row `$r`, whose accumulators are `$sums`.
macro_rules! row {
    ($isa:ident $r:literal $sums:tt offset) => { concat!("ldr w", $r, ", [{rows}, #8 * ", $r, "]") };
    ($isa:ident $r:literal $sums:tt address) => { concat!("add x", $r, ", {at}, x", $r, ", lsl #2") };
    ($isa:ident $r:literal $sums:tt bias) => { lines! {
        "add {at}, {bias}, #4 * ", $r;
        each_vector!($isa $sums splat "{at}");
    }};
    ($isa:ident $r:literal $sums:tt in_c $op:ident) => { lines! {
        "ldr {at:w}, [{rows}, #8 * ", $r, " + 4]";
        "add {at}, {b}, {at}, lsl #2";
        each_vector!($isa $sums $op "{at}");
    }};
    ($isa:ident $r:literal $sums:tt step $op:ident) => { lines! { $isa!(factor $r); each_vector!($isa $sums $op); } };
    ($isa:ident $r:literal $sums:tt $op:ident) => { each_vector!($isa $sums $op) };
}

macro_rules! each_row {
    ($isa:ident $($what:ident)+) => { lines! {
        row!($isa 0 [31 30 29 28] $($what)+);
        ".if {R} > 1"; row!($isa 1 [27 26 25 24] $($what)+); ".endif";
        ".if {R} > 2"; row!($isa 2 [23 22 21 20] $($what)+); ".endif";
        ".if {R} > 3"; row!($isa 3 [19 18 17 16] $($what)+); ".endif";
        ".if {R} > 4"; row!($isa 4 [15 14 13 12] $($what)+); ".endif";
        ".if {R} > 5"; row!($isa 5 [11 10 9 8] $($what)+); ".endif";
    }};
}

/// Pieces of the loop nest that it has twice.
macro_rules! piece {
    (enter_term) => {
        lines! {
            "ldp {at:w}, {b:w}, [{term}], #8";
            "add {b}, {first_b}, {b}, lsl #2";
            "ldr {left}, [{operands}, #{RUN}]";
        }
    };
    ($isa:ident step $op:ident) => {
        lines! {
            each_vector!($isa [0 1 2 3] load "{b}");
            each_row!($isa step $op);
        }
    };
    ($isa:ident in_c $op:ident) => {
        lines! {
            "ldr {b}, [{operands}, #{C}]";
            "add {b}, {b}, {column}, lsl #2";
            each_row!($isa in_c $op);
        }
    };
}

macro_rules! sweep {
    ($isa:ident, $strip:ident, $operands:ident, $first:ident, $count:ident, $($clobber:tt)*) => {
        asm!(
            $isa!(enter),
            "2: // Each tile of rows.",
            "ldr {at}, [{operands}, #{A}]",
            each_row!($isa offset),
            each_row!($isa address),
            "mov {column}, {first}",
            "3: // Each tile along them.",
            $isa!(enter_tile),
            "ldr {first_b}, [{operands}, #{B}]",
            "add {first_b}, {first_b}, {column}, lsl #2",
            "mov {term}, {terms}",
            "cmp {term}, {terms_end}",
            "ldrb {at:w}, [{operands}, #{RESUME}]",
            "cbnz {at:w}, 23f",
            "cbnz {bias}, 22f",
            "b.eq 21f",
            "// With nothing to start from, the first step multiplies and so needs no zeros.",
            piece!(enter_term),
            piece!($isa step multiply),
            "b 6f",
            "21:", each_row!($isa zero), "b 7f",
            "22:", each_row!($isa bias), "b 24f",
            "23:", piece!($isa in_c load),
            "24: b.eq 7f",
            "4:", piece!(enter_term),
            "5:", piece!($isa step multiply_add),
            "6: prfm pldl2keep, [{prefetch}]",
            "add {prefetch}, {prefetch}, {prefetch_step}",
            "add {at}, {at}, {a_step}",
            "add {b}, {b}, {b_step}, lsl #2",
            "subs {left}, {left}, #1",
            "b.ne 5b",
            "cmp {term}, {terms_end}",
            "b.ne 4b",
            "7: ldrb {at:w}, [{operands}, #{CLAMP}]",
            "cbz {at:w}, 8f",
            "add {at}, {operands}, #{BOUNDS}", $isa!(splat 0 0 "{at}"),
            "add {at}, {at}, #4", $isa!(splat 0 1 "{at}"),
            each_row!($isa clamp),
            "8:", piece!($isa in_c store),
            $isa!(next_column),
            "cmp {column}, {end}",
            "b.lo 3b",
            "cbz {bias}, 9f",
            "add {bias}, {bias}, #4 * {R}",
            "9: add {rows}, {rows}, #8 * {R}",
            "cmp {rows}, {rows_end}",
            "b.ne 2b",
            "str {prefetch}, [{operands}, #{PREFETCH}]",
            R = const R,
            V = const V,
            A = const offset_of!(Operands, a),
            B = const offset_of!(Operands, b),
            C = const offset_of!(Operands, c),
            RUN = const offset_of!(Operands, run),
            PREFETCH = const offset_of!(Operands, prefetch),
            BOUNDS = const offset_of!(Operands, bounds),
            CLAMP = const offset_of!(Operands, clamp),
            RESUME = const offset_of!(Operands, resume),
            operands = in(reg) $operands,
            rows = inout(reg) $strip.rows.as_ptr() => _,
            rows_end = in(reg) $strip.rows.as_ptr_range().end,
            terms = in(reg) $strip.terms.as_ptr(),
            terms_end = in(reg) $strip.terms.as_ptr_range().end,
            a_step = in(reg) $strip.a_step,
            b_step = in(reg) $strip.b_step,
            first = in(reg) $first,
            end = in(reg) $first + $count,
            bias = inout(reg) if $operands.bias.is_null() { $operands.bias } else { $operands.bias.add($strip.first_row) } => _,
            prefetch = inout(reg) $operands.prefetch.get() => _,
            prefetch_step = in(reg) $operands.prefetch_step,
            column = out(reg) _,
            term = out(reg) _,
            first_b = out(reg) _,
            b = out(reg) _,
            at = out(reg) _,
            left = out(reg) _,
            spare = out(reg) _,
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
    // Only tiles of more than four rows touch `v8` to `v15`, which have to be saved and restored.
    ($isa:ident($($argument:ident),+)) => {
        if const { R <= 4 } {
            sweep!($isa, $($argument,)+)
        } else {
            sweep!(
                $isa, $($argument,)+
                out("v8") _, out("v9") _, out("v10") _, out("v11") _,
                out("v12") _, out("v13") _, out("v14") _, out("v15") _,
            )
        }
    };
}

/// The NEON matrix kernel.
pub struct NeonTile;

// SAFETY: its vectors have four lanes, and a short one steps back or is masked.
unsafe impl MicroKernel for NeonTile {
    const ROWS: usize = 6;
    const VECTORS: usize = 4;

    unsafe fn lanes() -> usize {
        Neon::COUNT
    }

    #[inline(always)]
    unsafe fn sweep<const R: usize, const V: usize, const NARROW: bool>(
        strip: &Strip,
        operands: &Operands,
        first: usize,
        count: usize,
    ) {
        // SAFETY: the caller vouches for the elements, and a tile of at least one vector has whole
        // vectors within its width.
        unsafe {
            if NARROW {
                Portable::<Neon, 6, 4>::sweep::<R, V, NARROW>(strip, operands, first, count);
            } else {
                sweep!(neon(strip, operands, first, count));
            }
        }
    }
}

/// The SVE matrix kernel.
pub struct SveTile;

// SAFETY: `lanes` is the vector length, and a predicate masks a short vector.
unsafe impl MicroKernel for SveTile {
    const ROWS: usize = 6;
    const VECTORS: usize = 4;

    unsafe fn lanes() -> usize {
        // SAFETY: the caller vouches for SVE.
        unsafe { sve::lanes() }
    }

    #[inline(always)]
    unsafe fn sweep<const R: usize, const V: usize, const NARROW: bool>(
        strip: &Strip,
        operands: &Operands,
        first: usize,
        count: usize,
    ) {
        // SAFETY: the caller vouches for SVE and for the elements, and predicates keep each access within them.
        unsafe { sweep!(sve(strip, operands, first, count)) }
    }
}
