//! ggml's block layouts, and their conversion to and from separate codes and scales.

use bytemuck::{Pod, Zeroable};
use half::f16;

/// The neighbouring values that share a scale.
pub const BLOCK: usize = 32;

/// ggml's `Q8_0`: 32 values, each `scale * code`.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct BlockQ8 {
    /// What one step stands for.
    pub scale: f16,
    /// The steps.
    pub codes: [i8; BLOCK],
}

/// ggml's `Q4_K`: eight blocks of 32 values, each `scale * nibble - min`, where a block's scale and
/// minimum are 6-bit multiples of two shared units.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct BlockQ4K {
    /// Of the scales, then of the minima.
    units: [f16; 2],
    /// Bytes 0 to 3 hold the first four scales and 4 to 7 the first four minima. The other four of each have
    /// their top two bits above those, and their low four in the low and high halves of bytes 8 to 11.
    multiples: [u8; 12],
    /// An even block has the low halves of 32 bytes, and the next block their high halves.
    nibbles: [u8; 128],
}

impl BlockQ4K {
    /// The blocks of [`BLOCK`] values in one of these.
    pub const BLOCKS: usize = 8;
    /// The values in one of these.
    pub const VALUES: usize = Self::BLOCKS * BLOCK;

    /// From 128 bytes with two neighbouring values each, the earlier in the low half, and eight scales and
    /// minima. These are kept exactly if `Q4_K` can hold them, and rounded to it otherwise.
    pub fn new(pairs: &[u8], scales: &[f16], mins: &[f16]) -> Self {
        let [(scale_unit, scales), (min_unit, mins)] = [scales, mins].map(factorise);
        let mut block = Self { units: [scale_unit, min_unit], ..Self::zeroed() };
        for i in 0..4 {
            block.multiples[i] = scales[i] | scales[i + 4] >> 4 << 6;
            block.multiples[i + 4] = mins[i] | mins[i + 4] >> 4 << 6;
            block.multiples[i + 8] = scales[i + 4] & 15 | mins[i + 4] << 4;
        }
        for (to, from) in block.nibbles.chunks_exact_mut(BLOCK).zip(pairs.chunks_exact(BLOCK)) {
            let (even, odd) = from.split_at(BLOCK / 2);
            for (to, (even, odd)) in to.chunks_exact_mut(2).zip(even.iter().zip(odd)) {
                (to[0], to[1]) = (even & 15 | odd << 4, even >> 4 | odd & 0xf0);
            }
        }
        block
    }

    /// The values as [`BlockQ4K::new`] takes them.
    #[inline]
    pub fn pairs(&self) -> [u8; 128] {
        let mut pairs = [0; 128];
        for (to, from) in pairs.chunks_exact_mut(BLOCK).zip(self.nibbles.chunks_exact(BLOCK)) {
            let (even, odd) = to.split_at_mut(BLOCK / 2);
            for (from, (even, odd)) in from.chunks_exact(2).zip(even.iter_mut().zip(odd)) {
                (*even, *odd) = (from[0] & 15 | from[1] << 4, from[0] >> 4 | from[1] & 0xf0);
            }
        }
        pairs
    }

    /// The scale and minimum of one of the eight blocks.
    #[inline]
    pub fn scale_and_min(&self, block: usize) -> [f32; 2] {
        [0, 1].map(|part| {
            let byte = self.multiples[4 * part + block % 4];
            let multiple = match block {
                0..4 => byte & 63,
                _ => byte >> 6 << 4 | self.multiples[block + 4] >> (4 * part) & 15,
            };
            self.units[part].to_f32() * f32::from(multiple)
        })
    }
}

/// A unit, and each of eight values as a multiple of it up to 63.
fn factorise(values: &[f16]) -> (f16, [u8; BlockQ4K::BLOCKS]) {
    const STEP: f32 = 1.0 / (1 << 24) as f32;
    let values: [f32; BlockQ4K::BLOCKS] = std::array::from_fn(|i| values[i].to_f32());
    let largest =
        values.into_iter().max_by(|one, other| one.abs().total_cmp(&other.abs())).unwrap_or_default();
    // Every f16 is a whole number of its smallest step, and so is their greatest common divisor.
    let divisor = values.iter().fold(0, |mut divisor: u64, value| {
        let mut rest = (value.abs() / STEP) as u64;
        while rest != 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        divisor
    });
    let unit = f16::from_f32((divisor as f32 * STEP).max(largest.abs() / 63.0).copysign(largest));
    (unit, values.map(|value| ((value / unit.to_f32() + 0.5) as u8).min(63)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Draw;

    #[test]
    fn q4_k_holds_multiples_of_a_unit_exactly() {
        let mut draw = Draw::new(3, 0);
        for _ in 0..200 {
            let pairs: [u8; 128] = std::array::from_fn(|_| draw.word() as u8);
            let [scales, mins] = [(); 2].map(|()| {
                let unit = (1 + draw.below(31)) as f32 / (1 << draw.below(24)) as f32;
                [(); 8].map(|()| f16::from_f32(unit * draw.below(64) as f32))
            });
            let block = BlockQ4K::new(&pairs, &scales, &mins);
            assert_eq!(block.pairs(), pairs);
            (0..8).for_each(|i| assert_eq!(block.scale_and_min(i), [scales[i], mins[i]].map(f16::to_f32)));
        }
    }

    #[test]
    fn other_scales_are_rounded_to_a_sixty_third_of_the_largest() {
        let scales = [0.0123, 0.5, 0.31, 0.0, 0.07, 0.499, 0.25, 0.001].map(f16::from_f32);
        let block = BlockQ4K::new(&[0; 128], &scales, &scales);
        (0..8).for_each(|i| assert!((block.scale_and_min(i)[0] - scales[i].to_f32()).abs() < 0.5 / 125.0));
    }
}
