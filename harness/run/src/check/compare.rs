//! Judges one output against what is expected, and says what is wrong with it.

use lanebench_ops::{Tensor, TensorSpec, Tolerance};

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

/// Errors as shares of the expected output's root mean square.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Errors {
    pub rms: f64,
    pub max: f64,
}

impl Output<'_> {
    /// Every bit must agree, but for the sign of zero. A NaN never agrees.
    pub fn equals(&self, expected: &Tensor) -> Result<(), String> {
        let is_float = self.spec.dtype.is_float();
        if !is_float && self.actual == expected {
            return Ok(());
        }
        let (actual, wanted) = (self.actual.to_f64(), expected.to_f64());
        // Every float widens exactly, but a 64-bit integer does not.
        let differs = |i: usize| {
            if is_float { actual[i] != wanted[i] } else { bits(self.actual, i) != bits(expected, i) }
        };
        let wrong: Vec<usize> = (0..actual.len()).filter(|&i| differs(i)).collect();
        let Some(&first) = wrong.first() else { return Ok(()) };
        let message =
            self.describe(&wrong, &actual, &format!("{} ({})", wanted[first], hex(expected, first)));
        let is_rounding = is_float && self.is_close(&wanted, Tolerance::of(self.spec.dtype)).is_ok();
        Err(if is_rounding { format!("{message}; {}", super::ONLY_ROUNDING) } else { message })
    }

    /// No element may err by more than `tolerance.max`, nor the whole by more than `tolerance.rms`.
    pub fn is_close(&self, expected: &[f64], tolerance: Tolerance) -> Result<Errors, String> {
        let actual = self.actual.to_f64();
        let scale = root_mean_square(expected.iter().copied().filter(|value| value.is_finite()));
        // Equal infinities agree; any other pair with a value that is not finite is infinitely wrong.
        let error = |i: usize| match (actual[i] - expected[i]).abs() / scale {
            _ if actual[i] == expected[i] => 0.0,
            share if share.is_nan() => f64::INFINITY,
            share => share,
        };
        let errors = (0..actual.len()).map(error);
        let errors = Errors { rms: root_mean_square(errors.clone()), max: errors.fold(0.0, f64::max) };
        if errors.max <= tolerance.max && errors.rms <= tolerance.rms {
            return Ok(errors);
        }
        let limit = if errors.max > tolerance.max { tolerance.max } else { tolerance.rms };
        let wrong: Vec<usize> = (0..actual.len()).filter(|&i| error(i) > limit).collect();
        let first = expected[wrong[0]];
        let mut message = self.describe(&wrong, &actual, &format!("{first} ({:#018x})", first.to_bits()));
        if errors.max.is_finite() {
            message += &format!(
                "; as shares of the output's RMS, the RMS error is {:.1e} (limit {:.0e}) and the largest {:.1e} (limit {:.0e})",
                errors.rms, tolerance.rms, errors.max, tolerance.max
            );
            // bf16 keeps 8 bits, and a logical mistake costs far more than that.
            if errors.rms < 0.02 {
                message += ", as if it had lowered precision";
            }
        }
        Err(message)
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
            actual[first],
            hex(self.actual, first),
            wrong.len(),
            actual.len(),
            pattern.unwrap_or_default()
        )
    }
}

fn bits(tensor: &Tensor, index: usize) -> &[u8] {
    let size = tensor.dtype().bytes();
    &tensor.get::<u8>()[index * size..][..size]
}

fn hex(tensor: &Tensor, index: usize) -> String {
    bits(tensor, index).iter().rev().fold("0x".into(), |text, byte| format!("{text}{byte:02x}"))
}

fn root_mean_square(values: impl Iterator<Item = f64>) -> f64 {
    let (count, sum) = values.fold((0usize, 0.0), |(count, sum), value| (count + 1, sum + value * value));
    (sum / count.max(1) as f64).sqrt()
}

#[cfg(test)]
mod tests {
    use lanebench_ops::Dtype;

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
        (
            output.equals(&expected).is_ok(),
            output.is_close(&expected.to_f64(), Tolerance::of(Dtype::F32)).is_ok(),
        )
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
    fn only_the_sign_of_zero_is_free() {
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
