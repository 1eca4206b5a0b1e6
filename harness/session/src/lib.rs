//! Stores, compares and presents lanebench results.

mod error;
pub mod files;
pub mod plot;
pub mod report;
pub mod schema;
mod store;
pub mod summary;
pub mod table;

pub use error::{Error, Result};
pub use store::Store;
