//! int8 convolution and matrix multiplication.

use lanebench_ops::{InputScale, Inputs, Outputs, QuantConv, QuantOutput};

use crate::Real;
use crate::activation::activate;
use crate::conv::sum_planes;

/// The output in the definition's own type.
pub fn exact(op: &QuantConv, inputs: &Inputs, outputs: &mut Outputs) {
    let slot = op.conv.output;
    match op.output {
        QuantOutput::F32 => scaled(op, inputs, outputs.get(slot), |value: f32| value),
        QuantOutput::I8 { min } => scaled(op, inputs, outputs.get(slot), |value: f32| {
            value.round_ties_even().clamp(min.into(), 127.0) as i8
        }),
    }
}

/// The output with every step in `f64`, and not yet rounded to an integer.
pub fn precise(op: &QuantConv, inputs: &Inputs, output: &mut [f64]) {
    match op.output {
        QuantOutput::F32 => scaled(op, inputs, output, |value: f64| value),
        QuantOutput::I8 { min } => scaled(op, inputs, output, |value: f64| value.clamp(min.into(), 127.0)),
    }
}

fn scaled<T: Real, Stored>(
    op: &QuantConv,
    inputs: &Inputs,
    output: &mut [Stored],
    store: impl Fn(T) -> Stored,
) {
    let conv = &op.conv;
    let mut sums = vec![0i32; output.len()];
    sum_planes::<i8, i32>(&conv.shape, inputs.get(conv.input), inputs.get(conv.weight), &mut sums);

    let area = conv.shape.rows.output * conv.shape.cols.output;
    for (index, (sums, plane)) in sums.chunks(area).zip(output.chunks_mut(area)).enumerate() {
        let of_filter = |slot| inputs.get::<f32>(slot)[index % conv.shape.out_channels];
        let input_scale: T = match op.input_scale {
            InputScale::Uniform(scale) => scale.into(),
            InputScale::PerChannel(slot) => of_filter(slot).into(),
        };
        let scale = input_scale * of_filter(op.weight_scales).into();
        let bias = conv.bias.map_or(0.0, of_filter).into();
        for (&sum, result) in sums.iter().zip(plane) {
            let sum: T = num_traits::cast(sum).expect("every i32 has a nearest float");
            *result = store(activate(conv.activation, sum * scale + bias));
        }
    }
}
