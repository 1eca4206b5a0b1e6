//! Reading a panel of weights from start to end, and prefetching as it goes.

use super::{Tile, VECTORS, WINDOW, WORD};
use crate::vector::Decode;

const PAGE: usize = 4096;

/// Walks a panel.
pub struct Stream {
    at: *const u8,
    ahead: *const u8,
    prefetch_step: usize,
    is_in_order: bool,
    wide_scales: bool,
}

impl Stream {
    #[inline(always)]
    pub fn new(tile: &Tile) -> Self {
        Self {
            at: tile.panel,
            ahead: tile.ahead,
            prefetch_step: tile.prefetch_step,
            is_in_order: cfg!(target_arch = "x86_64") && tile.prefetch_in_order,
            wide_scales: tile.wide_scales,
        }
    }

    /// Steps over `bytes` for each column.
    #[inline(always)]
    pub unsafe fn take<L: Decode>(&mut self, bytes: usize) -> *const u8 {
        let start = self.at;
        let length = bytes * VECTORS * L::COUNT;
        let row = WORD * VECTORS * L::COUNT;
        // On Ice Lake, memory gives a quarter more to several pages at once than to one, so the lines of each
        // window are asked for across its pages first.
        let across = |at: usize| at & !(WINDOW - 1) | (at & (WINDOW / 64 - row)) << 6 | at >> 3 & (PAGE - 64);
        let first = if row > 64 { self.ahead.map_addr(across) } else { self.ahead };
        for line in 0..row / 64 {
            // SAFETY: the caller vouches for the CPU.
            unsafe {
                match self.is_in_order {
                    true => L::prefetch_near(start.wrapping_add(2 * PAGE + 64 * line)),
                    false => L::prefetch(first.wrapping_add(line * PAGE).cast()),
                }
            }
        }
        self.ahead = self.ahead.wrapping_add(self.prefetch_step * length / 64);
        self.at = start.wrapping_add(length);
        start
    }

    /// Steps over one scale for each column, which [`Stream::scale`] reads.
    #[inline(always)]
    pub unsafe fn scales<L: Decode>(&mut self) -> *const u8 {
        // SAFETY: the caller vouches for the CPU.
        unsafe { if self.wide_scales { self.take::<L>(4) } else { self.take::<L>(2) } }
    }

    #[inline(always)]
    pub unsafe fn scale<L: Decode>(&self, scales: *const u8, vector: usize) -> L {
        // SAFETY: the caller vouches for the CPU and for the panel.
        unsafe {
            match self.wide_scales {
                true => L::load(scales.add(4 * L::COUNT * vector).cast()),
                false => L::load_f16(scales.add(2 * L::COUNT * vector)),
            }
        }
    }
}
