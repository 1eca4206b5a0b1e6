//! The tables of AVX2 and AVX-512, with VNNI and bf16 where the CPU has them.

use super::products::{dotted, in_registers};
use super::{Dots, Kernels};
use crate::vector::Widened;
use crate::vector::avx2::Avx2;
use crate::vector::avx512::Avx512;
use crate::vector::x86_dots::{Bf16, Ymm, Zmm};

type Madd = Ymm<false>;
type AvxVnni = Ymm<true>;
type Vnni = Zmm<true>;

/// The table of `rust-avx2`.
pub const AVX2_KERNELS: Kernels = Kernels::portable::<Avx2>(
    &[dotted::<AvxVnni>(), dotted::<Madd>()],
    &[Dots::halves::<Widened<Avx2>>(24), Dots::bytes::<AvxVnni>(3), Dots::bytes::<Madd>(2)],
);

/// The table of `rust-avx512`.
pub const AVX512_KERNELS: Kernels = Kernels::portable::<Avx512>(
    &[in_registers::<Bf16, 16>(), in_registers::<Bf16, 4>(), dotted::<Vnni>(), dotted::<Madd>()],
    &[
        Dots::halves::<Bf16>(48),
        Dots::halves::<Widened<Avx512>>(24),
        Dots::bytes::<Vnni>(4),
        Dots::bytes::<Madd>(2),
        Dots::nibbles::<Bf16>(3),
    ],
);
