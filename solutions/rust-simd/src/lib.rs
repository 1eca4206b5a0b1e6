//! NEON, SVE, AVX2 and AVX-512 kernels for lanebench.
//!
//! [`kernels`] holds the inner loops, and [`isa`] gathers them into one table for each instruction set.
//! Drivers, such as [`gemm`] and [`conv`], do the blocking and packing. They reach the kernels only
//! through such a table, so each driver is written and compiled once.

pub mod conv;
mod deconv;
mod depthwise;
pub mod epilogue;
pub mod gemm;
pub mod int8;
pub mod isa;
pub mod kernels;
pub mod llm;
pub mod loops;
mod matmul;
mod pool;
pub mod scratch;
mod solution;
pub mod stencil;

use lanebench_ops::Solution;
pub use solution::{ALGORITHM_VARIABLE, Simd};

/// One solution for each entry of [`isa::ALL`].
pub fn solutions() -> Vec<Box<dyn Solution>> {
    isa::ALL.iter().map(|isa| Box::new(Simd(isa)) as _).collect()
}
