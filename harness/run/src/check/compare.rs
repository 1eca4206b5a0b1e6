//! Measures one output against what is expected, and says what is wrong with it.

use lanebench_ops::{Dtype, Tensor, TensorSpec, Tolerance};

use super::limit::Limit;
use super::pattern;

/// An output as a kernel left it.
pub struct Output<'a> {
    pub spec: &'a TensorSpec,
    /// The names of its axes.
    pub axes: &'a [String],
    pub actual: &'a Tensor,
    /// The byte that filled it before the call.
    pub poison: u8,
}

/// Errors as shares of the output's magnitude.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Errors {
    pub rms: f64,
    pub max: f64,
}

impl Errors {
    pub fn are_within(self, tolerance: Tolerance) -> bool {
        self.rms <= tolerance.rms && self.max <= tolerance.max
    }

    pub fn worse(self, other: Self) -> Self {
        Self { rms: self.rms.max(other.rms), max: self.max.max(other.max) }
    }

    /// How many bits of an output in `dtype` are right, to a tenth.
    pub fn precision_bits(self, dtype: Dtype) -> f64 {
        let all = match dtype {
            Dtype::F64 => f64::MANTISSA_DIGITS,
            Dtype::F32 => f32::MANTISSA_DIGITS,
            Dtype::F16 => half::f16::MANTISSA_DIGITS,
            Dtype::Bf16 => half::bf16::MANTISSA_DIGITS,
            _ => 8 * dtype.bytes() as u32,
        };
        (10.0 * self.rms.recip().log2().clamp(0.0, all.into())).round() / 10.0
    }
}

impl Output<'_> {
    /// The elements whose bits differ. The sign of zero and values below the smallest normal are free, and a
    /// NaN never agrees.
    pub fn differences(&self, expected: &Tensor) -> Vec<usize> {
        let elements = 0..self.spec.elements();
        // Every float widens exactly, but a 64-bit integer does not.
        if !self.spec.dtype.is_float() {
            let is_equal = self.actual == expected;
            return elements.filter(|&at| !is_equal && bits(self.actual, at) != bits(expected, at)).collect();
        }
        let actual = self.actual.to_f64();
        let wanted = expected.to_f64();
        let normal = self.smallest_normal();
        let agrees =
            |at: usize| actual[at] == wanted[at] || actual[at].abs() < normal && wanted[at].abs() < normal;
        elements.filter(|&at| !agrees(at)).collect()
    }

    /// Says what is wrong with the elements that [`Output::differences`] found.
    pub fn describe_differences(&self, expected: &Tensor, wrong: &[usize]) -> String {
        let first = number(expected.to_f64()[wrong[0]]);
        self.describe(wrong, &self.actual.to_f64(), &format!("{first} ({})", hex(expected, wrong[0])))
    }

    /// The errors against `expected`, as shares of `magnitude`.
    pub fn errors(&self, expected: &[f64], magnitude: f64) -> Errors {
        let each = self.each_error(expected, magnitude);
        let squares: f64 = each.iter().map(|error| error * error).sum();
        Errors { rms: (squares / each.len() as f64).sqrt(), max: each.into_iter().fold(0.0, f64::max) }
    }

    /// Says where `errors` miss `limit`.
    pub fn describe_errors(&self, expected: &[f64], errors: Errors, limit: &Limit) -> String {
        let tolerance = limit.tolerance;
        let allowed = if errors.max > tolerance.max { tolerance.max } else { tolerance.rms };
        let each = self.each_error(expected, limit.magnitude);
        let wrong =
            Vec::from_iter((0..each.len()).filter(|&at| each[at] > allowed || each[at] == errors.max));
        let mut message = self.describe(&wrong, &self.actual.to_f64(), &number(expected[wrong[0]]));
        if errors.max.is_finite() {
            message += &format!(
                "; as shares of the output's magnitude, the RMS error is {:.1e} (limit {:.1e}) and the largest {:.1e} (limit {:.1e})",
                errors.rms, tolerance.rms, errors.max, tolerance.max
            );
            // bf16 keeps 8 bits, and a logical mistake costs far more than that.
            if errors.rms < 0.02 {
                message += &format!(
                    ", as if it had lowered precision to {} bits",
                    errors.precision_bits(self.spec.dtype)
                );
            }
        }
        message
    }

    fn each_error(&self, expected: &[f64], magnitude: f64) -> Vec<f64> {
        // What the output's type cannot hold is no error.
        let free = if self.spec.dtype.is_float() { self.smallest_normal() } else { 0.5 };
        // Equal infinities agree; any other pair with a value that is not finite is infinitely wrong.
        let error = |(actual, &expected): (f64, &f64)| match (actual - expected).abs() {
            _ if actual == expected => 0.0,
            distance if distance.is_nan() => f64::INFINITY,
            distance => (distance - free).max(0.0) / magnitude,
        };
        self.actual.to_f64().into_iter().zip(expected).map(error).collect()
    }

    fn smallest_normal(&self) -> f64 {
        match self.spec.dtype {
            Dtype::F64 => f64::MIN_POSITIVE,
            Dtype::F16 => half::f16::MIN_POSITIVE.to_f64(),
            _ => f32::MIN_POSITIVE.into(),
        }
    }

    fn describe(&self, wrong: &[usize], actual: &[f64], expected: &str) -> String {
        let (name, first) = (&self.spec.name, wrong[0]);
        let is_poison = |i: &usize| bits(self.actual, *i).iter().all(|&byte| byte == self.poison);
        let what = if wrong.iter().all(is_poison) {
            format!("left `{name}` unwritten, or read it before writing it")
        } else if actual[first].is_nan() {
            format!("gave NaN in `{name}`")
        } else {
            format!("gave wrong values in `{name}`")
        };
        let index = pattern::unravel(first, &self.spec.shape);
        let pattern = pattern::describe(wrong, &self.spec.shape, self.axes).map(|words| format!(", {words}"));
        format!(
            "{what}: {name}{index:?} is {} ({}), expected {expected}; {} of {} elements are wrong{}",
            number(actual[first]),
            hex(self.actual, first),
            wrong.len(),
            actual.len(),
            pattern.unwrap_or_default()
        )
    }
}

