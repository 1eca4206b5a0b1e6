//! Root-mean-square normalisation.

use lanebench_ops::{Inputs, Kernel, KernelError, Outputs, RmsNorm};

use crate::isa::Target;

pub fn bind(target: &Target, op: &RmsNorm) -> Box<dyn Kernel> {
    Box::new(BoundRmsNorm { op: op.clone(), target: *target })
}

struct BoundRmsNorm {
    op: RmsNorm,
    target: Target,
}

impl Kernel for BoundRmsNorm {
    fn algorithm(&self) -> String {
        "two passes over each row".into()
    }

    fn scratch_bytes(&self) -> Option<usize> {
        Some(0)
    }

    fn run(&mut self, inputs: &Inputs, outputs: &mut Outputs) -> Result<(), KernelError> {
        let RmsNorm { width, epsilon, input, weight, output, .. } = self.op;
        for (out, row) in outputs.get(output).chunks_mut(width).zip(inputs.get(input).chunks(width)) {
            // SAFETY: the CPU has the target's features.
            unsafe { (self.target.llm.rms_norm)(out, row, inputs.get(weight), epsilon) };
        }
        Ok(())
    }
}
