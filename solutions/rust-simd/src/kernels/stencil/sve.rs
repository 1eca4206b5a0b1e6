//! The stencil kernel in SVE. Each column's predicate keeps its padding out of the results.

use std::arch::asm;
use std::mem::offset_of;

use super::{Column, StencilKernel, Tile};
use crate::vector::neon::Neon;

/// Repeats its lines for each result `z\sum`.
macro_rules! each_result {
    ($($line:expr),+ $(,)?) => {
        concat!(".irp sum, 24,25,26,27,28,29,30,31\n.if \\sum - 24 < {ROWS}\n", $($line, "\n",)+ ".endif\n.endr")
    };
}

/// Repeats its lines for each weight `z\tap` of a column.
macro_rules! each_tap {
    ($($line:expr),+ $(,)?) => {
        concat!(".irp tap, 16,17,18,19,20,21,22\n.if \\tap - 16 < {TAPS}\n", $($line, "\n",)+ ".endif\n.endr")
    };
}

/// The SVE stencil kernel.
pub struct SveStencil;

// SAFETY: it skips the band's outside rows, and stores only the grid's width.
unsafe impl StencilKernel for SveStencil {
    type Lanes = Neon;

    #[inline(always)]
    unsafe fn tile<const MAX: bool, const TAPS: usize, const Y: usize, const X: usize, const ROWS: usize>(
        tile: &Tile,
    ) {
        const { assert!(offset_of!(Column, predicate) == 0 && TAPS <= 7 && (ROWS - 1) * Y + TAPS <= 19) };
        let (grid, columns) = (tile.grid, tile.columns.as_ptr_range());
        let passes = if tile.columns.is_empty() {
            0
        } else if TAPS == 1 {
            tile.band.passes
        } else {
            1
        };
        let bounds = tile.bounds.as_ref().map_or(std::ptr::null(), |bounds| bounds.as_ptr());
        // SAFETY: the caller vouches for SVE and for each element that is touched. A predicate is at most 32 bytes.
        unsafe {
            asm!(
                ".arch_extension sve",
                "ptrue p0.s",
                each_result!("ld1rw z\\sum\\().s, p0/z, [{start}]"),
                ".if {X} == 0",
                "index z2.s, #0, {stride:w}",
                ".endif",
                "cbz {passes}, 5f",
                "2: mov {column}, {first_column}",
                "3: ldr p1, [{column}]",
                "ldpsw {at}, {weight}, [{column}, #{OFFSET}]",
                "add {column}, {column}, #{COLUMN}",
                "add {at}, {input}, {at}, lsl #2",
                ".if {MAX} == 0",
                "add {weight}, {weights}, {weight}, lsl #2",
                each_tap!("ld1rw z\\tap\\().s, p0/z, [{weight}]", "add {weight}, {weight}, {window_width}"),
                ".endif",
                ".irp row, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18",
                ".if \\row <= {LAST}",
                ".if \\row < {TAPS} / 2",
                "cmp {above}, #\\row",
                "b.hi 4f",
                ".endif",
                ".if {LAST} - \\row < {TAPS} / 2",
                "cmp {below}, #{LAST} - \\row",
                "b.hi 4f",
                ".endif",
                ".if {X} == 0",
                "ld1w z0.s, p1/z, [{at}, z2.s, uxtw #2]",
                ".else",
                "ld1w z0.s, p0/z, [{at}]",
                ".endif",
                ".if {X} == 2",
                "ld1w z1.s, p0/z, [{at}, #1, mul vl]",
                "uzp1 z0.s, z0.s, z1.s",
                ".endif",
                each_result!(each_tap!(
                    ".if \\row == (\\sum - 24) * {Y} + \\tap - 16",
                    // The outer loop would use up a `\()`, so the suffix is a parameter too.
                    ".irp S, .s",
                    ".if {MAX}",
                    "fmax z\\sum\\S, p1/m, z\\sum\\S, z0.s",
                    ".else",
                    "fmla z\\sum\\S, p1/m, z0.s, z\\tap\\S",
                    ".endif",
                    ".endr",
                    ".endif",
                )),
                "4: add {at}, {at}, {row_step}",
                ".endif",
                ".endr",
                "cmp {column}, {columns_end}",
                "b.ne 3b",
                ".if {TAPS} == 1",
                "add {input}, {input}, {pass_step}",
                "add {weights}, {weights}, {window_width}",
                "subs {passes}, {passes}, #1",
                "b.ne 2b",
                ".endif",
                "5: cbz {bounds}, 6f",
                "ld1rw z0.s, p0/z, [{bounds}]",
                "ld1rw z1.s, p0/z, [{bounds}, #4]",
                each_result!("fmax z\\sum\\().s, p0/m, z\\sum\\().s, z0.s", "fmin z\\sum\\().s, p0/m, z\\sum\\().s, z1.s"),
                "6: whilelo p1.s, xzr, {width}",
                each_result!("st1w z\\sum\\().s, p1, [{output}]", "add {output}, {output}, {output_step}"),
                MAX = const MAX as u8,
                TAPS = const TAPS,
                Y = const Y,
                X = const X,
                ROWS = const ROWS,
                LAST = const (ROWS - 1) * Y + TAPS - 1,
                OFFSET = const offset_of!(Column, offset),
                COLUMN = const size_of::<Column>(),
                first_column = in(reg) columns.start,
                columns_end = in(reg) columns.end,
                start = in(reg) tile.start,
                bounds = in(reg) bounds,
                above = in(reg) tile.band.outside[0],
                below = in(reg) tile.band.outside[1],
                width = in(reg) grid.width,
                stride = in(reg) grid.stride,
                row_step = in(reg) grid.row_step * size_of::<f32>(),
                pass_step = in(reg) grid.pass_step * size_of::<f32>(),
                output_step = in(reg) grid.output_step * size_of::<f32>(),
                window_width = in(reg) grid.window_width * size_of::<f32>(),
                passes = inout(reg) passes => _,
                input = inout(reg) tile.input => _,
                output = inout(reg) tile.output => _,
                weights = inout(reg) tile.weights => _,
                column = out(reg) _,
                at = out(reg) _,
                weight = out(reg) _,
                out("p0") _, out("p1") _, out("v0") _, out("v1") _, out("v2") _,
                out("v16") _, out("v17") _, out("v18") _, out("v19") _, out("v20") _, out("v21") _, out("v22") _,
                out("v24") _, out("v25") _, out("v26") _, out("v27") _,
                out("v28") _, out("v29") _, out("v30") _, out("v31") _,
                options(nostack),
            );
        }
    }
}
