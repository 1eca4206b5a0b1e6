//! The smoke test: a solution that does nothing, and so times the harness alone.

use lanebench_ops::{
    Case, CaseText, Info, Inputs, Kernel, KernelError, Outputs, Problem, Protocol, Role, Solution,
    Unsupported,
};

pub(super) const NAME: &str = "noop";

const DEFINITION: &str = r#"{
    "name": "smoke", "op_type": "conv2d",
    "axes": {
        "N": {"type": "const", "value": 1}, "H": {"type": "const", "value": 2}, "W": {"type": "const", "value": 2},
        "H_out": {"type": "const", "value": 2}, "W_out": {"type": "const", "value": 2},
        "C_in": {"type": "const", "value": 1}, "C_out": {"type": "const", "value": 1},
        "Kh": {"type": "const", "value": 1}, "Kw": {"type": "const", "value": 1}
    },
    "inputs": {
        "input": {"shape": ["N", "C_in", "H", "W"], "dtype": "float32"},
        "weight": {"shape": ["C_out", "C_in", "Kh", "Kw"], "dtype": "float32"}
    },
    "outputs": {"output": {"shape": ["N", "C_out", "H_out", "W_out"], "dtype": "float32"}}
}"#;

/// The solution of `lanebench bench --smoke`. It supports no workload but that command's own.
pub struct NoOp;

impl Solution for NoOp {
    fn info(&self) -> Info {
        Info {
            package: env!("CARGO_PKG_NAME"),
            timed_region: "nothing",
            on_request: true,
            ..Info::new(NAME, Role::Kernel)
        }
    }

    fn bind(&self, problem: &Problem, _: Protocol) -> Result<Box<dyn Kernel>, Unsupported> {
        match problem.case.definition.text == DEFINITION {
            true => Ok(Box::new(Self)),
            false => Err(Unsupported("it computes nothing; it serves `lanebench bench --smoke`".into())),
        }
    }
}

impl Kernel for NoOp {
    fn algorithm(&self) -> String {
        "none".into()
    }

    fn run(&mut self, _: &Inputs, _: &mut Outputs) -> Result<(), KernelError> {
        Ok(())
    }
}

/// A workload for the worker to bind. Its output is never looked at.
pub(super) fn case() -> Case {
    let text = CaseText {
        path: "built-in".into(),
        definition: DEFINITION.into(),
        workload: r#"{"uuid": "noop", "axes": {}}"#.into(),
    };
    Case::parse(&text).expect("the built-in workload is valid")
}
