//! f32 convolution.

use lanebench_catalog::Dtype::F32;

use super::activation::Activation;
use super::conv_layout::Layout;
use super::window::Window;
use crate::contract::{Contract, Pass};
use crate::draw::Draw;
use crate::reader::Reader;
use crate::solution::Unsupported;
use crate::tensor::{Slot, Tensors};

/// The sizes of a convolution.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConvShape {
    /// Images.
    pub batch: usize,
    /// Input channels, over all groups.
    pub in_channels: usize,
    /// Output channels, over all groups.
    pub out_channels: usize,
    /// Groups of channels, which do not mix. It divides both channel counts.
    pub groups: usize,
    /// The vertical axis.
    pub rows: Window,
    /// The horizontal axis.
    pub cols: Window,
}

impl ConvShape {
    /// Products in the sum of one output.
    pub fn terms(&self) -> usize {
        self.in_channels / self.groups * self.rows.kernel * self.cols.kernel
    }

    /// Whether each channel is filtered on its own.
    pub fn is_depthwise(&self) -> bool {
        self.groups == self.in_channels && self.groups == self.out_channels
    }

    /// Whether each image is one pixel and each filter one tap, which makes this a matrix product.
    pub fn is_gemm(&self) -> bool {
        self.groups == 1 && [self.rows, self.cols].iter().all(|window| window.input == 1 && window.is_whole())
    }

    /// Elements in the output.
    pub fn outputs(&self) -> usize {
        self.batch * self.out_channels * self.rows.output * self.cols.output
    }
}

/// `output = activation(input * weight + bias)`, with zeros outside the image.
#[derive(Clone, Debug, PartialEq)]
pub struct Conv {
    /// The sizes.
    pub shape: ConvShape,
    /// Applied last.
    pub activation: Activation,
    /// `[batch, in_channels, rows.input, cols.input]`.
    pub input: Slot,
    /// `[out_channels, in_channels / groups, rows.kernel, cols.kernel]`.
    pub weight: Slot,
    /// `[out_channels]`.
    pub bias: Option<Slot>,
    /// `[batch, out_channels, rows.output, cols.output]`.
    pub output: Slot,
}

impl Conv {
    pub(crate) fn read(reader: &mut Reader, layout: Layout) -> Result<Self, Unsupported> {
        layout.read(reader, [F32, F32], Window::read)
    }

    /// The largest exact input. Longer sums get smaller values, which keeps Winograd's intermediates exact too.
    fn magnitude(&self) -> u32 {
        match self.shape.terms() {
            ..=2_304 => 8,
            2_305..=32_768 => 4,
            32_769..=262_144 => 2,
            _ => 1,
        }
    }

    /// The error of a handful of signed sums says more about cancellation than about the kernel.
    fn real_value(&self) -> fn(&mut Draw) -> f32 {
        if self.has_few_outputs() { Draw::positive } else { Draw::real }
    }

    fn has_few_outputs(&self) -> bool {
        self.shape.outputs() < 64
    }
}

impl Contract for Conv {
    fn flops(&self) -> u64 {
        (2 * self.shape.outputs() as u64).saturating_mul(self.shape.terms() as u64)
    }

    fn weights(&self) -> Vec<Slot> {
        [self.weight].into_iter().chain(self.bias).collect()
    }

    fn fill_weights(&self, pass: Pass, draw: &mut Draw, inputs: &mut Tensors) {
        let (terms, magnitude, real) = (self.shape.terms(), self.magnitude(), self.real_value());
        let weights = inputs.get_mut(self.weight);
        match pass {
            Pass::Exact => weights.fill_with(|| draw.integer(magnitude)),
            Pass::Real => {
                let spacing = terms.div_ceil(Pass::REAL_PRODUCTS);
                // Sums of a few units reach every bend of the activations. A power of two keeps the mantissas.
                let growth =
                    if self.has_few_outputs() { terms / spacing } else { (terms / spacing).isqrt() / 2 };
                let scale = 4.0 / growth.next_power_of_two() as f32;
                for run in weights.chunks_mut(terms).flat_map(|filter| filter.chunks_mut(spacing)) {
                    let chosen = if spacing == 1 { 0 } else { draw.below(run.len()) };
                    run[chosen] = real(draw) * scale;
                }
            }
        }
        if let Some(bias) = self.bias {
            let step = self.activation.exact_step();
            inputs
                .get_mut(bias)
                .fill_with(|| if pass == Pass::Exact { draw.integer(64) * step } else { real(draw) });
        }
    }

    fn fill_activations(&self, pass: Pass, draw: &mut Draw, inputs: &mut Tensors) {
        let (magnitude, step, real) = (self.magnitude(), self.activation.exact_step(), self.real_value());
        let input = inputs.get_mut(self.input);
        match pass {
            Pass::Exact => input.fill_with(|| draw.integer(magnitude) * step),
            Pass::Real => input.fill_with(|| real(draw)),
        }
    }
}
