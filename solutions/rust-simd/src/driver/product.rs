//! Shares an indexed matrix product out among tiles. [`crate::kernels::tile`] gives the formula.

use crate::isa::Target;
use crate::kernels::offset;
use crate::kernels::tile::{MAX_VECTORS, Operands, Row, Strip, SweepFn, Term};

/// Splits `total` into the fewest pieces of at most `most`, as evenly as can be, since a small tile
/// is bound by its loads. Gives the smaller size with its count, then the larger, leaving out any unused.
pub(crate) fn even_split(total: usize, most: usize) -> impl Iterator<Item = (usize, usize)> {
    let pieces = total.div_ceil(most).max(1);
    let (size, larger) = (total / pieces, total % pieces);
    [(size, pieces - larger), (size + 1, larger)].into_iter().filter(|&(size, count)| size * count > 0)
}

/// Columns that tiles of one width cover.
#[derive(Clone, Copy)]
struct Panels {
    /// 0 stands for less than one vector.
    vectors: usize,
    first: usize,
    count: usize,
}

/// The columns of a product.
pub struct Columns(Box<[Panels]>);

impl Columns {
    /// The first `count` columns.
    pub fn new(target: &Target, count: usize) -> Self {
        let lanes = target.lanes();
        let mut first = 0;
        // The wider panels come last, so a short last vector has a neighbour to step back over.
        let panels = even_split(count.div_ceil(lanes), target.tiles.vectors).map(|(vectors, panels)| {
            let covered = (vectors * panels * lanes).min(count - first);
            first += covered;
            Panels {
                vectors: if count < lanes { 0 } else { vectors },
                first: first - covered,
                count: covered,
            }
        });
        Self(panels.collect())
    }
}

/// The rows and terms of a product, with the kernels for them.
pub struct Product(Box<[(Strip, [SweepFn; MAX_VECTORS + 1])]>);

impl Product {
    /// A product of `rows`, as offsets in `[a, c]`, and `terms`, as offsets in `[a, b]`. The elements of
    /// a term's run are `[a, b]` `steps` apart.
    pub fn new(
        target: &Target,
        rows: impl IntoIterator<Item = [usize; 2]>,
        terms: impl IntoIterator<Item = [usize; 2]>,
        [a_step, b_step]: [usize; 2],
    ) -> Self {
        let rows: Vec<_> = rows.into_iter().map(|[a, c]| Row { a: offset(a), c: offset(c) }).collect();
        let terms: Box<[_]> = terms.into_iter().map(|[a, b]| Term { a: offset(a), b: offset(b) }).collect();
        let mut end = 0;
        let strips = even_split(rows.len(), target.tiles.rows).map(|(height, tiles)| {
            let first_row = end;
            end += height * tiles;
            let strip =
                Strip { rows: rows[first_row..end].into(), first_row, terms: terms.clone(), a_step, b_step };
            (strip, target.tiles.sweeps[height - 1])
        });
        Self(strips.collect())
    }

    /// The steps that the tiles of one panel of columns take, for each element of a run.
    pub fn steps(&self, target: &Target) -> usize {
        let rows: usize = self.0.iter().map(|(strip, _)| strip.rows.len()).sum();
        self.0.first().map_or(0, |(strip, _)| rows.div_ceil(target.tiles.rows) * strip.terms.len())
    }

    /// Computes the product.
    ///
    /// # Safety
    /// `columns` must have been made for the same target, and every element that the formula names for
    /// them must be valid.
    #[inline]
    pub unsafe fn run(&self, columns: &Columns, operands: &Operands) {
        for (strip, sweeps) in &self.0 {
            for panels in &columns.0 {
                // SAFETY: a target made the kernels, no panel is wider than they are, and the caller
                // vouches for the elements.
                unsafe { sweeps.get_unchecked(panels.vectors)(strip, operands, panels.first, panels.count) };
            }
        }
    }
}

/// Estimated cycles of a product.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    /// For each element of the sum.
    pub step: f64,
    /// For each term, however long its run.
    pub term: f64,
    /// For each call: starting and storing the accumulators.
    pub call: f64,
}

impl Cost {
    /// The cost of `rows` by `columns`.
    pub fn of(target: &Target, rows: usize, columns: usize) -> Self {
        /// Cycles for each tile to find its rows and columns.
        const TILE_SETUP: f64 = 4.0;
        /// Cycles to call the kernel of one size of tile.
        const KERNEL_CALL: f64 = 10.0;

        let core = target.core();
        let mut cost = Self::default();
        for (height, down) in even_split(rows, target.tiles.rows) {
            for (vectors, across) in even_split(columns.div_ceil(target.lanes()), target.tiles.vectors) {
                let tiles = (down * across) as f64;
                let arithmetic = (height * vectors) as f64 / core.arithmetic;
                // Each step loads both operands, and prefetches.
                let loads = (height + vectors + 1) as f64 / core.loads;
                cost.step += tiles * arithmetic.max(loads).max(core.latency);
                cost.term += tiles * core.term;
                cost.call += tiles * (2.0 * arithmetic + TILE_SETUP) + KERNEL_CALL;
            }
        }
        cost
    }

    /// The cycles of `terms` terms over `depth` elements each, which `calls` calls share out.
    pub fn cycles(&self, terms: usize, depth: usize, calls: usize) -> f64 {
        terms as f64 * (self.step * depth as f64 + self.term * calls as f64) + self.call * calls as f64
    }
}
