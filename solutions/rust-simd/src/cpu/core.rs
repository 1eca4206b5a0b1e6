//! The rough picture of a core by which drivers choose between plans.

/// Throughputs and cache sizes. Sizes are not read from the machine, so that a shape gets the same plan
/// wherever it runs. They decide only speed: any values give the right answer.
#[derive(Clone, Copy, Debug)]
pub struct Core {
    /// Vector instructions per cycle.
    pub arithmetic: f64,
    /// Vector loads per cycle.
    pub loads: f64,
    /// Cycles between two multiply-adds into one accumulator.
    pub latency: f64,
    /// Cycles that the matrix kernel loses between two terms.
    pub term: f64,
    /// Cycles to transpose one element.
    pub transpose: f64,
    /// Bytes of first-level data cache.
    pub l1: usize,
    /// Bytes of second-level cache.
    pub l2: usize,
    /// Bytes of third-level cache.
    pub l3: usize,
    /// Bytes per cycle from the second level.
    pub l2_bandwidth: f64,
    /// Bytes per cycle from the third level.
    pub l3_bandwidth: f64,
    /// Bytes per cycle from memory.
    pub memory_bandwidth: f64,
    /// The share of a conversion's traffic that its instructions do not hide.
    pub stalls: f64,
    /// Whether packed weights arrive fastest when prefetched line after line, rather than across pages.
    pub prefetch_in_order: bool,
}

impl Core {
    /// Neoverse V1 and V2, with vectors of 128 bits.
    pub const NEOVERSE: Self = Self {
        arithmetic: 4.0,
        loads: 3.0,
        latency: 2.0,
        term: 0.5,
        transpose: 0.19,
        l1: 64 << 10,
        l2: 1 << 20,
        l3: 32 << 20,
        l2_bandwidth: 32.0,
        l3_bandwidth: 16.0,
        memory_bandwidth: 12.0,
        stalls: 0.25,
        prefetch_in_order: false,
    };

    /// Neoverse V1 with vectors of 256 bits, each of which takes two pipes.
    pub const NEOVERSE_WIDE: Self = Self { arithmetic: 2.0, loads: 2.0, ..Self::NEOVERSE };

    /// A laptop or CI core, with the smallest caches that are still common.
    pub const X86_CLIENT: Self = Self {
        arithmetic: 2.0,
        loads: 2.0,
        latency: 4.0,
        term: 4.0,
        transpose: 0.45,
        l1: 32 << 10,
        l2: 512 << 10,
        l3: 16 << 20,
        l2_bandwidth: 32.0,
        l3_bandwidth: 10.0,
        memory_bandwidth: 4.0,
        stalls: 1.0,
        prefetch_in_order: false,
    };

    /// An Ice Lake server core.
    pub const ICE_LAKE: Self = Self {
        arithmetic: 2.0,
        loads: 2.0,
        latency: 4.0,
        term: 4.0,
        transpose: 0.35,
        l1: 48 << 10,
        l2: 1280 << 10,
        l3: 16 << 20,
        l2_bandwidth: 32.0,
        l3_bandwidth: 10.0,
        memory_bandwidth: 4.0,
        stalls: 1.0,
        prefetch_in_order: false,
    };

    /// The same, with the prefetching that suits this CPU's maker. On Zen 5, prefetching across pages costs a
    /// third of the bandwidth.
    #[cfg(target_arch = "x86_64")]
    pub fn for_this_vendor(self) -> Self {
        // The vendor's name is "AuthenticAMD".
        let is_amd = std::arch::x86_64::__cpuid(0).ebx.to_le_bytes() == *b"Auth";
        Self { prefetch_in_order: is_amd, ..self }
    }
}
