//! int8 convolution and matrix multiplication, with a scale for each output channel.
//!
//! Three drivers share the [`Kernels`]: `conv` for any convolution, `depthwise` for the common
//! depthwise filters, and `gemm`. Each writes floats to an `Epilogue`, which limits or rounds them.

mod conv;
mod depthwise;
mod epilogue;
mod filters;
mod gemm;
mod margin;
mod stage;

use lanebench_ops::{InputScale, Inputs, Kernel, Protocol, QuantConv, Unsupported};

use super::sizes::check_conv;
use crate::isa::Target;
use crate::kernels::int8::Kernels;

/// Chooses a driver for `op`.
pub fn bind(target: &Target, op: &QuantConv, protocol: Protocol) -> Result<Box<dyn Kernel>, Unsupported> {
    check_conv(&op.conv.shape)?;
    let kernels = target.int8_kernels();
    Ok(if op.conv.shape.is_gemm() {
        gemm::bind(kernels, op, protocol)
    } else if let Some(depthwise) = depthwise::Depthwise::new(kernels, op) {
        Box::new(depthwise)
    } else {
        Box::new(conv::Convolution::new(kernels, op, protocol))
    })
}

/// Sets each output channel's scale and bias.
fn read_scalings(op: &QuantConv, weights: &Inputs, scalings: &mut [[f32; 2]]) {
    let scales = scalings.iter_mut().zip(weights.get::<f32>(op.weight_scales));
    match op.input_scale {
        InputScale::Uniform(input) => scales.for_each(|(scaling, weight)| *scaling = [input * weight, 0.0]),
        InputScale::PerChannel(slot) => {
            let scales = scales.zip(weights.get::<f32>(slot));
            scales.for_each(|((scaling, weight), input)| *scaling = [input * weight, 0.0]);
        }
    }
    if let Some(bias) = op.conv.bias {
        scalings.iter_mut().zip(weights.get(bias)).for_each(|(scaling, &bias)| scaling[1] = bias);
    }
}
