//! Seeded random convolutions, through every algorithm and random blockings, against plain loops.

mod support;

use lanebench_ops::{Activation, ConvShape, Draw, Protocol, Window};
use lanebench_simd::conv::{Algorithm, Convolution, Plan};
use lanebench_simd::isa::Target;
use support::{Guarded, targets};

/// Shapes per algorithm and table of kernels, unless `LANEBENCH_SHAPES` asks for more.
const SHAPES: u64 = 24;
const MOST_PRODUCTS: usize = 150_000;

fn pick<T: Copy>(draw: &mut Draw, choices: &[T]) -> T {
    choices[draw.below(choices.len())]
}

fn window(draw: &mut Draw) -> Option<Window> {
    let kernel = pick(draw, &[1, 1, 2, 3, 3, 3, 4, 5, 5, 7, 9]);
    let (stride, dilation) = (pick(draw, &[1, 1, 1, 1, 2, 2, 3]), pick(draw, &[1, 1, 1, 1, 2, 2, 3, 4]));
    let same = (kernel - 1) * dilation / 2;
    let odd = [draw.below(same + 4), draw.below(same + 4)];
    let (pads, longest) = (pick(draw, &[[0, 0], [same, same], odd]), pick(draw, &[4, 12, 20, 90]));
    Window::new(1 + draw.below(longest), kernel, stride, dilation, pads)
}

fn shape(draw: &mut Draw) -> Option<ConvShape> {
    let (batch, groups) = (pick(draw, &[1, 1, 1, 2]), pick(draw, &[1, 1, 1, 1, 2, 3]));
    let [in_channels, out_channels] = [[3, 9, 40], [4, 20, 140]].map(|limits| {
        let limit = pick(draw, &limits);
        groups * (1 + draw.below(limit))
    });
    let (mut rows, mut cols) = (window(draw)?, window(draw)?);
    if draw.below(8) == 0 {
        [rows, cols] = [Window::new(rows.input, 1, 1, 1, [0, 0])?, Window::new(cols.input, 1, 1, 1, [0, 0])?];
    }
    let shape = ConvShape { batch, in_channels, out_channels, groups, rows, cols };
    (shape.outputs() * shape.terms() <= MOST_PRODUCTS).then_some(shape)
}

/// The sums, in integers.
fn sums(shape: &ConvShape, input: &[f32], weights: &[f32]) -> Vec<i32> {
    let ConvShape { in_channels, out_channels, groups, rows, cols, .. } = *shape;
    let (depth, plane) = (in_channels / groups, rows.input * cols.input);
    let mut sums = vec![0; shape.outputs()];
    for (index, sums) in sums.chunks_mut(rows.output * cols.output).enumerate() {
        let (image, filter) = (index / out_channels, index % out_channels);
        let input = &input[(image * groups + filter / (out_channels / groups)) * depth * plane..];
        for (term, &weight) in weights[filter * shape.terms()..][..shape.terms()].iter().enumerate() {
            let (channel, i, j) =
                (term / cols.kernel / rows.kernel, term / cols.kernel % rows.kernel, term % cols.kernel);
            for (y, sums) in sums.chunks_mut(cols.output).enumerate() {
                let Some(y) = rows.source(y, i) else { continue };
                for (x, sum) in sums.iter_mut().enumerate() {
                    if let Some(x) = cols.source(x, j) {
                        *sum += weight as i32 * input[channel * plane + y * cols.input + x] as i32;
                    }
                }
            }
        }
    }
    sums
}

/// Runs a plan twice, on different inputs, with guard pages on alternate sides.
fn check(plan: Plan, shape: &ConvShape, draw: &mut Draw, context: &str) {
    let (activation, activate): (_, fn(f32) -> f32) = match draw.below(4) {
        0 => (Activation::Relu, |x| x.max(0.0)),
        1 => (Activation::Clip { min: -20.0, max: 50.0 }, |x| x.clamp(-20.0, 50.0)),
        2 => (Activation::Leaky { slope: 0.25 }, |x| x.max(x * 0.25)),
        _ => (Activation::None, |x| x),
    };
    let has_bias = draw.below(2) == 0;
    let mut integers = |count: usize| Vec::from_iter((0..count).map(|_| draw.integer(8)));
    let (weights, bias) = (integers(shape.out_channels * shape.terms()), integers(shape.out_channels));
    let mut convolution = Convolution::new(plan, activation);
    for at_end in [true, false] {
        let input = integers(shape.batch * shape.in_channels * shape.rows.input * shape.cols.input);
        let sums = sums(shape, &input, &weights);
        let poison = vec![f32::NAN; shape.outputs()];
        let [mut input, mut weights, mut bias, mut output] =
            [&input, &weights, &bias, &poison].map(|values| Guarded::new(values, at_end));
        convolution.prepare(weights.get());
        convolution.run(input.get(), weights.get(), has_bias.then_some(bias.get()), output.get());
        for (index, (&actual, sum)) in output.get().iter().zip(sums).enumerate() {
            let channel = index / (shape.rows.output * shape.cols.output) % shape.out_channels;
            let expected = activate(sum as f32 + if has_bias { bias.get()[channel] } else { 0.0 });
            let plan = convolution.plan();
            assert!(
                actual == expected,
                "{context}: output {index} is {actual}, not {expected}\n{plan}\n{shape:?}"
            );
        }
    }
}

/// A random shape that the algorithm fits, with any one of its plans, or the best if none is forced.
fn random_plan(target: &Target, algorithm: Option<Algorithm>, draw: &mut Draw) -> (ConvShape, Plan) {
    loop {
        let Some(shape) = shape(draw) else { continue };
        let protocol = pick(draw, &Protocol::ALL);
        if algorithm.is_none() {
            return (shape, Plan::best(target, &shape, protocol, None).expect("every shape has a plan"));
        }
        let (mut chosen, mut seen) = (None, 0);
        Plan::for_each(target, &shape, protocol, algorithm, |plan| {
            seen += 1;
            if draw.below(seen) == 0 {
                chosen = Some(plan);
            }
        });
        if let Some(plan) = chosen {
            return (shape, plan);
        }
    }
}

fn check_random_shapes(algorithm: Option<Algorithm>) {
    let shapes =
        std::env::var("LANEBENCH_SHAPES").map_or(SHAPES, |count| count.parse().expect("a number of shapes"));
    let stream = Algorithm::all().position(|known| Some(known) == algorithm).map_or(0, |index| index + 1);
    for target in targets() {
        for seed in 0..shapes {
            let mut draw = Draw::new(seed, stream as u64);
            let (shape, plan) = random_plan(&target, algorithm, &mut draw);
            check(
                plan,
                &shape,
                &mut draw,
                &format!("{} with {} lanes, seed {seed}", target.name, target.lanes()),
            );
        }
    }
}

#[test]
fn the_chosen_plan_is_exact_on_random_shapes() {
    check_random_shapes(None);
}

#[test]
fn every_algorithm_is_exact_on_random_shapes_and_blockings() {
    Algorithm::all().for_each(|algorithm| check_random_shapes(Some(algorithm)));
}
