//! Kernels that are wrong for some values only, and right ones that such values must not fail.

use half::f16;
use lanebench_ops::*;

use crate::llm::{attend, gqa, norm};
use crate::operators::{MAX, dot, first, int8_gemm};
use crate::support::{conv, gemm, on_every_seed, solve, solve_changed};

const OUTPUT: Slot = Slot(0);

fn map_input(problem: &Problem, inputs: &Inputs, outputs: &mut Outputs, name: &str, map: fn(f32) -> f32) {
    solve_changed(problem, inputs, outputs, name, |values| values.iter_mut().for_each(|x| *x = map(*x)));
}

fn map_scales(problem: &Problem, inputs: &Inputs, outputs: &mut Outputs, map: fn(f16) -> f16) {
    solve_changed(problem, inputs, outputs, "B_scales", |values| {
        values.iter_mut().for_each(|x| *x = map(*x))
    });
}

/// A convolution of one pixel and channel, with the caller's activation.
fn activate(inputs: &Inputs, outputs: &mut Outputs, activation: fn(f32) -> f32) {
    let [x, weights, bias] = [0, 1, 2].map(|slot| inputs.get::<f32>(Slot(slot)));
    for (filter, output) in outputs.get::<f32>(OUTPUT).iter_mut().enumerate() {
        *output = activation(x[0] * weights[filter] + bias[filter]);
    }
}

fn clamped_exp(x: f32) -> f32 {
    x.clamp(-87.0, 87.0).exp()
}

on_every_seed! {
    stops_at_the_first_zero: gemm("fp32", [1, 1, 4]) => Wrong ["the pass with"],
    |p, i, o| solve_changed(p, i, o, "A", |a: &mut [f32]| {
        let zero = a.iter().position(|&x| x == 0.0).unwrap_or(a.len());
        a[zero..].fill(0.0);
    });

    divides_by_a_zero_row: gemm("fp32", [1, 4, 8]) => Wrong ["NaN", "all-zero activations"],
    |p, i, o| {
        solve(p, i, o);
        if i.get::<f32>(Slot(0)).iter().all(|&x| x == 0.0) {
            o.get(OUTPUT).fill(f32::NAN);
        }
    };

    clamps_activations: gemm("fp32", [1, 1, 4]) => Wrong ["the pass with"],
    |p, i, o| map_input(p, i, o, "A", |x| x.clamp(-8.0, 8.0));

    skips_tiny_weights: gemm("fp32", [1, 1, 4]) => Wrong ["very small"],
    |p, i, o| map_input(p, i, o, "B", |x| if x.abs() < 1e-9 { 0.0 } else { x });

    overflows_behind_a_clip: conv(3, [3, 4], [6, 6], 3) => Wrong ["very large"],
    |p, i, o| map_input(p, i, o, "input", |x| if x.abs() > 65504.0 { 0.0 } else { x });

    flushes_subnormal_scales: gemm("q8_0", [1, 1, 32]) => Wrong ["very small"],
    |p, i, o| map_scales(p, i, o, |scale| if scale.is_normal() { scale } else { f16::ZERO });

    drops_the_sign_of_scales: gemm("q4_k_m", [1, 2, 32]) => Wrong ["very large"],
    |p, i, o| map_scales(p, i, o, |scale| f16::from_bits(scale.to_bits() & 0x7fff));

    saturates_squares: norm(64) => Wrong ["the pass with"],
    |p, i, o| map_input(p, i, o, "x", |x| x.clamp(-1e9, 1e9));

    starts_a_maximum_too_high: first(MAX) => Wrong ["very large"],
    |p, i, o| map_input(p, i, o, "input", |x| x.max(-1e38));

    starts_a_softmax_too_high: gqa(1, 17, false) => Wrong ["very large"],
    |p, i, o| attend(p, i, o, |head| head / 2, |score, largest| (score - largest.max(-1e30)).exp());

    rounds_ties_away_from_zero: gemm("w8a8ch_to_int8", [1, 1, 64]) => Wrong [],
    |p, i, o| int8_gemm(p, i, dot, |at, value| o.get(OUTPUT)[at] = value.round() as i8);

    rounds_ties_up: gemm("w8a8ch_to_int8", [1, 1, 64]) => Wrong [],
    |p, i, o| int8_gemm(p, i, dot, |at, value| o.get(OUTPUT)[at] = (value + 0.5).floor() as i8);

    sums_int8_in_24_bits: gemm("w8a8ch", [1, 2, 1024]) => Wrong ["very large"],
    |p, i, o| int8_gemm(p, i, |a, b| dot(a, b) << 8 >> 8, |at, value| o.get(OUTPUT)[at] = value);

    requantising_in_double_is_right: gemm("w8a8ch_to_int8", [9, 33, 64]) => Exact [],
    |p, i, o| {
        let precise = lanebench_reference::ReferenceScalar.precise(p, i).remove(0);
        o.get::<i8>(OUTPUT).iter_mut().zip(precise).for_each(|(to, value)| *to = value.round_ties_even() as i8);
    };

    a_sigmoid_with_a_clamped_exp_is_right: conv(1, [1, 16], [1, 1], 4) => Exact [],
    |_, i, o| activate(i, o, |x| 1.0 / (1.0 + clamped_exp(-x)));

    a_mish_with_a_clamped_exp_is_right: conv(1, [1, 16], [1, 1], 5) => Exact [],
    |_, i, o| activate(i, o, |x| x * clamped_exp(x).ln_1p().tanh());

    a_softmax_with_a_clamped_exp_is_right: gqa(2, 17, false) => Exact [],
    |p, i, o| attend(p, i, o, |head| head / 2, |score, largest| clamped_exp(score - largest));
}
