//! `f32` convolution.

use lanebench_ops::{Conv, Inputs, Kernel, KernelError, Outputs, Protocol, Unsupported};

use super::{depthwise, gemm};
use crate::driver::conv::{Algorithm, Convolution, Plan};
use crate::driver::sizes::check_conv;
use crate::isa::Target;

/// Binds a convolution to the driver that suits it.
pub fn bind(target: &Target, op: &Conv, protocol: Protocol) -> Result<Box<dyn Kernel>, Unsupported> {
    check_conv(&op.shape)?;
    if depthwise::suits(&op.shape) {
        depthwise::bind(target, op)
    } else if op.shape.is_gemm() {
        Ok(gemm::bind_single_pixels(target, op))
    } else {
        bind_planned(target, op, protocol, None)
    }
}

/// Binds a convolution of any shape to its best plan, or to the best of one algorithm.
pub fn bind_planned(
    target: &Target,
    op: &Conv,
    protocol: Protocol,
    algorithm: Option<Algorithm>,
) -> Result<Box<dyn Kernel>, Unsupported> {
    let plan = Plan::best(target, &op.shape, protocol, algorithm)?;
    Ok(Box::new(BoundConv { op: op.clone(), convolution: Convolution::new(plan, op.activation) }))
}

struct BoundConv {
    op: Conv,
    convolution: Convolution,
}

impl Kernel for BoundConv {
    fn algorithm(&self) -> String {
        self.convolution.plan().to_string()
    }

    fn scratch_bytes(&self) -> Option<usize> {
        Some(self.convolution.scratch_bytes())
    }

    fn prepare(&mut self, weights: &Inputs) -> Result<(), KernelError> {
        if self.convolution.prepares() {
            self.convolution.prepare(weights.get(self.op.weight));
        }
        Ok(())
    }

    fn run(&mut self, inputs: &Inputs, outputs: &mut Outputs) -> Result<(), KernelError> {
        let Conv { input, weight, bias, output, .. } = self.op;
        let bias = bias.map(|bias| inputs.get(bias));
        self.convolution.run(inputs.get(input), inputs.get(weight), bias, outputs.get(output));
        Ok(())
    }
}
