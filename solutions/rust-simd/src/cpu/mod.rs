//! What is known of the CPU: its features, for safety, and its core, for speed.

mod core;
mod features;

pub use self::core::Core;
pub use self::features::Features;
