//! Seeded values for inputs.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::contract::Pass;

/// A stream of random values. Raw ChaCha8 words are mapped here, so that the data is the same on every
/// machine and with every release of `rand`.
pub struct Draw(ChaCha8Rng);

impl Draw {
    /// One of the independent streams of `seed`.
    pub fn new(seed: u64, stream: u64) -> Self {
        let mut key = [0; 32];
        key[..8].copy_from_slice(&seed.to_le_bytes());
        let mut generator = ChaCha8Rng::from_seed(key);
        generator.set_stream(stream);
        Self(generator)
    }

    /// The stream for the activations of one run of `pass`. Those below are the weights'.
    pub(crate) fn for_round(seed: u64, pass: Pass, round: u32) -> Self {
        Self::new(seed, (u64::from(round) + 1) << 1 | pass as u64)
    }

    /// The round whose activations this stream draws: 0 for a first run.
    pub fn round(&self) -> u32 {
        (self.0.get_stream() >> 1).saturating_sub(1) as u32
    }

    /// Random bytes.
    pub fn bytes(&mut self, bytes: &mut [u8]) {
        self.0.fill_bytes(bytes);
    }

    /// 32 random bits.
    #[inline]
    pub fn word(&mut self) -> u32 {
        self.0.next_u32()
    }

    /// A whole number below `limit`, which is at most 2^32.
    #[inline]
    pub fn below(&mut self, limit: usize) -> usize {
        ((u64::from(self.word()) * limit as u64) >> 32) as usize
    }

    /// A whole number within `±magnitude`. Never zero, so that every product shows in a sum.
    #[inline]
    pub fn integer(&mut self, magnitude: u32) -> f32 {
        let value = self.below(2 * magnitude as usize) as i32 - magnitude as i32;
        (value + i32::from(value >= 0)) as f32
    }

    /// A value in `[-1, 1]` that uses the whole mantissa.
    #[inline]
    pub fn real(&mut self) -> f32 {
        self.word() as i32 as f32 / (1u32 << 31) as f32
    }

    /// A value in `[0.5, 1)` that rounds down in fp16 by at least a quarter of a unit.
    ///
    /// In an output of only a few sums, such values cannot cancel, nor can the errors of lowered precision.
    #[inline]
    pub fn positive(&mut self) -> f32 {
        const HALF_UNIT: u32 = 1 << 12;
        f32::from_bits(0.5f32.to_bits() | (self.word() >> 9 & !HALF_UNIT) | HALF_UNIT >> 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_cover_both_signs_and_skip_zero() {
        let mut draw = Draw::new(1, 0);
        let seen: std::collections::BTreeSet<i32> = (0..200).map(|_| draw.integer(3) as i32).collect();
        assert_eq!(Vec::from_iter(seen), [-3, -2, -1, 1, 2, 3]);
    }

    #[test]
    fn positive_values_round_down_in_half_precision() {
        let mut draw = Draw::new(1, 0);
        for value in (0..1000).map(|_| draw.positive()) {
            assert!(value - half::f16::from_f32(value).to_f32() >= 1.0 / 8192.0, "{value}");
        }
    }
}
