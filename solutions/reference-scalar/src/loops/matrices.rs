//! Loops over matrices.

use std::iter::Sum;
use std::ops::{Add, Mul};

use bytemuck::Pod;
use half::f16;
use lanebench_ops::{Inputs, Loop, LoopKind};

/// Each output is one dot product, summed from left to right in the type that `widen` gives.
pub fn product<T: Pod, Wide>(op: &Loop, inputs: &Inputs, c: &mut [Wide], widen: impl Fn(T) -> Wide)
where
    Wide: Mul<Output = Wide> + Sum,
{
    let (a, b) = (inputs.get::<T>(op.a), inputs.get::<T>(op.b));
    let by_columns = |vector: &[T], matrix: &[T], sums: &mut [Wide]| {
        let width = sums.len();
        for (column, sum) in sums.iter_mut().enumerate() {
            let terms = vector.iter().zip(matrix.chunks_exact(width));
            *sum = terms.map(|(&x, row)| widen(x) * widen(row[column])).sum();
        }
    };
    match op.kind {
        LoopKind::ColumnProducts(_) => by_columns(b, a, c),
        LoopKind::RowProducts(_) => {
            for (sum, row) in c.iter_mut().zip(a.chunks_exact(op.cols)) {
                *sum = row.iter().zip(b).map(|(&x, &y)| widen(x) * widen(y)).sum();
            }
        }
        _ => {
            for (sums, row) in c.chunks_exact_mut(op.outputs / op.rows).zip(a.chunks_exact(op.cols)) {
                by_columns(row, b, sums);
            }
        }
    }
}

/// Each step rounds to the type that `widen` gives.
pub fn stencil<Wide>(a: &[f16], b: &[f16], side: usize, c: &mut [Wide], widen: impl Fn(f16) -> Wide)
where
    Wide: Copy + Add<Output = Wide> + Mul<Output = Wide>,
{
    let quarter = widen(f16::from_f32(0.25));
    c.fill(widen(f16::ZERO));
    for row in 0..side - 1 {
        for at in row * side..(row + 1) * side - 1 {
            let window = [a[at], a[at + 1], a[at + side], a[at + side + 1]];
            c[at] = window.into_iter().fold(widen(b[at]), |sum, x| sum + quarter * widen(x));
        }
    }
}

pub fn transpose(a: &[u32], cols: usize, transposed: &mut [u32]) {
    for (column, line) in transposed.chunks_exact_mut(a.len() / cols).enumerate() {
        for (element, row) in line.iter_mut().zip(a.chunks_exact(cols)) {
            *element = row[column];
        }
    }
}
