//! Activations, as their formulas have them.

use lanebench_ops::Activation;

use crate::Real;

pub fn activate<T: Real>(activation: Activation, x: T) -> T {
    let (zero, one) = (T::zero(), T::one());
    match activation {
        Activation::None => x,
        Activation::Relu => x.max(zero),
        Activation::Leaky { slope } => {
            if x > zero {
                x
            } else {
                x * slope.into()
            }
        }
        Activation::Clip { min, max } => x.max(min.into()).min(max.into()),
        Activation::Sigmoid => one / (one + (-x).exp()),
        Activation::Mish => x * x.exp().ln_1p().tanh(),
        Activation::HardSwish { alpha, beta } => x * (x * alpha.into() + beta.into()).max(zero).min(one),
    }
}
