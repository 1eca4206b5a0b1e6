//! One axis of a block: which line of each buffer holds what.
//!
//! Buffers are `[vertical line][horizontal line][channel]`, so an offset is a sum of one part from each axis.

use std::ops::Range;

use crate::driver::conv::axis::{Axis, Group, Span};

/// A span with its tiles and products.
pub struct Side<'a> {
    pub axis: &'a Axis,
    pub span: &'a Span,
    /// The first output of each tile.
    pub tiles: Vec<usize>,
    pub groups: Vec<Group>,
    /// The positions that are staged, in units of the axis's pitch. The direct algorithm skips padding.
    staged: Range<usize>,
}

impl<'a> Side<'a> {
    pub fn new(axis: &'a Axis, span: &'a Span) -> Self {
        let staged = if axis.scheme.is_some() { 0..span.extent } else { span.inputs.clone() };
        let staged = staged.start.div_ceil(axis.pitch)..staged.end.div_ceil(axis.pitch);
        Self { axis, span, tiles: axis.tiles(span), groups: axis.groups(span), staged }
    }

    pub fn staged_lines(&self) -> usize {
        self.staged.len()
    }

    /// The staged line of an input position, unless nothing reads it.
    pub fn staged_line(&self, position: usize) -> Option<usize> {
        position.is_multiple_of(self.axis.pitch).then(|| position / self.axis.pitch - self.staged.start)
    }

    /// The staged lines that are inside the image.
    pub fn image_lines(&self) -> Range<usize> {
        let line = |position: usize| position.div_ceil(self.axis.pitch) - self.staged.start;
        line(self.span.inputs.start)..line(self.span.inputs.end)
    }

    /// The staged line of input `index` of a tile, for one phase.
    pub fn input_line(&self, tile: usize, phase: usize, index: usize) -> usize {
        self.axis.position(self.tiles[tile], phase, index) / self.axis.pitch - self.staged.start
    }

    pub fn transformed_lines(&self) -> usize {
        match self.axis.scheme {
            Some(_) => self.axis.phases.len() * self.product_lines(),
            None => self.staged_lines(),
        }
    }

    pub fn transformed_line(&self, tile: usize, phase: usize, point: usize) -> usize {
        match self.axis.scheme {
            Some(_) => (point * self.axis.phases.len() + phase) * self.tiles.len() + tile,
            None => self.input_line(tile, phase, 0),
        }
    }

    /// Transformed lines from one tile to the next.
    pub fn tile_step(&self) -> usize {
        if self.axis.scheme.is_some() { 1 } else { self.axis.window.stride / self.axis.pitch }
    }

    pub fn product_lines(&self) -> usize {
        self.axis.points() * self.tiles.len()
    }

    pub fn product_line(&self, tile: usize, point: usize) -> usize {
        point * self.tiles.len() + tile
    }

    /// The line in which an output ends up: a tile's outputs replace its first points.
    pub fn output_line(&self, output: usize) -> usize {
        let period = self.axis.period();
        let spacing = self.axis.spacing;
        self.product_line(output / period * spacing + output % spacing, output % period / spacing)
    }
}

/// The lines in each buffer of a block. The first two are 0 where that step writes straight to the third.
#[derive(Clone, Copy, Default)]
pub struct Lines {
    /// The interleaved input.
    pub staged: usize,
    /// One row of tiles, after the vertical transform.
    pub halfway: usize,
    /// The input that products read.
    pub transformed: usize,
    pub products: usize,
}

impl Lines {
    pub fn of(rows: &Side, cols: &Side) -> Self {
        // One more line takes the columns that a stride passes over.
        let staged = rows.staged_lines() * cols.staged_lines() + 1;
        let halfway = rows.axis.points() * rows.axis.phases.len() * cols.staged_lines();
        let transformed = rows.transformed_lines() * cols.transformed_lines();
        let products = rows.product_lines() * cols.product_lines();
        match (rows.axis.scheme, cols.axis.scheme) {
            (None, None) => Self { staged: 0, halfway: 0, transformed: staged, products },
            (Some(_), Some(_)) => Self { staged, halfway, transformed, products },
            _ => Self { staged, halfway: 0, transformed, products },
        }
    }

    /// Combines the two counts of each buffer.
    pub fn zip(self, other: Self, combine: impl Fn(usize, usize) -> usize) -> Self {
        Self {
            staged: combine(self.staged, other.staged),
            halfway: combine(self.halfway, other.halfway),
            transformed: combine(self.transformed, other.transformed),
            products: combine(self.products, other.products),
        }
    }
}
