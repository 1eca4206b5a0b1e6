//! Splits an activation into what kernels do as they store, and what takes a pass of its own.

use lanebench_ops::Activation;

use crate::isa::Isa;
use crate::kernels::activation::Strided;

/// How a driver applies an activation.
#[derive(Clone, Copy, Debug)]
pub struct Epilogue {
    /// Limits, which kernels apply in registers.
    pub bounds: Option<[f32; 2]>,
    /// Any other activation, applied to each block of output while it is still in cache.
    pub nonlinear: Option<Activation>,
}

impl Epilogue {
    /// The epilogue of `activation`.
    pub fn new(activation: Activation) -> Self {
        let (bounds, nonlinear) = match activation {
            Activation::None => (None, None),
            Activation::Relu => (Some([0.0, f32::INFINITY]), None),
            Activation::Clip { min, max } => (Some([min, max]), None),
            nonlinear => (None, Some(nonlinear)),
        };
        Self { bounds, nonlinear }
    }

    /// Applies an activation that is more than limits, if there is one.
    ///
    /// # Safety
    /// The CPU must have `isa`, and the values must be valid for reading and writing.
    #[inline]
    pub unsafe fn finish(&self, isa: &Isa, values: Strided) {
        if let Some(nonlinear) = self.nonlinear {
            // SAFETY: the caller vouches for the CPU and the values.
            unsafe { (isa.activate)(nonlinear, values) };
        }
    }
}
