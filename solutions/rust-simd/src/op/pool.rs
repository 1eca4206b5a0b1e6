//! `f32` pooling: windows go to the stencil driver, and whole planes are dot products with ones.

use lanebench_ops::{Inputs, Kernel, KernelError, Outputs, Pool, PoolKind, Unsupported, Window};

use crate::driver::gemm::dot_products;
use crate::driver::sizes::{check_tensor, check_window};
use crate::driver::stencil::{Fold, Shape, Stencil};
use crate::isa::Target;

/// Binds a pooling to its driver.
pub fn bind(target: &Target, op: &Pool) -> Result<Box<dyn Kernel>, Unsupported> {
    check_window(&op.rows)?;
    check_window(&op.cols)?;
    check_tensor(&[op.batch, op.channels, op.rows.input, op.cols.input])?;
    let mean = match op.kind {
        PoolKind::Max => None,
        PoolKind::Average { count_padding } => Some(Mean::new(op, count_padding)),
    };
    let shape = Shape { planes: op.batch * op.channels, rows: op.rows, cols: op.cols, max: mean.is_none() };
    let stencil = (!op.is_global()).then(|| Stencil::new(target, shape)).transpose()?;
    Ok(Box::new(Pooling { target: *target, op: op.clone(), stencil, mean }))
}

/// An average, as a weighted sum and a division.
struct Mean {
    weights: Vec<f32>,
    /// The count of each output of a plane, or one for all. Empty if the weights already divide exactly.
    counts: Vec<f32>,
}

impl Mean {
    fn new(op: &Pool, count_padding: bool) -> Self {
        let counts = |axis: Window| {
            (0..axis.output)
                .map(move |at| if count_padding { axis.kernel } else { axis.taps_inside(at).len() })
        };
        let mut counts: Vec<f32> =
            counts(op.rows).flat_map(|rows| counts(op.cols).map(move |cols| (rows * cols) as f32)).collect();
        let mut weight = 1.0;
        if counts.iter().all(|&count| count == op.area() as f32) {
            let exact = op.area().is_power_of_two();
            counts.truncate(usize::from(!exact));
            weight = if exact { 1.0 / op.area() as f32 } else { 1.0 };
        }
        Self { weights: vec![weight; op.area()], counts }
    }

    fn divide(&self, planes: &mut [f32]) {
        match self.counts[..] {
            [] => {}
            [count] => {
                // A reciprocal this close gives every whole quotient exactly.
                let reciprocal = count.recip();
                if (f64::from(reciprocal) * f64::from(count) - 1.0).abs() <= f64::from(f32::EPSILON / 4.0) {
                    planes.iter_mut().for_each(|sum| *sum *= reciprocal);
                } else {
                    planes.iter_mut().for_each(|sum| *sum /= count);
                }
            }
            _ => {
                for plane in planes.chunks_mut(self.counts.len()) {
                    plane.iter_mut().zip(&self.counts).for_each(|(sum, count)| *sum /= count);
                }
            }
        }
    }
}

struct Pooling {
    target: Target,
    op: Pool,
    /// `None` for whole planes.
    stencil: Option<Stencil>,
    /// `None` for a maximum.
    mean: Option<Mean>,
}

impl Kernel for Pooling {
    fn algorithm(&self) -> String {
        self.stencil.as_ref().map_or_else(|| "whole planes".into(), Stencil::to_string)
    }

    fn scratch_bytes(&self) -> Option<usize> {
        Some(self.stencil.as_ref().map_or(0, Stencil::scratch_bytes))
    }

    fn run(&mut self, inputs: &Inputs, outputs: &mut Outputs) -> Result<(), KernelError> {
        let (input, output) = (inputs.get::<f32>(self.op.input), outputs.get::<f32>(self.op.output));
        match (&mut self.stencil, &self.mean) {
            (Some(stencil), None) => stencil.run(input, Fold::Max, output, |_| {}),
            (Some(stencil), Some(mean)) => {
                let fold = Fold::Sum { weights: &mean.weights, bias: None, bounds: None };
                stencil.run(input, fold, output, |planes| mean.divide(planes));
            }
            (None, Some(mean)) => {
                dot_products(&self.target, &mean.weights, input, mean.weights.len(), output);
                mean.divide(output);
            }
            (None, None) => {
                for (plane, result) in input.chunks(self.op.area()).zip(output) {
                    // A fold of `f32::max` may be reordered, so the compiler makes it one of vectors.
                    *result = plane.iter().copied().fold(f32::NEG_INFINITY, f32::max);
                }
            }
        }
        Ok(())
    }
}
