//! Multiplies a batch of tokens by bf16 or quantised weights. Every operator here is built on it.

use std::fmt;

use lanebench_ops::{BLOCK, Encoding, cpu};

use super::kernels::{Method, Tile, WINDOW};
use super::layout::{Layout, SLACK};
use super::products::Products;
use super::tokens::Tokens;
use super::unpacked::Unpacked;
use super::view::{View, bits};
use crate::isa::Target;
use crate::kernels::tile::Operands;
use crate::scratch::Buffer;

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

pub struct Projection {
    shape: Shape,
    method: &'static Method,
    layout: Layout,
    /// For small batches, if weights are not prepared.
    unpacked: Option<Unpacked>,
    is_unpacked: bool,
    tokens: Tokens,
    /// The columns that all tiles pass over before the next ones, which stay in the second-level cache.
    chunk: usize,
    /// One chunk of weights, unless they are prepared.
    panels: Buffer,
    staging: Vec<u8>,
    /// One chunk of results that cannot go straight to the output.
    parts: Buffer,
    widening: Widening,
}

/// With many tokens, f32 weights are written out once, a few rows at a time, for the f32 gemm driver.
struct Widening {
    is_used: bool,
    /// The rows and columns of `weights`.
    span: usize,
    columns: usize,
    weights: Buffer,
    products: Products,
}

impl Projection {
    pub fn new(target: Target, shape: Shape) -> Self {
        let kernels = target.llm;
        let fits = |method: &&Method| {
            let is_wanted = method.bits == bits(shape.weights) && shape.most_tokens >= method.least_rows;
            is_wanted && method.form.holds(shape.tokens, method.bits) && cpu::require(method.features).is_ok()
        };
        let method =
            kernels.narrow.iter().chain(&kernels.widening).find(fits).expect("every width can be widened");
        // SAFETY: the CPU has the target's features and the method's.
        let layout = Layout::new(method, unsafe { (method.columns)() }, shape.weights, shape.depth);
        let unpacked = Unpacked::new(kernels.dots, &shape);

        let may_widen = method.widen.is_some() && shape.most_tokens > 2 * method.tiles.len();
        let columns =
            if may_widen { target.panel().next_multiple_of(layout.columns) } else { layout.columns };
        let span = (target.core().l1 / 2 / (4 * columns) / BLOCK * BLOCK).max(BLOCK);
        // Equal slices, so that the last is not a sliver.
        let span = layout.depth.div_ceil(layout.depth.div_ceil(span + span / 2)).next_multiple_of(BLOCK);
        let weights = Buffer::new(if may_widen { span * columns } else { 0 });
        let products = Products::new(target, [span, columns, shape.stride]);

        let tokens = Tokens::new(method, shape.tokens, [layout.depth, span], shape.most_tokens);
        let is_one_tile = shape.most_tokens * tokens.terms <= method.tiles.len();
        let cache =
            if is_one_tile && !shape.is_prepared { target.core().l1 / 2 } else { target.core().l2 / 4 };
        let chunk = ((cache / layout.bytes()).max(1) * layout.columns).min(shape.columns).min(256);
        let chunk = chunk.next_multiple_of(columns);
        Self {
            shape,
            method,
            layout,
            is_unpacked: unpacked.as_ref().is_some_and(|unpacked| shape.most_tokens <= unpacked.most_tokens),
            unpacked,
            chunk,
            panels: Self::room(&layout, if shape.is_prepared { 0 } else { chunk / layout.columns }),
            staging: Vec::new(),
            parts: Buffer::new(shape.most_tokens * tokens.terms * chunk),
            tokens,
            widening: Widening { is_used: false, span, columns, weights, products },
        }
    }

    fn room(layout: &Layout, panels: usize) -> Buffer {
        Buffer::new((panels * layout.bytes() + SLACK) / 4)
    }

    fn panels_in_matrix(&self) -> usize {
        self.shape.columns.div_ceil(self.layout.columns)
    }

    /// The columns that are computed together.
    pub fn panel(&self) -> usize {
        self.layout.columns
    }

    pub fn scratch_bytes(&self) -> usize {
        let buffers = [&self.tokens.buffer, &self.panels, &self.parts, &self.widening.weights];
        let unpacked = self.unpacked.as_ref().map_or(0, Unpacked::scratch_bytes);
        buffers.map(Buffer::bytes).iter().sum::<usize>() + self.staging.len() + unpacked
    }

