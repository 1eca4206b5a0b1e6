//! What the property tests share: the targets that can run here, and memory that faults on an overrun.
#![allow(dead_code, reason = "each test target uses a part")]

mod guard;

#[allow(unused_imports, reason = "each test target uses a part")]
pub use guard::{guarded, with_guards};
use lanebench_simd::cpu::Core;
use lanebench_simd::isa::{self, Target};

/// Every table of kernels that this CPU can run, with all the extensions that it has.
pub fn targets() -> Vec<Target> {
    let targets: Vec<_> = isa::ALL.iter().filter_map(|isa| isa.target().ok()).collect();
    assert!(!targets.is_empty(), "this CPU can run none of the kernels");
    targets
}

/// The targets for one seed: those of [`targets`], and with each one of its older tiers in turn.
///
/// Every fifth seed plans for tiny caches, so that small shapes span several blocks.
pub fn targets_for(seed: u64) -> Vec<Target> {
    let seed = seed as usize;
    let mut chosen = Vec::new();
    for target in targets() {
        let core = *target.core();
        let tiny = Core { l1: 2 << 10, l2: 16 << 10, prefetch_in_order: !core.prefetch_in_order, ..core };
        let tiers = target.with_core(if seed % 5 == 4 { tiny } else { core }).tiers();
        chosen.push(tiers[0]);
        if tiers.len() > 1 {
            chosen.push(tiers[1 + seed % (tiers.len() - 1)]);
        }
    }
    chosen
}

/// A target's name and extensions, for a message.
pub fn describe(target: &Target) -> String {
    let extensions = target.extensions.concat().into_iter().filter(|name| target.cpu().has(name));
    format!("{} {:?}, L1 of {}", target.name, Vec::from_iter(extensions), target.core().l1)
}
