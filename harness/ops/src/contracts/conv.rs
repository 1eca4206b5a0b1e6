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

    /// Whether each filter has one tap, which leaves nothing for Winograd's algorithm.
    pub fn is_pointwise(&self) -> bool {
        self.rows.kernel * self.cols.kernel == 1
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

    /// The factors on the exact activations and on the exact weights.
    fn exact_scales(&self, pass: Pass) -> [f32; 2] {
        let step = self.activation.exact_step();
        match (pass, self.activation) {
            // Whole multiples of the step, where a curved activation is exact.
            (Pass::Wide, _) if step > 1.0 => [step * (2 << WIDE_BITS) as f32, 1.0],
            (Pass::Small, Activation::None | Activation::Relu | Activation::Leaky { .. }) => {
                [pass.scale(ACTIVATION_EXPONENT), pass.scale(WEIGHT_EXPONENT)]
            }
            // These are flat or round near zero, so large weights undo the small activations.
            (Pass::Small, _) => [pass.scale(ACTIVATION_EXPONENT), step / pass.scale(ACTIVATION_EXPONENT)],
            (Pass::Large, _) => [pass.scale(ACTIVATION_EXPONENT), pass.scale(WEIGHT_EXPONENT)],
            _ => [step, 1.0],
        }
    }

    /// Where the only non-zero weight of `filter` is.
    pub(super) fn lone_term(&self, filter: usize, draw: &mut Draw) -> usize {
        let ConvShape { rows, cols, .. } = self.shape;
        let taps = rows.kernel * cols.kernel;
        let channels = self.shape.terms() / taps;
        let channel = draw.lone_position(filter, channels);
        // The middle tap is the one least often in the padding.
        channel * taps + rows.kernel / 2 * cols.kernel + cols.kernel / 2
    }

    /// The activations that lie together: a plane or, where that is one pixel, an image.
    pub(super) fn row_length(&self) -> usize {
        match self.shape.rows.input * self.shape.cols.input {
            1 => self.shape.in_channels,
            plane => plane,
        }
    }
}

/// Very large and very small activations and weights are exact ones times 2 to the power of plus or minus these.
/// That leaves 27 bits of an f32's range to the sum and to any transform.
pub(super) const ACTIVATION_EXPONENT: i32 = 64;
pub(super) const WEIGHT_EXPONENT: i32 = 36;
/// Two bf16 terms hold 17 bits. The other six of an f32 are room for two levels of Strassen's algorithm.
pub(super) const WIDE_BITS: u32 = 18;

impl Contract for Conv {
    fn flops(&self) -> u64 {
        (2 * self.shape.outputs() as u64).saturating_mul(self.shape.terms() as u64)
    }

    fn weights(&self) -> Vec<Slot> {
        [self.weight].into_iter().chain(self.bias).collect()
    }

    fn edge_passes(&self) -> Vec<Pass> {
        use Pass::*;
        // Winograd's transforms leave no room for a mantissa wider than the exact pass's.
        let wide = self.shape.is_pointwise().then_some(Wide);
        [Rectified, Outliers, Zeros, Blank].into_iter().chain(wide).chain([Sparse, Large, Small]).collect()
    }

    fn fill_weights(&self, pass: Pass, draw: &mut Draw, inputs: &mut Tensors) {
        let terms = self.shape.terms();
        let magnitude = self.magnitude();
        let [activation_scale, scale] = self.exact_scales(pass);
        let weights = inputs.get_mut(self.weight);
        match pass {
            Pass::Real => {
                // Sums of a few units reach every bend of the activations. A power of two keeps the mantissas.
                let scale = 4.0 / (terms.isqrt() / 2).next_power_of_two() as f32;
                weights.fill_with(|| draw.real() * scale);
            }
            Pass::Wide | Pass::Sparse => {
                for (filter, weights) in weights.chunks_mut(terms).enumerate() {
                    let size = if pass == Pass::Wide { scale } else { 2.0 * draw.unroundable() };
                    weights[self.lone_term(filter, draw)] = if filter % 4 == 3 { -size } else { size };
                }
            }
            _ => weights.fill_with(|| draw.integer(magnitude) * scale),
        }
        if pass == Pass::Zeros {
            draw.plant_zeros_in_rows(weights, terms);
        }

        let Some(bias) = self.bias else { return };
        let bias = inputs.get_mut(bias);
        match pass {
            Pass::Real => bias.fill_with(|| draw.real()),
            Pass::Sparse => bias.fill_with(|| draw.unroundable() / 4.0),
            Pass::Wide => bias.fill_with(|| draw.unroundable_in(WIDE_BITS) * activation_scale * scale / 2.0),
            _ => bias.fill_with(|| draw.integer(64) * activation_scale * scale),
        }
        if pass == Pass::Zeros {
            bias.iter_mut().skip(2).step_by(3).for_each(|bias| *bias = 0.0);
        }
    }

    fn fill_activations(&self, pass: Pass, draw: &mut Draw, inputs: &mut Tensors) {
        let magnitude = self.magnitude();
        let [scale, _] = self.exact_scales(pass);
        let input = inputs.get_mut(self.input);
        match pass {
            Pass::Real | Pass::Rectified | Pass::Outliers => draw.fill_dense(pass, 1.0, input),
            Pass::Sparse => input.fill_with(|| draw.unroundable()),
            Pass::Wide => input.fill_with(|| draw.unroundable_in(WIDE_BITS) * scale),
            _ => input.fill_with(|| draw.integer(magnitude) * scale),
        }
        if pass == Pass::Zeros {
            draw.plant_zeros_in_rows(input, self.row_length());
        }
    }

    fn why_inexact(&self) -> Option<&'static str> {
        let winograd = "it rounds where a direct sum would not, as Winograd's larger tiles do";
        (!self.shape.is_pointwise()).then_some(winograd)
    }

    fn divides(&self) -> bool {
        self.has_exponential() || matches!(self.activation, Activation::HardSwish { .. })
    }

    fn has_exponential(&self) -> bool {
        matches!(self.activation, Activation::Sigmoid | Activation::Mish)
    }
}
