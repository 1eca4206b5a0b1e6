//! `w8a8ch`: int8 convolution and matrix multiplication, with a scale for each output channel.

use lanebench_catalog::Dtype::{self, F32, I8};

use super::activation::Activation;
use super::conv::Conv;
use super::conv_layout::Layout;
use super::gemm::Gemm;
use super::window::Window;
use crate::contract::{Contract, Pass};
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

    /// Codes for `pass`, in rows of `row_length`.
    fn fill_codes(&self, pass: Pass, draw: &mut Draw, codes: &mut [i8], row_length: usize) {
        for (index, row) in codes.chunks_mut(row_length).enumerate() {
            match pass {
                // What a symmetric quantiser gives.
                Pass::Real => row.fill_with(|| draw.integer(127) as i8),
                Pass::Rectified => row.fill_with(|| draw.integer(127).max(0.0) as i8),
                Pass::Ties => row.fill_with(|| if index == 0 { 1 } else { draw.integer(1) as i8 }),
                // Nearly all negative and extreme, for the largest sums that there can be.
                Pass::Large => row.fill_with(|| i8::MIN + (draw.below(4) / 3) as i8),
                // Half are extreme, so that neighbouring products overflow a 16-bit sum even in a small workload.
                _ => row.fill_with(|| match draw.word().to_le_bytes() {
                    [0..64, ..] => i8::MIN,
                    [64..128, ..] => i8::MAX,
                    [_, byte, ..] => byte as i8,
                }),
            }
            if pass == Pass::Zeros {
                draw.plant_zeros(index, row, [0; 2]);
            }
        }
    }

    /// The scale of the input of `filter`, which is drawn here if each channel has its own.
    fn fill_input_scale(&self, pass: Pass, filter: usize, draw: &mut Draw, inputs: &mut Tensors) -> f32 {
        match self.input_scale {
            InputScale::Uniform(scale) => scale,
            InputScale::PerChannel(slot) => {
                let scale = near(1.0 / 32.0, pass, draw);
                inputs.get_mut(slot)[filter] = scale;
                scale
            }
        }
    }

    /// Each sum is one product of ±1, and each scale takes that to halfway between two integers.
    fn fill_ties(&self, draw: &mut Draw, inputs: &mut Tensors) {
        let filters = self.conv.shape.out_channels;
        for filter in 0..filters {
            let term = filter * self.conv.shape.terms() + self.conv.lone_term(filter, draw);
            inputs.get_mut::<i8>(self.conv.weight)[term] = 1;
            let input_scale = self.fill_input_scale(Pass::Ties, filter, draw, inputs);
            // The usual mistake is to round away from zero, which only ties above an even number show.
            let rounds_up = filter % 4 == 1 && filter + 1 < filters;
            let first = draw.below(63);
            let ties = (0..63).map(|step| (2 * ((first + step) % 63) + usize::from(rounds_up)) as f32 + 0.5);
            let mut scales = ties.flat_map(|tie| scale_for_tie(input_scale, tie, rounds_up));
            inputs.get_mut(self.weight_scales)[filter] = scales.next().unwrap_or(input_scale.recip());
        }
    }
}

/// A weight scale whose product with `input_scale` is `tie` in f32, and in `f64` is on the side that it rounds to.
fn scale_for_tie(input_scale: f32, tie: f32, rounds_up: bool) -> Option<f32> {
    let scale = tie / input_scale;
    [scale, scale.next_down(), scale.next_up()].into_iter().find(|&scale| {
        let excess = f64::from(scale) * f64::from(input_scale) - f64::from(tie);
        scale * input_scale == tie && (excess == 0.0 || (excess > 0.0) == rounds_up)
    })
}

/// A scale of about `value`: a power of two if `pass` is exact.
fn near(value: f32, pass: Pass, draw: &mut Draw) -> f32 {
    match pass.is_exact() {
        true => power_of_two_below(value) * [0.5, 1.0, 2.0][draw.below(3)],
        false => value * draw.positive(),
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

    fn edge_passes(&self) -> Vec<Pass> {
        use Pass::*;
        let by_output = if self.output == QuantOutput::F32 { Small } else { Ties };
        vec![Rectified, Zeros, Blank, Large, by_output]
    }

    fn fill_weights(&self, pass: Pass, draw: &mut Draw, inputs: &mut Tensors) {
        if pass == Pass::Ties {
            return self.fill_ties(draw, inputs);
        }
        let conv = &self.conv;
        let terms = conv.shape.terms();
        // An int8 output goes far past 16 bits, but stays within the 32 that conversions go through.
        let typical =
            self.typical_output() * pass.scale(if self.output == QuantOutput::F32 { 60 } else { 12 });
        let typical_sum = match pass {
            Pass::Large => terms as f32 * 16384.0,
            Pass::Real => (terms as f32).sqrt() * 4096.0,
            _ => (terms as f32).sqrt() * 8192.0,
        };
        self.fill_codes(pass, draw, inputs.get_mut(conv.weight), terms);
        let bias_only = 1 + draw.below(conv.shape.out_channels.clamp(2, 8) - 1);

        for filter in 0..conv.shape.out_channels {
            let codes = filter * terms..(filter + 1) * terms;
            let mut typical = typical;
            if pass == Pass::Large && filter % 2 == 1 {
                inputs.get_mut::<i8>(conv.weight)[codes.clone()].iter_mut().for_each(|code| *code = !*code);
            }
            // A saturated output would hide the largest sums.
            if pass == Pass::Large && filter % 4 >= 2 {
                typical = self.typical_output() / 2.0;
            }
            let input_scale = self.fill_input_scale(pass, filter, draw, inputs);
            inputs.get_mut(self.weight_scales)[filter] =
                near(typical / typical_sum / input_scale, pass, draw);
            let Some(bias) = conv.bias else { continue };
            // An odd multiple of 1/2, for a typical output of 64: a tie, where the output is rounded.
            let tie = (draw.integer(32) + 0.5) * power_of_two_below(typical) / 64.0;
            inputs.get_mut(bias)[filter] = match pass {
                Pass::Real => draw.positive() * tie,
                // The sum itself rounds, and a bias would round it again.
                Pass::Large => 0.0,
                _ if input_scale == power_of_two_below(input_scale) => tie,
                // Here the scale rounds, and a fused and a separate addition of the bias would differ.
                // So one channel in nine has a bias and no products, and the others have no bias.
                _ if filter % 9 == bias_only => {
                    inputs.get_mut::<i8>(conv.weight)[codes].fill(0);
                    tie
                }
                _ => 0.0,
            };
        }
    }

    fn fill_activations(&self, pass: Pass, draw: &mut Draw, inputs: &mut Tensors) {
        self.fill_codes(pass, draw, inputs.get_mut(self.conv.input), self.conv.row_length());
    }
}
