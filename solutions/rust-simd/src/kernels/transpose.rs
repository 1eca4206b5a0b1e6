//! Conversion between planar tensors, which have a plane per channel, and interleaved scratch, which
//! has the channels of each pixel side by side.

#![allow(clippy::needless_range_loop, reason = "constant ranges unroll into registers")]

use std::borrow::Cow;

use crate::scratch::LINE;
use crate::vector::{Lanes, MAX_LANES};

/// Neighbouring elements of each plane, and where each one's channels lie in scratch.
#[derive(Clone, Debug)]
pub struct Run<'a> {
    /// The first element's offset in its plane.
    pub start: usize,
    /// For each element, the offset of its first channel in scratch. Never empty.
    pub places: Cow<'a, [u32]>,
}

/// The planar side of a conversion.
#[derive(Clone, Copy)]
pub struct Planes<'a> {
    /// The parts of each plane that are converted.
    pub runs: &'a [Run<'a>],
    /// The number of planes. Scratch has room for it rounded up to whole vectors.
    pub channels: usize,
    /// Distance between planes.
    pub step: usize,
}

/// What [`scatter`] does to each value on its way out, in this order.
#[derive(Clone, Copy)]
pub struct Finish {
    /// A factor.
    pub scale: Option<f32>,
    /// One addend per channel, or null.
    pub bias: *const f32,
    /// Lower and upper limits.
    pub bounds: Option<[f32; 2]>,
}

/// Planar to interleaved: `(planes, planar, interleaved, ahead)`.
pub type GatherFn = unsafe fn(Planes, *const f32, *mut f32, usize);
/// Interleaved to planar: `(planes, interleaved, planar, finish)`.
pub type ScatterFn = unsafe fn(Planes, *const f32, *mut f32, &Finish);

/// Interleaves the planes' runs, and prefetches `ahead` elements beyond what it reads.
///
/// # Safety
/// The CPU must have `L`. The runs must lie within each plane, and their places within scratch.
pub unsafe fn gather<L: Lanes>(planes: Planes, planar: *const f32, interleaved: *mut f32, ahead: usize) {
    // SAFETY: the contract is the same.
    unsafe { convert::<L>(planes, Gather { planar, interleaved, ahead }) }
}

/// Finishes interleaved values and writes them to the planes' runs.
///
/// # Safety
/// As for [`gather`]; and a bias must have an element for each channel.
pub unsafe fn scatter<L: Lanes>(planes: Planes, interleaved: *const f32, planar: *mut f32, finish: &Finish) {
    // SAFETY: the contract is the same.
    unsafe { convert::<L>(planes, Scatter { interleaved, planar, finish: *finish }) }
}

/// Some channels by some elements of a run.
#[derive(Clone, Copy)]
struct Square {
    /// The offset of the first element of the first channel in the planar tensor.
    planar: usize,
    step: usize,
    places: *const u32,
    channel: usize,
    channels: usize,
    elements: usize,
}

trait Direction {
    /// Converts a square of `N` vectors a side if `WHOLE` is set, and otherwise part of one of one vector.
    unsafe fn convert<L: Lanes, const N: usize, const WHOLE: bool>(&self, square: Square);
}

#[inline(always)]
unsafe fn convert<L: Lanes>(planes: Planes, direction: impl Direction) {
    // SAFETY: each square lies within the runs and channels that the caller vouches for.
    unsafe {
        L::enabled(
            #[inline(always)]
            move || {
                let mut channel = 0;
                while channel < planes.channels {
                    let paired = const { L::PAIRED } && planes.channels - channel >= 2 * L::COUNT;
                    let end = planes.channels.min(channel + if paired { 2 * L::COUNT } else { L::COUNT });
                    for run in planes.runs {
                        if const { L::PAIRED } && paired && run.places.len() >= 2 * L::COUNT {
                            whole_squares::<L, 2>(&direction, Square::first(&planes, run, channel, end));
                            continue;
                        }
                        let mut first = channel;
                        while first < end {
                            let square = Square::first(&planes, run, first, end.min(first + L::COUNT));
                            if square.channels == L::COUNT && square.elements >= L::COUNT {
                                whole_squares::<L, 1>(&direction, square);
                            } else {
                                partial_squares::<L>(&direction, square);
                            }
                            first += L::COUNT;
                        }
                    }
                    channel = end;
                }
            },
        );
    }
}

impl Square {
    /// The whole of a run, in the channels `channel..end`.
    #[inline(always)]
    fn first(planes: &Planes, run: &Run, channel: usize, end: usize) -> Self {
        let planar = channel * planes.step + run.start;
        let places = run.places.as_ptr();
        Self {
            planar,
            step: planes.step,
            places,
            channel,
            channels: end - channel,
            elements: run.places.len(),
        }
    }

    #[inline(always)]
    fn part(self, at: usize, elements: usize) -> Self {
        Self { planar: self.planar + at, places: self.places.wrapping_add(at), elements, ..self }
    }
}

