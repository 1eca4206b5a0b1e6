//! The one table of ggml's paths that cannot be exact. `docs/baselines.md` has the measured errors.
//!
//! The checker turns to a bound only after a path has missed the strict limits, and holds it to real inputs.

use lanebench_ops::{Bound, Encoding, Op, Tolerance};

pub fn bound(op: &Op, is_repacked: bool) -> Option<Bound> {
    let (reason, rms) = match op {
        Op::Experts(op) if op.gate.is_q4() => {
            ("ggml rounds both layers' inputs to int8, in blocks of 256", 4e-2)
        }
        Op::Experts(op) if op.gate.is_q8() => {
            ("ggml rounds the second layer's input to int8, in blocks of 32", 2e-2)
        }
        Op::Experts(op) if op.gate.encoding == Encoding::Bf16 => {
            ("ggml rounds the second layer's input to bf16", 5e-3)
        }
        Op::LatentAttention(_) => ("ggml rounds the latent result to bf16 before it projects it", 5e-3),
        Op::Linear(op) if op.b.is_q4() => ("ggml rounds activations to int8, in blocks of 256", 1e-2),
        // Blocks of int8 survive the round trip through f32 only if each holds a ±127.
        Op::Linear(op) if op.b.is_q8() && (is_repacked || !op.a.is_q8()) => {
            ("ggml rounds activations to int8, in blocks of 32", 1e-2)
        }
        Op::Linear(op) if (op.a.encoding, op.b.encoding) == (Encoding::F32, Encoding::Bf16) => {
            ("ggml rounds activations to bf16", 5e-3)
        }
        _ => return None,
    };
    Some(Bound { reason: reason.into(), tolerance: Tolerance { rms, max: 10.0 * rms } })
}
