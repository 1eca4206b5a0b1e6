use crate::isa::{Isa, avx2};
use crate::kernels::tile::{Portable, Tiles};

pub const ISA: Isa =
    Isa { name: "rust-avx2-wide", tiles: Tiles::of::<Portable<avx2::Avx2, 4, 3>>(), ..avx2::ISA };
