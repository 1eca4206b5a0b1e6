//! Descriptive statistics of samples.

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

/// The geometric mean, if there are any values.
pub fn geometric_mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let logarithms = Vec::from_iter(values.into_iter().map(f64::ln));
    (!logarithms.is_empty()).then(|| mean(&logarithms).exp())
}

/// The standard deviation of a sample, with the divisor `n - 1`; not a number for a single value.
pub fn deviation(values: &[f64]) -> f64 {
    let centre = mean(values);
    let squares: f64 = values.iter().map(|value| (value - centre).powi(2)).sum();
    (squares / (values.len() as f64 - 1.0)).sqrt()
}
