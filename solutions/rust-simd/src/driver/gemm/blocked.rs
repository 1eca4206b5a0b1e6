//! The product by the matrix kernel, over `b` packed into panels and `a` where it lies.
//!
//! ```text
//! for each block of nc columns:
//!     for each block of kc terms:          this block of b stays in the second-level cache
//!         for each block of mc rows:       this block of a stays in the first
//!             for each panel of nr columns: c += a * b, in tiles of mr rows
//! ```
//!
//! The panels are packed in the order of their use, so `b` is one stream.

use std::ops::Range;

use lanebench_ops::Unsupported;

use crate::driver::product::{Columns, Product, even_split};
use crate::driver::sizes::check_tensor;
use crate::isa::Target;
use crate::kernels::offset;
use crate::kernels::tile::Operands;
use crate::kernels::transpose::{Planes, Run};
use crate::scratch::{Buffer, LINE};

/// Elements by which packing prefetches ahead along each row of `b`.
const PACKING_LEAD: usize = 4 * LINE;

/// The most rows, columns and terms in a block.
#[derive(Clone, Copy, PartialEq)]
struct Blocking {
    mc: usize,
    nc: usize,
    kc: usize,
}

impl Blocking {
    fn new(target: &Target, [m, n, k]: [usize; 3]) -> Self {
        let mr = target.tiles.rows;
        let nr = target.panel();
        let l1 = target.core().l1 / size_of::<f32>();
        let l2 = target.core().l2 / size_of::<f32>();
        // While `a` and two panels stay in the second-level cache, `b` streams past them just once.
        if (m + 2 * nr) * k <= l2 {
            return Self { mc: m, nc: nr, kc: k };
        }
        let longest = (l1 / 2 / mr).max(1);
        let kc = k.div_ceil(k.div_ceil(longest)).next_multiple_of(LINE).min(k);
        let panels = (l2 / 2 / (kc * nr)).clamp(1, n.div_ceil(nr));
        Self { mc: mr, nc: panels * nr, kc }
    }
}

/// The pieces of `range`, of `size` each but for the last.
fn pieces(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    let mut start = range.start;
    std::iter::from_fn(move || {
        let piece = start..range.end.min(start + size);
        start = piece.end;
        (!piece.is_empty()).then_some(piece)
    })
}

/// Blocks of rows that have the same height.
struct RowBlocks {
    height: usize,
    count: usize,
    product: Product,
}

/// A planned product, with its packed `b`.
pub struct Blocked {
    target: Target,
    sizes: [usize; 3],
    blocking: Blocking,
    rows: Vec<RowBlocks>,
    /// The columns of a whole panel, and of the last.
    columns: [Columns; 2],
    /// Where each term of a block lies in a panel.
    places: Vec<u32>,
    /// Bytes to prefetch at each step of a tile, so that the tiles of one block fetch the next between them.
    prefetch_step: usize,
    panels: Buffer,
}

impl Blocked {
    /// Plans a product of sizes `[m, n, k]`.
    pub fn new(target: &Target, sizes @ [m, n, k]: [usize; 3]) -> Result<Self, Unsupported> {
        [[m, k], [n, k], [m, n]].iter().try_for_each(|matrix| check_tensor(matrix))?;
        let nr = target.panel();
        let blocking = Blocking::new(target, sizes);
        if blocking.mc.saturating_mul(k.max(n)) > u32::MAX as usize {
            return Err(Unsupported("needs blocks of rows of fewer than 2^32 elements".into()));
        }
        let rows = even_split(m, blocking.mc).map(|(height, count)| {
            let starts = (0..height).map(|row| [row * k, row * n]);
            RowBlocks { height, count, product: Product::new(target, starts, [[0, 0]], [1, nr]) }
        });
        Ok(Self {
            target: *target,
            sizes,
            blocking,
            rows: rows.collect(),
            columns: [nr, (n - 1) % nr + 1].map(|count| Columns::new(target, count)),
            places: (0..blocking.kc).map(|term| offset(term * nr)).collect(),
            prefetch_step: nr * size_of::<f32>() / m.div_ceil(target.tiles.rows),
            panels: Buffer::new(n.next_multiple_of(nr) * k),
        })
    }

    /// Packs `b`.
    ///
    /// # Panics
    /// If it is not of the planned size.
    pub fn pack(&mut self, b: &[f32]) {
        let [_, n, k] = self.sizes;
        let nr = self.target.panel();
        assert_eq!(b.len(), n * k, "the weights do not fit the plan");
        let mut panel = self.panels.start();
        for block in pieces(0..n, self.blocking.nc) {
            for terms in pieces(0..k, self.blocking.kc) {
                let runs = [Run { start: terms.start, places: self.places[..terms.len()].into() }];
                for columns in pieces(block.clone(), nr) {
                    let planes = Planes { runs: &runs, channels: columns.len(), step: k };
                    // SAFETY: the run lies within each of these rows of `b`, and the panels share out the buffer.
                    unsafe {
                        (self.target.gather)(planes, b.as_ptr().add(columns.start * k), panel, PACKING_LEAD);
                        panel = panel.add(terms.len() * nr);
                    }
                }
            }
        }
    }

    /// Multiplies `a` by the `b` that was last packed.
    ///
    /// # Panics
    /// If a matrix is not of the planned size.
    pub fn run(&mut self, a: &[f32], c: &mut [f32]) {
        let [m, n, k] = self.sizes;
        let nr = self.target.panel();
        assert!(a.len() == m * k && c.len() == m * n, "a matrix does not fit the plan");
        let mut packed = self.panels.start().cast_const();
        for columns in pieces(0..n, self.blocking.nc) {
            let padded_width =
                if columns.end < n { columns.len() } else { columns.len().next_multiple_of(nr) };
            for terms in pieces(0..k, self.blocking.kc) {
                let next_block = packed.wrapping_add(padded_width * terms.len());
                let block = Operands {
                    resume: terms.start > 0,
                    prefetch: next_block.cast::<u8>().into(),
                    prefetch_step: self.prefetch_step,
                    ..Operands::new(a[terms.start..].as_ptr(), packed, c.as_mut_ptr(), terms.len())
                };
                // SAFETY: the terms lie within each row of `a`, and `pack` wrote the blocks in this order.
                unsafe { self.run_block(block, columns.clone()) };
                packed = next_block;
            }
        }
    }

    /// Multiplies every row by one block of `b`.
    ///
    /// # Safety
    /// `operands` must start at the block's first term of `a`, at its first panel, and at the start of `c`.
    #[inline(always)]
    unsafe fn run_block(&self, mut operands: Operands, block: Range<usize>) {
        let [_, n, k] = self.sizes;
        let nr = self.target.panel();
        let first_panel = operands.b;
        let mut c = operands.c;
        for RowBlocks { height, count, product } in &self.rows {
            for _ in 0..*count {
                operands.b = first_panel;
                for columns in pieces(block.clone(), nr) {
                    operands.c = c.wrapping_add(columns.start);
                    // SAFETY: the product's rows lie within `a` and `c`, and its columns within this panel.
                    unsafe { product.run(&self.columns[usize::from(columns.end == n)], &operands) };
                    operands.b = operands.b.wrapping_add(operands.run * nr);
                }
                operands.a = operands.a.wrapping_add(height * k);
                c = c.wrapping_add(height * n);
            }
        }
    }
}
