//! What other C++ code needs to compile and link against this build of ncnn.

use std::env;

use lanebench_ops::NativeLibrary;

/// Where the build script left ncnn, for the target that this crate was compiled for.
pub fn sdk() -> NativeLibrary {
    NativeLibrary {
        name: "ncnn".into(),
        includes: env::split_paths(env!("NCNN_INCLUDES")).collect(),
        archive: env!("NCNN_ARCHIVE").into(),
        flags: env!("NCNN_ISA_FLAGS").split_whitespace().map(String::from).collect(),
    }
}
