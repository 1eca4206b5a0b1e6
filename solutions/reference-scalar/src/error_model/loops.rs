//! What rounding can do to the loops.

use half::f16;
use lanebench_ops::{Dtype, ErrorModel, Inputs, Loop, LoopKind};

use super::statistics::{Sizes, products};

pub fn simd_loop(op: &Loop, inputs: &Inputs) -> ErrorModel {
    use LoopKind::*;
    match op.kind {
        Dot(Dtype::F32) | Sum(Dtype::F32) | RowProducts(Dtype::F32) | ColumnProducts(Dtype::F32) => {
            sums::<f32>(op, inputs)
        }
        // Strassen's and Gauss's products add operands before they multiply.
        MatrixProduct(Dtype::F32) | ComplexProduct(Dtype::F32) => {
            ErrorModel { gain: 3.0, ..sums::<f32>(op, inputs) }
        }
        // The reference sums in `f64` too, and so errs as much as the kernel.
        Dot(Dtype::F64) | Sum(_) | StridedDot | RowProducts(Dtype::F64) | ColumnProducts(Dtype::F64) => {
            ErrorModel { gain: 2.0, ..sums::<f64>(op, inputs) }
        }
        Stencil => {
            let [a, b] = [op.a, op.b].map(|slot| Sizes::of([inputs.get::<f16>(slot)]));
            ErrorModel { magnitude: b.rms().hypot(a.rms() / 2.0), depth: op.depth(), ..ErrorModel::default() }
        }
        _ => ErrorModel::default(),
    }
}

fn sums<T: bytemuck::Pod + Into<f64>>(op: &Loop, inputs: &Inputs) -> ErrorModel {
    let (a, b) = (inputs.get::<T>(op.a), inputs.get::<T>(op.b));
    let depth = op.depth();
    let (along_the_sums, other) = match op.kind {
        LoopKind::Sum(_) => (a, Sizes::of([&[1.0][..]])),
        LoopKind::StridedDot => (&a[..depth], Sizes::of([b])),
        LoopKind::RowProducts(_) | LoopKind::ColumnProducts(_) => (b, Sizes::of([a])),
        _ => (a, Sizes::of([b])),
    };
    let rows = Sizes::of(along_the_sums.chunks(depth));
    ErrorModel { depth: rows.most_non_zero.max(1), ..products(rows, other, depth) }
}
