//! Bit-exact tests and benchmarks for CPU kernels.
