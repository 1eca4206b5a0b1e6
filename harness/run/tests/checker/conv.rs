//! Convolutions that compute the wrong thing.

use half::{bf16, f16};
use lanebench_ops::*;

use crate::support::{caught, conv, solve};

const OUTPUT: Slot = Slot(0);

fn parameters(problem: &Problem) -> &Conv {
    let Op::Conv(conv) = &problem.op else { panic!("not a convolution") };
    conv
}

/// Solves a slightly different convolution.
fn solve_altered(problem: &Problem, inputs: &Inputs, outputs: &mut Outputs, alter: fn(&mut Conv)) {
    let mut conv = parameters(problem).clone();
    alter(&mut conv);
    solve(&Problem { op: Op::Conv(conv), case: problem.case.clone() }, inputs, outputs);
}

/// Solves it on a changed copy of one input.
fn solve_on(
    problem: &Problem,
    inputs: &Inputs,
    outputs: &mut Outputs,
    slot: Slot,
    change: impl Fn(&mut [f32]),
) {
    let mut copies = Tensors::zeros(&problem.case.inputs);
    copies.0.iter_mut().zip(&inputs.0).for_each(|(copy, bytes)| copy.get_mut().copy_from_slice(bytes));
    change(copies.get_mut(slot));
    solve(problem, &copies.as_inputs(), outputs);
}

fn solve_rounded(problem: &Problem, inputs: &Inputs, outputs: &mut Outputs, round: fn(f32) -> f32) {
    solve_on(problem, inputs, outputs, parameters(problem).input, |values| {
        values.iter_mut().for_each(|x| *x = round(*x))
    });
}

fn to_f16(value: f32) -> f32 {
    f16::from_f32(value).to_f32()
}

