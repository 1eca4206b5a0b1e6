//! `w8a8ch`: int8 convolution and matrix multiplication, with a scale for each output channel.

use lanebench_catalog::Dtype::{self, F32, I8};

use super::activation::Activation;
use super::conv::Conv;
use super::conv_layout::Layout;
use super::gemm::Gemm;
use super::window::Window;
use crate::contract::{Contract, Pass, Tolerance};
use crate::draw::Draw;
use crate::reader::Reader;
use crate::solution::Unsupported;
use crate::tensor::{Inputs, Slot, Tensors};

/// What one step of the input stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum InputScale {
    /// The scalar `input_scale`.
    Uniform(f32),
    /// `input_scales[channels]`, in a depthwise convolution. It counts among the weights.
    PerChannel(Slot),
}

/// The type of the output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QuantOutput {
    /// The scaled sum as it is.
    F32,
    /// That f32, rounded half to even and held between `min` and 127.
    I8 {
        /// -127 for convolutions, -128 for gemm.
        min: i8,
    },
}

/// `activation(sum as f32 * (input_scale * weight_scales[o]) + bias[o])`, where `sum` is an exact `i32`.
///
/// A gemm takes this form too, as a convolution of one-pixel images: see [`Gemm::as_conv`].
#[derive(Clone, Debug, PartialEq)]
pub struct QuantConv {
    /// The sizes and tensors. Input and weights are `i8`, -128 included; the bias is f32. The activation is
    /// none, ReLU or, with an f32 output, a clip.
    pub conv: Conv,
    /// The input's scale.
    pub input_scale: InputScale,
    /// `[out_channels]`, f32.
    pub weight_scales: Slot,
    /// The type of `conv.output`.
    pub output: QuantOutput,
}

impl QuantConv {
    /// Longer sums could overflow an `i32`.
    const MAX_TERMS: usize = (1 << 17) - 1;

    pub(crate) fn read(reader: &mut Reader, layout: Layout) -> Result<Self, Unsupported> {
        let (dtype, output) = output_form(reader, -127);
        let conv = layout.read(reader, [I8, dtype], Window::read)?;
        Self::read_scales(reader, conv, layout.filter_axis(), output)
    }

    pub(crate) fn read_gemm(reader: &mut Reader) -> Result<Self, Unsupported> {
        let (dtype, output) = output_form(reader, -128);
        let conv = Gemm::read_as(reader, [I8, dtype])?.as_conv();
        Self::read_scales(reader, conv, "N", output)
    }

    fn read_scales(
        reader: &mut Reader,
        conv: Conv,
        axis: &'static str,
        output: QuantOutput,
    ) -> Result<Self, Unsupported> {
        let (weight_scales, _) = reader.input("weight_scales", F32, [axis])?;
        let per_channel = match conv.shape.is_depthwise() {
            true => reader.optional_input("input_scales", F32, [axis])?,
            false => None,
        };
        let input_scale = match per_channel {
            Some(slot) => InputScale::PerChannel(slot),
            None => match reader.real("input_scale") {
                Some(scale) if (1e-12..=1e12).contains(&scale) => InputScale::Uniform(scale),
                _ => return reader.refuse("in int8 needs a scalar `input_scale` from 1e-12 to 1e12"),
            },
        };
        if conv.shape.terms() > Self::MAX_TERMS {
            return reader.refuse(format!("in int8 sums at most {} products", Self::MAX_TERMS));
        }
        match (conv.activation, output) {
            (Activation::None | Activation::Relu, _) | (Activation::Clip { .. }, QuantOutput::F32) => {
                Ok(Self { conv, input_scale, weight_scales, output })
            }
            _ => reader.refuse("in int8 has `activation_type` 0, 1 and, with a float32 output, 3"),
        }
    }

    /// What one step of the sum in output channel `filter` stands for.
    #[inline]
    pub fn scale(&self, weights: &Inputs, filter: usize) -> f32 {
        let input_scale = match self.input_scale {
            InputScale::Uniform(scale) => scale,
            InputScale::PerChannel(slot) => weights.get::<f32>(slot)[filter],
        };
        input_scale * weights.get::<f32>(self.weight_scales)[filter]
    }

    /// A typical output: large enough for some to saturate an int8, or to cross a clip's limits.
    fn typical_output(&self) -> f32 {
        match self.conv.activation {
            Activation::Clip { min, max } => min.abs().max(max.abs()).clamp(1.0, 64.0),
            _ => 64.0,
        }
    }

