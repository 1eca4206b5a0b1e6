//! The result table, the summary and the report, through the public interface.

mod browser;
mod expression;
mod files;
mod fixtures;
mod render;
mod samples;
mod summary;
