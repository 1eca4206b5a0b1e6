//! SVE at any vector length, in assembly, since stable Rust has no intrinsics for it.
//!
//! The matrix kernel and the Winograd transforms are SVE, and need nothing from SVE2. Copies,
//! transposes and the curved activations are shared with NEON.

use std::arch::asm;

use super::neon::{NEOVERSE, Neon};
use super::{Core, Isa};
use crate::kernels::dot::{DotTiles, SveDots};
use crate::kernels::lanes::Lanes;
use crate::kernels::stencil;
use crate::kernels::tile::{SveTile, Tiles};
use crate::kernels::transform;

/// The kernels of `rust-sve`.
pub const ISA: Isa = Isa {
    int8: crate::int8::kernels::sve::kernels,
    llm: &crate::llm::kernels::arm::SVE_KERNELS,
    transform: transform::sve,
    stencils: &stencil::forms::<stencil::SveStencil>(),
    dots: DotTiles::of::<SveDots>(),
    loops: crate::loops::select::sve,
    core: |lanes| match lanes {
        Neon::COUNT => NEOVERSE,
        _ => Core { arithmetic: 2.0, loads: 2.0, ..NEOVERSE },
    },
    ..Isa::portable::<Neon>("rust-sve", &["sve"], Tiles::of::<SveTile>(), |_| NEOVERSE)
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
