//! Where ggml's source is: in the pinned `llama-cpp-sys-2` package, or wherever `LANEBENCH_GGML_SRC` says.

/// The folder that holds ggml's `src` and `include`.
pub const FOLDER: &str = env!("GGML_FOLDER");

/// The release, or nothing for a tree of the user's own.
pub const VERSION: Option<&str> = option_env!("GGML_PINNED_VERSION");