    /// A handful of signed sums could cancel, so they get positive values.
    fn is_signed(&self, pass: Pass) -> bool {
        pass == Pass::Exact || self.conv.shape.outputs() >= 64
    }

    fn fill_bytes(&self, pass: Pass, draw: &mut Draw, values: &mut [i8]) {
        match pass {
            // Half are extreme, so that neighbouring products overflow a 16-bit sum even in a small workload.
            Pass::Exact => values.fill_with(|| match draw.word().to_le_bytes() {
                [0..64, ..] => i8::MIN,
                [64..128, ..] => i8::MAX,
                [_, byte, ..] => byte as i8,
            }),
            // What a symmetric quantiser gives.
            Pass::Real if self.is_signed(pass) => values.fill_with(|| draw.integer(127) as i8),
            Pass::Real => values.fill_with(|| draw.integer(127).abs() as i8),
        }
    }
}

fn output_form(reader: &Reader, min: i8) -> (Dtype, QuantOutput) {
    if reader.output_dtype() == Some(I8) { (I8, QuantOutput::I8 { min }) } else { (F32, QuantOutput::F32) }
}

fn power_of_two_below(value: f32) -> f32 {
    f32::from_bits(value.to_bits() & f32::INFINITY.to_bits())
}

impl Contract for QuantConv {
    fn flops(&self) -> u64 {
        self.conv.flops()
    }

    fn weights(&self) -> Vec<Slot> {
        let mut slots = self.conv.weights();
        slots.push(self.weight_scales);
        if let InputScale::PerChannel(slot) = self.input_scale {
            slots.push(slot);
        }
        slots
    }

    fn fill_weights(&self, pass: Pass, draw: &mut Draw, inputs: &mut Tensors) {
        let (conv, terms, typical) = (&self.conv, self.conv.shape.terms(), self.typical_output());
        self.fill_bytes(pass, draw, inputs.get_mut(conv.weight));
        let growth = if self.is_signed(pass) { (terms as f32).sqrt() } else { terms as f32 };
        let typical_sum = growth * if pass == Pass::Exact { 8192.0 } else { 4096.0 };
        let near = |value: f32, draw: &mut Draw| match pass {
            Pass::Exact => power_of_two_below(value) * [0.5, 1.0, 2.0][draw.below(3)],
            Pass::Real => value * draw.positive(),
        };
        let bias_only = 1 + draw.below(conv.shape.out_channels.clamp(2, 8) - 1);

        for filter in 0..conv.shape.out_channels {
            let input_scale = match self.input_scale {
                InputScale::Uniform(scale) => scale,
                InputScale::PerChannel(slot) => {
                    let scale = near(1.0 / 32.0, draw);
                    inputs.get_mut(slot)[filter] = scale;
                    scale
                }
            };
            inputs.get_mut(self.weight_scales)[filter] = near(typical / typical_sum / input_scale, draw);
            let Some(bias) = conv.bias else { continue };
            // An odd multiple of 1/2, for a typical output of 64: a tie, where the output is rounded.
            let tie = (draw.integer(32) + 0.5) * power_of_two_below(typical) / 64.0;
            inputs.get_mut(bias)[filter] = match pass {
                Pass::Real => draw.positive() * if self.is_signed(pass) { tie } else { tie.abs() },
                Pass::Exact if input_scale == power_of_two_below(input_scale) => tie,
                // Here the scale rounds, and a fused and a separate addition of the bias would differ.
                // So one channel in nine has a bias and no products, and the others have no bias.
                Pass::Exact if filter % 9 == bias_only => {
                    inputs.get_mut::<i8>(conv.weight)[filter * terms..][..terms].fill(0);
                    tie
                }
                Pass::Exact => 0.0,
            };
        }
    }

    fn fill_activations(&self, pass: Pass, draw: &mut Draw, inputs: &mut Tensors) {
        self.fill_bytes(pass, draw, inputs.get_mut(self.conv.input));
    }

    fn tolerance(&self, dtype: Dtype) -> Tolerance {
        // An honest f32 result can fall on the other side of a tie: rarely, and by one step of about 40.
        if dtype == I8 { Tolerance { rms: 5e-3, max: 0.1 } } else { Tolerance::of(dtype) }
    }
}
