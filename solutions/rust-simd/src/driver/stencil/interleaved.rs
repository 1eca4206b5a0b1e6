//! Transposes a block of planes so that they lie along the lanes, folds them, and transposes them back.

use lanebench_ops::Window;

use super::{Fold, Shape};
use crate::isa::Target;
use crate::kernels::offset;
use crate::kernels::stencil::interleaved::{Axis, BLOCK, Span};
use crate::kernels::transpose::{Finish, Planes, Run};
use crate::scratch::{Buffer, regions};

pub struct Interleaved {
    target: Target,
    shape: Shape,
    axes: [Axis; 2],
    /// For the input, the output and the weights: the places of a plane's elements, and the start in scratch.
    parts: [([Run<'static>; 1], usize); 3],
    scratch: Buffer,
}

impl Interleaved {
    /// Estimated cycles of a call; `None` if a block would not fit the second-level cache.
    pub fn cycles(target: &Target, shape: &Shape) -> Option<f64> {
        /// The share of a multiply-add's latency that the next output does not hide.
        const EXPOSED_LATENCY: f64 = 0.75;
        /// Cycles to start one row of taps.
        const ROW_SETUP: f64 = 2.0;
        /// Cycles to start one output, beyond one to store each vector.
        const OUTPUT_SETUP: f64 = 4.0;
        /// Cycles to call the kernels of one block.
        const BLOCK_CALLS: f64 = 100.0;

        let core = target.core();
        let lanes = target.interleaved.lanes;
        let [inputs, outputs, window] = shape.sizes();
        if (inputs + outputs).saturating_add(window) > core.l2 / (BLOCK * size_of::<f32>()) {
            return None;
        }
        let inside = |axis: &Window| (0..axis.output).map(|at| axis.taps_inside(at).len()).sum::<usize>();
        let rows = inside(&shape.rows);
        let cols = inside(&shape.cols);
        let vectors = (BLOCK / lanes) as f64;
        let (weights, loads) = if shape.max { (0, 1.0) } else { (window, 2.0) };
        let transposed: usize =
            [inputs, outputs, weights].iter().map(|size| size.next_multiple_of(lanes)).sum();
        let folding = (rows * cols) as f64
            * (vectors * loads / core.loads).max(core.latency * EXPOSED_LATENCY)
            + (rows * shape.cols.output) as f64 * ROW_SETUP
            + outputs as f64 * (vectors + OUTPUT_SETUP);
        let transposing = (transposed * shape.planes.next_multiple_of(lanes)) as f64 * core.transpose;
        Some(transposing + shape.planes.div_ceil(BLOCK) as f64 * (folding + BLOCK_CALLS))
    }

    pub fn new(target: &Target, shape: Shape) -> Self {
        let sizes = shape.sizes();
        let (starts, total) = regions(sizes.map(|size| size * BLOCK));
        let run = |size: usize| Run { start: 0, places: (0..size).map(|at| offset(at * BLOCK)).collect() };
        Self {
            target: *target,
            shape,
            axes: [
                axis(&shape.rows, shape.cols.input * BLOCK, shape.cols.kernel * BLOCK),
                axis(&shape.cols, BLOCK, BLOCK),
            ],
            parts: [0, 1, 2].map(|part| ([run(sizes[part])], starts[part])),
            scratch: Buffer::new(total),
        }
    }

    pub fn scratch_bytes(&self) -> usize {
        self.scratch.bytes()
    }

    /// # Safety
    /// The tensors and the fold must be those of the shape.
    pub unsafe fn run(
        &mut self,
        input: &[f32],
        fold: Fold,
        output: &mut [f32],
        mut finish: impl FnMut(&mut [f32]),
    ) {
        let [inputs, outputs, _] = self.shape.sizes();
        let target = &self.target;
        let scratch = self.scratch.start();
        let [pixels, results, taps] = self.parts.each_ref().map(|(_, start)| scratch.wrapping_add(*start));
        for (index, (input, output)) in
            input.chunks(BLOCK * inputs).zip(output.chunks_mut(BLOCK * outputs)).enumerate()
        {
            let first = index * BLOCK;
            let channels = input.len() / inputs;
            let planes = |part: usize, step| Planes { runs: &self.parts[part].0, channels, step };
            let mut last_step = Finish { scale: None, bias: std::ptr::null(), bounds: None };
            // SAFETY: a target made the kernels, each run is one whole plane of this block, and each part of
            // scratch has a place for every element of a whole block.
            unsafe {
                (target.gather)(planes(0, inputs), input.as_ptr(), pixels, BLOCK * inputs);
                if let Fold::Sum { weights, bias, bounds } = fold {
                    let step = self.shape.weight_step(weights);
                    (target.gather)(planes(2, step), weights[first * step..].as_ptr(), taps, BLOCK * step);
                    (target.interleaved.sum)(&self.axes, pixels, taps, results);
                    last_step.bias = bias.map_or(std::ptr::null(), |bias| bias[first..].as_ptr());
                    last_step.bounds = bounds;
                } else {
                    (target.interleaved.max)(&self.axes, pixels, taps, results);
                }
                (target.scatter)(planes(1, outputs), results, output.as_mut_ptr(), &last_step);
            }
            finish(output);
        }
    }
}

/// `pixel` and `tap` are the distances in scratch between neighbours along this axis.
fn axis(window: &Window, pixel: usize, tap: usize) -> Axis {
    let span = |output: usize| {
        let taps = window.taps_inside(output);
        Span {
            input: window.source(output, taps.start).unwrap_or(0) * pixel,
            weights: taps.start * tap,
            taps: taps.len(),
        }
    };
    Axis { spans: (0..window.output).map(span).collect(), steps: [window.dilation * pixel, tap] }
}
