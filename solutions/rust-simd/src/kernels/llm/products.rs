//! The portable products. In their panels, each lane has one word of its column at a time.
#![allow(clippy::needless_range_loop, reason = "constant ranges unroll into registers")]

use super::Layout;
use super::stream::Stream;
use super::{Form, Method, Tile, TileFn, VECTORS, WORD};
use crate::vector::{Decode, FloatDot, Int8Dot, Widened};
use crate::vector::{Lanes, MAX_LANES};
use lanebench_ops::BLOCK;

/// The method that widens weights of `BITS`: in registers for a few tokens, and in memory for more.
pub const fn widening<L: Decode, const BITS: usize>() -> Method {
    Method { widen: Some(widen::<L, BITS>), ..in_registers::<Widened<L>, BITS>() }
}

/// The method that readies weights of `BITS` in registers, and multiplies them by `D`.
pub const fn in_registers<D: FloatDot, const BITS: usize>() -> Method {
    assert!(!D::HAS_NIBBLE_OFFSET);
    macro_rules! tiles {
        ($($rows:literal)*) => { &[$(floats::<D, BITS, $rows>),*] };
    }
    let tiles: &[TileFn] = tiles!(1 2 3 4 5 6);
    Method {
        name: D::NAME,
        features: D::FEATURES,
        bits: BITS,
        form: Form::of_floats::<D>(),
        least_rows: 0,
        columns: || VECTORS * D::Lanes::COUNT,
        tiles: tiles.split_at(most_rows::<D>()).0,
        transpose: transpose::<D::Lanes>,
        widen: None,
    }
}

/// Widening takes registers of its own.
const fn most_rows<D: FloatDot>() -> usize {
    if D::VALUES == 2 { D::Lanes::REGISTERS / 4 - 2 } else { D::Lanes::REGISTERS / 8 }
}

/// The method that multiplies 8-bit blocks by `D`.
pub const fn dotted<D: Int8Dot>() -> Method {
    let tiles: &[TileFn] =
        &[bytes::<D, 1>, bytes::<D, 2>, bytes::<D, 3>, bytes::<D, 4>, bytes::<D, 5>, bytes::<D, 6>];
    Method {
        name: D::NAME,
        features: D::FEATURES,
        bits: 8,
        form: Form::of_bytes::<D>(),
        least_rows: 0,
        columns: || VECTORS * D::Floats::COUNT,
        tiles: tiles.split_at(D::Floats::REGISTERS / 4 - 2).0,
        transpose: transpose::<D::Floats>,
        widen: None,
    }
}

/// Value or pair `index` of each word in one of a row's vectors.
#[inline(always)]
unsafe fn value<D: FloatDot, const BITS: usize>(words: *const u8, vector: usize, index: usize) -> D::Lanes {
    // SAFETY: the caller vouches for the CPU and for the panel, which has slack after it.
    unsafe { D::weights::<BITS>(words.add(WORD * D::Lanes::COUNT * vector), index) }
}

#[inline(always)]
unsafe fn store<L: Lanes, const R: usize>(tile: &Tile, sums: &[[L; VECTORS]; R]) {
    for r in 0..R {
        for v in 0..VECTORS {
            // SAFETY: the caller vouches for the CPU and for the tile's results.
            unsafe { sums[r][v].store(tile.out.add(r * tile.stride + v * L::COUNT)) };
        }
    }
}

