//! f32 pooling.

use std::collections::BTreeSet;

use lanebench_catalog::Dtype::F32;

use super::window::{COLS, ROWS, Window};
use crate::contract::{Contract, Pass};
use crate::draw::Draw;
use crate::reader::Reader;
use crate::solution::Unsupported;
use crate::tensor::{Slot, Tensors};

/// What a window is reduced to. `pooling_type` numbers them from 0, as ncnn does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PoolKind {
    /// The largest element inside the image.
    Max,
    /// The sum of the elements inside the image, divided by a count.
    Average {
        /// `count_include_pad`, 1 by default: the count is of all taps, and not only of those inside.
        count_padding: bool,
    },
}

/// Pooling over each plane. Every window holds at least one element of the image.
#[derive(Clone, Debug, PartialEq)]
pub struct Pool {
    /// The reduction.
    pub kind: PoolKind,
    /// Images.
    pub batch: usize,
    /// Planes in each image.
    pub channels: usize,
    /// The vertical axis.
    pub rows: Window,
    /// The horizontal axis.
    pub cols: Window,
    /// `[batch, channels, rows.input, cols.input]`.
    pub input: Slot,
    /// `[batch, channels, rows.output, cols.output]`.
    pub output: Slot,
}

impl Pool {
    /// A definition with a window takes the maximum unless it says otherwise, and one without, the average.
    pub(crate) fn read(reader: &mut Reader) -> Result<Self, Unsupported> {
        let (input, [batch, channels, height, width]) = reader.input("input", F32, ["N", "C", "H", "W"])?;
        let windowed = reader.has_axis("H_out");
        let (output, rows, cols) = if windowed {
            let (output, [.., out_height, out_width]) = reader.output(F32, ["N", "C", "H_out", "W_out"])?;
            let (Some(kernel_height), Some(kernel_width)) = (reader.size("Kh", 1)?, reader.size("Kw", 1)?)
            else {
                return reader.refuse("needs the window's size, as `Kh` and `Kw`");
            };
            let rows = Window::read(reader, &ROWS, [height, kernel_height, out_height])?;
            (output, rows, Window::read(reader, &COLS, [width, kernel_width, out_width])?)
        } else {
            (reader.output(F32, ["N", "C"])?.0, Window::whole(height), Window::whole(width))
        };
        let kind = match reader.size("pooling_type", 0)?.unwrap_or(usize::from(!windowed)) {
            0 => PoolKind::Max,
            1 => PoolKind::Average { count_padding: reader.size("count_include_pad", 0)? != Some(0) },
            other => {
                return reader.refuse(format!("has `pooling_type` 0 (max) and 1 (average), not {other}"));
            }
        };
        let is_padding = |window: &Window| (0..window.output).any(|at| window.taps_inside(at).is_empty());
        if is_padding(&rows) || is_padding(&cols) {
            return reader.refuse("has a window that holds nothing but padding");
        }
        Ok(Self { kind, batch, channels, rows, cols, input, output })
    }

    /// Whether one window covers each plane exactly.
    pub fn is_global(&self) -> bool {
        self.rows.is_whole() && self.cols.is_whole()
    }

    /// Taps in a window.
    pub fn area(&self) -> usize {
        self.rows.kernel * self.cols.kernel
    }

    /// Whether, on the exact inputs, multiplying a sum by the reciprocal of its count gives what dividing does.
    pub fn is_exact_by_reciprocal(&self) -> bool {
        let PoolKind::Average { count_padding } = self.kind else { return true };
        if self.is_global() {
            return self.global_means().iter().all(|&mean| survives_reciprocal(mean, self.area()));
        }
        let Some(step) = self.common_multiple(count_padding) else { return false };
        let [rows, cols] = self.counts(count_padding);
        let mut counts = rows.iter().flat_map(|rows| cols.iter().map(move |cols| rows * cols));
        counts.all(|count| (1..=WINDOW_MAGNITUDE * step as u32).all(|mean| survives_reciprocal(mean, count)))
    }

    fn outputs(&self) -> usize {
        self.batch * self.channels * self.rows.output * self.cols.output
    }

