//! Shares planes out among the tiles of [`crate::kernels::stencil`].

use std::fmt;
use std::ops::Range;

use lanebench_ops::{Unsupported, Window};

use crate::isa::Target;
use crate::kernels::stencil::{ANY_STRIDE, Band, BandFn, Column, Form, Grid, HEIGHTS, Planes, Strip};

/// Elements of input in the planes that each band sweeps in turn: well within a first-level cache.
const CHUNK: usize = 2048;

/// What a window's taps are folded into.
#[derive(Clone, Copy)]
pub enum Fold<'a> {
    /// Their maximum.
    Max,
    /// Their weighted sum.
    Sum {
        /// A window of weights for each plane, or one for all.
        weights: &'a [f32],
        /// A value for each plane, or one for all.
        bias: &'a [f32],
        /// Limits on the sum.
        bounds: Option<[f32; 2]>,
    },
}

/// A window over planes of one size.
pub struct Stencil {
    form: Form,
    grid: Grid,
    bands: Vec<(Band, BandFn)>,
    /// Elements in an input plane, an output plane and a window.
    sizes: [usize; 3],
    /// How far masked lanes read before a plane, and after it.
    overreach: [usize; 2],
    /// The planes at either end of a tensor are copied here, where there is room to overreach.
    margined: Vec<f32>,
}

impl Stencil {
    /// Builds the tables for maxima, or else for sums.
    pub fn new(target: &Target, rows: Window, cols: Window, max: bool) -> Result<Self, Unsupported> {
        let padded = |axis: Window| axis.pad_before + axis.input + axis.pad_after;
        if padded(cols) > i32::MAX as usize {
            return Err(Unsupported("needs padded rows of fewer than 2^31 elements".into()));
        }
        let form = *target
            .stencils
            .iter()
            .find(|form| form.max == max && fits(form, &rows, &cols))
            .expect("one form fits all");
        let (strips, columns) = strips(&cols, target.lanes(), form.stride);
        let grid = Grid {
            strips,
            columns,
            width: target.lanes().min(cols.output),
            stride: cols.stride,
            row_step: cols.input * if form.taps == 1 { rows.stride } else { 1 },
            pass_step: cols.input * rows.dilation,
            output_step: cols.output,
            window_width: cols.kernel,
        };
        let overreach = overreach(&grid, cols.input, form.stride * target.lanes());
        let sizes = [rows.input * cols.input, rows.output * cols.output, rows.kernel * cols.kernel];
        let copied = overreach.iter().map(|reach| reach.div_ceil(sizes[0])).sum::<usize>() * sizes[0];
        let margined = vec![0.0; overreach[0] + copied + overreach[1]];
        Ok(Self { form, grid, bands: bands(&form, &rows, &cols), sizes, overreach, margined })
    }

    /// Bytes of working memory.
    pub fn scratch_bytes(&self) -> usize {
        size_of_val(self.margined.as_slice())
    }

    /// Folds each plane of `input` into a plane of `output`, and hands `finish` a few whole planes of output at a
    /// time, while they are still in cache.
    ///
    /// # Panics
    /// If the tensors are not the same number of whole planes, or `fold` is not what the tables were built for.
    pub fn run(&mut self, input: &[f32], fold: Fold, output: &mut [f32], mut finish: impl FnMut(&mut [f32])) {
        let [plane, output_plane, window] = self.sizes;
        let count = input.len() / plane;
        assert!(
            input.len() == count * plane && output.len() == count * output_plane,
            "a tensor does not fit"
        );
        assert_eq!(self.form.max, matches!(fold, Fold::Max));
        let step = |values: &[f32], size: usize| {
            assert!(values.len() == size || values.len() == count * size, "the weights do not fit");
            if values.len() == size { 0 } else { size }
        };
        let (weights, start, [weight_step, start_step], bounds) = match fold {
            Fold::Max => (&[][..], &[f32::NEG_INFINITY][..], [0, 0], None),
            Fold::Sum { weights, bias, bounds } => {
                (weights, bias, [step(weights, window), step(bias, 1)], bounds)
            }
        };

        let [before, after] = self.overreach;
        let [head, tail] = self.overreach.map(|reach| reach.div_ceil(plane));
        let inner = if head + tail < count { head..count - tail } else { count..count };
        let most = (CHUNK / plane).max(1);
        let mut first = 0;
        while first < count {
            let (end, source) = if inner.contains(&first) {
                (inner.end.min(first + most), input.as_ptr().wrapping_add(first * plane))
            } else {
                let end = if first < inner.start { inner.start } else { count };
                let planes = &input[first * plane..end * plane];
                self.margined[before..][..planes.len() + after][..planes.len()].copy_from_slice(planes);
                (end, self.margined.as_ptr().wrapping_add(before))
            };
            let output = &mut output[first * output_plane..end * output_plane];
            let planes = Planes {
                input: source,
                output: output.as_mut_ptr(),
                weights: weights[first * weight_step..].as_ptr(),
                start: start[first * start_step..].as_ptr(),
                steps: [plane, output_plane, weight_step, start_step],
                count: end - first,
                bounds,
            };
            for (band, compute) in &self.bands {
                // SAFETY: a target made the kernel, the sizes were checked, and both sources have `overreach`
                // elements on either side of these planes.
                unsafe { compute(&self.grid, band, &planes) };
            }
            finish(output);
            first = end;
        }
    }
}

