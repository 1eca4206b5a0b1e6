//! The one table of ncnn's paths that cannot be exact. `docs/baselines.md` has the measured errors.
//!
//! The checker turns to a bound only after a path has missed the exact answer, and holds it to real inputs.

use lanebench_ops::{Activation, Bound, Deconv, InputScale, Op, QuantConv, QuantOutput, Tolerance};

/// A few roundings of an f32.
const ROUNDING: Tolerance = Tolerance { rms: 1e-6, max: 1e-5 };

/// What ran.
struct Path<'a> {
    op: &'a Op,
    algorithm: &'a str,
    packing: bool,
}

struct Inexact {
    reason: &'static str,
    applies: fn(&Path) -> bool,
    tolerance: Tolerance,
}

/// The loosest comes first, and a path takes the first row that applies.
const TABLE: [Inexact; 7] = [
    Inexact {
        reason: "ncnn rounds int8 outputs half away from zero, and never gives -128",
        applies: |path| path.quant().is_some_and(|op| op.output != QuantOutput::F32),
        tolerance: Tolerance { rms: 1e-2, max: 0.1 },
    },
    Inexact {
        reason: "ncnn's packed int8 depthwise kernel for x86 takes a 12-bit reciprocal of its scale",
        applies: |path| {
            let packs = path.quant().is_some_and(|op| op.conv.shape.in_channels % 8 == 0) && path.packing;
            cfg!(target_arch = "x86_64") && packs && path.algorithm == "depthwise"
        },
        tolerance: Tolerance { rms: 5e-4, max: 4e-3 },
    },
    Inexact {
        reason: "ncnn's Winograd F(4,3) and F(6,3) have constants that are not dyadic",
        applies: |path| path.quant().is_none() && matches!(path.algorithm, "winograd43" | "winograd63"),
        tolerance: Tolerance { rms: 2e-5, max: 2e-4 },
    },
    Inexact {
        reason: "ncnn's exponential stops short of 0 and infinity, so sigmoid and mish never quite saturate",
        applies: |path| match path.op {
            Op::Conv(conv) | Op::Deconv(Deconv(conv)) => {
                matches!(conv.activation, Activation::Sigmoid | Activation::Mish)
            }
            _ => false,
        },
        tolerance: Tolerance { rms: 1e-5, max: 1e-4 },
    },
    Inexact {
        reason: "ncnn's int8 kernel holds only for -127 to 127, and overflows on -128",
        applies: |path| path.quant().is_some_and(|op| overflows_on_minus_128(op, path.algorithm)),
        tolerance: ROUNDING,
    },
    Inexact {
        reason: "ncnn divides by reciprocal scales, and this input_scale does not survive two reciprocals",
        applies: |path| {
            let changes = |scale: f32| scale.recip().recip() != scale;
            path.quant()
                .is_some_and(|op| matches!(op.input_scale, InputScale::Uniform(scale) if changes(scale)))
        },
        tolerance: ROUNDING,
    },
    Inexact {
        reason: "ncnn averages by multiplying with a rounded reciprocal",
        applies: |path| matches!(path.op, Op::Pool(pool) if !pool.is_exact_by_reciprocal()),
        tolerance: Tolerance { rms: 1e-5, max: 1e-4 },
    },
];

impl Path<'_> {
    fn quant(&self) -> Option<&QuantConv> {
        if let Op::Quant(op) = self.op { Some(op) } else { None }
    }
}

/// NEON kernels add two products in 16 bits, but for Winograd and for convolutions on a core with `sdot`.
#[cfg(target_arch = "aarch64")]
fn overflows_on_minus_128(op: &QuantConv, algorithm: &str) -> bool {
    let widens = std::arch::is_aarch64_feature_detected!("dotprod") || algorithm.starts_with("winograd");
    (op.conv.shape.is_gemm() && algorithm == "direct") || algorithm == "depthwise" || !widens
}

/// VNNI kernels add 127 to make their inputs unsigned.
#[cfg(not(target_arch = "aarch64"))]
fn overflows_on_minus_128(_: &QuantConv, algorithm: &str) -> bool {
    algorithm == "im2col-gemm" && env!("NCNN_EXTENSIONS").contains("VNNI")
}

pub fn bound(op: &Op, algorithm: &str, packing: bool) -> Option<Bound> {
    let path = Path { op, algorithm, packing };
    let row = TABLE.iter().find(|row| (row.applies)(&path))?;
    Some(Bound { reason: row.reason.into(), tolerance: row.tolerance })
}
