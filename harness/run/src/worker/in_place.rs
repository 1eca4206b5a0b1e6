//! Calls of a kernel that overwrites its input. Each gets a fresh copy, made while the clock is stopped.

use std::time::Duration;

use lanebench_ops::{InPlace, Inputs, KernelError, Outputs};

type Set<'a> = (Inputs<'a>, Outputs<'a>);

/// How many copies of buffers of `bytes` are timed at once: enough to hide the clock's own cost, and
/// few enough to stay in the second-level cache.
pub fn batch(bytes: u64) -> usize {
    ((256 << 10) / bytes).clamp(1, 64) as usize
}

/// The untouched input of each set of buffers.
pub struct Originals<'a> {
    in_place: InPlace,
    inputs: Vec<&'a [u8]>,
}

impl<'a> Originals<'a> {
    /// Takes them out of the kernel's view.
    pub fn take(in_place: InPlace, sets: &mut [Set<'a>]) -> Self {
        Self { in_place, inputs: sets.iter_mut().map(|(inputs, _)| in_place.take(inputs)).collect() }
    }

    /// Readies `sets`, which start with the first, for one call each.
    pub fn restore(&self, sets: &mut [Set]) {
        for (input, (_, outputs)) in self.inputs.iter().zip(sets) {
            self.in_place.restore(input, outputs);
        }
    }

    /// Adds up the elapsed and preempted times that `time` gives for batches of calls, in which no set is used twice.
    pub fn time_batches(
        &self,
        sets: &mut [Set<'a>],
        calls: u64,
        mut time: impl FnMut(&mut [Set<'a>], u64) -> Result<(Duration, Duration), KernelError>,
    ) -> Result<(Duration, Duration), KernelError> {
        let most = sets.len();
        (0..calls).step_by(most).try_fold(Default::default(), |sums: (Duration, Duration), done| {
            let batch = &mut sets[..most.min((calls - done) as usize)];
            self.restore(batch);
            let (elapsed, preempted) = time(batch, batch.len() as u64)?;
            Ok((sums.0 + elapsed, sums.1 + preempted))
        })
    }
}
