//! Multiplies a batch of tokens by bf16 or quantised weights. Every operator of a language model is built on it.
//!
//! A caller packs a batch with [`Projection::pack_tokens`], and then multiplies it by any number of matrices.

use std::fmt;
use std::ops::Range;

pub use super::blocking::Shape;
use super::blocking::{Blocking, widens_in_memory};
use super::unpacked::Unpacked;
use super::widening::Widening;
use crate::isa::Target;
use crate::kernels::llm::layout::SLACK;
use crate::kernels::llm::tokens::Tokens;
use crate::kernels::llm::view::{View, bits};
use crate::kernels::llm::{Layout, Tile, WINDOW};
use crate::scratch::{Buffer, LINE_BYTES};

/// How the current batch is multiplied. It depends on the number of tokens.
#[derive(Clone, Copy, PartialEq)]
enum Path {
    /// Dot products with the weights where they lie.
    Unpacked,
    /// The method's own tiles, over packed weights.
    Tiles,
    /// The f32 matrix kernel, over packed weights that are widened in memory.
    Widened,
}

pub struct Projection {
    shape: Shape,
    blocking: Blocking,
    prefetch_in_order: bool,
    path: Path,
    /// For small batches, if weights are not prepared.
    unpacked: Option<Unpacked>,
    widening: Widening,
    tokens: Tokens,
    /// `nc` columns of weights, unless they are prepared.
    panels: Buffer,
    /// Rows of weights on their way into a panel.
    staging: Vec<u8>,
    /// `nc` columns of results that cannot go straight to the output.
    parts: Buffer,
}

/// Room for this many panels, and for tiles to read a little past the last.
fn panel_buffer(layout: &Layout, panels: usize) -> Buffer {
    Buffer::new((panels * layout.bytes() + SLACK) / size_of::<f32>())
}

/// Packs `rows` of `weights` into whole panels.
fn pack_weights(
    blocking: &Blocking,
    weights: &View,
    rows: Range<usize>,
    staging: &mut Vec<u8>,
    to: &mut [u8],
) {
    let Blocking { method, layout, .. } = blocking;
    for (first, panel) in (rows.start..).step_by(layout.columns).zip(to.chunks_mut(layout.bytes())) {
        // SAFETY: a blocking has only a method that the CPU can run, with that method's layout.
        unsafe { layout.pack(method, weights, first..rows.end.min(first + layout.columns), staging, panel) };
    }
}

impl Projection {
    pub fn new(target: Target, shape: Shape) -> Self {
        let blocking = Blocking::new(&target, &shape);
        let Blocking { method, layout, nc, kc, .. } = blocking;
        let tokens = Tokens::new(method, shape.tokens, [layout.depth, kc], shape.most_tokens);
        let mut projection = Self {
            shape,
            blocking,
            prefetch_in_order: target.core().prefetch_in_order,
            path: Path::Tiles,
            unpacked: Unpacked::new(&target, &shape),
            widening: Widening::new(target, &shape, blocking),
            panels: panel_buffer(&layout, if shape.is_prepared { 0 } else { nc / layout.columns }),
            staging: Vec::new(),
            parts: Buffer::new(shape.most_tokens * tokens.terms * nc),
            tokens,
        };
        projection.path = projection.path_for(shape.most_tokens);
        projection
    }

    fn path_for(&self, tokens: usize) -> Path {
        if self.unpacked.as_ref().is_some_and(|unpacked| tokens <= unpacked.most_tokens) {
            Path::Unpacked
        } else if widens_in_memory(self.blocking.method, tokens) {
            Path::Widened
        } else {
            Path::Tiles
        }
    }

    /// The columns of a panel.
    pub fn panel(&self) -> usize {
        self.blocking.layout.columns
    }

    fn panels_in_matrix(&self) -> usize {
        self.shape.columns.div_ceil(self.panel())
    }

    pub fn scratch_bytes(&self) -> usize {
        let buffers = self.tokens.buffer.bytes() + self.panels.bytes() + self.parts.bytes();
        let unpacked = self.unpacked.as_ref().map_or(0, Unpacked::scratch_bytes);
        buffers + self.staging.len() + self.widening.scratch_bytes() + unpacked
    }

    /// Room for [`Projection::prepare`] to pack a stack of `matrices` into.
    pub fn storage(&self, matrices: usize) -> Buffer {
        let panels = if self.shape.is_prepared { matrices * self.panels_in_matrix() } else { 0 };
        panel_buffer(&self.blocking.layout, panels)
    }

    /// Packs a stack of matrices, if the shape says that weights are prepared.
    pub fn prepare(&mut self, weights: &View, storage: &mut Buffer) {
        if !self.shape.is_prepared {
            return;
        }
        self.assert_fits(weights);
        let columns = self.shape.columns;
        let matrix_bytes = self.panels_in_matrix() * self.blocking.layout.bytes();
        for matrix in 0..weights.rows / columns {
            let rows = matrix * columns..(matrix + 1) * columns;
            let to = &mut storage.get_mut()[matrix * matrix_bytes..][..matrix_bytes];
            pack_weights(&self.blocking, weights, rows, &mut self.staging, to);
        }
    }

    #[inline]
    fn assert_fits(&self, weights: &View) {
        assert!(bits(weights.encoding) == self.blocking.method.bits && weights.cols == self.shape.depth);
    }

    /// Makes a batch of `count` tokens: the rows of `view` that `row_of` gives.
    pub fn pack_tokens(&mut self, view: &View, count: usize, row_of: &dyn Fn(usize) -> usize) {
        assert!(view.encoding == self.shape.tokens && view.cols == self.shape.depth);
        assert!((1..=self.shape.most_tokens).contains(&count));
        self.path = self.path_for(count);
        match (self.path, &mut self.unpacked) {
            (Path::Unpacked, Some(unpacked)) => unpacked.pack_tokens(view, count, row_of),
            (Path::Widened, _) => self.tokens.pack_sliced(view, count, row_of, self.blocking.kc),
            _ => self.tokens.pack(view, count, row_of),
        }
    }

