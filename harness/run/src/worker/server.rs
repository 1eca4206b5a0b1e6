//! The worker's side: holds one kernel, its buffers and the clock.

mod copies;

use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use lanebench_ops::{
    Case, InPlace, Inputs, Kernel, KernelError, Outputs, Problem, Protocol, Slot, TensorSpec,
};

use super::calls::{call, marked_call, raise_inexact_flag};
use super::guard::{self, Guarded};
use super::in_place::{self, Originals};
use super::stopwatch::{self, Stopwatch};
use super::wire::{Channel, Placement, Prepared, Reply, Request};
use crate::Registry;

/// In a process that was started as a worker, answers the parent and exits. In any other, returns at once.
pub fn serve_if_worker(registry: &Registry) {
    if std::env::var_os(super::WORKER_VARIABLE).is_some() {
        let Err(error) = serve(registry);
        eprintln!("worker: {error}");
        std::process::exit(1);
    }
}

/// The parent ends a worker by killing it.
fn serve(registry: &Registry) -> io::Result<std::convert::Infallible> {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    guard::contain(socket.as_raw_fd());
    if let Ok(bits) = std::env::var(super::SVE_BITS_VARIABLE) {
        guard::request_sve_bits(
            bits.parse()
                .map_err(|_| io::Error::other(format!("{} is not a number", super::SVE_BITS_VARIABLE)))?,
        );
    }
    raise_inexact_flag();
    let mut channel = Channel::new(socket);
    let mut bench: Option<Bench> = None;
    loop {
        match (channel.receive()?, &mut bench) {
            (Request::Bind { case, solution, protocol }, bench) => {
                *bench = None;
                let case = Case::parse(&case).map_err(|errors| errors.to_string());
                let problem = case.and_then(|case| Problem::new(&case).map_err(|reason| reason.0));
                let reply =
                    match problem.and_then(|problem| Bench::bind(registry, problem, &solution, protocol)) {
                        Ok(bound) => {
                            *bench = Some(bound);
                            Reply::Ready { sve_bits: lanebench_ops::cpu::sve_bits() }
                        }
                        Err(reason) => Reply::Unsupported(reason),
                    };
                channel.send(&reply, &[])?;
            }
            (Request::Copy { count }, Some(bench)) => channel.send(&bench.copy(registry, count)?, &[])?,
            (request, Some(bench)) => bench.answer(request, &mut channel)?,
            (_, None) => return Err(io::Error::other("no solution is bound")),
        }
    }
}

/// A bound kernel and its buffers.
struct Bench {
    kernel: Box<dyn Kernel>,
    protocol: Protocol,
    solution: String,
    problem: Problem,
    weights: Vec<Slot>,
    scratch: Vec<Slot>,
    in_place: Option<InPlace>,
    output_buffers: Vec<TensorSpec>,
    /// By slot, then by set. A weight has one buffer, which every set shares.
    inputs: Vec<Vec<Guarded>>,
    /// By set, then by slot.
    outputs: Vec<Vec<Guarded>>,
    is_pinned: bool,
    is_cold: bool,
    copies: Vec<Bench>,
    /// The timed calls that it and its copies have made.
    turn: usize,
}

impl Bench {
    fn bind(registry: &Registry, problem: Problem, name: &str, protocol: Protocol) -> Result<Self, String> {
        let solution = registry.find(name)?;
        let kernel = solution
            .available()
            .and_then(|()| solution.bind(&problem, protocol))
            .map_err(|reason| reason.0)?;
        let weights = problem.contract().weights();
        Ok(Self {
            kernel,
            protocol,
            solution: name.into(),
            weights,
            scratch: problem.contract().scratch_inputs(),
            in_place: problem.contract().in_place(),
            output_buffers: problem.output_buffers(),
            inputs: Vec::new(),
            outputs: Vec::new(),
            is_pinned: false,
            is_cold: false,
            copies: Vec::new(),
            turn: 0,
            problem,
        })
    }

    fn answer(&mut self, request: Request, channel: &mut Channel) -> io::Result<()> {
        let result = match request {
            Request::Place { placement, sets } => Ok(self.place(placement, sets)?),
            Request::Write { set, slot } => {
                let input = &mut self.inputs[slot][set];
                if self.scratch.contains(&Slot(slot)) {
                    channel.receive_payload(input.bytes_mut())?;
                } else {
                    input.fill_and_seal(|bytes| channel.receive_payload(bytes))?;
                }
                Ok(Reply::Done)
            }
            Request::Poison { byte } => {
                self.outputs.iter_mut().flatten().for_each(|output| output.bytes_mut().fill(byte));
                Ok(Reply::Done)
            }
            Request::Gauge => Ok(timed((stopwatch::gauge(), Duration::ZERO))),
            Request::Read { set, slot } => {
                return channel.send(&Reply::Done, &self.outputs[set][slot].bytes()[self.lead(slot)..]);
            }
            request => self.use_kernel(request),
        };
        channel.send(&result.unwrap_or_else(|error| Reply::Error(error.0)), &[])
    }

