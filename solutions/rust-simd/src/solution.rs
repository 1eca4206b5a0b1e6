//! A table of kernels as a [`Solution`].

use lanebench_ops::{Info, Kernel, Problem, Protocol, Role, Solution, Unsupported};

use crate::driver::conv::Algorithm;
use crate::isa::Trusted;
use crate::op;

/// The environment variable that forces one [`Algorithm`].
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
        match forced_algorithm()? {
            Some(algorithm) => op::bind_with_algorithm(&target, problem, protocol, algorithm),
            None => op::bind(&target, problem, protocol),
        }
    }
}

/// The algorithm that [`ALGORITHM_VARIABLE`] names, if it is set.
pub fn forced_algorithm() -> Result<Option<Algorithm>, Unsupported> {
    let name = std::env::var(ALGORITHM_VARIABLE).ok().filter(|name| !name.is_empty());
    name.map(|name| name.parse()).transpose()
}