/// A value with an exponent only where it would take many zeros.
fn number(value: f64) -> String {
    let is_plain = value == 0.0 || (1e-5..1e20).contains(&value.abs());
    if is_plain { value.to_string() } else { format!("{value:e}") }
}

fn bits(tensor: &Tensor, index: usize) -> &[u8] {
    let size = tensor.dtype().bytes();
    &tensor.get::<u8>()[index * size..][..size]
}

fn hex(tensor: &Tensor, index: usize) -> String {
    bits(tensor, index).iter().rev().fold("0x".into(), |text, byte| format!("{text}{byte:02x}"))
}

/// The largest absolute value among the finite ones.
pub fn largest(values: &[f64]) -> f64 {
    values.iter().map(|value| value.abs()).filter(|value| value.is_finite()).fold(0.0, f64::max)
}

/// Of the finite values. They are divided by the largest, or their squares could overflow.
pub fn root_mean_square(values: &[f64]) -> f64 {
    let largest = largest(values).max(f64::MIN_POSITIVE);
    let shares = values.iter().filter(|value| value.is_finite()).map(|value| value / largest);
    largest * (shares.map(|share| share * share).sum::<f64>() / values.len() as f64).sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether `actual` passes exactly, and whether it passes by tolerance.
    fn judge(actual: &[f32], expected: &[f32]) -> (bool, bool) {
        let spec = TensorSpec { name: "y".into(), dtype: Dtype::F32, shape: vec![actual.len()] };
        let [actual, expected] = [actual, expected].map(|values| {
            let mut tensor = Tensor::zeros(&spec);
            tensor.get_mut().copy_from_slice(values);
            tensor
        });
        let output = Output { spec: &spec, axes: &["N".into()], actual: &actual, poison: 0xff };
        let values = expected.to_f64();
        let errors = output.errors(&values, root_mean_square(&values));
        (output.differences(&expected).is_empty(), errors.are_within(Tolerance::new(5e-5)))
    }

    #[test]
    fn only_a_matching_infinity_passes() {
        let expected = [f32::NEG_INFINITY, 1.0];
        assert_eq!(judge(&expected, &expected), (true, true));
        for actual in [[0.0, 1.0], [f32::INFINITY, 1.0], [f32::NEG_INFINITY, f32::NAN]] {
            assert_eq!(judge(&actual, &expected), (false, false), "{actual:?}");
        }
    }

    #[test]
    fn nan_never_passes() {
        assert_eq!(judge(&[f32::NAN, 1.0], &[f32::NAN, 1.0]), (false, false));
    }

    #[test]
    fn zeros_do_not_pass_for_tiny_values() {
        assert_eq!(judge(&[0.0, 0.0], &[1e-8, -2e-8]), (false, false));
    }

    #[test]
    fn only_the_sign_of_zero_and_subnormals_are_free() {
        assert_eq!(judge(&[4e-39, 1.0], &[0.0, 1.0]), (true, true));
        assert_eq!(judge(&[2e-38, 1.0], &[0.0, 1.0]), (false, true));
        assert_eq!(judge(&[-0.0, 1.0], &[0.0, 1.0]), (true, true));
        assert_eq!(judge(&[0.0, 1.0f32.next_up()], &[0.0, 1.0]), (false, true));
    }

    #[test]
    fn one_outlier_in_many_fails() {
        let mut actual = vec![1.0; 10_000];
        actual[77] = 1.001;
        assert_eq!(judge(&actual, &[1.0; 10_000]), (false, false));
    }
}
