//! Attention.

use lanebench_ops::{Attention, AttentionShape, ErrorModel, Inputs, LatentAttention};

use super::statistics::{Sizes, mean_squares_of_columns};
use crate::llm::{joined_vectors, vectors};

pub fn attention(op: &Attention, inputs: &Inputs) -> ErrorModel {
    let [queries, keys] = [op.query, op.key].map(|slot| vectors(inputs, slot, op.shape.key_width));
    weighted_mean(&op.shape, &queries, &keys, &vectors(inputs, op.value, op.shape.value_width))
}

pub fn latent_attention(op: &LatentAttention, inputs: &Inputs) -> ErrorModel {
    let width = op.shape.value_width;
    let [queries, keys] = [op.query, op.cache].map(|parts| joined_vectors(&op.shape, inputs, parts));
    let latents = weighted_mean(&op.shape, &queries, &keys, &vectors(inputs, op.cache[0], width));
    let up = Sizes::of_vectors(&vectors(inputs, op.up.data, width));
    ErrorModel {
        magnitude: latents.magnitude * up.rms() * (width as f64).sqrt(),
        depth: latents.depth + width,
        ..latents
    }
}

fn weighted_mean(
    shape: &AttentionShape,
    queries: &[Vec<f64>],
    keys: &[Vec<f64>],
    values: &[Vec<f64>],
) -> ErrorModel {
    let values = Sizes::of_vectors(values);
    // A peaked softmax averages fewer values than it has keys.
    let averaged = (shape.keys as f64 / 16.0).max(1.0);
    ErrorModel {
        magnitude: values.rms() / averaged.sqrt(),
        depth: shape.keys,
        gain: 2.0,
        exponential: softmax_roundings(queries, keys, shape.scale.into()),
        ..ErrorModel::default()
    }
}

/// The error of a softmax over `scale` times the products of any of `queries` with `keys`. An error in a
/// score is a relative error in its weight, so large scores cost precision.
pub fn softmax_roundings(queries: &[Vec<f64>], keys: &[Vec<f64>], scale: f64) -> f64 {
    let mean_squares = mean_squares_of_columns(keys);
    let squared_score = |query: &Vec<f64>| {
        query.iter().zip(&mean_squares).map(|(value, key)| value * value * key).sum::<f64>()
    };
    let largest_score = scale * queries.iter().map(squared_score).fold(0.0, f64::max).sqrt();
    ErrorModel::EXP_ROUNDINGS + largest_score * ErrorModel::sum_roundings(mean_squares.len())
}
