//! Operator contracts, tensors and the traits that a lanebench solution implements.
