//! Three nested, fully associative LRU caches, at a few nanoseconds an access.
//!
//! Each line carries the epoch of its last use, and an epoch ends once `EPOCH_LINES` lines have
//! joined it. A cache holds the newest epochs that fit, so one comparison tells a hit from a miss.

use std::collections::HashMap;

const EPOCH_LINES: u32 = 16;
const CHUNK_LINES: u64 = 1 << 14;
const RECENT_CHUNKS: usize = 256;
/// The epoch of a line that has not been used.
const NEVER: u32 = 0;

struct Level {
    capacity: u64,
    resident: u64,
    oldest_epoch: u32,
}

pub struct Caches {
    levels: [Level; 3],
    /// The epoch of each line, a chunk at a time.
    epochs: Vec<u32>,
    /// Where each chunk starts in `epochs`.
    chunks: HashMap<u64, usize>,
    recent_chunks: [(u64, usize); RECENT_CHUNKS],
    /// How many lines were last used in each epoch.
    population: Vec<u32>,
}

impl Caches {
    /// Empty caches of so many lines each, smallest first.
    pub fn new(capacities: [u64; 3]) -> Self {
        Self {
            levels: capacities.map(|capacity| Level { capacity, resident: 0, oldest_epoch: NEVER + 1 }),
            epochs: Vec::new(),
            chunks: HashMap::new(),
            recent_chunks: [(u64::MAX, 0); RECENT_CHUNKS],
            population: vec![0, 0],
        }
    }

    /// Uses a line. Returns how many levels it missed, or `None` for its first use.
    #[inline]
    pub fn touch(&mut self, line: u64) -> Option<usize> {
        let now = self.population.len() as u32 - 1;
        let slot = self.slot(line);
        let then = std::mem::replace(&mut self.epochs[slot], now);
        if then == now {
            return Some(0);
        }
        let mut missed = 0;
        for level in self.levels.iter_mut().take_while(|level| then < level.oldest_epoch) {
            level.resident += 1;
            missed += 1;
        }
        if then != NEVER {
            self.population[then as usize] -= 1;
        }
        self.population[now as usize] += 1;
        if self.population[now as usize] == EPOCH_LINES {
            self.end_epoch();
        }
        (then != NEVER).then_some(missed)
    }

    fn end_epoch(&mut self) {
        self.population.push(0);
        for level in &mut self.levels {
            while level.resident > level.capacity {
                level.resident -= u64::from(self.population[level.oldest_epoch as usize]);
                level.oldest_epoch += 1;
            }
        }
    }

    #[inline]
    fn slot(&mut self, line: u64) -> usize {
        let chunk = line / CHUNK_LINES;
        let recent = chunk as usize % RECENT_CHUNKS;
        if self.recent_chunks[recent].0 != chunk {
            self.recent_chunks[recent] = (chunk, self.find_chunk(chunk));
        }
        self.recent_chunks[recent].1 + (line % CHUNK_LINES) as usize
    }

    #[cold]
    fn find_chunk(&mut self, chunk: u64) -> usize {
        *self.chunks.entry(chunk).or_insert_with(|| {
            let start = self.epochs.len();
            self.epochs.resize(start + CHUNK_LINES as usize, NEVER);
            start
        })
    }
}
