//! The builds of ggml, whose instruction sets are fixed when it is compiled. The build script shares this file.

/// One way to compile ggml's CPU kernels.
pub struct Build {
    pub name: &'static str,
    pub flag: &'static str,
    /// The extensions that it needs.
    pub needs: &'static [&'static str],
}

/// For the build machine, whatever it has.
pub const NATIVE_X86: Build = Build { name: "native", flag: "-march=native", needs: &[] };

/// Each needs more than the next.
pub const ARM: [Build; 4] = [
    Build {
        name: "sve",
        flag: "-march=armv8.2-a+fp16+dotprod+i8mm+sve",
        needs: &["fp16", "dotprod", "i8mm", "sve"],
    },
    Build { name: "i8mm", flag: "-march=armv8.2-a+fp16+dotprod+i8mm", needs: &["fp16", "dotprod", "i8mm"] },
    Build { name: "dotprod", flag: "-march=armv8.2-a+fp16+dotprod", needs: &["fp16", "dotprod"] },
    Build { name: "neon", flag: "-march=armv8-a", needs: &[] },
];

macro_rules! detect {
    ($detect:ident: $($name:tt)*) => {
        [$(std::arch::$detect!($name).then_some($name)),*].into_iter().flatten().collect()
    };
}

/// The extensions of the running CPU that ggml has kernels for.
pub fn extensions() -> Vec<&'static str> {
    #[cfg(target_arch = "x86_64")]
    return detect!(is_x86_feature_detected: "avx" "avx2" "fma" "f16c" "bmi2" "avxvnni" "avx512f" "avx512bw"
        "avx512vbmi" "avx512vnni" "avx512bf16");
    #[cfg(target_arch = "aarch64")]
    return detect!(is_aarch64_feature_detected: "fp16" "dotprod" "i8mm" "sve");
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    Vec::new()
}
