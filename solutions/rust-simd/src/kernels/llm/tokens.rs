//! Activations in the [`Form`] that a method reads. Every value is kept exactly.

use bytemuck::{cast, cast_slice, cast_slice_mut};
use lanebench_ops::{BLOCK, Encoding};

use super::view::View;
use super::{BIAS, Form, Method};
use crate::scratch::{Buffer, LINE};

/// A batch of tokens.
pub struct Tokens {
    /// The rows that stand for one token, as [`Form::terms`] gives them.
    pub terms: usize,
    /// The rows of the current batch.
    pub rows: usize,
    /// Bytes in a row.
    pub stride: usize,
    pub buffer: Buffer,
    form: Form,
    bits: usize,
    depth: usize,
    tile_rows: usize,
    /// Two rows on their way into `buffer`.
    lines: [Vec<u64>; 2],
    halves: Vec<u16>,
}

impl Tokens {
    /// Room for `most` tokens in `encoding`, padded to `depth` or, if they are sliced, to slices of `span`.
    pub fn new(method: &Method, encoding: Encoding, [depth, span]: [usize; 2], most: usize) -> Self {
        let form = method.form;
        let bits = method.bits;
        let blocks = depth / BLOCK;
        let stride = match (form, bits) {
            // An odd number of lines, so that rows fall in different cache sets.
            (Form::Floats, _) => 4 * LINE * ((depth.next_multiple_of(span) + blocks).div_ceil(LINE) | 1),
            (Form::Halves, _) => 4 * LINE * ((depth / 2 + blocks).div_ceil(LINE) | 1),
            (Form::Blocks { wide, .. }, _) => blocks * (if wide { 2 * BLOCK } else { BLOCK } + 12),
            (Form::Pairs, 16) => 2 * depth,
            (Form::Pairs, 8) => blocks * (BLOCK + 16),
            (Form::Pairs, _) => blocks * (2 * BLOCK + 16),
        };
        let terms = form.terms(encoding);
        Self {
            terms,
            rows: 0,
            stride,
            buffer: Buffer::new((most * terms + 1) * stride / 4),
            form,
            bits,
            depth,
            tile_rows: method.tiles.len(),
            lines: [(); 2].map(|()| vec![0; stride.div_ceil(8)]),
            halves: vec![0; depth],
        }
    }

    /// The first row and the rows of each tile. They are as even as can be, since a small tile is bound by loads.
    pub fn tiles(&self) -> impl ExactSizeIterator<Item = (usize, usize)> + use<> {
        let rows = self.rows;
        let unit = if self.form == Form::Pairs { 2 } else { 1 };
        let units = rows.div_ceil(unit);
        let count = rows.div_ceil(self.tile_rows);
        let start = move |tile: usize| rows.min(tile * units / count * unit);
        (0..count).map(move |tile| (start(tile), start(tile + 1) - start(tile)))
    }

    /// Packs `count` tokens, which are the rows of `view` that `row_of` gives.
    pub fn pack(&mut self, view: &View, count: usize, row_of: &dyn Fn(usize) -> usize) {
        self.rows = count * self.terms;
        if self.form == Form::Pairs {
            return self.pack_pairs(view, row_of);
        }
        for (token, to) in
            self.buffer.get_mut::<u8>()[..count * self.stride].chunks_mut(self.stride).enumerate()
        {
            if let Form::Blocks { wide, unsigned } = self.form {
                write_blocks(view, row_of(token), [wide, unsigned], cast_slice_mut(to));
                continue;
            }
            if self.form == Form::Halves {
                write_halves(view, row_of(token), self.bits, 1, to);
                continue;
            }
            let (values, sums) = cast_slice_mut(to).split_at_mut(self.depth);
            write_floats(view, row_of(token), values);
            if self.bits == 4 {
                sums.iter_mut().zip(values.as_chunks().0).for_each(|(sum, block)| *sum = -block_sum(*block));
            }
        }
    }

    /// Packs tokens as f32 in slices of `span` values: the first slice of every token, then the second.
    pub fn pack_sliced(&mut self, view: &View, count: usize, row_of: &dyn Fn(usize) -> usize, span: usize) {
        self.rows = count;
        let line = &mut cast_slice_mut(&mut self.lines[0])[..self.depth];
        let buffer = self.buffer.get_mut::<f32>();
        for token in 0..count {
            write_floats(view, row_of(token), line);
            for (slice, values) in line.chunks(span).enumerate() {
                buffer[(slice * count + token) * span..][..values.len()].copy_from_slice(values);
            }
        }
    }

    fn pack_pairs(&mut self, view: &View, row_of: &dyn Fn(usize) -> usize) {
        // A block's words: two for its scales or sums, then its values.
        let block_words = if self.bits == 8 { 6 } else { 10 };
        for (first, rows) in self.tiles() {
            let pairs = rows.div_ceil(2);
            for pair in 0..pairs {
                let is_lone = 2 * pair + 1 == rows;
                for half in 0..2 - usize::from(is_lone) {
                    let row = first + 2 * pair + half;
                    self.write_line(view, row_of(row / self.terms), row % self.terms, half);
                }
                let upper = &self.lines[0];
                let lower = &self.lines[usize::from(!is_lone)];
                let tile = &mut self.buffer.get_mut::<[u64; 2]>()[first * self.stride / 16 + pair..];
                for (word, (&upper, &lower)) in upper.iter().zip(lower).enumerate() {
                    tile[word * pairs] = [upper, lower];
                }
                for word in (0..upper.len()).step_by(block_words).filter(|_| self.bits < 16) {
                    // A lone row's two halves are added together, so only one may have a start.
                    let start = if is_lone && self.bits == 4 { 0 } else { lower[word] };
                    tile[word * pairs] = [upper[word] | start << 32; 2];
                    tile[(word + 1) * pairs] = [upper[word + 1] | lower[word + 1] << 32; 2];
                }
            }
        }
    }

