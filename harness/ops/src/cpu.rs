//! The instruction sets that kernels may use: those that the CPU has, less those that `LANEBENCH_ISA` masks.
//!
//! The variable is a comma-separated list. `neon,dotprod` allows only those; `-sve2` allows all others.

use std::sync::LazyLock;

use crate::solution::Unsupported;

macro_rules! features {
    ($($arch:literal $detect:ident: [$($name:tt)*];)*) => {
        /// Every feature name, of any architecture.
        pub const KNOWN: &[&str] = &[$($($name,)*)*];

        fn detected() -> Vec<&'static str> {
            let mut found = Vec::new();
            $(#[cfg(target_arch = $arch)]
            found.extend([$(std::arch::$detect!($name).then_some($name)),*].into_iter().flatten());)*
            found
        }
    };
}

features! {
    "aarch64" is_aarch64_feature_detected: ["neon" "fp16" "dotprod" "i8mm" "bf16" "sve" "sve2"];
    "x86_64" is_x86_feature_detected: ["avx2" "fma" "f16c" "avxvnni" "avx512f" "avx512bw" "avx512dq" "avx512vl"
        "avx512vnni" "avx512bf16"];
}

static ENABLED: LazyLock<Result<Vec<&str>, Unsupported>> =
    LazyLock::new(|| apply_mask(detected(), &std::env::var("LANEBENCH_ISA").unwrap_or_default()));

fn apply_mask(mut features: Vec<&'static str>, mask: &str) -> Result<Vec<&'static str>, Unsupported> {
    let (mut allowed, mut denied) = (Vec::new(), Vec::new());
    for entry in mask.split(',').map(str::trim).filter(|entry| !entry.is_empty()) {
        let name = entry.trim_start_matches('-');
        if !KNOWN.contains(&name) {
            return Err(Unsupported(format!(
                "LANEBENCH_ISA names `{name}`; use any of {}",
                KNOWN.join(", ")
            )));
        }
        if name == entry { &mut allowed } else { &mut denied }.push(name);
    }
    features.retain(|name| (allowed.is_empty() || allowed.contains(name)) && !denied.contains(name));
    Ok(features)
}

/// The features that kernels may use, or the mistake in `LANEBENCH_ISA`.
pub fn features() -> Result<&'static [&'static str], Unsupported> {
    ENABLED.as_deref().map_err(Clone::clone)
}

/// Whether kernels may use `feature`.
pub fn has(feature: &str) -> bool {
    features().is_ok_and(|features| features.contains(&feature))
}

/// Names the first of `needed` that kernels may not use.
pub fn require(needed: &[&str]) -> Result<(), Unsupported> {
    let features = features()?;
    match needed.iter().find(|feature| !features.contains(feature)) {
        Some(masked) if detected().contains(masked) => {
            Err(Unsupported(format!("needs {masked}, which LANEBENCH_ISA masks")))
        }
        Some(missing) => Err(Unsupported(format!("needs {missing}, which this CPU lacks"))),
        None => Ok(()),
    }
}

/// The SVE vector length, if kernels may use SVE.
pub fn sve_bits() -> Option<usize> {
    #[cfg(target_arch = "aarch64")]
    if has("sve") {
        let bytes: usize;
        // SAFETY: the CPU has SVE, and `cntb` only writes its operand.
        unsafe { std::arch::asm!(".arch_extension sve", "cntb {}", out(reg) bytes, options(nomem, nostack)) };
        return Some(bytes * 8);
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mask_allows_or_denies_but_never_adds() {
        let masked = |mask| apply_mask(vec!["neon", "sve", "sve2"], mask);
        assert_eq!(masked("").unwrap(), ["neon", "sve", "sve2"]);
        assert_eq!(masked("-sve2").unwrap(), ["neon", "sve"]);
        assert_eq!(masked("neon, i8mm").unwrap(), ["neon"]);
        assert!(masked("sev").unwrap_err().0.contains("`sev`"));
    }
}
