//! Turns a function into a solution, and judges it in a worker.

use lanebench_ops::*;
use lanebench_reference::ReferenceScalar;
use lanebench_run::{Checker, Launcher, Registry, Status, Verdict, Worker, serve_if_worker};
use serde_json::{Value, json};

pub type Body = fn(&Problem, &Inputs, &mut Outputs);

/// A kernel under test.
#[derive(Clone)]
pub struct Suspect {
    pub body: Body,
    pub isa_features: &'static [&'static str],
    pub bound: Option<Bound>,
}

impl Suspect {
    pub fn new(body: Body) -> Self {
        Self { body, isa_features: &[], bound: None }
    }
}

impl Solution for Suspect {
    fn info(&self) -> Info {
        Info { isa_features: self.isa_features, ..Info::new("suspect", Role::Kernel) }
    }

    fn bind(&self, problem: &Problem, _: Protocol) -> Result<Box<dyn Kernel>, Unsupported> {
        Ok(Box::new(BoundSuspect(self.clone(), problem.clone())))
    }
}

struct BoundSuspect(Suspect, Problem);

impl Kernel for BoundSuspect {
    fn algorithm(&self) -> String {
        "suspicious".into()
    }

    fn bound(&self) -> Option<Bound> {
        self.0.bound.clone()
    }

    fn run(&mut self, inputs: &Inputs, outputs: &mut Outputs) -> Result<(), KernelError> {
        (self.0.body)(&self.1, inputs, outputs);
        Ok(())
    }
}

/// Writes the right answer.
pub fn solve(problem: &Problem, inputs: &Inputs, outputs: &mut Outputs) {
    ReferenceScalar.exact(problem, inputs, outputs);
}

/// A workload of the shipped definition `definitions/<path>.json`.
pub fn problem(path: &str, workload: Value) -> Problem {
    let path = format!("{}/../../definitions/{path}.json", env!("CARGO_MANIFEST_DIR"));
    let text = CaseText {
        definition: std::fs::read_to_string(&path).unwrap(),
        path,
        workload: workload.to_string(),
    };
    Problem::new(&Case::parse(&text).unwrap()).unwrap()
}

/// A convolution with a bias: `kernel` is 1 or 3, and the image is padded so that it keeps its size.
pub fn conv(
    kernel: usize,
    [inputs, outputs]: [usize; 2],
    [height, width]: [usize; 2],
    activation: u8,
) -> Problem {
    let workload = json!({
        "uuid": "w",
        "axes": {"N": 1, "C_in": inputs, "C_out": outputs, "H": height, "W": width},
        "scalar_inputs": {"pad_top": kernel / 2, "pad_left": kernel / 2, "activation_type": activation},
    });
    problem(&format!("conv-edge/edge_conv2d_{kernel}x{kernel}"), workload)
}

/// The launcher of the calling test, which is the worker for `suspect` when it is started again.
pub fn launcher(test: &str, suspect: Suspect) -> Launcher {
    let registry =
        Registry { reference: Box::new(ReferenceScalar), solutions: vec![Box::new(ReferenceScalar)] };
    serve_if_worker(&registry.with(suspect));
    Launcher::test(test.split_once("::").unwrap().1)
}

pub fn verdict(launcher: &Launcher, problem: &Problem) -> Verdict {
    Checker::new(problem, &ReferenceScalar, 7).verify(&mut Worker::new(launcher), "suspect", Protocol::Steady)
}

#[track_caller]
pub fn assert_verdict(verdict: &Verdict, status: Status, phrases: &[&str]) {
    let message = verdict.error.as_ref().map_or("", |error| &error.message);
    assert_eq!(verdict.status, status, "{message}");
    for phrase in phrases {
        assert!(message.contains(phrase), "no {phrase:?} in: {message}");
    }
}

/// `name: problem => Status ["phrase", ...], |problem, inputs, outputs| body;` is a test that the body earns that
/// status on the problem, with every phrase in its message.
macro_rules! caught {
    ($($name:ident: $problem:expr => $status:ident $phrases:tt, $body:expr;)*) => {$(
        #[test]
        fn $name() {
            use $crate::support::{Suspect, assert_verdict, launcher, verdict};
            let launcher = launcher(concat!(module_path!(), "::", stringify!($name)), Suspect::new($body));
            assert_verdict(&verdict(&launcher, &$problem), lanebench_run::Status::$status, &$phrases);
        }
    )*};
}
pub(crate) use caught;
