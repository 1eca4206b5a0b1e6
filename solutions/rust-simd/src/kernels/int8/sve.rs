//! int8 on SVE at any vector length, in assembly: `smmla` where the core has it, else `sdot`.
//!
//! Packing is shared with NEON, and needs neither instruction.

use std::arch::asm;
use std::marker::PhantomData;
use std::mem::offset_of;

use super::depthwise::{self, Plan, StripKernel};
use super::product::{Product, Tile};
use super::{Kernels, Tiling, pack};
use crate::cpu::Features;
use crate::vector::int8_dot::{Channel, Int8Dot, NOTHING};
use crate::vector::neon_dots::{Sdot, Smmla};
use crate::vector::sve::lanes;

/// The best kernels that `features` allow.
///
/// # Safety
/// The CPU must have SVE.
pub unsafe fn kernels(features: Features) -> Kernels {
    // SAFETY: SVE has its own `sdot`, and `smmla` is taken only where the CPU has it.
    unsafe {
        Kernels {
            name: Sdot::NAME,
            tiling: if features.has("i8mm") { Tiling::of::<Sve<Smmla>>() } else { Tiling::of::<Sve<Sdot>>() },
            lanes: lanes(),
            depth: Sdot::DEPTH,
            pack_rows: pack::rows::<Sdot>,
            dots,
            strip_vectors: 1,
            lookup_lanes: lanes(),
            depthwise: depthwise::choose::<Sve<Sdot>>,
            finish: super::finish::apply::<Sdot>,
        }
    }
}

/// Repeats its lines with `\name` as each number below `count`, which is at most 8.
macro_rules! each {
    ($name:literal < $count:literal: $($line:expr),+ $(,)?) => {
        concat!(".irp ", $name, ", 0,1,2,3,4,5,6,7\n.if \\", $name, " < ", $count, "\n", $($line, "\n",)+ ".endif\n.endr")
    };
}

/// Its lines, with `name` standing for the vector register whose number is computed.
macro_rules! with {
    ($name:literal = $number:literal: $($line:expr),+ $(,)?) => {
        concat!(
            ".irp z, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n",
            ".if \\z == ", $number, "\n", $name, " .req z\\z\n.endif\n.endr\n",
            $($line, "\n",)+
            ".unreq ", $name
        )
    };
}

/// Assembly that may use every vector register, and `p0` to `p2`.
macro_rules! sve {
    ($($body:tt)*) => {
        asm!(
            ".arch_extension sve",
            ".arch_extension i8mm",
            $($body)*
            out("p0") _, out("p1") _, out("p2") _,
            out("v0") _, out("v1") _, out("v2") _, out("v3") _, out("v4") _, out("v5") _, out("v6") _, out("v7") _,
            out("v8") _, out("v9") _, out("v10") _, out("v11") _, out("v12") _, out("v13") _, out("v14") _,
            out("v15") _, out("v16") _, out("v17") _, out("v18") _, out("v19") _, out("v20") _, out("v21") _,
            out("v22") _, out("v23") _, out("v24") _, out("v25") _, out("v26") _, out("v27") _, out("v28") _,
            out("v29") _, out("v30") _, out("v31") _,
            options(nostack),
        )
    };
}

/// Writes the tile's rows, converting each vector `z0` with `$convert`. `z5` is the sums' start.
macro_rules! write_tile {
    ($convert:literal) => {
        each!("row" < "4 * {PAIR}":
            "ld1rw z6.s, p0/z, [{channels}, #{SCALE}]",
            "ld1rw z7.s, p0/z, [{channels}, #{BIAS}]",
            each!("v" < "({V} + {PAIR} - 1) / {PAIR}": with!("sum" = "8 + \\row / {PAIR} * 6 + \\v * {PAIR}":
                ".if {PAIR} == 2",
                with!("next" = "9 + \\row / 2 * 6 + \\v * 2":
                    ".if \\row % 2 == 0",
                    "uzp1 z0.d, sum.d, next.d",
                    ".else",
                    "uzp2 z0.d, sum.d, next.d",
                    ".endif",
                ),
                ".else",
                "mov z0.d, sum.d",
                ".endif",
                $convert,
                "fmad z0.s, p0/m, z6.s, z7.s",
                ".if (\\v + 1) * {PAIR} < {V}",
                "st1w z0.s, p0, [{output}, #\\v, mul vl]",
                ".else",
                "st1w z0.s, p1, [{output}, #\\v, mul vl]",
                ".endif",
            )),
            "subs {rows}, {rows}, #1",
            "b.eq 4f",
            "add {channels}, {channels}, #{CHANNEL}",
            "add {output}, {output}, {output_step}, lsl #2",
        )
    };
}

/// The SVE kernels, for operands that NEON's `D` packs.
struct Sve<D>(PhantomData<D>);

