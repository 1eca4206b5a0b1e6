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
}

/// The cycles of a plan, by what takes them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Work {
    /// Executing instructions, if every load hit the first level.
    pub core: f64,
    /// Moving data into the first level.
    pub near: f64,
    /// Moving data into the second level.
    pub far: f64,
}

impl Work {
    /// Adds the traffic of touching `elements`, each last touched `distance` elements earlier.
    pub fn touch(&mut self, core: &Core, elements: f64, distance: usize) {
        let (bytes, distance) = (elements * size_of::<f32>() as f64, distance * size_of::<f32>());
        // Caches start to miss well before they are full.
        let missed = |size: usize| ((distance as f64 / size as f64 - 0.6) / 0.6).clamp(0.0, 1.0) * bytes;
        let from_memory = missed(core.l3);
        self.near += missed(core.l1) / core.l2_bandwidth;
        self.far += (missed(core.l2) - from_memory) / core.l3_bandwidth + from_memory / core.memory_bandwidth;
    }

    /// The total. Traffic mostly hides behind arithmetic while there is little of it.
    pub fn cycles(&self) -> f64 {
        let traffic = self.near + self.far;
        self.core.hypot(traffic) + 0.2 * traffic
    }
}
