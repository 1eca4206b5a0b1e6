//! Binds each operator to its driver.

use lanebench_ops::{
    Conv, Info, Inputs, Kernel, KernelError, Op, Outputs, Problem, Protocol, Role, Solution, Unsupported,
};

use crate::conv::{Convolution, Plan};
use crate::isa::Isa;
use crate::{deconv, depthwise, matmul, pool};

/// The environment variable that forces one [`crate::conv::Algorithm`].
pub const ALGORITHM_VARIABLE: &str = "LANEBENCH_ALGORITHM";

/// The drivers over one table of kernels.
pub struct Simd(pub &'static Isa);

impl Solution for Simd {
    fn info(&self) -> Info {
        Info {
            family: "rust-simd".into(),
            package: env!("CARGO_PKG_NAME"),
            isa_features: self.0.features,
            precisions: &["fp32", "int8", "bf16", "q8_0", "q4_k_m"],
            ..Info::new(self.0.name, Role::Kernel)
        }
    }

    fn bind(&self, problem: &Problem, protocol: Protocol) -> Result<Box<dyn Kernel>, Unsupported> {
        let target = self.0.target()?;
        if let Some(kernel) = crate::llm::bind(target, &problem.op, protocol) {
            return Ok(kernel);
        }
        match &problem.op {
            Op::Conv(op) if depthwise::suits(&op.shape) => depthwise::bind(&target, op),
            Op::Conv(op) if op.shape.is_gemm() => Ok(matmul::bind_single_pixels(&target, op)),
            Op::Conv(op) => {
                let forced = std::env::var(ALGORITHM_VARIABLE).ok().filter(|name| !name.is_empty());
                let forced = forced.map(|name| name.parse()).transpose()?;
                let plan = Plan::best(&target, &op.shape, protocol, forced)?;
                Ok(Box::new(BoundConv { op: op.clone(), convolution: Convolution::new(plan, op.activation) }))
            }
            Op::Deconv(op) => deconv::bind(&target, op, protocol),
            Op::Gemm(op) => Ok(matmul::bind(&target, op, protocol)),
            Op::Pool(op) => pool::bind(&target, op),
            Op::Quant(op) => {
                let kernels = (target.int8)().ok_or_else(|| Unsupported("has no int8 kernels".into()))?;
                Ok(crate::int8::bind(kernels, op, protocol))
            }
            Op::Loop(op) => crate::loops::bind(&target, op),
            _ => Err(Unsupported(format!("has no kernel for `{}`", problem.case.definition.op_type))),
        }
    }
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
