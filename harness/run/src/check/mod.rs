//! The checker: the exact pass, the real pass and the guards.

mod cold;
mod compare;
mod oracle;
mod pattern;
mod repeat;
mod rotation;
mod snippet;
mod snippet_confirm;
mod snippet_sizes;
mod verdict;

use std::borrow::Cow;
use std::sync::OnceLock;

use lanebench_ops::{Bound, Pass, Problem, Protocol, Reference, Tensors, Unsupported};

use self::compare::{Errors, Output};
use self::oracle::{Expected, Oracle, Run};
pub use self::repeat::Repeat;
pub use self::rotation::{Contestant, Rounds};
pub use self::snippet::Python;
pub use self::snippet_confirm::Confirmer;
pub use self::verdict::{Status, Verdict};
use crate::worker::{Placement, Prepared};
use crate::{ErrorClass, Failure, Worker};

/// Ends the message about an output that misses the exact pass by no more than the real pass allows.
pub const ONLY_ROUNDING: &str = "the errors are as small as rounding, but these inputs need none";

/// Judges solutions on one problem. Expected values are computed once, on first use, and never leave this process.
pub struct Checker<'a> {
    /// The command that failures give.
    pub repeat: Repeat,
    /// Whether [`Checker::check`] leaves a solution ready to be timed with a cold cache.
    pub is_cold: bool,
    /// Asked once, while no worker holds any of the problem's memory.
    fits: OnceLock<Result<(), String>>,
    problem: &'a Problem,
    oracle: Oracle<'a>,
    seed: u64,
}

impl<'a> Checker<'a> {
    /// A checker whose inputs come from `seed`.
    pub fn new(problem: &'a Problem, reference: &'a dyn Reference, seed: u64) -> Self {
        Self {
            repeat: Repeat::default(),
            is_cold: false,
            fits: OnceLock::new(),
            problem,
            oracle: Oracle::new(problem, reference, seed),
            seed,
        }
    }

