//! A table of kernels as a [`Solution`].

use lanebench_ops::{Info, Kernel, Op, Problem, Protocol, Role, Solution, Unsupported};

use crate::isa::Trusted;
use crate::op;

/// The environment variable that forces one [`crate::driver::conv::Algorithm`].
pub const ALGORITHM_VARIABLE: &str = "LANEBENCH_ALGORITHM";

/// The drivers over one table of kernels.
pub struct Simd(pub &'static Trusted);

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
        match &problem.op {
            Op::Conv(conv) => {
                let forced = std::env::var(ALGORITHM_VARIABLE).ok().filter(|name| !name.is_empty());
                op::conv::bind(&target, conv, protocol, forced.as_deref())
            }
            _ => op::bind(&target, problem, protocol),
        }
    }
}
