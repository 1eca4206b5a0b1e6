//! A solution of this crate's own, for f32 gemm.

use lanebench::ops::{
    Gemm, Info, Inputs, Kernel, KernelError, Op, Outputs, Problem, Protocol, Role, Solution, Unsupported,
};

/// Keeps eight running sums, which the compiler puts in vectors.
pub struct EightSums;

impl Solution for EightSums {
    fn info(&self) -> Info {
        Info::new("eight-sums", Role::Kernel)
    }

    fn bind(&self, problem: &Problem, _: Protocol) -> Result<Box<dyn Kernel>, Unsupported> {
        match &problem.op {
            Op::Gemm(gemm) => Ok(Box::new(DotProducts(gemm.clone()))),
            _ => Err(Unsupported("has a kernel only for f32 gemm".into())),
        }
    }
}

struct DotProducts(Gemm);

impl Kernel for DotProducts {
    fn algorithm(&self) -> String {
        "dot products".into()
    }

    fn run(&mut self, inputs: &Inputs, outputs: &mut Outputs) -> Result<(), KernelError> {
        let Gemm { n, k, a, b, output, .. } = self.0;
        let rows = outputs.get::<f32>(output).chunks_exact_mut(n);
        for (row, activations) in rows.zip(inputs.get(a).chunks_exact(k)) {
            for (sum, weights) in row.iter_mut().zip(inputs.get(b).chunks_exact(k)) {
                *sum = dot(activations, weights);
            }
        }
        Ok(())
    }
}

fn dot(left: &[f32], right: &[f32]) -> f32 {
    let ((left, left_tail), (right, right_tail)) = (left.as_chunks::<8>(), right.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (left, right) in left.iter().zip(right) {
        sums = std::array::from_fn(|lane| sums[lane] + left[lane] * right[lane]);
    }
    sums.into_iter().chain(left_tail.iter().zip(right_tail).map(|(x, y)| x * y)).sum()
}