// SAFETY: `columns` is the vector length, and the tile keeps to the operands that `Product` describes.
unsafe impl<D: Int8Dot> Tile for Sve<D> {
    type Dot = D;
    const ROWS: usize = 4;
    const VECTORS: usize = 6;

    #[inline(always)]
    unsafe fn columns() -> usize {
        // SAFETY: the caller vouches for SVE.
        unsafe { lanes() / D::PAIR }
    }

    /// `z0` to `z5` hold columns, `z6` a step of filters, and `z8` on the sums, six to a row.
    #[inline(always)]
    unsafe fn tile<const V: usize>(product: &Product) {
        let row = |index: usize| product.filters.wrapping_add(index * D::PAIR * product.pitch);
        // SAFETY: the caller vouches for SVE and the operands, and `p1` keeps stores within the width.
        unsafe {
            sve!(
                "ptrue p0.b",
                "whilelo p1.s, xzr, {last}",
                each!("r" < "4": each!("v" < "{V}": with!("sum" = "8 + \\r * 6 + \\v":
                    "ld1rw sum.s, p0/z, [{channels}]"
                ))),
                "2:",
                each!("v" < "{V}": with!("left" = "\\v": "ld1b left.b, p0/z, [{columns}, #\\v, mul vl]")),
                each!("r" < "4":
                    ".if {PAIR} == 2",
                    "ld1rqb z6.b, p0/z, [x\\r]",
                    each!("v" < "{V}": with!("sum" = "8 + \\r * 6 + \\v": with!("left" = "\\v": "smmla sum.s, z6.b, left.b"))),
                    ".else",
                    "ld1rw z6.s, p0/z, [x\\r]",
                    each!("v" < "{V}": with!("sum" = "8 + \\r * 6 + \\v": with!("left" = "\\v": "sdot sum.s, z6.b, left.b"))),
                    ".endif",
                    "add x\\r, x\\r, #4 * {PAIR} * {PAIR}",
                ),
                "add {columns}, {columns}, {step_bytes}",
                "subs {steps}, {steps}, #1",
                "b.ne 2b",
                "cbz {short}, 3f",
                "ld1rw z5.s, p0/z, [{channels}]",
                write_tile!("fsub z0.s, z0.s, z5.s"),
                "3:",
                write_tile!("scvtf z0.s, p0/m, z0.s"),
                "4:",
                V = const V,
                PAIR = const D::PAIR,
                CHANNEL = const size_of::<Channel>(),
                SCALE = const offset_of!(Channel, scale),
                BIAS = const offset_of!(Channel, bias),
                channels = inout(reg) product.channels.as_ptr() => _,
                rows = inout(reg) product.channels.len() => _,
                columns = inout(reg) product.columns => _,
                step_bytes = in(reg) 6 * 4 * lanes(),
                steps = inout(reg) product.steps => _,
                short = in(reg) usize::from(product.short),
                last = in(reg) product.width - (V.div_ceil(D::PAIR) - 1) * lanes(),
                output = inout(reg) product.output => _,
                output_step = in(reg) product.output_step,
                inout("x0") row(0) => _,
                inout("x1") row(1) => _,
                inout("x2") row(2) => _,
                inout("x3") row(3) => _,
            );
        }
    }
}

unsafe fn dots(packed: *const u8, pitch: usize, rows: [*const i8; 4], steps: usize, sums: &mut [[i32; 4]]) {
    for (block, sums) in sums.chunks_mut(4).enumerate() {
        let kernel = [dot_block::<1>, dot_block::<2>, dot_block::<3>, dot_block::<4>][sums.len() - 1];
        // SAFETY: the caller vouches for SVE and the rows; the block takes its own packed rows and sums.
        unsafe { kernel(packed.add(block * 4 * pitch), pitch, rows, steps, sums.as_mut_ptr()) };
    }
}

/// `z0` to `z3` hold the rows in place, `z4` a packed one, and `z16` on the sums.
unsafe fn dot_block<const M: usize>(
    packed: *const u8,
    pitch: usize,
    rows: [*const i8; 4],
    steps: usize,
    sums: *mut [i32; 4],
) {
    // SAFETY: the caller vouches for SVE, for `steps` vectors of each row, and for `M` sums.
    unsafe {
        sve!(
            "ptrue p0.b",
            each!("m" < "{M}": each!("n" < "4": with!("sum" = "16 + \\m * 4 + \\n": "mov sum.s, #0"))),
            "2:",
            each!("n" < "4": with!("left" = "\\n": "ld1b left.b, p0/z, [x\\n, {at}]")),
            "mov {row}, {packed}",
            each!("m" < "{M}":
                "ld1b z4.b, p0/z, [{row}, {at}]",
                "add {row}, {row}, {pitch}",
                each!("n" < "4": with!("sum" = "16 + \\m * 4 + \\n": with!("left" = "\\n": "sdot sum.s, left.b, z4.b"))),
            ),
            "add {at}, {at}, {bytes}",
            "subs {steps}, {steps}, #1",
            "b.ne 2b",
            each!("m" < "{M}": each!("n" < "4": with!("sum" = "16 + \\m * 4 + \\n":
                "uaddv d0, p0, sum.s",
                "str s0, [{sums}, #16 * \\m + 4 * \\n]",
            ))),
            M = const M,
            packed = in(reg) packed,
            pitch = in(reg) pitch,
            bytes = in(reg) 4 * lanes(),
            sums = in(reg) sums,
            steps = inout(reg) steps => _,
            at = inout(reg) 0_usize => _,
            row = out(reg) _,
            in("x0") rows[0],
            in("x1") rows[1],
            in("x2") rows[2],
            in("x3") rows[3],
        );
    }
}

