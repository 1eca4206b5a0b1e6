//! One spatial axis of a convolution, cut into tiles, and its filter cut into phases.
//!
//! A tile's outputs and a phase's taps are spaced so that both advance through the input by the same
//! step. Between them the convolution then has unit stride and dilation, which is what Winograd needs:
//! dilation becomes interleaved tiles, and stride becomes several phases. Phases share their points, so
//! they add up before the one output transform. The direct algorithm is the case of one output to a
//! tile, one tap to a phase and one point.

use std::ops::Range;

use lanebench_ops::Window;

use super::scheme::{SCHEMES, Scheme};

/// An axis and the algorithm along it.
#[derive(Clone, Debug)]
pub struct Axis {
    /// The sizes.
    pub window: Window,
    /// `None` for the direct algorithm.
    pub scheme: Option<&'static Scheme>,
    /// Distance between a tile's outputs. This many tiles interleave to fill a period.
    pub spacing: usize,
    /// The taps of each phase.
    pub phases: Vec<Vec<usize>>,
    /// Outputs by which the first period starts before the image.
    lead: usize,
    /// The distance of which every input position that is read is a multiple.
    pub pitch: usize,
}

/// Consecutive outputs and the inputs that they read, in positions that count from their own starts.
#[derive(Clone, Debug, PartialEq)]
pub struct Span {
    /// The outputs that exist.
    pub outputs: Range<usize>,
    /// The number of input positions that the tiles reach, padding included.
    pub extent: usize,
    /// Those of them that are inside the image.
    pub inputs: Range<usize>,
}

/// Where a span lies.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    /// Its index in [`Spans::kinds`].
    pub kind: usize,
    /// The image position of the start of [`Span::inputs`].
    pub input: usize,
    /// The image position of the start of [`Span::outputs`].
    pub output: usize,
}

/// An axis cut into spans. Most are alike, and share their index tables.
#[derive(Clone, Debug, Default)]
pub struct Spans {
    /// The distinct spans, and how often each occurs.
    pub kinds: Vec<(Span, usize)>,
    /// Every span.
    pub places: Vec<Place>,
}

/// Tiles that sum the same phases at one point.
#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    /// The point.
    pub point: usize,
    /// Indices into [`Axis::tiles`].
    pub tiles: Range<usize>,
    /// Indices into [`Axis::phases`].
    pub phases: Vec<usize>,
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

impl Axis {
    /// The direct algorithm.
    pub fn direct(window: Window) -> Self {
        let pitch = if window.kernel == 1 { window.stride } else { gcd(window.stride, window.dilation) };
        let phases = (0..window.kernel).map(|tap| vec![tap]).collect();
        Self { window, scheme: None, spacing: 1, phases, lead: 0, pitch }
    }

    /// Each Winograd scheme that the filter is long enough to fill.
    pub fn winograd(window: Window) -> impl Iterator<Item = Self> {
        let pitch = gcd(window.stride, window.dilation);
        let (spacing, tap_spacing) = (window.dilation / pitch, window.stride / pitch);
        SCHEMES.iter().filter(move |scheme| scheme.taps <= window.kernel.div_ceil(tap_spacing)).map(
            move |scheme| {
                let mut phases = Vec::new();
                for first in 0..tap_spacing.min(window.kernel) {
                    let taps: Vec<_> = (first..window.kernel).step_by(tap_spacing).collect();
                    phases.extend(taps.chunks(scheme.taps).map(<[_]>::to_vec));
                }
                // Only a tile's first output needs the point 0, and only its last needs infinity. Where the
                // last tile has two outputs to spare, moving one to the front saves a point at each end.
                let spare =
                    (window.output.next_multiple_of(scheme.outputs * spacing) - window.output) / spacing;
                let lead = if spare >= 2 { spacing } else { 0 };
                Self { window, scheme: Some(scheme), spacing, phases, lead, pitch }
            },
        )
    }

    /// Outputs per tile.
    pub fn tile_outputs(&self) -> usize {
        self.scheme.map_or(1, |scheme| scheme.outputs)
    }

    /// Products per tile and phase.
    pub fn points(&self) -> usize {
        self.scheme.map_or(1, |scheme| scheme.outputs + scheme.taps - 1)
    }

    /// Outputs per period.
    pub fn period(&self) -> usize {
        self.tile_outputs() * self.spacing
    }

    /// Periods in the image.
    pub fn periods(&self) -> usize {
        (self.lead + self.window.output).div_ceil(self.period())
    }

    /// The position of input `index` of the tile whose first output is `first`, for one phase.
    pub fn position(&self, first: usize, phase: usize, index: usize) -> usize {
        (first + index * self.spacing) * self.window.stride + self.phases[phase][0] * self.window.dilation
    }

