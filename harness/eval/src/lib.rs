//! Compiles, checks and times candidate kernels for lanebench.
