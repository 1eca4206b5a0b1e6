//! The sizes of a tensor's values, and of sums of their products.

use lanebench_ops::ErrorModel;

/// The sizes of the values in some rows.
#[derive(Clone, Copy, Default)]
pub struct Sizes {
    count: usize,
    sum: f64,
    squares: f64,
    /// The largest absolute value.
    pub largest: f64,
    /// The most non-zero values that one row has.
    pub most_non_zero: usize,
}

impl Sizes {
    pub fn of<'a, T: Copy + Into<f64> + 'a>(rows: impl IntoIterator<Item = &'a [T]>) -> Self {
        let mut sizes = Self::default();
        for row in rows {
            let mut non_zero = 0;
            for value in row.iter().map(|&value| value.into()) {
                sizes.sum += value;
                sizes.squares += value * value;
                if value.abs() > sizes.largest {
                    sizes.largest = value.abs();
                }
                non_zero += usize::from(value != 0.0);
            }
            sizes.count += row.len();
            sizes.most_non_zero = sizes.most_non_zero.max(non_zero);
        }
        sizes
    }

    pub fn of_vectors(rows: &[Vec<f64>]) -> Self {
        Self::of(rows.iter().map(Vec::as_slice))
    }

    pub fn rms(&self) -> f64 {
        (self.squares / self.count.max(1) as f64).sqrt()
    }

    pub fn mean(&self) -> f64 {
        self.sum / self.count.max(1) as f64
    }
}

/// The model of sums of `terms` products of an activation and a weight.
pub fn products(activations: Sizes, weights: Sizes, terms: usize) -> ErrorModel {
    let random_part = activations.rms() * weights.rms() * (terms as f64).sqrt();
    let mean_part = activations.mean() * weights.mean() * terms as f64;
    ErrorModel {
        magnitude: random_part.max(mean_part.abs()),
        peak: activations.largest * weights.largest,
        depth: activations.most_non_zero.min(weights.most_non_zero).max(1),
        ..ErrorModel::default()
    }
}

pub fn mean_squares_of_columns(rows: &[Vec<f64>]) -> Vec<f64> {
    let mut means = vec![0.0; rows[0].len()];
    for row in rows {
        means.iter_mut().zip(row).for_each(|(mean, value)| *mean += value * value / rows.len() as f64);
    }
    means
}

/// How many equal, independent errors would vary together as much as errors with these `variances` do.
pub fn effective_count(variances: &[f64]) -> f64 {
    let squares: f64 = variances.iter().map(|variance| variance * variance).sum();
    if squares > 0.0 { variances.iter().sum::<f64>().powi(2) / squares } else { 1.0 }
}
