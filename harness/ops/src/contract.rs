//! What the harness needs to know about an operator.

use lanebench_catalog::Dtype;
use serde::{Deserialize, Serialize};

use crate::draw::Draw;
use crate::in_place::InPlace;
use crate::tensor::{Slot, Tensors};

/// A kind of input data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pass {
    /// Values for which no intermediate rounds, so that every correct kernel gives the same bits.
    Exact,
    /// Values that use the whole mantissa, with at most [`Pass::REAL_PRODUCTS`] non-zero products per output.
    Real,
}

impl Pass {
    /// Longer sums would let honest rounding hide lowered precision.
    pub const REAL_PRODUCTS: usize = 16_384;
}

/// Limits on error, as shares of the expected output's root mean square.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tolerance {
    /// For the root mean square of the errors.
    pub rms: f64,
    /// For the error of any one element.
    pub max: f64,
}

impl Tolerance {
    /// The real pass's limits for an output of type `dtype`.
    pub fn of(dtype: Dtype) -> Self {
        const F32_RMS: f64 = 5e-5;
        let rms = match dtype {
            Dtype::F32 => F32_RMS,
            Dtype::F64 => F32_RMS * f64::EPSILON / f64::from(f32::EPSILON),
            // Rounding the output to 16 bits outweighs the error of the sum.
            Dtype::F16 => half::f16::EPSILON.to_f64(),
            Dtype::Bf16 => half::bf16::EPSILON.to_f64(),
            _ => 0.0,
        };
        Self { rms, max: 10.0 * rms }
    }
}

/// An operator with its parameters fixed.
pub trait Contract {
    /// Operations of the direct algorithm, a multiply-add counting as two. Saturates.
    fn flops(&self) -> u64;

    /// The inputs that stay the same from run to run, and that `prepare` may see.
    fn weights(&self) -> Vec<Slot>;

    /// Fills the tensors that [`Contract::weights`] names.
    fn fill_weights(&self, pass: Pass, draw: &mut Draw, inputs: &mut Tensors);

    /// Fills the other inputs. It is called again, with another `draw`, for a second run on the same weights.
    fn fill_activations(&self, pass: Pass, draw: &mut Draw, inputs: &mut Tensors);

    /// The real pass's limits for an output of type `dtype`.
    fn tolerance(&self, dtype: Dtype) -> Tolerance {
        Tolerance::of(dtype)
    }

    /// Whether any finite values are valid inputs, so that a workload may supply its own.
    fn takes_files(&self) -> bool {
        true
    }

    /// About what share of its tensors' bytes one call reads or writes.
    fn share_read(&self) -> f64 {
        1.0
    }

    /// The input that a call overwrites, if any.
    fn in_place(&self) -> Option<InPlace> {
        None
    }

    /// Inputs that the answer does not depend on, and that a C kernel may use as working memory.
    fn scratch_inputs(&self) -> Vec<Slot> {
        Vec::new()
    }

    /// Whether, at this size, every valid input has the same answer. Otherwise a check refuses such a draw.
    fn has_one_answer(&self) -> bool {
        false
    }

    /// Whether kernels are measured against the reference, there being no library to face.
    fn reference_is_baseline(&self) -> bool {
        false
    }
}
