//! Storing, converting, configuring and comparing sessions, through the public interface.

mod compare;
mod config;
mod criterion;
mod format;
mod fuzz;
mod measurements;
mod released;
mod store;
mod support;
