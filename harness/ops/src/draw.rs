//! Seeded values for inputs.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::contract::Pass;

/// The low bits of a stream's number, which hold its pass.
const PASS_BITS: u32 = 4;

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
        Self::new(seed, (u64::from(round) + 1) << PASS_BITS | pass as u64)
    }

    /// The round whose activations this stream draws: 0 for a first run.
    pub fn round(&self) -> u32 {
        (self.0.get_stream() >> PASS_BITS).saturating_sub(1) as u32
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

    /// A value in `[0.5, 1)` whose low 16 bits alternate. Rounded to any shorter mantissa it errs by a third
    /// of a unit, and all such values err the same way, so that lowered precision shows on every seed.
    #[inline]
    pub fn unroundable(&mut self) -> f32 {
        f32::from_bits(0.5f32.to_bits() | self.word() >> 9 & !0xffff | 0x5555)
    }

    /// As [`Draw::unroundable`], cut to `bits` bits of which the last is set.
    #[inline]
    pub fn unroundable_in(&mut self, bits: u32) -> f32 {
        let last = 1 << (f32::MANTISSA_DIGITS - bits);
        f32::from_bits(self.unroundable().to_bits() & !(last - 1) | last)
    }

    /// Where the only non-zero value of row `index` is, among `length`. The first two rows take the ends of the sum.
    pub fn lone_position(&mut self, index: usize, length: usize) -> usize {
        [length - 1, 0].get(index).copied().unwrap_or_else(|| self.below(length))
    }

    /// Activations of about `±magnitude` for one of the dense passes.
    pub fn fill_dense(&mut self, pass: Pass, magnitude: f32, values: &mut [f32]) {
        match pass {
            Pass::Rectified => values.fill_with(|| (2.0 * magnitude * self.real()).max(0.0)),
            Pass::Outliers => {
                // One value in a hundred is ten times the usual size.
                values.fill_with(|| magnitude * self.real() / (self.real().abs() + 1e-3).sqrt());
                values[self.below(values.len())] = magnitude * 300.0 * self.integer(1) * self.positive();
            }
            _ => values.fill_with(|| magnitude * self.real()),
        }
    }

    /// Overwrites part of one row of a matrix with `zeros`. Every row gets single zeros and, if it is long,
    /// aligned blocks of them; one in four is zero throughout, and one in four in its first half.
    pub fn plant_zeros<T: Copy>(&mut self, index: usize, row: &mut [T], zeros: [T; 2]) {
        // The last value stays, so that stopping at a zero changes the answer.
        let last = row.len() - 1;
        let leading = match index % 4 {
            1 => row.len(),
            2 => last / 2,
            _ => last.min(1),
        };
        for (at, value) in row.iter_mut().enumerate() {
            let is_in_block = at / 32 == 1 && last >= 64 || at / 256 == 1 && last >= 512;
            if at < leading || is_in_block || at < last && self.below(4) == 0 {
                *value = zeros[at % 2];
            }
        }
    }

    /// As [`Draw::plant_zeros`], for every row of floats. Half of the zeros are negative.
    pub fn plant_zeros_in_rows(&mut self, values: &mut [f32], row_length: usize) {
        for (index, row) in values.chunks_mut(row_length).enumerate() {
            self.plant_zeros(index, row, [0.0, -0.0]);
        }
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
    fn unroundable_values_lose_a_third_of_a_unit_in_any_shorter_mantissa() {
        let value = f64::from(Draw::new(1, 0).unroundable());
        for bits in 8..=20 {
            let units = value * f64::from(1 << bits);
            assert!((0.3..0.4).contains(&(units - units.round()).abs()), "{bits} bits");
        }
    }

    #[test]
    fn zeros_are_planted_before_a_value_on_every_seed() {
        for seed in 0..50 {
            let mut values = [1.0; 2 * 96];
            Draw::new(seed, 0).plant_zeros_in_rows(&mut values, 96);
            assert_eq!((values[0], values[95]), (0.0, 1.0));
            assert!(values[32..64].iter().chain(&values[96..]).all(|&value| value == 0.0));
        }
    }

    #[test]
    fn positive_values_round_down_in_half_precision() {
        let mut draw = Draw::new(1, 0);
        for value in (0..1000).map(|_| draw.positive()) {
            assert!(value - half::f16::from_f32(value).to_f32() >= 1.0 / 8192.0, "{value}");
        }
    }
}