    /// For each axis, the numbers of taps that its windows count.
    fn counts(&self, count_padding: bool) -> [BTreeSet<usize>; 2] {
        [self.rows, self.cols].map(|window| {
            let count = |at| if count_padding { window.kernel } else { window.taps_inside(at).len() };
            (0..window.output).map(count).collect()
        })
    }

    /// A number that every count divides, so that every mean of its multiples is whole. `None` where sums of
    /// such multiples would round: then the inputs are small integers, and the division alone rounds.
    fn common_multiple(&self, count_padding: bool) -> Option<usize> {
        let limit = (1 << 20) / self.area();
        let [rows, cols] = self
            .counts(count_padding)
            .map(|counts| (1..=limit).find(|multiple| counts.iter().all(|count| multiple % count == 0)));
        Some(rows? * cols?).filter(|&product| product <= limit)
    }

    /// The magnitudes of a whole plane's exact mean: where there are any, those that a reciprocal also gives.
    fn global_means(&self) -> Vec<u32> {
        let all = 1..=((1 << 21) / self.area()).clamp(1, 64) as u32;
        let friendly: Vec<u32> = all.clone().filter(|&mean| survives_reciprocal(mean, self.area())).collect();
        if friendly.is_empty() { all.collect() } else { friendly }
    }
}

/// The largest multiple of the common step in the exact inputs of a windowed average.
const WINDOW_MAGNITUDE: u32 = 8;

fn survives_reciprocal(mean: u32, count: usize) -> bool {
    mean as f32 * count as f32 * (count as f32).recip() == mean as f32
}

/// Small integers whose mean is one of `means`, with either sign.
fn fill_with_mean(plane: &mut [f32], means: &[u32], draw: &mut Draw) {
    plane.fill(means[draw.below(means.len())] as f32 * draw.integer(1));
    // Neighbours trade, which keeps the sum.
    for index in 1..plane.len() {
        let traded = draw.integer(means[means.len() - 1]);
        plane[index] += traded;
        plane[index - 1] -= traded;
    }
}

impl Contract for Pool {
    fn flops(&self) -> u64 {
        (self.outputs() as u64).saturating_mul(self.area() as u64)
    }

    fn weights(&self) -> Vec<Slot> {
        Vec::new()
    }

    fn fill_weights(&self, _: Pass, _: &mut Draw, _: &mut Tensors) {}

    fn fill_activations(&self, pass: Pass, draw: &mut Draw, inputs: &mut Tensors) {
        let input = inputs.get_mut::<f32>(self.input);
        let plane = self.rows.input * self.cols.input;
        match (self.kind, pass) {
            // Every other plane is negative, so that padding with zeros shows.
            (PoolKind::Max, Pass::Exact) => {
                for (index, plane) in input.chunks_mut(plane).enumerate() {
                    let offset = if index % 2 == 0 { -2e6 } else { 0.0 };
                    plane.fill_with(|| draw.integer(1 << 20) + offset);
                }
            }
            (PoolKind::Max, Pass::Real) => input.fill_with(|| draw.real()),
            (PoolKind::Average { .. }, Pass::Exact) if self.is_global() => {
                let means = self.global_means();
                input.chunks_mut(plane).for_each(|plane| fill_with_mean(plane, &means, draw));
            }
            (PoolKind::Average { count_padding }, Pass::Exact) => {
                let step = self.common_multiple(count_padding).unwrap_or(1) as f32;
                input.fill_with(|| draw.integer(WINDOW_MAGNITUDE) * step);
            }
            (PoolKind::Average { .. }, Pass::Real) => {
                // Positive values have two fixed bits, which would bias the rounding of an honest, longer sum.
                let (value, terms): (fn(&mut Draw) -> f32, _) = if self.outputs() < 64 {
                    (Draw::positive, 1024)
                } else {
                    (Draw::real, Pass::REAL_PRODUCTS)
                };
                let spacing = self.area().div_ceil(terms);
                input.fill_with(|| if draw.below(spacing) == 0 { value(draw) } else { 0.0 });
            }
        }
    }
}
