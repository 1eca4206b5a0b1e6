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
        let all = 1..=(EXACT_SUM / self.area()).clamp(1, 64) as u32;
        let friendly: Vec<u32> = all.clone().filter(|&mean| survives_reciprocal(mean, self.area())).collect();
        if friendly.is_empty() { all.collect() } else { friendly }
    }
}

/// The largest multiple of the common step in the exact inputs of a windowed average.
const WINDOW_MAGNITUDE: u32 = 8;
/// The largest sum of a whole plane of exact inputs. Partial sums need the rest of the mantissa.
const EXACT_SUM: usize = 1 << 21;

fn survives_reciprocal(mean: u32, count: usize) -> bool {
    mean as f32 * count as f32 * (count as f32).recip() == mean as f32
}

/// Small integers whose mean is one of `means`, with either sign. In a plane too large for that to be summed
/// exactly, only the last element adds to the sum, and the division alone rounds.
fn fill_with_mean(plane: &mut [f32], means: &[u32], draw: &mut Draw) {
    let mean = means[draw.below(means.len())] as f32 * draw.integer(1);
    let first = if plane.len() > EXACT_SUM { plane.len() - 1 } else { 0 };
    plane[..first].fill(0.0);
    plane[first..].fill(mean);
    // Neighbours trade, which keeps the sum.
    for index in 1..plane.len() {
        let traded = draw.integer(means[means.len() - 1]);
        plane[index] += traded;
        plane[index - 1] -= traded;
    }
}

/// Plants zeros, and gives what they replace to the next element, which keeps the sum of a plane that is not all zero.
fn plant_zeros_with_mean(index: usize, plane: &mut [f32], draw: &mut Draw) {
    let before = plane.to_vec();
    draw.plant_zeros(index, plane, [0.0, -0.0]);
    if plane.iter().all(|&value| value == 0.0) {
        return;
    }
    let mut carried = 0.0;
    for (value, before) in plane.iter_mut().zip(before) {
        match *value == before {
            true => *value += std::mem::take(&mut carried),
            false => carried += before,
        }
    }
}

impl Pool {
    /// Values on which nothing rounds, but perhaps the division.
    fn fill_exact(&self, pass: Pass, draw: &mut Draw, input: &mut [f32]) {
        let planes = input.chunks_mut(self.rows.input * self.cols.input).enumerate();
        match self.kind {
            PoolKind::Max => {
                // Every other plane is negative, so that padding with zeros shows.
                let negative = usize::from(pass == Pass::Zeros) + draw.round() as usize;
                for (index, plane) in planes {
                    let offset = if (index + negative).is_multiple_of(2) { -2e6 } else { 0.0 };
                    plane.fill_with(|| (draw.integer(1 << 20) + offset) * pass.scale(106));
                    if pass == Pass::Zeros {
                        draw.plant_zeros(index, plane, [0.0, -0.0]);
                    }
                }
            }
            PoolKind::Average { .. } if self.is_global() => {
                let means = self.global_means();
                for (index, plane) in planes {
                    fill_with_mean(plane, &means, draw);
                    plane.iter_mut().for_each(|value| *value *= pass.scale(96));
                    if pass == Pass::Zeros {
                        plant_zeros_with_mean(index, plane, draw);
                    }
                }
            }
            PoolKind::Average { count_padding } => {
                let step = self.common_multiple(count_padding).unwrap_or(1) as f32 * pass.scale(100);
                for (index, plane) in planes {
                    plane.fill_with(|| draw.integer(WINDOW_MAGNITUDE) * step);
                    if pass == Pass::Zeros {
                        draw.plant_zeros(index, plane, [0.0, -0.0]);
                    }
                }
            }
        }
    }
}

impl Contract for Pool {
    fn flops(&self) -> u64 {
        (self.outputs() as u64).saturating_mul(self.area() as u64)
    }

    fn weights(&self) -> Vec<Slot> {
        Vec::new()
    }

    fn edge_passes(&self) -> Vec<Pass> {
        use Pass::*;
        let precision = if self.kind == PoolKind::Max { Wide } else { Sparse };
        vec![Rectified, Outliers, Zeros, Blank, precision, Large, Small]
    }

    fn fill_weights(&self, _: Pass, _: &mut Draw, _: &mut Tensors) {}

    fn fill_activations(&self, pass: Pass, draw: &mut Draw, inputs: &mut Tensors) {
        let input = inputs.get_mut::<f32>(self.input);
        match pass {
            Pass::Real | Pass::Rectified | Pass::Outliers => draw.fill_dense(pass, 1.0, input),
            // Neighbours that differ in their last bits only.
            Pass::Wide => input.fill_with(|| f32::from_bits(1f32.to_bits() | draw.word() & 0xff | 1)),
            Pass::Sparse => {
                input.fill(0.0);
                input
                    .iter_mut()
                    .step_by(self.area().div_ceil(16))
                    .for_each(|value| *value = draw.unroundable());
            }
            _ => self.fill_exact(pass, draw, input),
        }
    }

    fn divides(&self) -> bool {
        self.kind != PoolKind::Max
    }
}
