//! Chooses a projection's method, and the blocks that keep its operands in cache.

use lanebench_ops::{BLOCK, Encoding};

use crate::isa::Target;
use crate::kernels::llm::view::bits;
use crate::kernels::llm::{Layout, Method};

/// With more than this many tiles of tokens, widening the weights once in memory beats widening them in
/// registers for each tile.
const MOST_TILES_IN_REGISTERS: usize = 2;
/// Wider chunks gain nothing, and their partial results would leave the cache.
const MOST_CHUNK_COLUMNS: usize = 256;

/// The sizes of a projection.
#[derive(Clone, Copy)]
pub struct Shape {
    pub tokens: Encoding,
    pub weights: Encoding,
    /// Values in a token.
    pub depth: usize,
    /// Results for a token: the rows of one matrix of weights.
    pub columns: usize,
    /// The most tokens in a batch.
    pub most_tokens: usize,
    /// Elements between the results of two tokens.
    pub stride: usize,
    /// Whether weights are packed beforehand. Otherwise each use packs what it needs, a cacheful at a time.
    pub is_prepared: bool,
}

/// A method that the CPU can run, with the sizes that follow from it.
#[derive(Clone, Copy)]
pub struct Blocking {
    pub method: &'static Method,
    pub layout: Layout,
    /// The columns that are multiplied together: one panel, or those of a tile of the f32 matrix kernel.
    pub nr: usize,
    /// The columns that all tokens pass over before the next ones: a multiple of `nr`.
    pub nc: usize,
    /// The terms that are widened in memory at once.
    pub kc: usize,
}

impl Blocking {
    pub fn new(target: &Target, shape: &Shape) -> Self {
        let method = fastest_method(target, shape);
        // SAFETY: the CPU has the target's features and the method's.
        let panel_columns = unsafe { (method.columns)() };
        let layout = Layout::new(method, panel_columns, shape.weights, shape.depth);
        let core = target.core();

        let may_widen = widens_in_memory(method, shape.most_tokens);
        let nr = if may_widen { target.panel().next_multiple_of(panel_columns) } else { panel_columns };

        // Widened weights take about half the first-level cache. Slices are equal, so that the last is no sliver.
        let cached_terms = (core.l1 / 2 / (size_of::<f32>() * nr) / BLOCK * BLOCK).max(BLOCK);
        let slices = layout.depth.div_ceil(cached_terms + cached_terms / 2);
        let kc = layout.depth.div_ceil(slices).next_multiple_of(BLOCK);

        // Weights that are packed for a single tile are read once, at once, so they need go no further than L1.
        let rows = shape.most_tokens * method.form.terms(shape.tokens);
        let is_read_once = rows <= method.tiles.len() && !shape.is_prepared;
        let cache_bytes = if is_read_once { core.l1 / 2 } else { core.l2 / 4 };
        let cached_columns = (cache_bytes / layout.bytes()).max(1) * panel_columns;
        let nc = cached_columns.min(shape.columns).min(MOST_CHUNK_COLUMNS).next_multiple_of(nr);

        Self { method, layout, nr, nc, kc }
    }
}

/// Whether a batch of this many tokens goes to the f32 matrix kernel.
pub fn widens_in_memory(method: &Method, tokens: usize) -> bool {
    method.widen.is_some() && tokens > MOST_TILES_IN_REGISTERS * method.tiles.len()
}

fn fastest_method(target: &Target, shape: &Shape) -> &'static Method {
    let fits = |method: &&Method| {
        method.bits == bits(shape.weights)
            && shape.most_tokens >= method.least_rows
            && method.form.holds(shape.tokens, method.bits)
            && target.cpu().has_all(method.features)
    };
    let kernels = target.llm;
    kernels.narrow.iter().chain(&kernels.widening).find(fits).expect("every width can be widened")
}
