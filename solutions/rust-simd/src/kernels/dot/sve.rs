//! The dot-product kernel in SVE.

use std::arch::asm;
use std::mem::MaybeUninit;

use super::{DotKernel, GROUP, MAX_ROWS};
use crate::vector::Lanes;
use crate::vector::neon::Neon;
use crate::vector::sve::lanes;

/// Lanes in the longest vector that SVE allows.
const MOST_LANES: usize = 64;

/// Repeats its lines for each row `\r` of `a`.
macro_rules! each_row {
    ($($line:expr),+ $(,)?) => {
        concat!(".irp r, 0,1,2,3,4,5\n.if \\r < {ROWS}\n", $($line, "\n",)+ ".endif\n.endr")
    };
}

/// Repeats its lines for each row `\j` of `b`, whose sum with row `\r` of `a` is `z\sum`. `\S` is `.s`.
macro_rules! each_sum {
    ($($line:expr),+ $(,)?) => {
        concat!(
            ".irp j, 0,1,2,3\n.irp sum, 8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n",
            ".if \\sum == 31 - 4 * \\r - \\j\n.irp S, .s\n",
            $($line, "\n",)+
            ".endr\n.endif\n.endr\n.endr"
        )
    };
}

/// One vector of each row, under the predicate `$inside`. `x0` to `x5` hold the rows of `a`.
macro_rules! step {
    ($inside:literal) => {
        concat!(
            "ld1w z0.s, ",
            $inside,
            "/z, [{b0}, {at}, lsl #2]\n",
            "ld1w z1.s, ",
            $inside,
            "/z, [{b1}, {at}, lsl #2]\n",
            "ld1w z2.s, ",
            $inside,
            "/z, [{b2}, {at}, lsl #2]\n",
            "ld1w z3.s, ",
            $inside,
            "/z, [{b3}, {at}, lsl #2]\n",
            each_row!(
                concat!("ld1w z4.s, ", $inside, "/z, [x\\r, {at}, lsl #2]"),
                each_sum!("fmla z\\sum\\S, p0/m, z\\j\\S, z4.s"),
            ),
        )
    };
}

/// The SVE dot-product kernel.
pub struct SveDots;

// SAFETY: a predicate masks the last load of each row.
unsafe impl DotKernel for SveDots {
    const ROWS: usize = MAX_ROWS;
    type Lanes = Neon;

    /// Leaves each sum's lanes in memory, since folding them there suits every vector length.
    #[inline(always)]
    unsafe fn tile<const ROWS: usize>(
        a: *const f32,
        b: [*const f32; GROUP],
        length: usize,
        stride: usize,
        _: usize,
    ) -> [[f32; GROUP]; ROWS] {
        let mut partial = MaybeUninit::<[[[f32; MOST_LANES]; GROUP]; ROWS]>::uninit();
        let partial = partial.as_mut_ptr().cast::<f32>();
        // SAFETY: the caller vouches for SVE and the rows, and a predicate stops the last loads at their end.
        // `partial` has room for the longest vectors, and only what was stored is read.
        unsafe {
            let lanes = lanes();
            asm!(
                ".arch_extension sve",
                "ptrue p0.s",
                each_row!("mov x\\r, {a}", "add {a}, {a}, {stride}, lsl #2", each_sum!("movi d\\sum, #0")),
                "cmp {at}, {last_whole}",
                "b.gt 3f",
                "2:",
                step!("p0"),
                "add {at}, {at}, {lanes}",
                "cmp {at}, {last_whole}",
                "b.le 2b",
                "3: whilelo p1.s, {at}, {length}",
                "b.none 4f",
                step!("p1"),
                "4:",
                each_row!(each_sum!("str z\\sum, [{partial}, #4 * \\r + \\j, mul vl]")),
                ROWS = const ROWS,
                a = inout(reg) a => _,
                at = inout(reg) 0usize => _,
                b0 = in(reg) b[0],
                b1 = in(reg) b[1],
                b2 = in(reg) b[2],
                b3 = in(reg) b[3],
                length = in(reg) length,
                stride = in(reg) stride,
                lanes = in(reg) lanes,
                last_whole = in(reg) length as isize - lanes as isize,
                partial = in(reg) partial,
                out("x0") _, out("x1") _, out("x2") _, out("x3") _, out("x4") _, out("x5") _,
                out("p0") _, out("p1") _,
                out("v0") _, out("v1") _, out("v2") _, out("v3") _, out("v4") _,
                out("v8") _, out("v9") _, out("v10") _, out("v11") _, out("v12") _, out("v13") _,
                out("v14") _, out("v15") _, out("v16") _, out("v17") _, out("v18") _, out("v19") _,
                out("v20") _, out("v21") _, out("v22") _, out("v23") _, out("v24") _, out("v25") _,
                out("v26") _, out("v27") _, out("v28") _, out("v29") _, out("v30") _, out("v31") _,
                options(nostack),
            );
            std::array::from_fn(|row| {
                let quarter =
                    |at: usize| [0, 1, 2, 3].map(|j| Neon::load(partial.add((row * GROUP + j) * lanes + at)));
                let mut sums = quarter(0);
                for at in (Neon::COUNT..lanes).step_by(Neon::COUNT) {
                    sums.iter_mut().zip(quarter(at)).for_each(|(sum, more)| *sum = sum.add(more));
                }
                Neon::totals(sums)
            })
        }
    }
}