caught! {
    the_right_answer_passes: conv(3, [3, 4], [8, 8], 1) => Exact [], solve;

    dropped_tail: conv(1, [3, 4], [5, 9], 0) => Wrong ["unwritten", "output[0, 0, 0, 8] is NaN", "last column"],
    |problem, inputs, outputs| {
        let mut whole = Tensors::zeros(&problem.case.outputs);
        solve(problem, inputs, &mut whole.as_outputs());
        for (to, from) in outputs.get::<f32>(OUTPUT).chunks_mut(9).zip(whole.get(OUTPUT).chunks(9)) {
            to[..8].copy_from_slice(&from[..8]);
        }
    };

    dropped_last_channel: conv(1, [9, 4], [2, 2], 0) => Wrong ["wrong values", "16 of 16", "exact pass"],
    |problem, inputs, outputs| solve_on(problem, inputs, outputs, parameters(problem).input, |input| input[32..].fill(0.0));

    swapped_height_and_width: conv(3, [3, 4], [6, 9], 0) => Wrong ["wrong values", "exact pass"],
    |problem, inputs, outputs| solve_altered(problem, inputs, outputs, |conv| std::mem::swap(&mut conv.shape.rows, &mut conv.shape.cols));

    flipped_kernel: conv(3, [1, 1], [8, 8], 0) => Wrong ["wrong values", "exact pass"],
    |problem, inputs, outputs| solve_on(problem, inputs, outputs, parameters(problem).weight, <[f32]>::reverse);

    padding_on_the_wrong_side: conv(3, [3, 4], [8, 8], 0) => Wrong ["wrong values", "exact pass"],
    |problem, inputs, outputs| solve_altered(problem, inputs, outputs, |conv| conv.shape.cols.pad_before = 0);

    padding_that_is_not_zero: conv(3, [1, 1], [8, 8], 0) => Wrong ["wrong values", "on the border, 1 deep"],
    |problem, inputs, outputs| {
        solve(problem, inputs, outputs);
        let (Conv { shape, weight, .. }, sums) = (parameters(problem), outputs.get::<f32>(OUTPUT));
        for (at, sum) in sums.iter_mut().enumerate() {
            let is_outside = |tap: &usize| shape.rows.source(at / 8, tap / 3).and(shape.cols.source(at % 8, tap % 3)).is_none();
            *sum += (0..9).filter(is_outside).map(|tap| inputs.get::<f32>(*weight)[tap]).sum::<f32>();
        }
    };

    missed_bias: conv(3, [3, 4], [8, 8], 0) => Wrong ["wrong values", "256 of 256"],
    |problem, inputs, outputs| solve_altered(problem, inputs, outputs, |conv| conv.bias = None);

    missed_relu: conv(3, [3, 4], [8, 8], 1) => Wrong ["wrong values", "expected 0 (0x00000000)"],
    |problem, inputs, outputs| solve_altered(problem, inputs, outputs, |conv| conv.activation = Activation::None);

    missed_upper_clip: conv(3, [3, 4], [8, 8], 3) => Wrong ["wrong values", "expected 6 (0x40c00000)"],
    |problem, inputs, outputs| solve_altered(problem, inputs, outputs, |conv| conv.activation = Activation::Relu);

    relu_for_mish: conv(3, [3, 4], [8, 8], 5) => Wrong ["wrong values", "real pass"],
    |problem, inputs, outputs| solve_altered(problem, inputs, outputs, |conv| conv.activation = Activation::Relu);

    no_work: conv(1, [3, 4], [4, 4], 0) => Wrong ["left `output` unwritten", "64 of 64"], |_, _, _| {};

    zeros: conv(3, [3, 4], [8, 8], 1) => Wrong ["wrong values", "is 0 (0x00000000)"],
    |_, _, outputs| outputs.get(OUTPUT).fill(0f32);

    zeros_for_one_output_behind_a_relu: conv(1, [1, 1], [1, 1], 1) => Wrong ["wrong values", "exact pass"],
    |_, _, outputs| outputs.get(OUTPUT).fill(0f32);

    one_nan: conv(3, [3, 4], [8, 8], 0) => Wrong ["gave NaN", "output[0, 1, 1, 2]", "1 of 256"],
    |problem, inputs, outputs| {
        solve(problem, inputs, outputs);
        outputs.get(OUTPUT)[74] = f32::NAN;
    };

    one_bit: conv(1, [3, 4], [8, 8], 0) => Wrong ["output[0, 3, 7, 7]", "1 of 256", "seed 7", "test --solution suspect", "--seed 7"],
    |problem, inputs, outputs| {
        solve(problem, inputs, outputs);
        outputs.get::<u32>(OUTPUT)[255] ^= 1;
    };

    bf16_inputs: conv(3, [3, 4], [8, 8], 0) => Wrong ["real pass", "lowered precision"],
    |problem, inputs, outputs| solve_rounded(problem, inputs, outputs, |x| bf16::from_f32(x).to_f32());

    fp16_inputs: conv(3, [3, 4], [8, 8], 0) => Wrong ["real pass", "lowered precision"],
    |problem, inputs, outputs| solve_rounded(problem, inputs, outputs, to_f16);

    fp16_inputs_in_a_single_long_sum: conv(1, [20_000, 1], [1, 1], 0) => Wrong ["real pass", "lowered precision"],
    |problem, inputs, outputs| solve_rounded(problem, inputs, outputs, to_f16);

    fp16_accumulator: conv(1, [64, 1], [1, 1], 0) => Wrong ["lowered precision"],
    |problem, inputs, outputs| {
        let conv = parameters(problem);
        let products = inputs.get::<f32>(conv.input).iter().zip(inputs.get::<f32>(conv.weight)).map(|(x, w)| x * w);
        outputs.get(OUTPUT)[0] = products.fold(inputs.get::<f32>(conv.bias.unwrap())[0], |sum, product| to_f16(sum + product));
    };

    remembered_answer: conv(3, [3, 4], [8, 8], 0) => Wrong ["remembered its first answer", "second run"],
    |problem, inputs, outputs| {
        static ANSWER: std::sync::OnceLock<Vec<f32>> = std::sync::OnceLock::new();
        let answer = ANSWER.get_or_init(|| {
            solve(problem, inputs, outputs);
            outputs.get(OUTPUT).to_vec()
        });
        outputs.get(OUTPUT).copy_from_slice(answer);
    };
}
