//! Reads and validates lanebench definitions and workloads.
