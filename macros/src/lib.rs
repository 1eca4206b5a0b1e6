//! Expands a lanebench suite into tests and Criterion groups.
