//! One solution on its way through the runs of a check.

use lanebench_ops::{Bound, Domain, Pass, Protocol};

use super::compare::Errors;
use super::judge::{Judge, poison};
use super::oracle::{Oracle, Run};
use super::sweep::{Coverage, Sweep};
use super::{Checker, wrong};
use crate::worker::{Placement, Prepared};
use crate::{ErrorClass, Failure, Worker, memory};

pub struct Trial<'t> {
    pub checker: &'t Checker<'t>,
    pub worker: &'t mut Worker,
    pub solution: &'t str,
    pub protocol: Protocol,
    /// The run that is under way.
    pub run: Run,
    /// Its sizes, in words, unless they are the workload's.
    pub sizes: Option<String>,
    /// What the kernel said when it last took in weights.
    pub prepared: Option<Prepared>,
    /// The run whose weights those were.
    loaded: Option<Run>,
    /// Whether it has given every bit of each exact pass so far.
    keeps_exact_inputs: bool,
    /// The algorithm at the workload's own sizes.
    pub algorithm: Option<String>,
    /// The bound that the solution has needed, if any.
    pub bound: Option<Bound>,
    /// The errors on the timed inputs, or in the run that failed.
    pub errors: Option<Errors>,
    pub coverage: Option<Coverage>,
    /// Whether it was wrong on the workload's own tensors, which its domain excuses.
    pub is_outside_domain: bool,
}

impl<'t> Trial<'t> {
    pub fn bind(
        checker: &'t Checker,
        worker: &'t mut Worker,
        solution: &'t str,
        protocol: Protocol,
    ) -> Result<Self, Failure> {
        checker.require_memory()?;
        worker.bind(&checker.problem.case, solution, protocol)?;
        checker.require_telling_inputs()?;
        Ok(Self {
            checker,
            worker,
            solution,
            protocol,
            run: Run::EXACT,
            sizes: None,
            prepared: None,
            loaded: None,
            keeps_exact_inputs: true,
            algorithm: None,
            bound: None,
            errors: None,
            coverage: None,
            is_outside_domain: false,
        })
    }

    /// Every kind of value and, with a `sweep`, other sizes. Ends bound to the workload's own sizes.
    pub fn all_runs(&mut self, sweep: Option<&Sweep>) -> Result<(), Failure> {
        let checker = self.checker;
        let oracle = checker.oracle();
        let own = Some(oracle.timed_run()).filter(|&run| run == Run::Own);
        self.check_runs(oracle, [Run::EXACT, Run::Again, Run::REAL].into_iter().chain(own))?;
        let is_thorough = sweep.is_some() && memory::has_room_for_every_pass(checker.problem);
        match if is_thorough { None } else { checker.smaller() } {
            Some((smaller, sizes)) if self.rebind(smaller, Some(sizes))? => {
                self.check_runs(smaller, smaller.edge_runs())?;
            }
            _ => {
                self.return_to_workload()?;
                self.check_runs(oracle, oracle.edge_runs())?;
            }
        }
        if let Some(sweep) = sweep {
            self.coverage = Some(self.sweep(sweep)?);
        }
        self.return_to_workload()
    }

    /// Binds the solution to other sizes, in the same process. False if it has no kernel for them.
    pub fn rebind(&mut self, oracle: Oracle, sizes: Option<&str>) -> Result<bool, Failure> {
        self.sizes = sizes.map(String::from);
        self.loaded = None;
        match self.worker.bind(&oracle.problem.case, self.solution, self.protocol) {
            Err(failure) if failure.class == ErrorClass::Configuration && sizes.is_some() => Ok(false),
            bound => bound.map(|()| true),
        }
    }

    fn return_to_workload(&mut self) -> Result<(), Failure> {
        if self.sizes.is_some() {
            self.rebind(self.checker.oracle(), None)?;
        }
        Ok(())
    }

    pub fn check_runs(&mut self, oracle: Oracle, runs: impl IntoIterator<Item = Run>) -> Result<(), Failure> {
        runs.into_iter().try_for_each(|run| {
            if run.first().is_some() && run.first() == self.loaded {
                self.run = run;
                self.worker.write(0, &oracle.inputs(run), &oracle.problem.contract().weights())?;
                self.worker.poison(poison(oracle.problem, run))?;
            } else {
                self.stage(oracle, run, run.placement(), true)?;
            }
            self.worker.run()?;
            self.judge(oracle, run)
        })
    }

