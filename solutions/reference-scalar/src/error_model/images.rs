//! Convolutions and pooling.

use lanebench_ops::{Contract, Conv, ErrorModel, Inputs, Pool, PoolKind, QuantConv};

use super::statistics::{Sizes, products};

/// Textbook F(6,3) errs about 20 times as much as a direct sum, whose limit is six times its error.
const WINOGRAD_GAIN: f64 = 8.0;

pub fn convolution(conv: &Conv, inputs: &Inputs) -> ErrorModel {
    let terms = conv.shape.terms();
    let activations = Sizes::of([inputs.get::<f32>(conv.input)]);
    let mut model = products(activations, Sizes::of(inputs.get::<f32>(conv.weight).chunks(terms)), terms);
    add_bias(&mut model, conv, inputs);
    if !conv.shape.is_pointwise() {
        // Winograd's sums run over channels only.
        model.depth = model.depth.div_ceil(9);
        model.gain = WINOGRAD_GAIN;
    }
    if conv.has_exponential() {
        model.exponential = ErrorModel::EXP_ROUNDINGS;
    }
    model
}

/// The sum is exact, so only its scaling rounds.
pub fn int8(op: &QuantConv, inputs: &Inputs) -> ErrorModel {
    let conv = &op.conv;
    let [activations, weights] = [conv.input, conv.weight].map(|slot| Sizes::of([inputs.get::<i8>(slot)]));
    let sums = products(activations, weights, conv.shape.terms());
    let scales = Vec::from_iter((0..conv.shape.out_channels).map(|filter| op.scale(inputs, filter)));
    let scales = Sizes::of([&scales[..]]);
    let mut model = ErrorModel {
        magnitude: sums.magnitude * scales.rms(),
        peak: sums.peak * scales.largest,
        ..ErrorModel::default()
    };
    add_bias(&mut model, conv, inputs);
    model
}

fn add_bias(model: &mut ErrorModel, conv: &Conv, inputs: &Inputs) {
    let bias = Sizes::of(conv.bias.map(|slot| inputs.get::<f32>(slot)));
    model.magnitude = model.magnitude.hypot(bias.rms());
    model.peak += bias.largest;
}

pub fn pool(pool: &Pool, inputs: &Inputs) -> ErrorModel {
    if pool.kind == PoolKind::Max {
        return ErrorModel::default();
    }
    let pixels = Sizes::of(inputs.get::<f32>(pool.input).chunks(pool.rows.input * pool.cols.input));
    let area = pool.area() as f64;
    ErrorModel {
        magnitude: pixels.rms() / area.sqrt(),
        peak: pixels.largest / area,
        depth: pool.area().min(pixels.most_non_zero),
        ..ErrorModel::default()
    }
}