    /// The inputs of the first run of `pass`.
    pub fn inputs(&self, pass: Pass) -> Result<Cow<'_, Tensors>, Failure> {
        Ok(self.data(if pass == Pass::Exact { Run::Exact } else { Run::Real })?.0)
    }

    /// Runs all three passes.
    pub fn verify(&self, worker: &mut Worker, solution: &str, protocol: Protocol) -> Verdict {
        self.conclude(worker, solution, protocol, |trial| trial.all_passes())
    }

    /// As [`Checker::verify`], and leaves a solution that passed ready for [`Worker::time`], on real inputs.
    pub fn check(&self, worker: &mut Worker, solution: &str, protocol: Protocol) -> Verdict {
        self.conclude(worker, solution, protocol, |trial| {
            trial.all_passes()?;
            if self.is_cold { trial.stage_cold() } else { trial.stage(Run::Real, Placement::Start, true) }
        })
    }

    /// After [`Checker::check`] and at least one timed call, judges the output that timing left.
    pub fn recheck(&self, worker: &mut Worker, verdict: &Verdict) -> Result<(), Failure> {
        let judged = self.judge(Run::Real, &worker.read(0)?, verdict.bound.as_ref());
        judged.map(drop).map_err(|message| wrong(format!("while it was timed, it {message}")))
    }

    /// The exact pass alone, as one call between the cycle markers after `warm_ups` unmarked ones.
    /// A path with a bound that misses it is judged by the real pass.
    pub fn mark(&self, worker: &mut Worker, solution: &str, protocol: Protocol, warm_ups: u64) -> Verdict {
        self.conclude(worker, solution, protocol, |trial| {
            trial.stage(Run::Exact, Placement::Start, protocol == Protocol::Steady)?;
            if warm_ups > 0 {
                // On other activations, or a kernel could remember the answer to the marked call.
                let (inputs, weights) = (self.data(Run::Exact)?.0, self.problem.contract().weights());
                let mut others = inputs.clone().into_owned();
                self.problem.refill(Pass::Exact, self.seed, 1, &mut others);
                trial.worker.write(0, &others, &weights)?;
                trial.worker.time(warm_ups)?;
                trial.worker.write(0, &inputs, &weights)?;
                trial.worker.poison(self.poison(Run::Exact))?;
            }
            trial.prepared = Some(trial.worker.mark()?);
            trial.judge(Run::Exact)?;
            if trial.bound.is_some() {
                trial.first_run(Run::Real, Placement::Start)?;
            }
            Ok(())
        })
    }

    /// What a solution writes for the first run of `pass`, right or wrong.
    pub fn outputs(
        &self,
        worker: &mut Worker,
        solution: &str,
        protocol: Protocol,
        pass: Pass,
    ) -> Result<Tensors, Failure> {
        let mut trial = Trial::bind(self, worker, solution, protocol)?;
        trial.stage(if pass == Pass::Exact { Run::Exact } else { Run::Real }, Placement::Start, true)?;
        trial.worker.run()?;
        trial.worker.read(0)
    }

    /// The verdict on a solution that cannot run here.
    pub fn unsupported(&self, reason: Unsupported) -> Verdict {
        Verdict::unsupported(reason, self.seed)
    }

    fn conclude(
        &self,
        worker: &mut Worker,
        solution: &str,
        protocol: Protocol,
        steps: impl FnOnce(&mut Trial) -> Result<(), Failure>,
    ) -> Verdict {
        let (mut verdict, run) = match Trial::bind(self, worker, solution, protocol) {
            Err(failure) => (Verdict::new(Some(failure), self.seed), None),
            Ok(mut trial) => {
                let mut verdict = Verdict::new(steps(&mut trial).err(), self.seed);
                if verdict.status.passed() && trial.bound.is_some() {
                    (verdict.status, verdict.bound) = (Status::Bounded, trial.bound);
                }
                verdict.algorithm = trial.prepared.map(|prepared| prepared.algorithm);
                verdict.largest_error = trial.errors.map(|errors| errors.max);
                verdict.rms_error = trial.errors.map(|errors| errors.rms);
                (verdict, Some(trial.run))
            }
        };
        verdict.sve_bits = worker.sve_bits();
        self.add_context(&mut verdict, solution, protocol, run.map_or("set-up", Run::name));
        verdict
    }

    /// Makes a failure's message say who failed where, and how to repeat it.
    fn add_context(&self, verdict: &mut Verdict, solution: &str, protocol: Protocol, during: &str) {
        if let Some(error) = verdict.error.as_mut().filter(|_| verdict.status != Status::Unsupported) {
            let (id, seed) = (self.problem.case.id(), self.seed);
            let length = verdict.sve_bits.map(|bits| format!(", with {bits}-bit SVE")).unwrap_or_default();
            let command = self.repeat.command(&id, solution, protocol, seed);
            error.message = format!(
                "{solution} {}\n  in {during} of {id} ({protocol}, seed {seed}{length})\n  repeat: {command}",
                error.message
            );
        }
    }

    fn data(&self, run: Run) -> Result<(Cow<'_, Tensors>, &Expected), Failure> {
        self.require_memory()?;
        self.oracle.get(run).ok_or_else(|| Failure {
            class: ErrorClass::Configuration,
            message: "the output does not depend on the inputs that were drawn, so a wrong kernel would pass"
                .into(),
        })
    }

    /// All ones is a NaN in every float type. An integer can be any value, so its poison changes from run to run.
    fn poison(&self, run: Run) -> u8 {
        let has_floats = self.problem.case.outputs.iter().any(|output| output.dtype.is_float());
        if has_floats { 0xff } else { 0xa5 ^ run as u8 }
    }

    /// Returns the errors, if `run` is judged by a tolerance.
    fn judge(&self, run: Run, outputs: &Tensors, bound: Option<&Bound>) -> Result<Option<Errors>, String> {
        let expected = self.oracle.expected(run).expect("a run is judged after its inputs were drawn");
        self.judge_against(expected, outputs, self.poison(run), bound)
    }

    fn judge_against(
        &self,
        expected: &Expected,
        outputs: &Tensors,
        poison: u8,
        bound: Option<&Bound>,
    ) -> Result<Option<Errors>, String> {
        let case = &self.problem.case;
        let mut worst = None;
        for (slot, (spec, actual)) in case.outputs.iter().zip(&outputs.0).enumerate() {
            let axes = case.definition.outputs[slot].shape.as_deref().unwrap_or_default();
            let output = Output { spec, axes, actual, poison };
            match expected {
                Expected::Bits(expected) => output.equals(&expected.0[slot])?,
                Expected::Values(expected) => {
                    let tolerance = bound.map_or_else(
                        || self.problem.contract().tolerance(spec.dtype),
                        |bound| bound.tolerance,
                    );
                    let Errors { rms, max } = output.is_close(&expected[slot], tolerance)?;
                    let so_far: Errors = worst.unwrap_or_default();
                    worst = Some(Errors { rms: rms.max(so_far.rms), max: max.max(so_far.max) });
                }
            }
        }
        Ok(worst)
    }

    fn require_memory(&self) -> Result<(), Failure> {
        let fits = self.fits.get_or_init(|| crate::memory::require(crate::memory::needed(self.problem)));
        fits.clone()
            .map_err(|reason| Failure::new(ErrorClass::Configuration, format!("checking it {reason}")))
    }

    /// The bytes that one call reads or writes.
    pub fn bytes_read(&self) -> f64 {
        self.problem.case.bytes() as f64 * self.problem.contract().share_read()
    }
}

