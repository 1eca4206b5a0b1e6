//! Stores, compares and presents lanebench results.
