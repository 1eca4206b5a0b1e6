//! Where a session's timestamps and durations come from.

use std::collections::VecDeque;
use std::time::Duration;

use crate::schema::Timestamp;
use crate::{Error, Result};

/// The source of every timestamp and duration in a session.
pub trait Clock {
    /// The present moment.
    fn now(&self) -> Timestamp;

    /// The duration to record for a batch that a worker timed as `measured`.
    fn batch(&mut self, measured: Duration) -> Result<Duration>;

    /// Whether other readings of real time belong in the session.
    fn is_real(&self) -> bool {
        false
    }
}

/// Real time.
#[derive(Clone, Copy, Debug, Default)]
pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    fn batch(&mut self, measured: Duration) -> Result<Duration> {
        Ok(measured)
    }

    fn is_real(&self) -> bool {
        true
    }
}

/// Hands out listed durations, one per batch, so that a session is the same every time.
///
/// It starts at the Unix epoch, and moves only when a batch takes a duration.
#[derive(Clone, Debug)]
pub struct ScriptedClock {
    now: Timestamp,
    durations: VecDeque<Duration>,
}

impl ScriptedClock {
    /// A clock that fails once `durations` are used up.
    pub fn new(durations: impl IntoIterator<Item = Duration>) -> Self {
        Self { now: Timestamp::UNIX_EPOCH, durations: durations.into_iter().collect() }
    }
}

impl Clock for ScriptedClock {
    fn now(&self) -> Timestamp {
        self.now
    }

    fn batch(&mut self, _measured: Duration) -> Result<Duration> {
        let exhausted = || Error::Configuration("the scripted clock has run out of durations".into());
        let duration = self.durations.pop_front().ok_or_else(exhausted)?;
        self.now += duration;
        Ok(duration)
    }
}