    /// The bytes that come before an output in its buffer.
    fn lead(&self, slot: usize) -> usize {
        self.in_place.filter(|in_place| in_place.output == Slot(slot)).map_or(0, |in_place| in_place.lead)
    }

    fn place(&mut self, placement: Placement, sets: usize) -> io::Result<Reply> {
        (self.is_cold, self.copies, self.turn) = (false, Vec::new(), 0);
        self.inputs.clear();
        self.outputs.clear();
        let slack = self.kernel.slack_elements();
        let map = |spec: &TensorSpec| Guarded::new(spec.bytes(), slack * spec.dtype.bytes(), placement);
        for (slot, spec) in self.problem.case.inputs.iter().enumerate() {
            let copies = if self.weights.contains(&Slot(slot)) { 1 } else { sets };
            self.inputs.push((0..copies).map(|_| map(spec)).collect::<io::Result<_>>()?);
        }
        // Several sets are a batch already.
        let is_batched = self.in_place.is_some() && sets == 1;
        for _ in 0..if is_batched { in_place::batch(self.problem.case.bytes()) } else { sets } {
            self.outputs.push(self.output_buffers.iter().map(map).collect::<io::Result<_>>()?);
        }
        let leads = Vec::from_iter((0..self.output_buffers.len()).map(|slot| self.lead(slot)));
        let addresses = views(&self.inputs, &mut self.outputs).into_iter().map(|(inputs, outputs)| {
            let outputs = outputs.0.iter().zip(&leads).map(|(bytes, &lead)| bytes[lead..].as_ptr());
            inputs.0.iter().map(|bytes| bytes.as_ptr()).chain(outputs).map(|start| start.addr()).collect()
        });
        Ok(Reply::Placed { addresses: addresses.collect() })
    }

    fn use_kernel(&mut self, request: Request) -> Result<Reply, KernelError> {
        if let Request::Time { calls } = request {
            // Checks run side by side, so a worker takes the timing CPU only once it needs it.
            if !std::mem::replace(&mut self.is_pinned, true) {
                guard::pin_thread();
            }
            if self.is_cold {
                return self.time_copies(calls).map(timed);
            }
        }
        let (kernel, protocol) = (&mut *self.kernel, self.protocol);
        let mut sets = views(&self.inputs, &mut self.outputs);
        let originals = self.in_place.map(|in_place| Originals::take(in_place, &mut sets));
        if let (Some(originals), Request::Run | Request::Mark) = (&originals, &request) {
            originals.restore(&mut sets);
        }
        let (inputs, outputs) = &mut sets[0];
        let weights = inputs.only(&self.weights);
        match request {
            Request::Time { calls } => {
                let mut time = |sets: &mut [_], calls| time(kernel, protocol, &weights, sets, calls);
                let times = match originals {
                    Some(originals) => originals.time_batches(&mut sets, calls, time),
                    None => time(&mut sets, calls),
                };
                return times.map(timed);
            }
            Request::Load { prepare } => {
                kernel.load(&weights)?;
                if prepare {
                    kernel.prepare(&weights)?;
                }
            }
            Request::Mark => marked_call(kernel, protocol, &weights, inputs, outputs)?,
            _ => return kernel.run(inputs, outputs).map(|()| Reply::Done),
        }
        Ok(Reply::Prepared(Prepared {
            algorithm: kernel.algorithm(),
            bound: kernel.bound(),
            scratch_bytes: kernel.scratch_bytes(),
        }))
    }
}

fn views<'a>(inputs: &'a [Vec<Guarded>], outputs: &'a mut [Vec<Guarded>]) -> Vec<(Inputs<'a>, Outputs<'a>)> {
    let view = |(set, outputs): (usize, &'a mut Vec<Guarded>)| {
        let inputs = inputs.iter().map(|copies| copies[set % copies.len()].bytes());
        (Inputs(inputs.collect()), Outputs(outputs.iter_mut().map(Guarded::bytes_mut).collect()))
    };
    outputs.iter_mut().enumerate().map(view).collect()
}

fn time(
    kernel: &mut dyn Kernel,
    protocol: Protocol,
    weights: &Inputs,
    sets: &mut [(Inputs, Outputs)],
    calls: u64,
) -> Result<(Duration, Duration), KernelError> {
    let mut next = 0;
    let stopwatch = Stopwatch::start();
    for _ in 0..calls {
        let (inputs, outputs) = &mut sets[next];
        call(kernel, protocol, weights, inputs, outputs)?;
        next = if next + 1 == sets.len() { 0 } else { next + 1 };
    }
    Ok(stopwatch.stop())
}

fn timed((elapsed, preempted): (Duration, Duration)) -> Reply {
    Reply::Timed { nanoseconds: elapsed.as_nanos() as u64, preempted: preempted.as_nanos() as u64 }
}
