//! Stores, compares and presents lanebench results.

mod clock;
pub mod compare;
pub mod config;
pub mod criterion;
pub mod plot;
pub mod record;
pub mod report;
pub mod schema;
pub mod statistics;
mod store;
pub mod summary;
pub mod table;

pub use clock::{Clock, ScriptedClock, SystemClock};
pub use lanebench_files::{self as files, Error, Result};
pub use store::Store;

/// Runs two jobs at once.
pub fn in_parallel<A: Send, B>(first: impl FnOnce() -> A + Send, second: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|scope| {
        let (first, second) = (scope.spawn(first), second());
        (first.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), second)
    })
}
