//! The x86 extensions that ncnn is compiled for. The build script and the start-up check share this list.

/// The extensions of the running CPU that ncnn can use, by the suffixes of its `NCNN_` macros.
#[cfg(target_arch = "x86_64")]
pub fn extensions() -> Vec<&'static str> {
    use std::arch::is_x86_feature_detected as has;
    let avx2 = has!("avx2") && has!("fma") && has!("f16c");
    let avx512 =
        has!("avx512f") && has!("avx512cd") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl");
    let found = [
        ("AVX2", avx2),
        ("AVXVNNI", !avx512 && has!("avxvnni")),
        ("AVX512", avx512),
        ("AVX512VNNI", avx512 && has!("avx512vnni")),
    ];
    found.into_iter().filter_map(|(name, present)| present.then_some(name)).collect()
}

/// Another architecture has none.
#[cfg(not(target_arch = "x86_64"))]
pub fn extensions() -> Vec<&'static str> {
    Vec::new()
}
