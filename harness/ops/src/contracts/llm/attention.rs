//! Scaled dot-product attention: `mha`, `gqa` and `mla_prefill`.

use half::bf16;
use lanebench_catalog::Dtype::{Bf16, F32};

use super::product;
use super::row::repeat;
use crate::contract::{Contract, Pass};
use crate::draw::Draw;
use crate::reader::Reader;
use crate::solution::Unsupported;
use crate::tensor::{Slot, Tensors};

/// The sizes and options of an attention.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AttentionShape {
    /// The tokens that ask.
    pub queries: usize,
    /// The tokens in the cache.
    pub keys: usize,
    /// Query heads.
    pub heads: usize,
    /// Key and value heads. Each serves [`AttentionShape::group`] neighbouring query heads.
    pub kv_heads: usize,
    /// Values in one head of a query or key.
    pub key_width: usize,
    /// Values in one head of a value or output.
    pub value_width: usize,
    /// Multiplies each score.
    pub scale: f32,
    /// The queries are the last of the cached tokens, and see none after themselves.
    pub causal: bool,
}

/// `output = softmax(scale * query . key) * value`, for each head. Inputs are bf16, and the rest is f32.
#[derive(Clone, Debug, PartialEq)]
pub struct Attention {
    /// The sizes and options.
    pub shape: AttentionShape,
    /// `[queries, heads, key_width]`.
    pub query: Slot,
    /// `[keys, kv_heads, key_width]`.
    pub key: Slot,
    /// `[keys, kv_heads, value_width]`.
    pub value: Slot,
    /// `[queries, heads, value_width]`.
    pub output: Slot,
}

impl AttentionShape {
    /// Takes in the optional scalars `scale` and `causal`.
    pub(super) fn with_options(self, reader: &mut Reader) -> Result<Self, Unsupported> {
        let (scale, causal) =
            (reader.real("scale").unwrap_or(self.scale), reader.size("causal", 0)?.unwrap_or(0));
        match () {
            _ if !(1e-6..=1e3).contains(&scale) => reader.refuse("needs `scale` from 1e-6 to 1000"),
            _ if causal > 1 => reader.refuse(format!("needs `causal` 0 or 1, not {causal}")),
            _ if causal == 1 && self.queries > self.keys => {
                reader.refuse("with a causal mask needs `M` at most `S`")
            }
            _ if !self.heads.is_multiple_of(self.kv_heads) => {
                reader.refuse("needs `n_heads` a multiple of `kv_heads`")
            }
            _ => Ok(Self { scale, causal: causal == 1, ..self }),
        }
    }

    /// The query heads that share one key and value head.
    #[inline]
    pub fn group(&self) -> usize {
        self.heads / self.kv_heads
    }

    /// How many keys `query` sees, counted from the first.
    #[inline]
    pub fn visible(&self, query: usize) -> usize {
        if self.causal { self.keys - self.queries + query + 1 } else { self.keys }
    }

    pub(super) fn flops(&self) -> u64 {
        // Twice the mean of what the first and the last query see.
        let keys = self.visible(0) + self.keys;
        product([keys, self.queries, self.heads, self.key_width + self.value_width])
    }

    /// The queries, then the keys.
    pub(super) fn draw(&self, pass: Pass, draw: &mut Draw) -> [Vec<f32>; 2] {
        if !pass.is_exact() {
            return self.draw_real(pass, draw);
        }
        let [mut queries, mut keys] = self.draw_ties(pass, draw);
        let scale = pass.scale(40);
        queries.iter_mut().for_each(|value| *value /= scale);
        keys.iter_mut().for_each(|value| *value *= scale);
        [queries, keys]
    }

    /// The passes of any attention, beside the exact and the real one.
    pub(super) fn edge_passes() -> Vec<Pass> {
        vec![Pass::Outliers, Pass::Zeros, Pass::Blank, Pass::Large, Pass::Small]
    }

    /// Scores spread by about 2. Among outliers, the last column moves all those of every other row so far up or
    /// down that `exp` fails unless the largest is subtracted.
    fn draw_real(&self, pass: Pass, draw: &mut Draw) -> [Vec<f32>; 2] {
        let width = self.key_width;
        let magnitude = 6.0 / (self.scale * (width as f32).sqrt());
        let mut queries = repeat(self.queries * self.heads * width, || magnitude * draw.real());
        let mut keys = repeat(self.keys * self.kv_heads * width, || draw.real());
        if pass == Pass::Outliers && width > 1 {
            keys.chunks_mut(width).for_each(|key| key[width - 1] = 1.0);
            for (query, offset) in queries.chunks_mut(width).step_by(2).zip([96.0, -112.0].iter().cycle()) {
                query[width - 1] = offset / self.scale;
            }
        }
        [queries, keys]
    }

