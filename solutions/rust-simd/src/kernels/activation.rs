//! The vector `exp`, and activations that are more than a pair of limits.

use lanebench_ops::Activation;

use crate::vector::Lanes;

/// Equally spaced runs of values.
#[derive(Clone, Copy)]
pub struct Strided {
    /// The first value.
    pub start: *mut f32,
    /// Values per run.
    pub length: usize,
    /// The number of runs.
    pub runs: usize,
    /// Distance between runs.
    pub step: usize,
}

/// Applies an activation in place.
pub type ActivateFn = unsafe fn(Activation, Strided);

/// `e^x` to about one unit in the last place. It overflows to infinity and underflows to zero.
///
/// # Safety
/// The CPU must have `L`.
#[inline(always)]
pub unsafe fn exp<L: Lanes>(x: L) -> L {
    /// Adding this rounds to a whole number, and leaves it in the lowest bits as a biased exponent.
    const ROUNDER: f32 = (3 << 22) as f32 + 127.0;
    /// `ln 2` in two parts; multiples of the first are exact.
    const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
    /// The Taylor series, highest power first.
    const SERIES: [f32; 8] = [1.0 / 5040.0, 1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];
    // SAFETY: the caller vouches for the CPU.
    unsafe {
        let x = x.clamp([-105.0, 89.0]);
        let rounder = L::splat(ROUNDER);
        let rounded = rounder.add_product(x, L::splat(std::f32::consts::LOG2_E));
        let power = rounded.sub(rounder);
        let rest = x.add_product(power, L::splat(-LN_2[0])).add_product(power, L::splat(-LN_2[1]));
        let mut sum = L::splat(SERIES[0]);
        for &coefficient in &SERIES[1..] {
            sum = L::splat(coefficient).add_product(sum, rest);
        }
        // Two factors, since the power itself may be outside the range of an exponent.
        let half = rounder.add_product(power, L::splat(0.5));
        let other_half = rounded.sub(half.sub(rounder));
        sum.mul(half.low_bits_as_exponent()).mul(other_half.low_bits_as_exponent())
    }
}

/// The activation of each lane.
///
/// # Safety
/// The CPU must have `L`.
#[inline(always)]
pub unsafe fn apply<L: Lanes>(activation: Activation, x: L) -> L {
    // SAFETY: the caller vouches for the CPU.
    unsafe {
        let (zero, one, two) = (L::splat(0.0), L::splat(1.0), L::splat(2.0));
        match activation {
            Activation::None => x,
            Activation::Relu => x.at_least(zero),
            Activation::Clip { min, max } => x.clamp([min, max]),
            Activation::Leaky { slope } => x.at_least(zero).add_product(x.at_most(zero), L::splat(slope)),
            Activation::Sigmoid => one.div(one.add(exp(zero.sub(x)))),
            Activation::Mish => {
                // tanh(ln(1 + e)) is n / (n + 2) with n = e (e + 2), which is 1 long before n overflows.
                let e = exp(x.at_most(L::splat(20.0)));
                let n = e.mul(e.add(two));
                x.mul(n.div(n.add(two)))
            }
            Activation::HardSwish { alpha, beta } => {
                x.mul(x.mul(L::splat(alpha)).add(L::splat(beta)).clamp([0.0, 1.0]))
            }
        }
    }
}

/// Applies an activation in place.
///
/// # Safety
/// The CPU must have `L`, and the values must be valid for reading and writing.
pub unsafe fn activate<L: Lanes>(activation: Activation, values: Strided) {
    // SAFETY: the caller vouches for the CPU and the values.
    unsafe {
        L::enabled(
            #[inline(always)]
            || match activation {
                // A loop of its own for each, with nothing left to decide inside it.
                Activation::Leaky { .. } => each::<L>(activation, values),
                Activation::Sigmoid => each::<L>(Activation::Sigmoid, values),
                Activation::Mish => each::<L>(Activation::Mish, values),
                Activation::HardSwish { .. } => each::<L>(activation, values),
                _ => each::<L>(activation, values),
            },
        );
    }
}

#[inline(always)]
unsafe fn each<L: Lanes>(activation: Activation, Strided { start, length, runs, step }: Strided) {
    let tail = length % L::COUNT;
    for run in 0..runs {
        // SAFETY: every access is within one run.
        unsafe {
            let mut at = start.add(run * step);
            for _ in 0..length / L::COUNT {
                apply(activation, L::load(at)).store(at);
                at = at.add(L::COUNT);
            }
            if tail > 0 {
                apply(activation, L::load_first(at, tail)).store_first(at, tail);
            }
        }
    }
}
