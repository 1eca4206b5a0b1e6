//! Descriptive statistics of samples.

use std::collections::BTreeMap;

use crate::schema::Text;

/// `values` in ascending order.
pub fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values
}

/// The quantile `share` of `sorted`, by linear interpolation at rank `share * (n - 1)`.
///
/// # Panics
/// If there are no values.
pub fn quantile(sorted: &[f64], share: f64) -> f64 {
    let rank = share * (sorted.len() - 1) as f64;
    let (below, above) = (sorted[rank.floor() as usize], sorted[rank.ceil() as usize]);
    below + (above - below) * rank.fract()
}

/// The median, if there are any values.
pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let values = sorted(values);
    (!values.is_empty()).then(|| quantile(&values, 0.5))
}

/// The standard deviation that the median absolute deviation implies, which outliers do not sway.
pub fn robust_deviation(values: &[f64]) -> Option<f64> {
    let centre = median(values.iter().copied())?;
    Some(1.4826 * median(values.iter().map(|value| (value - centre).abs()))?)
}

/// The mean; not a number if there are no values.
pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// A result's `statistics`, from each batch's calls and seconds. Samples are unweighted, and
/// outliers are kept.
pub(crate) fn describe(batches: &[(u64, f64)]) -> BTreeMap<Text, f64> {
    if batches.is_empty() {
        return BTreeMap::new();
    }
    let samples = sorted(batches.iter().map(|&(calls, seconds)| seconds / calls as f64));
    let (count, mean) = (samples.len() as f64, mean(&samples));
    let squares: f64 = samples.iter().map(|sample| (sample - mean).powi(2)).sum();
    let figures = [
        ("count", count),
        ("total_seconds", batches.iter().map(|(_, seconds)| seconds).sum()),
        ("min_seconds", samples[0]),
        ("max_seconds", samples[samples.len() - 1]),
        ("mean_seconds", mean),
        ("median_seconds", quantile(&samples, 0.5)),
        ("stdev_seconds", (squares / (count - 1.0)).sqrt()),
        ("p95_seconds", quantile(&samples, 0.95)),
        ("p99_seconds", quantile(&samples, 0.99)),
    ];
    figures
        .into_iter()
        .filter(|(_, value)| value.is_finite())
        .map(|(name, value)| (name.into(), value))
        .collect()
}
