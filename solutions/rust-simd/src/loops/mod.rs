//! The SIMD loops, one file for each idea.
//!
//! The top of a file is portable: plain Rust, shaped so that the compiler vectorises it for whichever
//! instruction set [`select`] switches on. Its `neon` and `sve` modules hold what needs intrinsics or assembly.

#[cfg(target_arch = "aarch64")]
#[macro_use]
mod sweep;

#[cfg(target_arch = "aarch64")]
mod bits;
#[cfg(target_arch = "aarch64")]
mod byte_products;
mod complex;
mod correlation;
mod elementwise;
mod matrix;
pub mod select;
#[cfg(target_arch = "aarch64")]
mod sort;
#[cfg(target_arch = "aarch64")]
mod stencil;
mod sums;
#[cfg(target_arch = "aarch64")]
mod text;

use bytemuck::Pod;
use lanebench_ops::{Inputs, Kernel, KernelError, Loop, LoopKind, Outputs, Unsupported};

use crate::isa::Target;

/// Chooses an instruction set's kernel for a loop, if it has one. The target must be of that instruction set.
pub type SelectFn = unsafe fn(&Target, &Loop) -> Option<Box<dyn Kernel>>;

/// Binds a loop to the target's kernel for it.
pub fn bind(target: &Target, op: &Loop) -> Result<Box<dyn Kernel>, Unsupported> {
    // SAFETY: the function comes from the target's own table.
    unsafe { (target.loops)(target, op) }.ok_or_else(|| {
        Unsupported(match op.kind {
            LoopKind::Histogram(_) => "has no kernel for a histogram, which is serial by nature".into(),
            _ => "has no kernel for this loop".into(),
        })
    })
}

/// A kernel from a function of the loop's two inputs and its output.
fn routine<A: Pod, B: Pod, C: Pod>(
    op: &Loop,
    algorithm: &'static str,
    mut body: impl FnMut(&[A], &[B], &mut [C]) + 'static,
) -> Box<dyn Kernel> {
    let Loop { a, b, output, .. } = *op;
    let body =
        move |inputs: &Inputs, outputs: &mut Outputs| body(inputs.get(a), inputs.get(b), outputs.get(output));
    Box::new(Routine { algorithm, body })
}

struct Routine<F> {
    algorithm: &'static str,
    body: F,
}

impl<F: FnMut(&Inputs, &mut Outputs)> Kernel for Routine<F> {
    fn algorithm(&self) -> String {
        self.algorithm.into()
    }

    fn run(&mut self, inputs: &Inputs, outputs: &mut Outputs) -> Result<(), KernelError> {
        (self.body)(inputs, outputs);
        Ok(())
    }
}
