//! Transposed convolution.

use lanebench_ops::{ConvShape, Deconv, Inputs, Window};

use crate::Real;
use crate::conv::add_bias_and_activate;

/// Each input element, times each tap, is added to the output that it reaches; the bias comes last.
pub fn deconvolve<T: Real>(Deconv(conv): &Deconv, inputs: &Inputs, output: &mut [T]) {
    let ConvShape { in_channels, out_channels, groups, rows, cols, .. } = conv.shape;
    let (input, weight) = (inputs.get::<f32>(conv.input), inputs.get::<f32>(conv.weight));
    let (depth, area, taps) = (in_channels / groups, rows.input * cols.input, rows.kernel * cols.kernel);

    for (index, plane) in output.chunks_mut(rows.output * cols.output).enumerate() {
        let (image, filter) = (index / out_channels, index % out_channels);
        let first_channel = image * in_channels + filter / (out_channels / groups) * depth;
        plane.fill(T::zero());
        for channel in 0..depth {
            let pixels = &input[(first_channel + channel) * area..][..area];
            for (at, &tap) in weight[(filter * depth + channel) * taps..][..taps].iter().enumerate() {
                let (tap, i, j): (T, _, _) = (tap.into(), at / cols.kernel, at % cols.kernel);
                for (y, row) in pixels.chunks(cols.input).enumerate() {
                    let Some(out_y) = target(&rows, y, i) else { continue };
                    for (x, &pixel) in row.iter().enumerate() {
                        if let Some(out_x) = target(&cols, x, j) {
                            plane[out_y * cols.output + out_x] += tap * pixel.into();
                        }
                    }
                }
            }
        }
    }
    add_bias_and_activate(conv, inputs, output);
}

/// The output that `tap` of `input` adds to, unless it is cropped.
fn target(window: &Window, input: usize, tap: usize) -> Option<usize> {
    (input * window.stride + tap * window.dilation)
        .checked_sub(window.pad_before)
        .filter(|&at| at < window.output)
}
