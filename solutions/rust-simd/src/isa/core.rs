//! The rough picture of a core by which drivers choose between plans.

/// Throughputs and cache sizes. They are fixed for each instruction set, not read from the machine,
/// so that a shape gets the same plan wherever it runs.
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
}

/// How much more than their size runs of this length cost, as they fill whole lines and are hard to prefetch.
pub fn ragged(run: usize) -> f64 {
    1.0 + 2.0 * crate::scratch::LINE as f64 / run as f64
}

/// The estimated cycles of a plan.
#[derive(Clone, Copy, Debug, Default)]
pub struct Work {
    /// Executing instructions, if every load hit the first level.
    pub core: f64,
    /// Waiting for other levels, on top of that.
    stalled: f64,
    /// Moving data into the second level.
    far: f64,
}

impl Core {
    /// Cycles to bring `elements`, each last touched `distance` elements earlier, into the first level
    /// and into the second.
    fn traffic(&self, elements: f64, distance: usize) -> [f64; 2] {
        let (bytes, distance) = (elements * size_of::<f32>() as f64, distance * size_of::<f32>());
        // Caches start to miss well before they are full.
        let missed = |size: usize| ((distance as f64 / size as f64 - 0.65) / 0.6).clamp(0.0, 1.0) * bytes;
        let from_memory = missed(self.l3);
        let far = (missed(self.l2) - from_memory) / self.l3_bandwidth + from_memory / self.memory_bandwidth;
        [missed(self.l1) / self.l2_bandwidth, far]
    }
}

impl Work {
    /// Instructions that take this many cycles, and no traffic yet.
    pub fn new(core: f64) -> Self {
        Self { core, ..Self::default() }
    }

    /// Adds the traffic of a copy or a transform that touches `elements`, each last touched `distance`
    /// elements earlier.
    pub fn touch(&mut self, core: &Core, elements: f64, distance: usize) {
        let [near, far] = core.traffic(elements, distance);
        self.stalled += core.stalls * (near + far);
        self.far += far;
    }

    /// The same for the operands of a product, whose arithmetic hides more.
    pub fn stream(&mut self, core: &Core, elements: f64, distance: usize) {
        let [near, far] = core.traffic(elements, distance);
        self.stalled += core.stalls * (0.1 * near + 0.7 * far);
        self.far += far;
    }

    /// The total.
    pub fn cycles(&self) -> f64 {
        (self.core + self.stalled).max(self.far + self.stalled / 2.0)
    }
}