    /// Room for [`Projection::prepare`] to pack a stack of `matrices` into.
    pub fn storage(&self, matrices: usize) -> Buffer {
        Self::room(&self.layout, if self.shape.is_prepared { matrices * self.panels_in_matrix() } else { 0 })
    }

    /// Packs a stack of matrices, if the shape says that weights are prepared.
    pub fn prepare(&mut self, weights: &View, storage: &mut Buffer) {
        let (columns, bytes) = (self.shape.columns, self.panels_in_matrix() * self.layout.bytes());
        for matrix in (0..weights.rows / columns).filter(|_| self.shape.is_prepared) {
            let to = &mut storage.get_mut()[matrix * bytes..][..bytes];
            pack(self.method, &self.layout, weights, [matrix * columns, columns], &mut self.staging, to);
        }
    }

    /// Makes a batch of `count` tokens: the rows of `view` that `row_of` gives.
    pub fn take(&mut self, view: &View, count: usize, row_of: &dyn Fn(usize) -> usize) {
        assert!(view.encoding == self.shape.tokens && view.cols == self.shape.depth);
        assert!((1..=self.shape.most_tokens).contains(&count));
        self.widening.is_used = self.method.widen.is_some() && count > 2 * self.method.tiles.len();
        let unpacked = self.unpacked.as_mut().filter(|unpacked| count <= unpacked.most_tokens);
        self.is_unpacked = unpacked.is_some();
        if let Some(unpacked) = unpacked {
            unpacked.take(view, count, row_of);
        } else if self.widening.is_used {
            self.tokens.take_sliced(view, count, row_of, self.widening.span);
        } else {
            self.tokens.take(view, count, row_of);
        }
    }

    /// Multiplies the batch by one matrix of a stack, which is in `storage` if it is prepared. The last
    /// matrix of `weights` may be short.
    pub fn apply(&mut self, weights: &View, storage: &Buffer, matrix: usize, out: &mut [f32]) {
        let Shape { depth, stride, is_prepared, .. } = self.shape;
        let first_row = matrix * self.shape.columns;
        let columns = self.shape.columns.min(weights.rows - first_row);
        if let Some(unpacked) = self.unpacked.as_mut().filter(|_| self.is_unpacked) {
            return unpacked.apply(weights, first_row..first_row + columns, out, stride);
        }
        let count = self.tokens.rows / self.tokens.terms;
        assert!(bits(weights.encoding) == self.method.bits && weights.cols == depth);
        assert!(count > 0 && out.len() >= (count - 1) * stride + columns);
        for first in (0..columns).step_by(self.chunk) {
            let width = self.chunk.min(columns - first);
            let bytes = width.div_ceil(self.layout.columns) * self.layout.bytes();
            let panels = if is_prepared {
                let panel = matrix * self.panels_in_matrix() + first / self.layout.columns;
                storage.get::<u8>()[panel * self.layout.bytes()..][..bytes + SLACK / 2].as_ptr()
            } else {
                let to = self.panels.get_mut();
                pack(
                    self.method,
                    &self.layout,
                    weights,
                    [first_row + first, width],
                    &mut self.staging,
                    &mut to[..bytes],
                );
                to.as_ptr()
            };
            // SAFETY: there are panels for `width` columns, and as many results for each token.
            unsafe { self.multiply(panels, width, &mut out[first..]) };
        }
    }

    /// # Safety
    /// `panels` must hold `width` columns, at most a chunk, and `out` as many results for each token.
    unsafe fn multiply(&mut self, panels: *const u8, width: usize, out: &mut [f32]) {
        let (layout, terms) = (&self.layout, self.tokens.terms);
        let is_direct = self.widening.is_used || terms == 1 && width.is_multiple_of(layout.columns);
        let tile = Tile {
            tokens: self.tokens.buffer.start().cast(),
            token_stride: self.tokens.stride,
            panel: panels,
            depth: layout.depth,
            wide_scales: layout.wide_scales,
            ahead: panels,
            pace: if self.shape.is_prepared { 64 } else { 0 },
            out: if is_direct { out.as_mut_ptr() } else { self.parts.start() },
            stride: if is_direct { self.shape.stride } else { self.chunk },
        };
        // SAFETY: the caller vouches for the panels and for `out`, and `parts` holds a chunk of every row.
        unsafe {
            if self.widening.is_used { self.run_widened(&tile, width) } else { self.run_tiles(&tile, width) }
        }
        let tokens =
            self.parts.get_mut::<f32>().chunks(terms * self.chunk).zip(out.chunks_mut(self.shape.stride));
        for (parts, out) in tokens.take(if is_direct { 0 } else { self.tokens.rows / terms }) {
            if terms == 1 {
                out[..width].copy_from_slice(&parts[..width]);
                continue;
            }
            let parts = parts.iter().zip(&parts[self.chunk..]).zip(&parts[2 * self.chunk..]);
            out[..width]
                .iter_mut()
                .zip(parts)
                .for_each(|(out, ((high, middle), low))| *out = low + middle + high);
        }
    }

