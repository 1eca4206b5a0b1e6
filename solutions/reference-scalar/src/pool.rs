//! Pooling.

use lanebench_ops::{Inputs, Pool, PoolKind};

use crate::Real;

/// Each window is read row by row, and padding is skipped.
pub fn pool<T: Real>(pool: &Pool, inputs: &Inputs, output: &mut [T]) {
    let Pool { kind, rows, cols, .. } = *pool;
    let planes = inputs.get::<f32>(pool.input).chunks(rows.input * cols.input);
    for (pixels, results) in planes.zip(output.chunks_mut(rows.output * cols.output)) {
        for (y, results) in results.chunks_mut(cols.output).enumerate() {
            for (x, result) in results.iter_mut().enumerate() {
                let (mut largest, mut sum, mut inside) = (T::neg_infinity(), T::zero(), 0);
                for row in (0..rows.kernel).filter_map(|i| rows.source(y, i)) {
                    for col in (0..cols.kernel).filter_map(|j| cols.source(x, j)) {
                        let pixel = pixels[row * cols.input + col].into();
                        largest = largest.max(pixel);
                        sum += pixel;
                        inside += 1;
                    }
                }
                *result = match kind {
                    PoolKind::Max => largest,
                    PoolKind::Average { count_padding: true } => {
                        sum / ((rows.kernel * cols.kernel) as f32).into()
                    }
                    PoolKind::Average { count_padding: false } => sum / (inside as f32).into(),
                };
            }
        }
    }
}
