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
    pub curve: Option<Activation>,
}

impl Epilogue {
    /// The epilogue of `activation`.
    pub fn new(activation: Activation) -> Self {
        let (bounds, curve) = match activation {
            Activation::None => (None, None),
            Activation::Relu => (Some([0.0, f32::INFINITY]), None),
            Activation::Clip { min, max } => (Some([min, max]), None),
            curve => (None, Some(curve)),
        };
        Self { bounds, curve }
    }

    /// Applies the curve, if there is one.
    ///
    /// # Safety
    /// The CPU must have `isa`, and the values must be valid for reading and writing.
    #[inline]
    pub unsafe fn finish(&self, isa: &Isa, values: Strided) {
        if let Some(curve) = self.curve {
            // SAFETY: the caller vouches for the CPU and the values.
            unsafe { (isa.activate)(curve, values) };
        }
    }
}