unsafe fn floats<D: FloatDot, const BITS: usize, const R: usize>(tile: &Tile) {
    if const { R > most_rows::<D>() } {
        unreachable!("more tokens than the registers hold");
    }
    // SAFETY: the caller vouches for the CPU, and for tokens, panel and results of the tile's sizes.
    unsafe {
        D::enabled(
            #[inline(always)]
            || {
                let mut stream = Stream::new(tile);
                let mut sums = [[D::Lanes::splat(0.0); VECTORS]; R];
                if BITS >= 16 {
                    add_words::<D, BITS, R>(&mut sums, &mut stream, tile, 0, tile.depth);
                }
                for block in 0..if BITS >= 16 { 0 } else { tile.depth / BLOCK } {
                    let scales = stream.scales::<D::Lanes>();
                    let mins = if BITS == 4 { stream.scales::<D::Lanes>() } else { scales };
                    let mut dots = [[D::Lanes::splat(0.0); VECTORS]; R];
                    add_words::<D, BITS, R>(&mut dots, &mut stream, tile, block * BLOCK, BLOCK);
                    for v in 0..VECTORS {
                        let scale = stream.scale::<D::Lanes>(scales, v);
                        let min = stream.scale::<D::Lanes>(mins, v);
                        for r in 0..R {
                            sums[r][v] = sums[r][v].add_product(dots[r][v], scale);
                            if BITS == 4 {
                                let token = tile.tokens.add(r * tile.token_stride).cast::<f32>();
                                sums[r][v] = sums[r][v].add_scaled(
                                    min,
                                    D::Lanes::factor(token.add(tile.depth / D::VALUES + block)),
                                );
                            }
                        }
                    }
                }
                store(tile, &sums);
            },
        );
    }
}

/// Adds the products of `count` values from `first`.
#[inline(always)]
unsafe fn add_words<D: FloatDot, const BITS: usize, const R: usize>(
    sums: &mut [[D::Lanes; VECTORS]; R],
    stream: &mut Stream,
    tile: &Tile,
    first: usize,
    count: usize,
) {
    // SAFETY: as in `floats`.
    unsafe {
        let mut token = tile.tokens.cast::<f32>().add(first / D::VALUES);
        for _ in 0..count / (32 / BITS) {
            let words = stream.take::<D::Lanes>(WORD);
            each_index::<D, BITS>(
                #[inline(always)]
                |index| {
                    let mut weights = [D::Lanes::splat(0.0); VECTORS];
                    for v in 0..VECTORS {
                        weights[v] = value::<D, BITS>(words, v, index);
                    }
                    for r in 0..R {
                        let word = token.byte_add(r * tile.token_stride).add(index);
                        for v in 0..VECTORS {
                            sums[r][v] = D::add(sums[r][v], weights[v], word);
                        }
                    }
                },
            );
            token = token.add(32 / BITS / D::VALUES);
        }
    }
}

/// Visits the values or pairs of a word. A loop might stay rolled, and leave the index a variable.
#[inline(always)]
fn each_index<D: FloatDot, const BITS: usize>(mut visit: impl FnMut(usize)) {
    macro_rules! unroll {
        ($($index:literal)*) => { $(if const { BITS * D::VALUES * ($index + 1) <= 32 } { visit($index) })* };
    }
    unroll!(0 1 2 3 4 5 6 7);
}

unsafe fn widen<L: Decode, const BITS: usize>(tile: &Tile) {
    // SAFETY: the caller vouches for the CPU, for the panel, and for `depth` rows of results.
    unsafe {
        L::enabled(
            #[inline(always)]
            || {
                let mut stream = Stream::new(tile);
                let mut out = tile.out;
                let stride = tile.stride;
                let span = if BITS >= 16 { tile.depth } else { BLOCK };
                for _ in 0..tile.depth / span {
                    let (mut scales, mut offsets) = ([L::splat(0.0); VECTORS], [L::splat(0.0); VECTORS]);
                    if BITS < 16 {
                        let from = stream.scales::<L>();
                        for v in 0..VECTORS {
                            scales[v] = stream.scale(from, v);
                        }
                    }
                    if BITS == 4 {
                        let from = stream.scales::<L>();
                        for v in 0..VECTORS {
                            offsets[v] = offsets[v].sub(stream.scale(from, v));
                        }
                    }
                    for _ in 0..span / (32 / BITS) {
                        let words = stream.take::<L>(WORD);
                        each_index::<Widened<L>, BITS>(
                            #[inline(always)]
                            |index| {
                                let mut weights = [L::splat(0.0); VECTORS];
                                for v in 0..VECTORS {
                                    weights[v] = match (BITS, value::<Widened<L>, BITS>(words, v, index)) {
                                        (4, code) => offsets[v].add_product(code, scales[v]),
                                        (8, code) => code.mul(scales[v]),
                                        (_, weight) => weight,
                                    };
                                }
                                for v in 0..VECTORS {
                                    weights[v].store(out.add(v * L::COUNT));
                                }
                                out = out.wrapping_add(stride);
                            },
                        );
                    }
                }
            },
        );
    }
}

