//! The loops that the clock is around.

use std::time::Duration;

use lanebench_ops::{Inputs, Kernel, KernelError, Outputs, Protocol, Slot};

use crate::worker::calls::call;
use crate::worker::stopwatch::Stopwatch;

/// Times calls that go through `sets` in turn, on one set of weights. Returns the elapsed and preempted times.
pub fn time(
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

/// As [`time`], for sets that each have their own `weights`, which are loaded while the clock is stopped.
pub fn time_each(
    kernel: &mut dyn Kernel,
    protocol: Protocol,
    weights: &[Slot],
    sets: &mut [(Inputs, Outputs)],
    calls: u64,
) -> Result<(Duration, Duration), KernelError> {
    let (mut elapsed, mut preempted) = (Duration::ZERO, Duration::ZERO);
    for set in (0..sets.len()).cycle().take(calls as usize) {
        let own = sets[set].0.only(weights);
        kernel.load(&own)?;
        if protocol == Protocol::Steady {
            kernel.prepare(&own)?;
        }
        let times = time(kernel, protocol, &own, &mut sets[set..=set], 1)?;
        elapsed += times.0;
        preempted += times.1;
    }
    Ok((elapsed, preempted))
}
