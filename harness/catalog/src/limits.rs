//! The sizes past which a suite is refused.

/// Bytes in one file.
pub const FILE_BYTES: u64 = 32 << 20;
/// Bytes in all the files of a suite.
pub const SUITE_BYTES: usize = 96 << 20;
/// Bytes in one definition, or in one workload line.
pub const RECORD_BYTES: usize = 1 << 20;
/// Workloads in one suite.
pub const WORKLOADS: usize = 100_000;
/// Bytes in one tensor.
pub const TENSOR_BYTES: u64 = 1 << 40;
/// Nested parentheses, calls and signs in one constraint.
pub const EXPRESSION_DEPTH: usize = 64;
/// Characters in one constraint.
pub const EXPRESSION_LENGTH: usize = 2_000;
/// Errors after which reading stops.
pub const ERRORS: usize = 500;
