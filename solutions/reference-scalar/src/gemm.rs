//! Matrix multiplication.

use lanebench_ops::{Gemm, Inputs};

use crate::Real;

/// Each output is one dot product, summed from left to right.
pub fn multiply<T: Real>(gemm: &Gemm, inputs: &Inputs, output: &mut [T]) {
    let (a, b) = (inputs.get::<f32>(gemm.a), inputs.get::<f32>(gemm.b));
    for (a_row, sums) in a.chunks(gemm.k).zip(output.chunks_mut(gemm.n)) {
        for (b_row, sum) in b.chunks(gemm.k).zip(sums) {
            *sum = T::zero();
            for (&x, &y) in a_row.iter().zip(b_row) {
                let x: T = x.into();
                *sum += x * y.into();
            }
        }
    }
}
