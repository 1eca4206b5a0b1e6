//! One table of kernels for each instruction set.

#[cfg(target_arch = "x86_64")]
pub mod avx2;
#[cfg(target_arch = "x86_64")]
pub mod avx512;
mod core;
#[cfg(target_arch = "aarch64")]
pub mod neon;
#[cfg(target_arch = "aarch64")]
pub mod sve;

use std::ops::Deref;

use lanebench_ops::{Activation, Unsupported, cpu};

pub use self::core::{Core, Work, ragged};
use crate::int8;
use crate::kernels::activation::{self, ActivateFn, Strided};
use crate::kernels::dot::{self, DotTiles};
use crate::kernels::moves::{self, MoveFn};
use crate::kernels::shuffles::Shuffles;
use crate::kernels::stencil::interleaved::Folds;
use crate::kernels::stencil::{self, Form};
use crate::kernels::tile::Tiles;
use crate::kernels::transform::{self, Transform, TransformFn};
use crate::kernels::transpose::{self, GatherFn, ScatterFn};
use crate::llm::kernels as llm;
use crate::loops;

/// The table `ISA` of a file in this folder, so that a variant takes one line of [`ALL`].
#[allow(unused_macros, reason = "no variant is shipped")]
macro_rules! variant {
    ($file:literal) => {{
        #[path = $file]
        mod variant;
        variant::ISA
    }};
}

/// The tables of this architecture. Each is a solution, and is covered by every property test.
pub static ALL: &[Isa] = &[
    #[cfg(target_arch = "aarch64")]
    neon::ISA,
    #[cfg(target_arch = "aarch64")]
    sve::ISA,
    #[cfg(target_arch = "x86_64")]
    avx2::ISA,
    #[cfg(target_arch = "x86_64")]
    avx512::ISA,
];

/// The kernels that drivers call. A variant starts from another table and overrides what it changes.
#[derive(Clone, Copy)]
pub struct Isa {
    /// The solution's name.
    pub name: &'static str,
    /// Every CPU feature that the kernels use.
    pub features: &'static [&'static str],
    /// The matrix kernel. Its vectors are a whole number of those that the transposes use.
    pub tiles: Tiles,
    /// Winograd's transforms, over vectors as long as the matrix kernel's.
    pub transform: fn(Transform) -> TransformFn,
    /// Planar to interleaved.
    pub gather: GatherFn,
    /// Interleaved to planar.
    pub scatter: ScatterFn,
    /// Copies by table.
    pub make_moves: MoveFn,
    /// The kernels of language models.
    pub llm: &'static llm::Kernels,
    /// Activations in place.
    pub activate: ActivateFn,
    /// Depthwise convolution and pooling, over vectors as long as the matrix kernel's.
    pub stencils: &'static [Form],
    /// The same over vectors of half the length, for narrow planes.
    pub half_stencils: Option<&'static [Form]>,
    /// The same for planes that lie along the lanes, over the vectors that the transposes use.
    pub interleaved: Folds,
    /// Dot products of rows.
    pub dots: DotTiles,
    /// The int8 kernels, which depend on optional features.
    pub int8: fn() -> Option<int8::Kernels>,
    /// Chooses the kernel for one of the SIMD loops.
    pub loops: loops::SelectFn,
    /// What cost rules assume of a core whose vectors have this many lanes.
    pub core: fn(usize) -> Core,
}

impl Isa {
    /// A table whose other kernels are the portable ones over `L`.
    pub const fn portable<L: Shuffles + llm::Codes>(
        name: &'static str,
        features: &'static [&'static str],
        tiles: Tiles,
        core: fn(usize) -> Core,
    ) -> Self {
        Self {
            name,
            features,
            tiles,
            transform: transform::portable::<L>,
            gather: transpose::gather::<L>,
            scatter: transpose::scatter::<L>,
            make_moves: moves::make::<L>,
            llm: const { &L::KERNELS },
            activate: activation::activate::<L>,
            stencils: &const { stencil::forms::<stencil::Portable<L>>() },
            half_stencils: None,
            interleaved: Folds::of::<L>(),
            dots: DotTiles::of::<dot::Portable<L>>(),
            int8: || None,
            loops: loops::select::portable::<L>,
            core,
        }
    }

    /// Checks that the kernels can run here.
    pub fn target(&'static self) -> Result<Target, Unsupported> {
        cpu::require(self.features)?;
        // SAFETY: the CPU has the table's features.
        let lanes = unsafe { (self.tiles.lanes)() };
        Ok(Target { isa: self, lanes, core: (self.core)(lanes) })
    }
}

/// A table of kernels, and the proof that this CPU can run them.
#[derive(Clone, Copy)]
pub struct Target {
    isa: &'static Isa,
    lanes: usize,
    core: Core,
}

impl Target {
    /// Lanes per vector.
    pub fn lanes(&self) -> usize {
        self.lanes
    }

    /// Columns in the widest tile.
    pub fn panel(&self) -> usize {
        self.lanes * self.tiles.vectors
    }

    /// Applies an activation to `values`.
    pub fn activate_slice(&self, activation: Activation, values: &mut [f32]) {
        let values = Strided { start: values.as_mut_ptr(), length: values.len(), runs: 1, step: 0 };
        // SAFETY: a target proves its instruction set, and the values are a slice.
        unsafe { (self.activate)(activation, values) };
    }

    /// What cost rules assume of the core.
    pub fn core(&self) -> &Core {
        &self.core
    }
}

impl Deref for Target {
    type Target = Isa;

    #[inline]
    fn deref(&self) -> &Isa {
        self.isa
    }
}
