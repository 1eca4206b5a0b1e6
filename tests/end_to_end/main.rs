//! The product as users call it.

mod authoring;
mod commands;
mod results;
mod support;
mod timing;