    fn write_line(&mut self, view: &View, row: usize, term: usize, half: usize) {
        let line = &mut self.lines[half];
        let header = |values: [f32; 2]| values.map(|value| u64::from(value.to_bits()));
        if self.bits == 8 {
            let blocks = line.as_chunks_mut::<6>().0;
            return view.each_q8_block(row, |block, codes, scale| {
                let scale = scale.to_f32_const();
                blocks[block][..2].copy_from_slice(&header([scale, -BIAS * scale]));
                blocks[block][2..].copy_from_slice(&cast::<_, [u64; 4]>(*codes));
            });
        }
        let halves = if self.bits == 16 { cast_slice_mut(line) } else { &mut self.halves[..] };
        let rest = |value: f32| value - f32::from_bits(value.to_bits() & !0xffff);
        match (view.encoding, term) {
            (Encoding::Bf16, _) => halves[..view.cols].copy_from_slice(cast_slice(view.row(row))),
            (_, 0) => truncate(view.row(row), halves, |value| value),
            (_, 1) => truncate(view.row(row), halves, rest),
            _ => truncate(view.row(row), halves, |value| rest(rest(value))),
        }
        if self.bits == 4 {
            for (to, block) in line.as_chunks_mut::<10>().0.iter_mut().zip(self.halves.as_chunks::<BLOCK>().0)
            {
                let sum = block_sum(block.map(widen));
                to[..2].copy_from_slice(&header([-128.0 * sum, sum]));
                let steps: [u16; BLOCK] = std::array::from_fn(|i| block[i / 16 * 16 + i % 4 * 4 + i / 4 % 4]);
                to[2..].copy_from_slice(&cast::<_, [u64; 8]>(steps));
            }
        }
    }
}

#[inline]
fn widen(half: u16) -> f32 {
    f32::from_bits(u32::from(half) << 16)
}

/// The upper half of `part` of each f32.
#[inline]
fn truncate(floats: &[u8], halves: &mut [u16], part: impl Fn(f32) -> f32) {
    halves
        .iter_mut()
        .zip(cast_slice(floats))
        .for_each(|(half, &value)| *half = (part(value).to_bits() >> 16) as u16);
}

/// Adds half to half, which vectorises.
#[inline]
fn block_sum(mut values: [f32; BLOCK]) -> f32 {
    for half in [16, 8, 4, 2, 1] {
        (0..half).for_each(|i| values[i] += values[i + half]);
    }
    values[0]
}

/// Writes a bf16 row in [`Form::Halves`], for weights of `bits` whose rows give `lanes` words at a time.
pub fn write_halves(view: &View, row: usize, bits: usize, lanes: usize, to: &mut [u8]) {
    let (values, sums) = to.split_at_mut(view.row_bytes);
    if bits == 16 {
        return values.copy_from_slice(view.row(row));
    }
    let eights = cast_slice::<_, [u16; 8]>(view.row(row));
    let pairs = |eight: &[u16; 8]| [0, 1, 2, 3].map(|pair| [eight[pair], eight[pair + 4]]);
    if lanes == 1 {
        cast_slice_mut(values).iter_mut().zip(eights).for_each(|(to, eight)| *to = pairs(eight));
    } else {
        for (to, eights) in cast_slice_mut(values).chunks_mut(4 * lanes).zip(eights.chunks(lanes)) {
            for (lane, eight) in eights.iter().enumerate() {
                (0..).zip(pairs(eight)).for_each(|(pair, values)| to[pair * lanes + lane] = values);
            }
        }
    }
    let blocks = cast_slice::<_, [u16; BLOCK]>(view.row(row));
    cast_slice_mut(sums).iter_mut().zip(blocks).for_each(|(sum, block)| *sum = -block_sum(block.map(widen)));
}

/// Writes a row as f32, padded with zeros.
pub fn write_floats(view: &View, row: usize, to: &mut [f32]) {
    to[view.cols..].fill(0.0);
    match view.encoding {
        Encoding::F32 => to[..view.cols].copy_from_slice(cast_slice(view.row(row))),
        Encoding::Bf16 => {
            to.iter_mut().zip(cast_slice(view.row(row))).for_each(|(to, &half)| *to = widen(half))
        }
        _ => view.each_q8_block(row, |block, codes, scale| {
            let scale = scale.to_f32_const();
            to.as_chunks_mut().0[block] = codes.map(|code| scale * f32::from(code));
        }),
    }
}

fn write_blocks(view: &View, row: usize, [wide, unsigned]: [bool; 2], to: &mut [u32]) {
    let code_words = if wide { BLOCK / 2 } else { BLOCK / 4 };
    view.each_q8_block(row, |block, codes, scale| {
        let (words, extras) = to[block * (code_words + 3)..][..code_words + 3].split_at_mut(code_words);
        if wide {
            let swapped: [i16; BLOCK] =
                std::array::from_fn(|i| codes[i / 4 * 4 + i % 2 * 2 + i / 2 % 2].into());
            cast_slice_mut(words).copy_from_slice(&swapped);
        } else {
            cast_slice_mut(words).copy_from_slice(codes);
        }
        let excess = if unsigned { 128 * codes.iter().map(|&code| i32::from(code)).sum::<i32>() } else { 0 };
        let scale = scale.to_f32_const();
        extras.copy_from_slice(&[
            BIAS.to_bits().wrapping_add_signed(-excess),
            scale.to_bits(),
            (-BIAS * scale).to_bits(),
        ]);
    });
}