    unsafe fn run_tiles(&self, whole: &Tile, width: usize) {
        let (panels, bytes, tiles) =
            (width.div_ceil(self.layout.columns), self.layout.bytes(), self.tokens.tiles());
        // Several tiles share out the prefetching of the next chunk.
        let (mut ahead, share) =
            (if tiles.len() == 1 { WINDOW } else { panels * bytes }, bytes / tiles.len());
        let pace = whole.pace.div_ceil(tiles.len());
        for (first, rows) in tiles {
            for panel in 0..panels {
                // SAFETY: the CPU can run the method, and each tile is a part of the whole.
                unsafe {
                    self.method.tiles[rows - 1](&Tile {
                        tokens: whole.tokens.add(first * whole.token_stride),
                        panel: whole.panel.add(panel * bytes),
                        ahead: whole.ahead.wrapping_add(if pace == 0 { 0 } else { ahead }),
                        pace,
                        out: whole.out.add(first * whole.stride + panel * self.layout.columns),
                        ..*whole
                    });
                }
                ahead += share;
            }
        }
    }

    unsafe fn run_widened(&mut self, whole: &Tile, width: usize) {
        let (layout, rows, widen) =
            (&self.layout, self.tokens.rows, self.method.widen.expect("it is used only if there is one"));
        let Widening { span, columns, ref mut weights, ref mut products, .. } = self.widening;
        for first in (0..width).step_by(columns) {
            let count = columns.min(width - first);
            for start in (0..layout.depth).step_by(span) {
                let (depth, floats) = (span.min(layout.depth - start), weights.start());
                // SAFETY: the CPU can run the method, `weights` holds a span of these columns, the tokens are
                // sliced by spans, and the rest are parts of the whole.
                unsafe {
                    let mut panel = whole.panel;
                    for column in (0..count).step_by(layout.columns) {
                        panel = whole.panel.add(
                            (first + column) / layout.columns * layout.bytes() + layout.bytes_before(start),
                        );
                        widen(&Tile {
                            panel,
                            depth,
                            pace: 0,
                            out: floats.add(column),
                            stride: columns,
                            ..*whole
                        });
                    }
                    // The gemm kernel spreads the prefetching of the next span over its steps.
                    let (bytes, steps) =
                        (layout.bytes_before(depth), depth * rows.div_ceil(products.tile_rows()));
                    let prefetch = panel.wrapping_add(bytes).into();
                    let prefetch_step = bytes.div_ceil(steps).min(whole.pace);
                    let tokens = whole.tokens.cast::<f32>().add(start * rows);
                    let operands = Operands::new(tokens, floats, whole.out.add(first), depth);
                    products.run(
                        [rows, count],
                        &Operands { resume: start > 0, prefetch, prefetch_step, ..operands },
                    );
                }
            }
        }
    }
}

/// Packs `count` rows from `first` into whole panels.
fn pack(
    method: &Method,
    layout: &Layout,
    weights: &View,
    [first, count]: [usize; 2],
    staging: &mut Vec<u8>,
    to: &mut [u8],
) {
    for (start, panel) in (first..).step_by(layout.columns).zip(to.chunks_mut(layout.bytes())) {
        // SAFETY: a projection has only a method that the CPU can run, with that method's layout.
        unsafe {
            layout.pack(method, weights, start..(first + count).min(start + layout.columns), staging, panel)
        };
    }
}

impl fmt::Display for Projection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.is_unpacked, self.tokens.terms) {
            (true, _) => f.write_str("dot products"),
            (_, 1) => f.write_str(self.method.name),
            (_, terms) => write!(f, "{} of {terms} terms", self.method.name),
        }
    }
}
