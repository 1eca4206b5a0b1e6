//! The drivers of a language model: products with bf16 and quantised weights, and attention.
//!
//! No activation is ever rounded: 8-bit arithmetic is used only where both sides have 8 bits, and an f32 meets
//! a bf16 instruction as three bf16 terms.

pub mod attention;
mod blocking;
mod products;
pub mod projection;
mod unpacked;
mod widening;