    /// Gives the kernel new buffers that hold the inputs of `run`, and a poisoned output.
    pub fn stage(
        &mut self,
        oracle: Oracle,
        run: Run,
        placement: Placement,
        prepare: bool,
    ) -> Result<(), Failure> {
        self.run = run;
        self.worker.place(placement, 1)?;
        self.worker.write(0, &oracle.inputs(run), &[])?;
        let prepared = self.worker.load(prepare)?;
        self.note(prepared);
        self.loaded = run.first().or(Some(run));
        self.worker.poison(poison(oracle.problem, run))
    }

    /// Makes `calls` calls on other data than the staged exact inputs, so that nothing from them can be remembered.
    pub fn warm_up(&mut self, calls: u64) -> Result<(), Failure> {
        let Checker { problem, seed, may_keep_weights, .. } = *self.checker;
        let inputs = self.checker.oracle().inputs(Run::EXACT);
        let changes_weights = may_keep_weights && self.protocol == Protocol::Oneshot;
        let mut others =
            if changes_weights { problem.fill(Pass::Exact, !seed) } else { inputs.clone().into_owned() };
        problem.refill(Pass::Exact, seed, 1, &mut others);
        let write = |worker: &mut Worker, data| match changes_weights {
            true => worker.write(0, data, &[]).and_then(|()| worker.load(false).map(drop)),
            false => worker.write(0, data, &problem.contract().weights()),
        };
        write(self.worker, &others)?;
        self.worker.time(calls)?;
        write(self.worker, &inputs)?;
        self.worker.poison(poison(problem, Run::EXACT))
    }

    /// Keeps what the kernel says of itself.
    pub fn note(&mut self, prepared: Prepared) {
        if self.sizes.is_none() {
            self.algorithm = Some(prepared.algorithm.clone());
        }
        self.prepared = Some(prepared);
    }

    /// Judges the outputs that the kernel has left.
    pub fn judge(&mut self, oracle: Oracle, run: Run) -> Result<(), Failure> {
        let outputs = self.worker.read(0)?;
        let prepared = self.prepared.as_ref().expect("a kernel has its weights before it runs");
        let declared = prepared.bound.as_ref();
        let keeps_exact_inputs = self.keeps_exact_inputs && run != Run::EXACT;
        let judgement = Judge { oracle, run, declared, keeps_exact_inputs }.judge(&outputs);
        if run == Run::EXACT {
            self.keeps_exact_inputs &= judgement.errors.is_none();
        }
        let Some(fault) = judgement.fault else {
            if run == oracle.timed_run() && self.sizes.is_none() {
                self.errors = judgement.errors;
            }
            self.need(judgement.bound);
            return Ok(());
        };
        let is_outside = |domain: &&Domain| match run {
            // A user's tensors may hold whatever the exact pass does.
            Run::Own => domain.outside.contains(&Pass::Exact),
            _ => run != Run::REAL && domain.outside.contains(&run.pass()),
        };
        if let Some(domain) = prepared.domain.as_ref().filter(is_outside) {
            if run == Run::Own {
                self.is_outside_domain = true;
                self.errors = judgement.errors;
            }
            let tolerance = declared.map(|bound| bound.tolerance).unwrap_or_default();
            self.need(Some(Bound { reason: domain.reason.clone(), tolerance }));
            return Ok(());
        }
        let is_replay = run == Run::Again && oracle.bits(Run::EXACT) == Some(&outputs);
        self.errors = judgement.errors;
        Err(wrong(if is_replay { format!("remembered its first answer, and so {fault}") } else { fault }))
    }

    /// Notes that the solution passed only within `bound`. What it declares itself says the most.
    pub fn need(&mut self, bound: Option<Bound>) {
        let declared = self.prepared.as_ref().and_then(|prepared| prepared.bound.as_ref());
        if self.bound.is_none() || bound.is_some() && bound.as_ref() == declared {
            self.bound = bound;
        }
    }
}
