//! Convolution.

use std::ops::Range;

use lanebench_ops::{Conv, ConvShape, Inputs, Window};

use crate::Real;
use crate::activation::activate;

/// Each output is summed over channels, then kernel rows, then kernel columns; the bias comes last.
pub fn convolve<T: Real>(conv: &Conv, inputs: &Inputs, output: &mut [T]) {
    let ConvShape { in_channels, out_channels, groups, rows, cols, .. } = conv.shape;
    let (input, weight) = (inputs.get::<f32>(conv.input), inputs.get::<f32>(conv.weight));
    let (depth, area, taps) = (in_channels / groups, rows.input * cols.input, rows.kernel * cols.kernel);
    let (row_spans, col_spans) = (outputs_inside(&rows), outputs_inside(&cols));

    for (index, plane) in output.chunks_mut(rows.output * cols.output).enumerate() {
        let (image, filter) = (index / out_channels, index % out_channels);
        let first_channel = image * in_channels + filter / (out_channels / groups) * depth;
        plane.fill(T::zero());
        for channel in 0..depth {
            let pixels = &input[(first_channel + channel) * area..][..area];
            let kernel = &weight[(filter * depth + channel) * taps..][..taps];
            for (i, ys) in row_spans.iter().enumerate() {
                for (j, xs) in col_spans.iter().enumerate() {
                    let tap: T = kernel[i * cols.kernel + j].into();
                    for y in ys.clone() {
                        let row =
                            &pixels[(y * rows.stride + i * rows.dilation - rows.pad_before) * cols.input..];
                        for x in xs.clone() {
                            let pixel = row[x * cols.stride + j * cols.dilation - cols.pad_before];
                            plane[y * cols.output + x] += tap * pixel.into();
                        }
                    }
                }
            }
        }
        let bias = conv.bias.map_or(0.0, |bias| inputs.get::<f32>(bias)[filter]);
        for sum in plane {
            *sum = activate(conv.activation, *sum + bias.into());
        }
    }
}

/// For each tap, the outputs at which it falls inside the image.
fn outputs_inside(window: &Window) -> Vec<Range<usize>> {
    let first_output_at = |position: usize, tap: usize| {
        (position + window.pad_before)
            .saturating_sub(tap * window.dilation)
            .div_ceil(window.stride)
            .min(window.output)
    };
    (0..window.kernel).map(|tap| first_output_at(0, tap)..first_output_at(window.input, tap)).collect()
}