unsafe fn bytes<D: Int8Dot, const R: usize>(tile: &Tile) {
    if const { R > D::Floats::REGISTERS / 4 - 2 } {
        unreachable!("more tokens than the registers hold");
    }
    // Four of a token's codes fill one word, or two if they are widened.
    let step = WORD / D::DEPTH * WORD;
    // SAFETY: the caller vouches for the CPU, and for tokens, panel and results of the tile's sizes.
    unsafe {
        D::enabled(
            #[inline(always)]
            || {
                let zero = D::Floats::splat(0.0);
                let mut stream = Stream::new(&Tile { wide_scales: false, ..*tile });
                let mut sums = [[zero; VECTORS]; R];
                let mut token = tile.tokens;
                for _ in 0..tile.depth / BLOCK {
                    let scales = stream.scales::<D::Floats>();
                    let extras = token.add(BLOCK / WORD * step).cast::<f32>();
                    let mut dots = [[D::zero(); VECTORS]; R];
                    for r in 0..R {
                        dots[r] = [D::from_bits(D::Floats::splat(*extras.byte_add(r * tile.token_stride)));
                            VECTORS];
                    }
                    for _ in 0..BLOCK / WORD {
                        let words = stream.take::<D::Floats>(WORD);
                        for v in 0..VECTORS {
                            let weights = D::load(words.add(WORD * D::Floats::COUNT * v)).split::<false>();
                            for r in 0..R {
                                let codes = token.add(r * tile.token_stride);
                                dots[r][v] = dots[r][v].add_scaled(weights[0], D::factor(codes));
                                if const { D::DEPTH == 2 } {
                                    dots[r][v] =
                                        dots[r][v].add_scaled(weights[1], D::factor(codes.add(WORD)));
                                }
                            }
                        }
                        token = token.add(step);
                    }
                    for r in 0..R {
                        let extras = extras.byte_add(r * tile.token_stride);
                        let scale = D::Floats::splat(*extras.add(1));
                        let unbias = D::Floats::splat(*extras.add(2));
                        for v in 0..VECTORS {
                            let scaled = unbias.add_product(dots[r][v].to_bits(), scale);
                            sums[r][v] = sums[r][v].add_product(scaled, stream.scale(scales, v));
                        }
                    }
                    token = token.add(3 * WORD);
                }
                store(tile, &sums);
            },
        );
    }
}

unsafe fn transpose<L: Decode>(layout: &Layout, rows: *const u8, stride: usize, panel: *mut u8) {
    /// Words of a row that are read before the next rows are.
    const STRETCH: usize = 128;
    let layout = *layout;
    let words = layout.granules();
    // SAFETY: the caller vouches for the CPU, for rows read to a multiple of 64 bytes, and for the panel.
    unsafe {
        L::enabled(
            #[inline(always)]
            || {
                for start in (0..words).step_by(STRETCH) {
                    for column in (0..VECTORS * L::COUNT).step_by(L::COUNT) {
                        for first in (start..words.min(start + STRETCH)).step_by(L::COUNT) {
                            let mut square = [L::splat(0.0); MAX_LANES];
                            let mut from = rows.add(column * stride + first * WORD);
                            for lane in 0..L::COUNT {
                                square[lane] = L::load(from.cast());
                                if L::COUNT > 4 {
                                    L::prefetch(from.wrapping_add(STRETCH * WORD).cast());
                                }
                                from = from.wrapping_add(stride);
                            }
                            L::transpose(&mut square);
                            for lane in 0..L::COUNT {
                                if first + lane < words {
                                    let vector = if layout.unsigned {
                                        square[lane].flip_bytes()
                                    } else {
                                        square[lane]
                                    };
                                    vector
                                        .store(panel.add(layout.offset(first + lane) + column * WORD).cast());
                                }
                            }
                        }
                    }
                }
            },
        );
    }
}
