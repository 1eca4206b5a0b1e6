//! Plans the copy of an input into the padded, shifted or unstrided form that a product reads.

use lanebench_ops::Window;

use super::axis::Span;
use crate::kernels::moves::{Move, Moves, WIDE};
use crate::kernels::offset;

/// What one element of scratch must hold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell {
    /// The input element at this offset.
    Input(usize),
    /// Padding.
    Zero,
    /// Anything.
    Unused,
}

impl Cell {
    /// The cell for a position in a pair of spans, in a channel that starts at `channel`.
    pub fn at(channel: usize, (rows, y): (&Span, usize), (cols, x): (&Span, usize), width: usize) -> Self {
        if rows.inputs.contains(&y) && cols.inputs.contains(&x) {
            Self::Input(channel + (y - rows.inputs.start) * width + x - cols.inputs.start)
        } else {
            Self::Zero
        }
    }
}

/// Input positions in an order in which each tap reads consecutive ones for consecutive outputs.
pub struct Unstrided {
    /// The positions. Taps share them where they can.
    pub positions: Vec<usize>,
    /// For each tap, the index of the position that the first output reads.
    pub starts: Vec<usize>,
}

impl Unstrided {
    /// The order for `outputs` outputs.
    pub fn new(window: &Window, outputs: usize) -> Self {
        let mut taps: Vec<_> = (0..window.kernel).collect();
        taps.sort_by_key(|tap| tap * window.dilation % window.stride);
        let mut positions = Vec::<usize>::new();
        let mut starts = vec![0; window.kernel];
        for tap in taps {
            let first = tap * window.dilation;
            let shared = match positions.last().and_then(|last| last.checked_sub(first)) {
                Some(overlap) if overlap % window.stride == 0 => overlap / window.stride + 1,
                _ => 0,
            };
            starts[tap] = positions.len() - shared;
            positions.extend((shared..outputs).map(|output| first + output * window.stride));
        }
        Self { positions, starts }
    }
}

/// Finds few moves that fill `cells`. Wide moves run on across the ends of rows, and narrower ones
/// mend what they spoil. They read only between the lowest and the highest offset that a cell names.
///
/// If `private` is set, nothing else writes to the cells, so padding that no move spoils stays zero.
pub fn plan_moves(cells: &[Cell], private: bool) -> Moves {
    let sources =
        cells.iter().filter_map(|cell| if let Cell::Input(from) = *cell { Some(from) } else { None });
    let readable = sources.clone().min().unwrap_or(0)..sources.max().map_or(0, |last| last + 1);
    let mut right: Vec<_> =
        cells.iter().map(|&cell| cell == Cell::Unused || private && cell == Cell::Zero).collect();

    let mut copies = |width: usize, step: usize, least_gain: isize| {
        let mut moves = Vec::new();
        for at in 0..cells.len() {
            let (Cell::Input(source), false) = (cells[at], right[at]) else { continue };
            let fits = |to: usize, from: usize, lane: usize| {
                [Cell::Unused, Cell::Input(from + lane * step)].contains(&cells[to + lane])
            };
            // Start at this cell, or as little before it as keeps the move inside both buffers.
            let mut starts =
                (0..width).filter_map(|back| Some((at.checked_sub(back)?, source.checked_sub(back * step)?)));
            let inside = |&(to, from): &(usize, usize)| {
                to + width <= cells.len() && from >= readable.start && from + width * step <= readable.end
            };
            let Some((to, from)) = starts.find(inside) else { continue };
            let gain = |lane| isize::from(fits(to, from, lane)) - isize::from(right[to + lane]);
            if (0..width).map(gain).sum::<isize>() >= least_gain {
                (0..width).for_each(|lane| right[to + lane] = fits(to, from, lane));
                moves.push(Move { from: offset(from), to: offset(to) });
            }
        }
        moves
    };
    let mut moves = Moves {
        wide: copies(WIDE, 1, 9),
        wide_even: copies(WIDE, 2, 13),
        four: copies(4, 1, 2),
        four_even: copies(4, 2, 2),
        single: copies(1, 1, 1),
        ..Moves::default()
    };

    let mut at = 0;
    while at < cells.len() {
        if right[at] {
            at += 1;
        } else if cells.get(at..at + 4) == Some(&[Cell::Zero; 4]) {
            moves.four_zeros.push(offset(at));
            at += 4;
        } else {
            moves.zero.push(offset(at));
            at += 1;
        }
    }
    moves
}
