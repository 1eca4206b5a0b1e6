//! The lanebench commands.
