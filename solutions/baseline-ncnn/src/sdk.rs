//! What other C++ code needs to compile and link against this build of ncnn.

use std::{env, path::PathBuf};

/// This build of ncnn, as position-independent code that a shared library can link.
#[derive(Clone, Debug)]
pub struct Sdk {
    /// The release, or `local-` and a hash for a source tree of the user's own.
    pub version: &'static str,
    /// The first line of the compiler's `--version`.
    pub compiler: &'static str,
    /// The folders for `-I`: generated headers, `src`, and the layers' headers.
    pub includes: Vec<PathBuf>,
    /// `libncnn.a`. Its folder's name changes with its source, compiler, flags and target.
    pub archive: PathBuf,
    /// The instruction-set flags that its kernels were compiled with; none on Arm.
    pub isa_flags: Vec<&'static str>,
}

/// Where the build script left ncnn, for the target that this crate was compiled for.
pub fn sdk() -> Sdk {
    Sdk {
        version: env!("NCNN_VERSION"),
        compiler: env!("NCNN_COMPILER"),
        includes: env::split_paths(env!("NCNN_INCLUDES")).collect(),
        archive: env!("NCNN_ARCHIVE").into(),
        isa_flags: env!("NCNN_ISA_FLAGS").split_whitespace().collect(),
    }
}
