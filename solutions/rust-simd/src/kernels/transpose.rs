//! Conversion between planar tensors, which have a plane per channel, and interleaved scratch, which
//! has the channels of each pixel side by side.

use std::borrow::Cow;

use super::lanes::{Lanes, MAX_LANES};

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
    // SAFETY: each square lies within the runs and channels that the caller vouches for.
    unsafe {
        L::enabled(
            #[inline(always)]
            || {
                for_each_square::<L>(
                    planes,
                    #[inline(always)]
                    |square| {
                        let mut vectors = [L::splat(0.0); MAX_LANES];
                        let mut from = planar.add(square.planar);
                        for (lane, vector) in vectors.iter_mut().enumerate().take(L::COUNT) {
                            if square.whole {
                                *vector = L::load(from);
                            } else if lane < square.channels {
                                *vector = L::load_first(from, square.elements);
                            }
                            if L::COUNT == MAX_LANES {
                                L::prefetch(from.wrapping_add(ahead));
                            }
                            from = from.wrapping_add(planes.step);
                        }
                        L::transpose(&mut vectors);
                        let to = interleaved.add(square.channel);
                        for (lane, vector) in vectors.iter().enumerate().take(L::COUNT) {
                            if lane < square.elements {
                                vector.store(to.add(*square.places.add(lane) as usize));
                            }
                        }
                    },
                );
            },
        );
    }
}

/// Finishes interleaved values and writes them to the planes' runs.
///
/// # Safety
/// As for [`gather`]; and a bias must have an element for each channel.
pub unsafe fn scatter<L: Lanes>(planes: Planes, interleaved: *const f32, planar: *mut f32, finish: &Finish) {
    let finish = *finish;
    // SAFETY: each square lies within the runs and channels that the caller vouches for.
    unsafe {
        L::enabled(
            #[inline(always)]
            || {
                for_each_square::<L>(
                    planes,
                    #[inline(always)]
                    |square| {
                        let mut vectors = [L::splat(0.0); MAX_LANES];
                        let from = interleaved.add(square.channel);
                        for (lane, vector) in vectors.iter_mut().enumerate().take(L::COUNT) {
                            if lane < square.elements {
                                *vector = L::load(from.add(*square.places.add(lane) as usize));
                            }
                        }
                        apply(&finish, &mut vectors[..L::COUNT], square);
                        L::transpose(&mut vectors);
                        let mut to = planar.add(square.planar);
                        for (lane, vector) in vectors.iter().enumerate().take(L::COUNT) {
                            if square.whole {
                                vector.store(to);
                            } else if lane < square.channels {
                                vector.store_first(to, square.elements);
                            }
                            to = to.wrapping_add(planes.step);
                        }
                    },
                );
            },
        );
    }
}

#[inline(always)]
unsafe fn apply<L: Lanes>(finish: &Finish, vectors: &mut [L], square: Square) {
    // SAFETY: the caller vouches for the CPU, and for a bias for each of the square's channels.
    unsafe {
        // Not fused with the bias: the product is exact only once it is rounded.
        if let Some(scale) = finish.scale {
            for vector in &mut *vectors {
                *vector = vector.mul(L::splat(scale));
            }
        }
        if !finish.bias.is_null() {
            let from = finish.bias.add(square.channel);
            let bias = if square.whole { L::load(from) } else { L::load_first(from, square.channels) };
            for vector in &mut *vectors {
                *vector = vector.add(bias);
            }
        }
        if let Some(bounds) = finish.bounds {
            for vector in vectors {
                *vector = vector.clamp(bounds);
            }
        }
    }
}

/// Up to one vector's worth of channels by as many elements.
#[derive(Clone, Copy)]
struct Square {
    planar: usize,
    places: *const u32,
    channel: usize,
    channels: usize,
    elements: usize,
    whole: bool,
}

/// Visits whole squares from one place and partial ones from another, so that each gets its own code.
#[inline(always)]
fn for_each_square<L: Lanes>(planes: Planes, mut visit: impl FnMut(Square)) {
    let mut channel = 0;
    while channel < planes.channels {
        let channels = L::COUNT.min(planes.channels - channel);
        for run in planes.runs {
            let (start, places, length) =
                (channel * planes.step + run.start, run.places.as_ptr(), run.places.len());
            let mut at = 0;
            if channels == L::COUNT && length >= L::COUNT {
                // The last square steps back over its neighbour.
                let last = length - L::COUNT;
                loop {
                    let (planar, places) = (start + at, places.wrapping_add(at));
                    visit(Square {
                        planar,
                        places,
                        channel,
                        channels: L::COUNT,
                        elements: L::COUNT,
                        whole: true,
                    });
                    if at == last {
                        break;
                    }
                    at = last.min(at + L::COUNT);
                }
            } else {
                while at < length {
                    let (planar, places, elements) =
                        (start + at, places.wrapping_add(at), L::COUNT.min(length - at));
                    visit(Square { planar, places, channel, channels, elements, whole: false });
                    at += L::COUNT;
                }
            }
        }
        channel += L::COUNT;
    }
}
