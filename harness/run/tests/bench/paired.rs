//! The paired timer, on a simulated machine that drifts, interrupts and favours some processes.

use std::cell::RefCell;
use std::time::Duration;

use lanebench_run::bench::paired::{self, Contender, Paired, Sensitivity};
use lanebench_run::{ErrorClass, Failure};
use lanebench_session::schema::Outcome;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

struct Machine {
    random: ChaCha8Rng,
    now: f64,
}

struct Simulated<'a> {
    machine: &'a RefCell<Machine>,
    seconds: f64,
    luck: f64,
    is_right: bool,
}

impl Contender for Simulated<'_> {
    fn start(&mut self) -> Result<(), Failure> {
        let random = &mut self.machine.borrow_mut().random;
        self.luck = if random.random_bool(0.03) { 1.3 } else { random.random_range(0.99..1.01) };
        Ok(())
    }

    fn time(&mut self, calls: u64) -> Result<Duration, Failure> {
        let Machine { random, now } = &mut *self.machine.borrow_mut();
        let (drift, jitter) = (1.5 + 0.5 * (*now * 10.0).sin(), random.random_range(0.98..1.02));
        let interruption = if random.random_bool(0.05) { 3e-3 } else { 0.0 };
        let seconds = calls as f64 * self.seconds * self.luck * drift * jitter + interruption;
        *now += seconds;
        Ok(Duration::from_secs_f64(seconds))
    }

    fn finish(&mut self) -> Result<(), Failure> {
        if self.is_right { Ok(()) } else { Err(Failure::new(ErrorClass::Validation, "wrong")) }
    }
}

fn compare(seed: u64, ratio: f64, threshold: f64, is_right: bool) -> Result<Paired, paired::Dropout> {
    let machine = &RefCell::new(Machine { random: ChaCha8Rng::seed_from_u64(seed), now: 0.0 });
    let side = |seconds, is_right| Simulated { machine, seconds, luck: 1.0, is_right };
    paired::compare(
        [&mut side(2e-5, true), &mut side(2e-5 * ratio, is_right)],
        Sensitivity { threshold, comparisons: 39 },
    )
}

/// How many of 200 comparisons end in `outcome`, and their mean number of trials.
fn tally(ratio: f64, threshold: f64, outcome: Outcome) -> (usize, usize) {
    let all = Vec::from_iter((0..200).map(|seed| compare(seed, ratio, threshold, true).unwrap()));
    (
        all.iter().filter(|paired| paired.outcome == outcome).count(),
        all.iter().map(|paired| paired.trials).sum::<usize>() / 200,
    )
}

#[test]
fn unchanged_code_is_never_blamed_and_is_soon_done_with() {
    assert_eq!(tally(1.0, 0.01, Outcome::Regressed).0, 0);
    let (unchanged, trials) = tally(1.0, 0.05, Outcome::Unchanged);
    assert!(unchanged == 200 && trials <= 5, "{unchanged} unchanged, in {trials} trials");
}

#[test]
fn changes_of_twice_the_threshold_are_named() {
    assert!(tally(1.02, 0.01, Outcome::Regressed).0 >= 190);
    assert_eq!(tally(1.10, 0.05, Outcome::Regressed).0, 200);
    assert_eq!(tally(0.90, 0.05, Outcome::Improved).0, 200);
    approx::assert_abs_diff_eq!(compare(0, 2.0, 0.05, true).unwrap().ratio, 2.0, epsilon = 0.02);
}

#[test]
fn a_side_that_goes_wrong_gets_no_ratio() {
    assert_eq!(compare(0, 0.5, 0.05, false).unwrap_err().side, 1);
}
