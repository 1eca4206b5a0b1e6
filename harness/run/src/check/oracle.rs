//! The inputs of each pass and their right answers, computed once for all solutions.

use std::borrow::Cow;
use std::sync::OnceLock;

use lanebench_ops::{Pass, Problem, Reference, Tensors};

/// The runs of a check. A second run keeps the weights of the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Run {
    Exact,
    ExactAgain,
    Real,
    RealAgain,
}

impl Run {
    fn pass(self) -> Pass {
        if matches!(self, Self::Exact | Self::ExactAgain) { Pass::Exact } else { Pass::Real }
    }

    /// The run that this one repeats.
    pub fn first(self) -> Option<Self> {
        match self {
            Self::ExactAgain => Some(Self::Exact),
            Self::RealAgain => Some(Self::Real),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Exact => "the exact pass",
            Self::Real => "the real pass",
            Self::ExactAgain | Self::RealAgain => "a second run, on new data at the same addresses",
        }
    }
}

#[derive(PartialEq)]
pub enum Expected {
    Bits(Tensors),
    Values(Vec<Vec<f64>>),
}

impl Expected {
    /// Whether a kernel that writes zeros, or any one value, would pass.
    fn is_vacuous(&self) -> bool {
        let is_flat = |values: &[f64]| {
            values.iter().all(|&value| value == if values.len() == 1 { 0.0 } else { values[0] })
        };
        match self {
            Self::Bits(outputs) => outputs.0.iter().any(|output| is_flat(&output.to_f64())),
            Self::Values(outputs) => outputs.iter().any(|output| is_flat(output)),
        }
    }
}

struct Drawn {
    seed: u64,
    round: u32,
    /// Not kept if they are big: drawing them again costs less than holding them.
    inputs: Option<Tensors>,
    expected: Expected,
}

pub struct Oracle<'a> {
    problem: &'a Problem,
    reference: &'a dyn Reference,
    seed: u64,
    runs: [OnceLock<Option<Drawn>>; 4],
}

impl<'a> Oracle<'a> {
    pub fn new(problem: &'a Problem, reference: &'a dyn Reference, seed: u64) -> Self {
        Self { problem, reference, seed, runs: Default::default() }
    }

    /// The inputs of `run` and its answers; `None` if every draw was one that a wrong kernel would pass.
    pub fn get(&self, run: Run) -> Option<(Cow<'_, Tensors>, &Expected)> {
        let drawn = self.drawn(run)?;
        let again = || Cow::Owned(self.inputs(run.pass(), drawn.seed, drawn.round));
        Some((drawn.inputs.as_ref().map_or_else(again, Cow::Borrowed), &drawn.expected))
    }

    /// The answers of `run` alone.
    pub fn expected(&self, run: Run) -> Option<&Expected> {
        self.drawn(run).map(|drawn| &drawn.expected)
    }

    fn drawn(&self, run: Run) -> Option<&Drawn> {
        self.runs[run as usize].get_or_init(|| self.draw(run)).as_ref()
    }

    /// A tiny output can be all zeros by chance, as behind a ReLU, so such draws are passed over.
    fn draw(&self, run: Run) -> Option<Drawn> {
        let first = match run.first() {
            Some(first) => Some(self.drawn(first)?),
            None => None,
        };
        let attempts = if self.problem.flops() < 1_000_000 { 200 } else { 4 };
        (0..attempts).find_map(|attempt: u32| {
            let fresh = (self.seed.wrapping_add(u64::from(attempt) << 32), 0);
            let (seed, round) = first.map_or(fresh, |first| (first.seed, attempt + 1));
            let inputs = self.inputs(run.pass(), seed, round);
            let expected = self.solve(run.pass(), &inputs);
            // A second run only has to differ from the first.
            let is_telling = self.problem.contract().has_one_answer()
                || first.map_or_else(|| !expected.is_vacuous(), |first| first.expected != expected);
            let inputs = (self.problem.case.bytes() <= crate::memory::KEPT_BYTES).then_some(inputs);
            is_telling.then_some(Drawn { seed, round, inputs, expected })
        })
    }

    fn inputs(&self, pass: Pass, seed: u64, round: u32) -> Tensors {
        if pass == Pass::Real {
            let inputs = crate::supplied::real_inputs(self.problem, seed, round);
            return inputs.unwrap_or_else(|error| panic!("{error}; it was sound when the run began"));
        }
        let mut inputs = self.problem.fill(pass, seed);
        if round > 0 {
            self.problem.refill(pass, seed, round, &mut inputs);
        }
        inputs
    }

    pub fn solve(&self, pass: Pass, inputs: &Tensors) -> Expected {
        if pass == Pass::Real {
            return Expected::Values(self.reference.precise(self.problem, &inputs.as_inputs()));
        }
        let mut outputs = Tensors::zeros(&self.problem.case.outputs);
        self.reference.exact(self.problem, &inputs.as_inputs(), &mut outputs.as_outputs());
        Expected::Bits(outputs)
    }
}