    /// Multiplies the batch by one matrix of a stack, which is in `storage` if it is prepared. The last
    /// matrix of `weights` may be short.
    pub fn multiply(&mut self, weights: &View, storage: &Buffer, matrix: usize, out: &mut [f32]) {
        let first_row = matrix * self.shape.columns;
        let columns = self.shape.columns.min(weights.rows - first_row);
        if let (Path::Unpacked, Some(unpacked)) = (self.path, &mut self.unpacked) {
            return unpacked.multiply(weights, first_row..first_row + columns, out, self.shape.stride);
        }
        self.assert_fits(weights);
        let tokens = self.tokens.rows / self.tokens.terms;
        assert!(tokens > 0 && out.len() >= (tokens - 1) * self.shape.stride + columns);

        let panel_bytes = self.blocking.layout.bytes();
        for first in (0..columns).step_by(self.blocking.nc) {
            let width = self.blocking.nc.min(columns - first);
            let bytes = width.div_ceil(self.panel()) * panel_bytes;
            let panels = if self.shape.is_prepared {
                let first_panel = matrix * self.panels_in_matrix() + first / self.panel();
                storage.get::<u8>()[first_panel * panel_bytes..][..bytes + SLACK / 2].as_ptr()
            } else {
                let rows = first_row + first..first_row + first + width;
                let to = self.panels.get_mut();
                pack_weights(&self.blocking, weights, rows, &mut self.staging, &mut to[..bytes]);
                to.as_ptr()
            };
            // SAFETY: there are panels for `width` columns, and as many results for each token.
            unsafe { self.multiply_panels(panels, width, &mut out[first..]) };
        }
    }

    /// # Safety
    /// `panels` must hold `width` columns, at most `nc`, and `out` as many results for each token.
    unsafe fn multiply_panels(&mut self, panels: *const u8, width: usize, out: &mut [f32]) {
        let layout = &self.blocking.layout;
        // A method's tile writes a whole panel's columns, and a row for each term of a token.
        let tiles_fit_output = self.tokens.terms == 1 && width.is_multiple_of(layout.columns);
        let writes_output = self.path == Path::Widened || tiles_fit_output;
        let whole = Tile {
            tokens: self.tokens.buffer.start().cast(),
            token_stride: self.tokens.stride,
            panel: panels,
            depth: layout.depth,
            wide_scales: layout.wide_scales,
            ahead: panels,
            // Weights that were packed a moment ago are in cache already.
            prefetch_step: if self.shape.is_prepared { LINE_BYTES } else { 0 },
            prefetch_in_order: self.prefetch_in_order,
            out: if writes_output { out.as_mut_ptr() } else { self.parts.start() },
            stride: if writes_output { self.shape.stride } else { self.blocking.nc },
        };
        // SAFETY: the caller vouches for the panels and for `out`, `parts` holds `nc` columns of every row, and
        // the tokens were packed for this path.
        unsafe {
            match self.path {
                Path::Widened => self.widening.run(&whole, self.tokens.rows, width),
                _ => self.run_tiles(&whole, width),
            }
        }
        if !writes_output {
            self.collect_parts(width, out);
        }
    }

    unsafe fn run_tiles(&self, whole: &Tile, width: usize) {
        let Blocking { method, layout, .. } = &self.blocking;
        let panels = width.div_ceil(layout.columns);
        let panel_bytes = layout.bytes();
        let tiles = self.tokens.tiles();
        // A lone tile prefetches its own stream. Several share out the prefetching of the next `nc` columns.
        let mut lead = if tiles.len() == 1 { WINDOW } else { panels * panel_bytes };
        let share = panel_bytes / tiles.len();
        let prefetch_step = whole.prefetch_step.div_ceil(tiles.len());
        for (first, rows) in tiles {
            for panel in 0..panels {
                // SAFETY: the CPU can run the method, and each tile is a part of the whole.
                unsafe {
                    method.tiles[rows - 1](&Tile {
                        tokens: whole.tokens.add(first * whole.token_stride),
                        panel: whole.panel.add(panel * panel_bytes),
                        ahead: whole.ahead.wrapping_add(if prefetch_step == 0 { 0 } else { lead }),
                        prefetch_step,
                        out: whole.out.add(first * whole.stride + panel * layout.columns),
                        ..*whole
                    });
                }
                lead += share;
            }
        }
    }

    /// Moves `width` columns from `parts` to `out`, adding up each token's terms from the smallest.
    fn collect_parts(&self, width: usize, out: &mut [f32]) {
        let terms = self.tokens.terms;
        let nc = self.blocking.nc;
        let tokens = self.parts.get::<f32>().chunks(terms * nc).take(self.tokens.rows / terms);
        for (parts, out) in tokens.zip(out.chunks_mut(self.shape.stride)) {
            if terms == 1 {
                out[..width].copy_from_slice(&parts[..width]);
                continue;
            }
            let parts = parts.iter().zip(&parts[nc..]).zip(&parts[2 * nc..]);
            for (out, ((high, middle), low)) in out[..width].iter_mut().zip(parts) {
                *out = low + middle + high;
            }
        }
    }
}

impl fmt::Display for Projection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.blocking.method.name;
        match (self.path, self.tokens.terms) {
            (Path::Unpacked, _) => f.write_str("dot products"),
            (_, 1) => f.write_str(name),
            (_, terms) => write!(f, "{name} of {terms} terms"),
        }
    }
}
