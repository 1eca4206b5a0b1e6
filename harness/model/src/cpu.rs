//! The cores that can be modelled, and every figure assumed about them.

use std::fmt;
use std::str::FromStr;

/// Micro-operations dispatched a cycle. LLVM's own figure changes between releases.
pub(crate) const DISPATCH_WIDTH: u32 = 8;
/// Both cores have four 128-bit vector pipes, each with four fused multiply-adds.
pub(crate) const PEAK_F32_FLOP_PER_CYCLE: f64 = 32.0;

/// An Arm core, with the memory system of the Graviton that has it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cpu {
    /// LLVM's name for it.
    pub name: &'static str,
    /// The SVE vector length.
    pub vector_bytes: u64,
    /// What one core can use of L1, L2 and L3.
    pub cache_bytes: [u64; 3],
    /// The rate at which L2, L3 and DRAM deliver lines to one core.
    pub bytes_per_cycle: [f64; 3],
    /// Turns cycles into seconds.
    pub hertz: f64,
    /// Its instruction sets, as `LANEBENCH_ISA` names them.
    pub features: &'static str,
}

impl Cpu {
    /// Graviton3.
    pub const NEOVERSE_V1: Self = Self {
        name: "neoverse-v1",
        vector_bytes: 32,
        cache_bytes: [64 << 10, 1 << 20, 32 << 20],
        bytes_per_cycle: [32.0, 16.0, 12.0],
        hertz: 2.6e9,
        features: "neon,fp16,dotprod,i8mm,bf16,sve",
    };

    /// Graviton4.
    pub const NEOVERSE_V2: Self = Self {
        name: "neoverse-v2",
        vector_bytes: 16,
        cache_bytes: [64 << 10, 2 << 20, 36 << 20],
        bytes_per_cycle: [32.0, 16.0, 12.0],
        hertz: 2.8e9,
        features: "neon,fp16,dotprod,i8mm,bf16,sve,sve2",
    };

    /// Every core that can be modelled.
    pub const ALL: [Self; 2] = [Self::NEOVERSE_V1, Self::NEOVERSE_V2];

    /// What an estimate for this core takes for granted, in words.
    pub fn assumptions(&self) -> Vec<String> {
        let [l1, l2, l3] = self.cache_bytes.map(|bytes| bytes >> 10);
        let [from_l2, from_l3, from_dram] = self.bytes_per_cycle;
        vec![
            format!("{} as llvm-mca models it, dispatching {DISPATCH_WIDTH} a cycle", self.name),
            format!("{}-bit SVE, sharing four 128-bit pipes with NEON", self.vector_bytes * 8),
            format!("LRU caches of {l1}, {l2} and {l3} KiB, warm from the same call"),
            format!(
                "L2, L3 and DRAM give {from_l2}, {from_l3} and {from_dram} bytes a cycle, with no latency"
            ),
            "branch misses, store forwarding, TLB misses and system calls are free".to_owned(),
        ]
    }
}

impl fmt::Display for Cpu {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name)
    }
}

impl FromStr for Cpu {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let known = Self::ALL.into_iter().find(|cpu| cpu.name.eq_ignore_ascii_case(name));
        known.ok_or_else(|| format!("the model knows {}", Self::ALL.map(|cpu| cpu.name).join(" and ")))
    }
}