/// The last square steps back over its neighbour.
#[inline(always)]
unsafe fn whole_squares<L: Lanes, const N: usize>(direction: &impl Direction, run: Square) {
    let side = N * L::COUNT;
    let mut at = 0;
    loop {
        // SAFETY: the run is at least a square long, and the caller vouches for it.
        unsafe { direction.convert::<L, N, true>(run.part(at, side)) };
        if at == run.elements - side {
            return;
        }
        at = (run.elements - side).min(at + side);
    }
}

#[inline(always)]
unsafe fn partial_squares<L: Lanes>(direction: &impl Direction, run: Square) {
    let mut at = 0;
    while at < run.elements {
        // SAFETY: the square ends with the run, which the caller vouches for.
        unsafe { direction.convert::<L, 1, false>(run.part(at, L::COUNT.min(run.elements - at))) };
        at += L::COUNT;
    }
}

struct Gather {
    planar: *const f32,
    interleaved: *mut f32,
    ahead: usize,
}

impl Direction for Gather {
    #[inline(always)]
    unsafe fn convert<L: Lanes, const N: usize, const WHOLE: bool>(&self, square: Square) {
        // SAFETY: the caller vouches for the CPU and the square.
        unsafe {
            let mut blocks = [[[L::splat(0.0); MAX_LANES]; N]; N];
            let mut from = self.planar.add(square.planar);
            for down in 0..N {
                for lane in 0..L::COUNT {
                    for along in 0..N {
                        if WHOLE {
                            blocks[down][along][lane] = L::load(from.add(along * L::COUNT));
                        } else if lane < square.channels {
                            blocks[down][along][lane] = L::load_first(from, square.elements);
                        }
                    }
                    if L::COUNT == LINE {
                        L::prefetch(from.wrapping_add(self.ahead));
                    }
                    from = from.wrapping_add(square.step);
                }
            }
            for along in 0..N {
                for down in 0..N {
                    L::transpose(&mut blocks[down][along]);
                }
                for lane in 0..L::COUNT {
                    if WHOLE || lane < square.elements {
                        let place = *square.places.add(along * L::COUNT + lane) as usize;
                        for down in 0..N {
                            blocks[down][along][lane]
                                .store(self.interleaved.add(square.channel + place + down * L::COUNT));
                        }
                    }
                }
            }
        }
    }
}

struct Scatter {
    interleaved: *const f32,
    planar: *mut f32,
    finish: Finish,
}

impl Direction for Scatter {
    #[inline(always)]
    unsafe fn convert<L: Lanes, const N: usize, const WHOLE: bool>(&self, square: Square) {
        // SAFETY: the caller vouches for the CPU, the square, and a bias for each of its channels.
        unsafe {
            let mut blocks = [[[L::splat(0.0); MAX_LANES]; N]; N];
            for along in 0..N {
                for lane in 0..L::COUNT {
                    if WHOLE || lane < square.elements {
                        let place = *square.places.add(along * L::COUNT + lane) as usize;
                        for down in 0..N {
                            blocks[down][along][lane] =
                                L::load(self.interleaved.add(square.channel + place + down * L::COUNT));
                        }
                    }
                }
            }
            self.finish.apply::<L, N, WHOLE>(&mut blocks, square);
            let mut to = self.planar.add(square.planar);
            for down in 0..N {
                for along in 0..N {
                    L::transpose(&mut blocks[down][along]);
                }
                for lane in 0..L::COUNT {
                    for along in 0..N {
                        if WHOLE {
                            blocks[down][along][lane].store(to.add(along * L::COUNT));
                        } else if lane < square.channels {
                            blocks[down][along][lane].store_first(to, square.elements);
                        }
                    }
                    if L::COUNT == LINE {
                        L::prefetch(to.wrapping_add(3 * LINE));
                    }
                    to = to.wrapping_add(square.step);
                }
            }
        }
    }
}

/// Replaces each vector of a square's blocks.
macro_rules! update {
    ($blocks:ident, |$down:ident, $vector:ident| $value:expr) => {
        for $down in 0..N {
            for along in 0..N {
                for lane in 0..L::COUNT {
                    let $vector = $blocks[$down][along][lane];
                    $blocks[$down][along][lane] = $value;
                }
            }
        }
    };
}

impl Finish {
    #[inline(always)]
    unsafe fn apply<L: Lanes, const N: usize, const WHOLE: bool>(
        &self,
        blocks: &mut [[[L; MAX_LANES]; N]; N],
        square: Square,
    ) {
        // SAFETY: the caller vouches for the CPU, and for a bias for each of the square's channels.
        unsafe {
            // Not fused with the bias: the product is exact only once it is rounded.
            if let Some(scale) = self.scale {
                update!(blocks, |down, vector| vector.mul(L::splat(scale)));
            }
            if !self.bias.is_null() {
                let from = self.bias.add(square.channel);
                if WHOLE {
                    update!(blocks, |down, vector| vector.add(L::load(from.add(down * L::COUNT))));
                } else {
                    let bias = L::load_first(from, square.channels);
                    update!(blocks, |down, vector| vector.add(bias));
                }
            }
            if let Some(bounds) = self.bounds {
                update!(blocks, |down, vector| vector.clamp(bounds));
            }
        }
    }
}
