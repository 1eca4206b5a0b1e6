//! Tells Criterion's warm-up batches from its samples.

use super::event::Batch;
use crate::criterion::Figures;
use crate::schema::{ErrorClass, Failure, Phase};

/// Gives every batch a phase. Fails if `figures` are not those of the last batches.
pub fn assign(batches: &mut [Batch], figures: Option<&Figures>) -> Result<(), Failure> {
    let good = Vec::from_iter(batches.iter().filter(|batch| batch.phase.is_none() && batch.error.is_none()));
    let matched = figures.and_then(|figures| {
        let first = good.len().checked_sub(figures.batches.len())?;
        let ours = good[first..].iter().map(|batch| (batch.calls, batch.nanoseconds));
        ours.eq(figures.batches.iter().copied()).then_some(first)
    });
    // Criterion's warm-up doubles its batch, from one call.
    let doubling =
        || good.iter().zip(0..u64::BITS).take_while(|(batch, round)| batch.calls == 1 << round).count();
    let mut warmups_left = matched.unwrap_or_else(doubling);

    for batch in batches.iter_mut().filter(|batch| batch.phase.is_none()) {
        batch.phase = Some(if warmups_left > 0 { Phase::Warmup } else { Phase::Measurement });
        warmups_left = warmups_left.saturating_sub(batch.error.is_none().into());
    }
    match figures {
        Some(figures) if matched.is_none() => {
            let message =
                format!("{}/new/sample.json is stale: it holds another run's samples", figures.directory);
            Err(Failure::new(ErrorClass::Validation, message))
        }
        _ => Ok(()),
    }
}