// SAFETY: it keeps to the strips and the margins, as the portable kernel does.
unsafe impl<const K: usize, const S: usize> StripKernel<K, S> for Sve<Sdot> {
    type Dot = Sdot;

    /// The portable kernel, in SVE. `z0` and `z1` hold the tables, `z2` a row, `z3` its windows, `z5` to `z7` the
    /// channel, `z8` on the taps, and `z24` on the open rows.
    #[inline(always)]
    unsafe fn plane(
        plan: &Plan,
        input: *const i8,
        filter: *const i8,
        channel: &mut Channel,
        output: *mut f32,
    ) {
        for strip in &plan.strips {
            // SAFETY: as for the portable kernel; `p1` keeps stores within the width.
            unsafe {
                sve!(
                    "ptrue p0.b",
                    "whilelo p1.s, xzr, {width}",
                    // In the longest vector, the entry that should look up zero names a real byte.
                    "whilelo p2.b, xzr, {nothing}",
                    "ld1rw z5.s, p0/z, [{channel}]",
                    "ld1rw z6.s, p0/z, [{channel}, #{SCALE}]",
                    "ld1rw z7.s, p0/z, [{channel}, #{BIAS}]",
                    each!("j" < "{LOOKUPS}": with!("table" = "\\j": "ld1b table.b, p0/z, [{tables}, #\\j, mul vl]")),
                    each!("y" < "{K}":
                        each!("j" < "{LOOKUPS}": with!("taps" = "8 + \\y * 2 + \\j":
                            "ld1rw taps.s, p0/z, [{filter}, #4 * \\j]"
                        )),
                        "add {filter}, {filter}, #{K}",
                    ),
                    "2:",
                    each!("newest" < "{OPEN}":
                        with!("sum" = "24 + \\newest": "ld1rw sum.s, p0/z, [{channel}]"),
                        each!("phase" < "{S}":
                            "cmp {row}, {height}",
                            "b.hs 3f",
                            "ld1b z2.b, p2/z, [{from}]",
                            each!("j" < "{LOOKUPS}":
                                with!("table" = "\\j": "tbl z3.b, {{z2.b}}, table.b"),
                                each!("age" < "({K} - \\phase + {S} - 1) / {S}":
                                    with!("sum" = "24 + (\\newest + {OPEN} - \\age) % {OPEN}":
                                        with!("taps" = "8 + (\\age * {S} + \\phase) * 2 + \\j":
                                            "sdot sum.s, z3.b, taps.b"
                                        )
                                    )
                                ),
                            ),
                            "3: add {row}, {row}, #1",
                            "add {from}, {from}, {input_step}",
                            ".if \\phase == ({K} - 1) % {S}",
                            "tbnz {finished}, #63, 4f",
                            with!("sum" = "24 + (\\newest + 1) % {OPEN}": "fsub z4.s, sum.s, z5.s"),
                            "fmad z4.s, p0/m, z6.s, z7.s",
                            "st1w z4.s, p1, [{to}]",
                            "add {to}, {to}, {output_step}, lsl #2",
                            "4: add {finished}, {finished}, #1",
                            "cmp {finished}, {rows}",
                            "b.eq 5f",
                            ".endif",
                        ),
                    ),
                    "b 2b",
                    "5:",
                    K = const K,
                    S = const S,
                    LOOKUPS = const K.div_ceil(4),
                    OPEN = const K.div_ceil(S),
                    SCALE = const offset_of!(Channel, scale),
                    BIAS = const offset_of!(Channel, bias),
                    nothing = in(reg) usize::from(NOTHING),
                    width = in(reg) plan.width,
                    channel = in(reg) &raw const *channel,
                    tables = in(reg) plan.tables.as_ptr().add(strip.tables),
                    filter = inout(reg) filter => _,
                    row = inout(reg) strip.first_row => _,
                    height = in(reg) strip.height,
                    from = inout(reg) input.wrapping_offset(strip.input) => _,
                    input_step = in(reg) plan.row_steps[0],
                    to = inout(reg) output.add(strip.output) => _,
                    output_step = in(reg) plan.row_steps[1],
                    finished = inout(reg) 1 - K.div_ceil(S) as isize => _,
                    rows = in(reg) strip.rows,
                );
            }
        }
    }
}