impl fmt::Display for Stencil {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.form.taps {
            1 => f.write_str("stencil, a tap at a time"),
            taps => write!(f, "stencil, {taps} taps at a time"),
        }
    }
}

fn fits(form: &Form, rows: &Window, cols: &Window) -> bool {
    let whole_columns = (rows.kernel, rows.stride, rows.dilation) == (form.taps, form.stride, 1)
        && rows.pad_before.max(rows.pad_after) <= form.taps / 2;
    (form.stride == cols.stride || form.stride == ANY_STRIDE) && (form.taps == 1 || whole_columns)
}

/// The strips of a row, and their columns. Neighbours that see the same columns share them.
fn strips(cols: &Window, lanes: usize, stride: usize) -> (Vec<Strip>, Vec<Column>) {
    let width = lanes.min(cols.output);
    let (mut strips, mut columns, mut latest) = (Vec::new(), Vec::new(), 0);
    for output in (0..cols.output).step_by(lanes).map(|first| first.min(cols.output - width)) {
        let seen = (0..cols.kernel).filter_map(|tap| {
            let (mut predicate, mut bits, mut inside) = ([0; 32], 0, 0);
            for lane in (0..width).filter(|lane| cols.source(output + lane, tap).is_some()) {
                predicate[lane / 2] |= 1 << (lane % 2 * 4);
                bits |= 1u16.unbounded_shl(lane as u32);
                inside += 1;
            }
            let bits = if inside == width && stride != ANY_STRIDE { u16::MAX } else { bits };
            let offset = (tap * cols.dilation) as i32 - cols.pad_before as i32;
            (inside > 0).then_some(Column { predicate, offset, tap: tap as u32, bits })
        });
        let seen: Vec<Column> = seen.collect();
        if columns[latest..] != seen {
            latest = columns.len();
            columns.extend(seen);
        }
        strips.push(Strip { output, columns: [latest, columns.len()] });
    }
    (strips, columns)
}

/// How far loads of `span` elements reach before a row of `length`, and after it.
fn overreach(grid: &Grid, length: usize, span: usize) -> [usize; 2] {
    let mut reach = [0, 0];
    for strip in grid.strips.iter().filter(|_| span > 0) {
        for column in &grid.columns[strip.columns[0]..strip.columns[1]] {
            let first = (strip.output * grid.stride) as isize + column.offset as isize;
            reach = [reach[0].max(-first), reach[1].max(first + span as isize - length as isize)];
        }
    }
    reach.map(|elements| elements as usize)
}

fn bands(form: &Form, rows: &Window, cols: &Window) -> Vec<(Band, BandFn)> {
    // A tile that takes the window a row at a time takes the same rows of it for all its outputs.
    let taps =
        |output: usize| -> Range<usize> { if form.taps == 1 { rows.taps_inside(output) } else { 0..1 } };
    let mut bands = Vec::new();
    let (mut first, mut alike) = (0, 0);
    while first < rows.output {
        if alike == 0 {
            alike = (first..rows.output).take_while(|&output| taps(output) == taps(first)).count();
        }
        let tall = |&height: &usize| height <= alike && (height != 8 || alike % 7 != 0 || alike % 8 == 0);
        let index = HEIGHTS.iter().position(tall).expect("one row always fits");
        let top =
            (first * rows.stride + taps(first).start * rows.dilation) as isize - rows.pad_before as isize;
        let end = top + ((HEIGHTS[index] - 1) * rows.stride + form.taps) as isize;
        let band = Band {
            input: top * cols.input as isize,
            output: first * cols.output,
            weights: taps(first).start * cols.kernel,
            passes: taps(first).len(),
            outside: [-top, end - rows.input as isize].map(|count| count.max(0) as usize),
        };
        bands.push((band, form.bands[index]));
        (first, alike) = (first + HEIGHTS[index], alike - HEIGHTS[index]);
    }
    bands
}