    /// Filter values along the axis: the taps, then the inner points of each phase of several taps.
    pub fn slots(&self) -> usize {
        self.slots_before(self.phases.len())
    }

    fn slots_before(&self, phase: usize) -> usize {
        let evaluated = self.phases[..phase].iter().filter(|taps| taps.len() > 1).count();
        self.window.kernel + evaluated * self.points().saturating_sub(2)
    }

    /// Which slot holds a phase's value at a point; `None` where it is zero.
    pub fn slot(&self, phase: usize, point: usize) -> Option<usize> {
        let taps = &self.phases[phase];
        match self.scheme {
            Some(scheme) if point + 1 == self.points() => taps.get(scheme.taps - 1).copied(),
            _ if point == 0 || taps.len() == 1 => Some(taps[0]),
            _ => Some(self.slots_before(phase) + point - 1),
        }
    }

    /// The phases that are not zero at a point.
    pub fn phases_at(&self, point: usize) -> Vec<usize> {
        (0..self.phases.len()).filter(|&phase| self.slot(phase, point).is_some()).collect()
    }

    /// Cuts the axis into spans of `periods` each.
    pub fn spans(&self, periods: usize) -> Spans {
        let length = periods * self.period();
        let starts = (0..self.lead + self.window.output).step_by(length);
        self.spans_from(starts.map(|start| start as isize - self.lead as isize), length)
    }

    /// Cuts the axis into spans of exactly `length` outputs, of which the last steps back over its neighbour.
    pub fn whole_spans(&self, length: usize) -> Spans {
        let starts = (0..self.window.output).step_by(length);
        self.spans_from(starts.map(|start| start.min(self.window.output - length) as isize), length)
    }

    fn spans_from(&self, starts: impl Iterator<Item = isize>, length: usize) -> Spans {
        let window = self.window;
        let inside = |start: isize, size: usize, length: usize| {
            let clip = |position: isize| position.clamp(0, length as isize) as usize;
            clip(-start)..clip(size as isize - start)
        };
        let mut spans = Spans::default();
        for start in starts {
            let outputs = inside(start, window.output, length);
            let last_period = (outputs.end - 1) / self.period() * self.period();
            let last_tile = (outputs.end - 1).min(last_period + self.spacing - 1);
            let reach =
                (0..self.phases.len()).map(|phase| self.position(last_tile, phase, self.points() - 1));
            let extent = reach.max().unwrap_or(0) + 1;
            let origin = start * window.stride as isize - window.pad_before as isize;
            let span = Span { outputs, extent, inputs: inside(origin, window.input, extent) };
            let kind = spans.kinds.iter().position(|(known, _)| *known == span).unwrap_or_else(|| {
                spans.kinds.push((span, 0));
                spans.kinds.len() - 1
            });
            spans.kinds[kind].1 += 1;
            let input = origin.clamp(0, window.input as isize - 1) as usize;
            spans.places.push(Place { kind, input, output: start.max(0) as usize });
        }
        spans
    }

    /// The first output of each of a span's tiles, in rising order.
    pub fn tiles(&self, span: &Span) -> Vec<usize> {
        let periods = (0..span.outputs.end).step_by(self.period());
        let firsts = periods.flat_map(|start| start..span.outputs.end.min(start + self.spacing));
        firsts.collect()
    }

    /// The products that a span needs. Those that would only read padding, or only feed outputs outside
    /// the image, are left out.
    pub fn groups(&self, span: &Span) -> Vec<Group> {
        let tiles = self.tiles(span);
        if self.scheme.is_none() {
            let mut groups: Vec<Group> = Vec::new();
            for tile in tiles {
                let inside = |&tap: &usize| span.inputs.contains(&self.position(tile, tap, 0));
                let taps = (0..self.window.kernel).filter(inside);
                match groups.last_mut() {
                    Some(group) if taps.clone().eq(group.phases.iter().copied()) => group.tiles.end += 1,
                    _ => groups.push(Group { point: 0, tiles: tile..tile + 1, phases: taps.collect() }),
                }
            }
            return groups;
        }
        let last_output = self.period() - self.spacing;
        let group = |point| {
            let tiles = match point {
                0 => tiles.partition_point(|&first| first < span.outputs.start)..tiles.len(),
                _ if point + 1 < self.points() => 0..tiles.len(),
                _ => 0..tiles.partition_point(|&first| first + last_output < span.outputs.end),
            };
            Group { point, tiles, phases: self.phases_at(point) }
        };
        (0..self.points()).map(group).filter(|group| !group.tiles.is_empty()).collect()
    }
}