/// One solution on its way through the passes.
struct Trial<'t> {
    checker: &'t Checker<'t>,
    worker: &'t mut Worker,
    /// The run that is under way.
    run: Run,
    prepared: Option<Prepared>,
    /// Set once the solution has needed its bound.
    bound: Option<Bound>,
    errors: Option<Errors>,
}

impl<'t> Trial<'t> {
    fn bind(
        checker: &'t Checker,
        worker: &'t mut Worker,
        solution: &str,
        protocol: Protocol,
    ) -> Result<Self, Failure> {
        checker.require_memory()?;
        worker.bind(&checker.problem.case, solution, protocol)?;
        Ok(Self { checker, worker, run: Run::Exact, prepared: None, bound: None, errors: None })
    }

    /// The exact pass has the alignment that timing has, and the real pass guards the other end of each buffer.
    fn all_passes(&mut self) -> Result<(), Failure> {
        self.first_run(Run::Exact, Placement::Start)?;
        if self.bound.is_none() {
            self.second_run(Run::ExactAgain)?;
        }
        self.first_run(Run::Real, Placement::End)?;
        if self.bound.is_some() {
            self.second_run(Run::RealAgain)?;
        }
        Ok(())
    }

    fn stage(&mut self, run: Run, placement: Placement, prepare: bool) -> Result<(), Failure> {
        self.run = run;
        self.worker.place(placement, 1)?;
        self.worker.write(0, &self.checker.data(run)?.0, &[])?;
        self.prepared = Some(self.worker.load(prepare)?);
        self.worker.poison(self.checker.poison(run))
    }

    fn first_run(&mut self, run: Run, placement: Placement) -> Result<(), Failure> {
        self.stage(run, placement, true)?;
        self.worker.run()?;
        self.judge(run)
    }

    fn second_run(&mut self, run: Run) -> Result<(), Failure> {
        self.run = run;
        self.worker.write(0, &self.checker.data(run)?.0, &self.checker.problem.contract().weights())?;
        self.worker.poison(self.checker.poison(run))?;
        self.worker.run()?;
        self.judge(run)
    }

    /// A stated bound comes into play only when the usual limits are missed, and only real inputs are held to it.
    fn judge(&mut self, run: Run) -> Result<(), Failure> {
        let (checker, outputs) = (self.checker, self.worker.read(0)?);
        let mut judged = checker.judge(run, &outputs, self.bound.as_ref());
        if judged.is_err() && self.bound.is_none() {
            self.bound = self.prepared.as_ref().and_then(|prepared| prepared.bound.clone());
            if self.bound.is_some() {
                judged = if run == Run::Real {
                    checker.judge(run, &outputs, self.bound.as_ref())
                } else {
                    Ok(None)
                };
            }
        }
        let is_replay =
            || run.first().is_some_and(|first| checker.judge(first, &outputs, self.bound.as_ref()).is_ok());
        match judged {
            Ok(errors) => self.errors = errors.or(self.errors),
            Err(message) if is_replay() => {
                return Err(wrong(format!("remembered its first answer, and so {message}")));
            }
            Err(message) => return Err(wrong(message)),
        }
        Ok(())
    }
}

fn wrong(message: String) -> Failure {
    Failure { class: ErrorClass::Validation, message }
}
