//! The SIMD loops. As the compiler builds them, vectorised where it can, they are also this set's baseline,
//! so each is written over slices and iterators, with no check that would keep it scalar.

mod arrays;
mod matrices;
mod sums;
mod text;

use std::num::Wrapping;

use half::f16;
use lanebench_ops::Dtype::{F32, F64, U8, U32};
use lanebench_ops::{Inputs, Loop, LoopKind, Outputs, Problem, Tensors};

/// Runs the loop as a kernel does: one that works in place finds its input in `outputs`.
pub fn run(op: &Loop, inputs: &Inputs, outputs: &mut Outputs) {
    use LoopKind::*;
    type W32 = Wrapping<u32>;
    let (a, b, c) = (op.a, op.b, op.output);
    match op.kind {
        Dot(F32) => outputs.get(c)[0] = sums::dot::<f32, f64>(inputs.get(a), inputs.get(b)) as f32,
        Dot(F64) => outputs.get(c)[0] = sums::dot::<f64, f64>(inputs.get(a), inputs.get(b)),
        Dot(U32) => outputs.get(c)[0] = sums::dot::<W32, W32>(inputs.get(a), inputs.get(b)),
        Dot(_) => outputs.get(c)[0] = sums::dot::<Wrapping<u64>, Wrapping<u64>>(inputs.get(a), inputs.get(b)),
        Sum(F32) => outputs.get(c)[0] = sums::sum::<f32>(inputs.get(a)) as f32,
        Sum(_) => outputs.get(c)[0] = sums::sum::<f64>(inputs.get(a)),
        Signs => outputs.get(c)[0] = sums::signs(inputs.get(a)),
        AbsoluteDifferences => outputs.get(c)[0] = sums::absolute_differences(inputs.get(a), inputs.get(b)),
        StridedDot => outputs.get(c)[0] = sums::strided_dot(inputs.get(a), inputs.get(b)),
        EvenDot => outputs.get(c)[0] = sums::even_dot(inputs.get(a), inputs.get(b)),
        DotUntil => outputs.get(c)[0] = sums::dot_until(inputs.get(a), inputs.get(b)),
        Autocorrelation => sums::autocorrelation(inputs.get(a), op.shift, outputs.get(c)),
        Histogram(U8) => sums::histogram::<u8>(inputs.get(a), outputs.get(c)),
        Histogram(_) => sums::histogram::<u32>(inputs.get(a), outputs.get(c)),
        SquareRoot => arrays::map(inputs.get(a), outputs.get(c), f32::sqrt),
        PermuteBits => arrays::map(inputs.get(a), outputs.get(c), arrays::permute_bits),
        Luma => arrays::map(inputs.get(a), outputs.get(c), arrays::luma),
        Divide => arrays::zip(op, inputs, outputs, |x: f64, y: f64| x / y),
        Scale => arrays::zip(op, inputs, outputs, arrays::scale),
        Add(F32) => arrays::zip(op, inputs, outputs, |x: f32, y: f32| x + y),
        Add(_) if op.distance == 0 => arrays::zip(op, inputs, outputs, u32::wrapping_add),
        Add(_) => arrays::add_overlapping(outputs.get(c), inputs.get(b), op.distance),
        ComplexProduct(F32) => arrays::zip(op, inputs, outputs, arrays::complex_product::<f32>),
        ComplexProduct(_) => arrays::zip(op, inputs, outputs, arrays::complex_product::<W32>),
        ComplexRotatedSum => arrays::zip(op, inputs, outputs, arrays::complex_rotated_sum),
        ComplexDot => arrays::zip(op, inputs, outputs, arrays::complex_dot),
        PairSums => arrays::pair_sums(inputs.get(a), inputs.get(b), outputs.get(c)),
        Upsample => arrays::upsample(inputs.get(a), outputs.get(c)),
        Sort => outputs.get::<i32>(c).sort_unstable(),
        StringLengths { .. } => outputs.get(c)[0] = text::string_lengths(inputs.get(a)),
        StringCompare => outputs.get(c)[0] = text::string_compare(inputs.get(a), inputs.get(b)),
        Words => outputs.get(c)[0] = text::words(inputs.get(a)),
        Stencil => matrices::stencil(inputs.get(a), inputs.get(b), op.cols, outputs.get(c), |x| x),
        Transpose => matrices::transpose(inputs.get(a), op.cols, outputs.get(c)),
        MatrixProduct(F32) => matrices::product(op, inputs, outputs.get(c), |x: f32| x),
        MatrixProduct(_) => matrices::product(op, inputs, outputs.get(c), |x: i8| Wrapping(i32::from(x))),
        RowProducts(F32) | ColumnProducts(F32) => matrices::product(op, inputs, outputs.get(c), |x: f32| x),
        RowProducts(F64) | ColumnProducts(F64) => matrices::product(op, inputs, outputs.get(c), |x: f64| x),
        RowProducts(_) | ColumnProducts(_) => {
            matrices::product(op, inputs, outputs.get(c), |x: u8| Wrapping(u32::from(x)))
        }
    }
}

/// Runs the loop from inputs that it leaves alone.
pub fn exact(op: &Loop, problem: &Problem, inputs: &Inputs, outputs: &mut Outputs) {
    let Some(in_place) = problem.contract().in_place() else { return run(op, inputs, outputs) };
    let mut buffers = Tensors::zeros(&problem.output_buffers());
    let mut shared = buffers.as_outputs();
    in_place.restore(inputs.get(in_place.input), &mut shared);
    run(op, inputs, &mut shared);
    outputs.get::<u8>(op.output).copy_from_slice(&shared.get(op.output)[in_place.lead..]);
}

/// Sums that [`run`] makes in `f32` or `f16` are made in `f64`. Every other loop is its own most precise form.
pub fn precise(op: &Loop, problem: &Problem, inputs: &Inputs, output: &mut Vec<f64>) {
    use LoopKind::*;
    match op.kind {
        MatrixProduct(F32) | RowProducts(F32) | ColumnProducts(F32) => {
            matrices::product(op, inputs, output, |x: f32| f64::from(x))
        }
        ComplexProduct(F32) => {
            let pairs = |slot| inputs.get::<[f32; 2]>(slot).iter().map(|pair| pair.map(f64::from));
            *output = pairs(op.a).zip(pairs(op.b)).flat_map(|(x, y)| arrays::complex_product(x, y)).collect();
        }
        Dot(F32) => output[0] = sums::dot::<f32, f64>(inputs.get(op.a), inputs.get(op.b)),
        Sum(F32) => output[0] = sums::sum::<f32>(inputs.get(op.a)),
        Stencil => matrices::stencil(inputs.get(op.a), inputs.get(op.b), op.cols, output, f16::to_f64),
        _ => {
            let mut outputs = Tensors::zeros(&problem.case.outputs);
            exact(op, problem, inputs, &mut outputs.as_outputs());
            *output = outputs.0[op.output.0].to_f64();
        }
    }
}
