//! The limits on the errors of one output, from its data and from what a solution declares.

use lanebench_ops::{Dtype, ErrorModel, Pass, Tolerance};

use super::compare::{largest, root_mean_square};
use super::oracle::Run;

/// Limits on errors, as shares of `magnitude`.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    /// The RMS of the output, or of the values that it was computed from if that is larger.
    pub magnitude: f64,
    /// The largest such value, as a share of `magnitude`.
    peak: f64,
    pub tolerance: Tolerance,
}

impl Limit {
    /// What a right kernel keeps to in `run`, whose true output is `expected`.
    pub fn new(model: &ErrorModel, run: Run, dtype: Dtype, expected: &[f64]) -> Self {
        let mut model = *model;
        if run.pass().is_exact() {
            // Its scores are exact, however large they are.
            model.exponential = 0.0;
        }
        let rounding = match run {
            Run::Own | Run::Drawn(Pass::Rectified | Pass::Outliers) => model.limit_for_any_data(dtype),
            _ => model.limit(dtype),
        };
        let quantiser = model.quantiser.map_or(0.0, |mut noise| {
            if run == Run::Own {
                // The rows of real weights resemble each other, and so do their errors.
                noise.samples = noise.samples.min(16.0);
            }
            if run.pass().is_exact() {
                // Whole numbers can all lie halfway between an asymmetric quantiser's steps, zeros too.
                noise.share *= 4.0;
            }
            noise.limit()
        });
        let magnitude = model.magnitude.max(root_mean_square(expected)).max(f64::MIN_POSITIVE);
        let peak = model.peak.max(largest(expected)) / magnitude;
        let mut limit = Self { magnitude, peak, tolerance: Tolerance::default() };
        limit.tolerance = limit.around_peaks(Tolerance::new(rounding.max(quantiser)));
        limit
    }

    /// These limits, or `declared` where that is wider.
    pub fn widened(self, declared: Tolerance) -> Self {
        // No rounding explains an error of a quarter of the largest value.
        let max = self.around_peaks(declared).max.min(self.peak / 4.0);
        let tolerance =
            Tolerance { rms: self.tolerance.rms.max(declared.rms), max: self.tolerance.max.max(max) };
        Self { tolerance, ..self }
    }

    /// An outlier's error is large in proportion, and so is that of the outputs that it shares a tile with.
    fn around_peaks(&self, tolerance: Tolerance) -> Tolerance {
        Tolerance { max: tolerance.max.max(4.0 * self.peak * tolerance.rms), ..tolerance }
    }
}