    /// For each query, 1, 2, 4 or 8 visible keys have no non-zero product with it, and all others underflow.
    ///
    /// Each bit of a key's index has two sets of columns, and the key is non-zero in one of them. A query
    /// objects, in the other set, to each bit that differs from its target's, but for a few that it leaves free.
    /// Among very large values, one more column moves all the scores of a row to about ±1e33.
    fn draw_ties(&self, pass: Pass, draw: &mut Draw) -> [Vec<f32>; 2] {
        let width = self.key_width;
        let bits = (self.keys.next_power_of_two().ilog2() as usize).min((width - 1) / 2);
        // One more set marks the keys whose index has too many bits, and as many columns again are in no set.
        let sets = 2 * bits + 1;
        let is_in = |key: usize, set: usize| match set / 2 {
            bit if bit < bits => key >> bit & 1 == set % 2,
            _ => key >> bits > 0,
        };
        let underflow = (256.0 / self.scale).log2().ceil().exp2();
        let objection = -(underflow * pass.scale(94).max(1.0)).min(Pass::Large.scale(112));
        let offset = 256.0 * objection;
        let mut queries = vec![0.0; self.queries * self.heads * width];
        let mut keys = vec![0.0; self.keys * self.kv_heads * width];
        for kv_head in 0..self.kv_heads {
            let mut columns = Vec::from_iter((0..width).map(|column| (column % (2 * sets), draw.integer(1))));
            (1..width).rev().for_each(|last| columns.swap(last, draw.below(last + 1)));
            let mut members = vec![Vec::new(); 2 * sets];
            columns.iter().enumerate().for_each(|(column, &(set, _))| members[set].push(column));
            let shared_column = members[sets].first().copied().filter(|_| pass == Pass::Large);

            for (index, key) in keys.chunks_mut(width).skip(kv_head).step_by(self.kv_heads).enumerate() {
                for (value, &(set, sign)) in key.iter_mut().zip(&columns) {
                    if set >= sets {
                        *value = draw.integer(8);
                    } else if is_in(index, set) {
                        *value = sign * draw.integer(4).abs();
                    }
                }
                if let Some(column) = shared_column {
                    key[column] = 1.0;
                }
            }
            let rows = queries.chunks_mut(width).enumerate();
            for (row, query) in rows.filter(|(row, _)| row % self.heads / self.group() == kv_head) {
                let reach = self.visible(row / self.heads).min(1 << bits);
                let target = if row % 3 == 0 { reach - 1 } else { draw.below(reach) };
                // Clearing a bit of the target gives an earlier key. Setting a high bit gives a masked one.
                let free = (0..3).fold(0, |free, _| free | 1 << draw.below(bits.max(1))) & target;
                let free = free | !(reach.next_power_of_two() - 1);
                for set in (0..sets)
                    .filter(|&set| !is_in(target, set) && (set == 2 * bits || free >> (set / 2) & 1 == 0))
                {
                    let column = members[set][draw.below(members[set].len())];
                    query[column] = objection * columns[column].1;
                }
                if let Some(column) = shared_column {
                    query[column] = if row % 2 == 0 { offset } else { -offset };
                }
            }
        }
        [queries, keys]
    }
}

/// Rounds `values` into a bf16 input.
pub(super) fn store(inputs: &mut Tensors, slot: Slot, values: impl IntoIterator<Item = f32>) {
    inputs.get_mut(slot).iter_mut().zip(values).for_each(|(to, value)| *to = bf16::from_f32(value));
}

impl Attention {
    pub(crate) fn read(reader: &mut Reader) -> Result<Self, Unsupported> {
        let kv_axis = if reader.has_axis("kv_heads") { "kv_heads" } else { "n_heads" };
        let [key_axis, value_axis] =
            if reader.has_axis("qk_head_dim") { ["qk_head_dim", "v_head_dim"] } else { ["head_dim"; 2] };
        let (query, [queries, heads, key_width]) = reader.input("Q", Bf16, ["M", "n_heads", key_axis])?;
        let (key, [keys, kv_heads, _]) = reader.input("K", Bf16, ["S", kv_axis, key_axis])?;
        let (value, [.., value_width]) = reader.input("V", Bf16, ["S", kv_axis, value_axis])?;
        let (output, _) = reader.output(F32, ["M", "n_heads", value_axis])?;
        let scale = (key_width as f64).sqrt().recip() as f32;
        let shape =
            AttentionShape { queries, keys, heads, kv_heads, key_width, value_width, scale, causal: false };
        Ok(Self { shape: shape.with_options(reader)?, query, key, value, output })
    }
}

impl Contract for Attention {
    fn flops(&self) -> u64 {
        self.shape.flops()
    }

    fn weights(&self) -> Vec<Slot> {
        Vec::new()
    }

    fn edge_passes(&self) -> Vec<Pass> {
        AttentionShape::edge_passes()
    }

    fn fill_weights(&self, _: Pass, _: &mut Draw, _: &mut Tensors) {}

    fn fill_activations(&self, pass: Pass, draw: &mut Draw, inputs: &mut Tensors) {
        let [queries, keys] = self.shape.draw(pass, draw);
        store(inputs, self.query, queries);
        store(inputs, self.key, keys);
        let row_length = self.shape.kv_heads * self.shape.value_width;
        let mut values = vec![0.0; self.shape.keys * row_length];
        if pass.is_exact() {
            // Each column keeps one sign, so that an output is zero only where its values are.
            let signs = repeat(row_length, || draw.integer(1) * pass.scale(100));
            values
                .iter_mut()
                .zip(signs.iter().cycle())
                .for_each(|(value, sign)| *value = sign * draw.integer(256).abs());
        } else if self.shape.value_width * self.shape.heads < 16 {
            // A handful of signed sums could cancel.
            values.fill_with(|| draw.positive());
        } else {
            draw.fill_dense(pass, 1.0, &mut values);
        }
        if pass == Pass::Zeros {
            draw.plant_zeros_in_rows(&mut values, row_length);
        }
        store(inputs, self.value, values);
    }

    fn divides(&self) -> bool {
        true
    }

    fn has_exponential(&self) -> bool {
        true
    }
}
