//! NEON, SVE, AVX2 and AVX-512 kernels for lanebench.
