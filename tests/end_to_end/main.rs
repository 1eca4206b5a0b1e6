//! The product as users call it.

mod authoring;
mod commands;
#[cfg(all(target_os = "linux", not(feature = "emulated")))]
mod eval;
mod results;
mod random_shapes;
mod support;
mod timing;
