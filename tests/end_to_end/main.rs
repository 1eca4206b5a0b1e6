//! The product as users call it.

mod commands;
mod support;
