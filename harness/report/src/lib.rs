//! Presents lanebench's measurements as tables, plots, Markdown and HTML. It never sees a stored session.

pub mod comparison;
pub mod page;
pub mod plot;
pub mod summary;
pub mod table;
