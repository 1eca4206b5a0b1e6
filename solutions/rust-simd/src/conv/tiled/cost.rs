//! The blockings of the tiled driver, and the estimated cycles of each.

use std::rc::Rc;

use super::Blocking;
use super::side::{Side, buffer_lines};
use crate::conv::axis::{Axis, Spans};
use crate::conv::filters::Slabs;
use crate::conv::last_piece;
use crate::conv::plan::{Estimate, Layer, piece_sizes};
use crate::conv::scheme::Scheme;
use crate::gemm::Cost;
use crate::isa::{Work, ragged};

/// Beyond this, a block's tables and products outgrow the caches.
const MOST_TILES: usize = 1024;
/// Below this, unless the image is small, a block does too little with each filter that it reads.
const FEWEST_TILES: usize = 4;

/// Offers each blocking of the pairs of schemes that are allowed, with its estimate.
pub fn blockings(
    layer: &Layer,
    allowed: impl Fn([Option<&'static Scheme>; 2]) -> bool,
    mut offer: impl FnMut(Blocking, Estimate),
) {
    let target = &layer.target;
    let vectors = layer.filters.div_ceil(target.lanes());
    let panel = vectors.div_ceil(vectors.div_ceil(target.tiles.vectors)) * target.lanes();
    let [downs, acrosses] = [layer.rows, layer.cols].map(|window| {
        let axes = Axis::winograd(window).chain([Axis::direct(window)]);
        axes.map(|axis| (cuts(&axis), axis)).collect::<Vec<_>>()
    });
    for (row_cuts, down) in &downs {
        for (col_cuts, across) in acrosses.iter().filter(|(_, across)| allowed([down.scheme, across.scheme]))
        {
            let (axes, slabs) = (Rc::new([down.clone(), across.clone()]), Slabs::new(down, across));
            let all_tiles = down.periods() * down.spacing * across.periods() * across.spacing;
            for (height, rows) in row_cuts {
                for (index, (width, cols)) in col_cuts.iter().enumerate() {
                    let tiles = height * down.spacing * width * across.spacing;
                    // Whole rows have the longest runs, so only the lowest blocks are cut across.
                    if index > 0 && *height > 2
                        || !(FEWEST_TILES.min(all_tiles / 4)..=MOST_TILES).contains(&tiles)
                    {
                        continue;
                    }
                    let census = Census::new(layer, &axes, [rows, cols], panel);
                    for_each_channel_blocking(layer, panel, |chunk, batch, keeps_input, prepared| {
                        let (axes, periods) = (axes.clone(), [*height, *width]);
                        let blocking = Blocking { axes, periods, chunk, panel, batch, keeps_input, prepared };
                        let estimate = census.estimate(layer, &blocking, &slabs);
                        offer(blocking, estimate);
                    });
                }
            }
        }
    }
}

/// The ways to cut an axis: periods per block, and the spans that result.
fn cuts(axis: &Axis) -> Vec<(usize, Spans)> {
    let sizes = piece_sizes(axis.periods(), 1).into_iter().filter(|size| size * axis.spacing <= MOST_TILES);
    sizes.map(|size| (size, axis.spans(size))).collect()
}

fn for_each_channel_blocking(layer: &Layer, panel: usize, mut visit: impl FnMut(usize, usize, bool, bool)) {
    let batches = piece_sizes(layer.filters, panel);
    for chunk in piece_sizes(layer.depth, layer.target.lanes()) {
        for &batch in &batches {
            for prepared in [false, true] {
                visit(chunk, batch, false, prepared);
                if batch < layer.filters {
                    visit(chunk, batch, true, prepared);
                }
            }
        }
    }
}

/// What all the blocks of one size do, per channel.
#[derive(Default)]
struct Census {
    blocks: f64,
    /// The most lines in each buffer.
    lines: [usize; 4],
    /// Lines of all blocks in each buffer.
    all_lines: [f64; 4],
    /// Products of all panels: cycles per input channel, and per chunk.
    product_step: f64,
    product_call: f64,
    /// Slabs that tiles read, per panel and chunk, beyond the first tile of each product.
    slab_rereads: f64,
    /// The most slabs that one product reads.
    most_slabs: usize,
    /// Elements interleaved and written out, counting the unused lanes of short runs.
    gathered: f64,
    scattered: f64,
    /// Vector instructions and sites of the transforms.
    input_transform: [f64; 2],
    output_transform: [f64; 2],
    /// Calls to kernels other than the products'.
    calls: f64,
    /// Consecutive output pixels in the largest block.
    run: usize,
}

impl Census {
    fn new(layer: &Layer, [down, across]: &[Axis; 2], [rows, cols]: [&Spans; 2], panel: usize) -> Self {
        let mut census = Self::default();
        let cols: Vec<_> = cols.kinds.iter().map(|(span, count)| (Side::new(across, span), count)).collect();
        for (span, count) in &rows.kinds {
            let y = Side::new(down, span);
            for (x, across) in &cols {
                let blocks = (count * *across) as f64;
                census.add_products(layer, &y, x, panel, blocks);
                census.add_conversions(layer, &y, x, blocks);
            }
        }
        census
    }

    fn add_products(&mut self, layer: &Layer, rows: &Side, cols: &Side, panel: usize, blocks: f64) {
        let (target, panels) = (&layer.target, layer.filters.div_ceil(panel));
        for (y, x) in rows.groups.iter().flat_map(|y| cols.groups.iter().map(move |x| (y, x))) {
            let (tiles, terms) = (y.tiles.len() * x.tiles.len(), y.phases.len() * x.phases.len());
            for (width, count) in [(panel, panels - 1), (last_piece(layer.filters, panel), 1)] {
                let (cost, count) = (Cost::of(target, tiles, width), blocks * count as f64);
                self.product_step += count * cost.step * terms as f64;
                self.product_call += count * cost.cycles(terms, 0, 1);
            }
            self.slab_rereads += blocks * (terms * (tiles.div_ceil(target.tiles.rows) - 1)) as f64;
            self.most_slabs = self.most_slabs.max(terms);
        }
    }

    fn add_conversions(&mut self, layer: &Layer, rows: &Side, cols: &Side, blocks: f64) {
        self.blocks += blocks;
        for (index, lines) in buffer_lines(rows, cols).into_iter().enumerate() {
            self.lines[index] = self.lines[index].max(lines);
            self.all_lines[index] += blocks * lines as f64;
        }
        let transposed = |height: usize, width: usize, joined: bool| {
            let (runs, run) = if joined { (1, height * width) } else { (height, width) };
            blocks * (runs * (run.next_multiple_of(layer.target.lanes()) + 4)) as f64
        };
        let (inputs, outputs) = (cols.span.inputs.len(), cols.span.outputs.len());
        self.gathered +=
            transposed(rows.image_lines().len(), inputs, inputs == layer.cols.input && rows.axis.pitch == 1);
        self.scattered += transposed(rows.span.outputs.len(), outputs, outputs == layer.cols.output);
        self.run = self.run.max(if outputs == layer.cols.output {
            outputs * rows.span.outputs.len()
        } else {
            outputs
        });
        self.calls +=
            blocks * (2 + rows.tiles.len() * (rows.axis.phases.len() + cols.axis.phases.len())) as f64;

        if let Some(scheme) = rows.axis.scheme {
            let inputs = rows.tiles.len() * rows.axis.phases.len() * cols.staged_lines();
            self.input_transform[0] += blocks * (inputs * scheme.input.instructions()) as f64;
            self.output_transform[0] +=
                blocks * (rows.tiles.len() * cols.product_lines() * scheme.output.instructions()) as f64;
        }
        if let Some(scheme) = cols.axis.scheme {
            let inputs =
                blocks * (rows.transformed_lines() * cols.tiles.len() * cols.axis.phases.len()) as f64;
            let outputs = blocks * (rows.span.outputs.len() * cols.tiles.len()) as f64;
            self.input_transform[0] += inputs * scheme.input.instructions() as f64;
            self.input_transform[1] += inputs;
            self.output_transform[0] += outputs * scheme.output.instructions() as f64;
            self.output_transform[1] += outputs;
        }
    }

    fn estimate(&self, layer: &Layer, blocking: &Blocking, slabs: &Slabs) -> Estimate {
        const CALL: f64 = 15.0;
        let Blocking { chunk, panel, batch, keeps_input, prepared, .. } = *blocking;
        let (core, lanes) = (layer.target.core(), layer.target.lanes() as f64);
        let [chunks, panels, batches] =
            [(layer.depth, chunk), (layer.filters, panel), (layer.filters, batch)]
                .map(|(total, size)| total.div_ceil(size) as f64);
        let (depth, filters) = (chunks * chunk as f64, batches * batch as f64);
        let transform = |[instructions, sites]: [f64; 2], channels: f64, pieces: f64| {
            instructions * channels / lanes / core.arithmetic + sites * pieces + self.calls * pieces * CALL
        };
        let input_passes = if keeps_input { 1.0 } else { batches };
        let conversion = depth
            * panels
            * panel as f64
            * (layer.taps() as f64 * core.transpose + slabs.instructions() as f64 / lanes / core.arithmetic)
            + chunks * panels * (2 + slabs.total / 4) as f64 * CALL;

        let mut work = Work::new(self.product_step * layer.depth as f64 + self.product_call * chunks);
        work.core += input_passes
            * (self.gathered * depth * core.transpose + transform(self.input_transform, depth, chunks));
        work.core +=
            self.scattered * filters * core.transpose + transform(self.output_transform, filters, batches);

        let sizes = blocking.sizes(layer, self.lines, slabs.total);
        let [staged, halfway, kept, products, converted] = sizes;
        let [all_staged, _, all_transformed, all_products] = self.all_lines;
        let mut scratch: usize = sizes.iter().sum();
        // What passes through the caches for each chunk, for each batch and for each block.
        let slab = chunk * panel;
        let chunk_weights = if prepared { slabs.used } else { layer.taps() } * chunk * batch;
        let per_chunk = staged + halfway + self.lines[2] * chunk + products + converted + chunk_weights;
        let per_batch = scratch + chunk_weights * chunks as usize;
        let weights = chunk_weights * (chunks * batches) as usize;
        let tensors = layer.inputs() + layer.outputs();
        let per_block = scratch + weights + (tensors as f64 / self.blocks) as usize;

        let transformed = all_transformed * depth;
        let kept_distance = if kept > self.lines[2] * chunk { per_batch } else { per_chunk };
        let slab_distance = self.most_slabs * (slab + 12 * chunk);
        work.stream(core, self.slab_rereads * depth * panels * panel as f64, slab_distance);
        work.stream(core, transformed * batches, kept_distance);
        work.stream(core, transformed * (panels - batches), per_chunk - chunk_weights / 2);
        work.touch(core, transformed * input_passes, kept_distance);
        work.touch(core, all_staged * depth * input_passes * 3.0, staged + halfway);
        work.touch(core, all_products * filters * 0.7 * chunks, per_chunk);
        work.touch(core, all_products * filters * 2.0, products);
        let input_distance = per_batch + (self.gathered / self.blocks * depth) as usize;
        work.touch(core, self.gathered * depth * (input_passes - 1.0), input_distance);
        work.touch(core, tensors as f64 * ragged(self.run), tensors + weights);
        if prepared {
            work.stream(core, self.blocks * weights as f64, per_block);
        } else {
            work.core += self.blocks * conversion;
            work.touch(core, self.blocks * weights as f64 * ragged(chunk * layer.taps()), per_block);
            work.touch(core, self.blocks * chunks * panels * (2 * converted) as f64, converted);
        }
        if let Some(runs) = layer.runs_per_prepare.filter(|_| prepared) {
            let mut preparing = Work::new(conversion);
            preparing.touch(core, (2 * weights + layer.weights()) as f64, per_block);
            work.core += preparing.cycles() / runs as f64;
            scratch += weights;
        }
        Estimate { cycles: work.cycles() + 50.0, scratch }
    }
}
