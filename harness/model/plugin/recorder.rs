//! Turns the blocks and addresses of one region into a [`Trace`].

use std::collections::{BTreeMap, HashMap};
use std::mem::take;

use crate::caches::Caches;
use crate::trace::{Block, LINE_BYTES, Phase, Stratum, Trace, Window};

/// A window ends at the first backward jump after this many instructions, or at twice as many.
const WINDOW_INSTRUCTIONS: usize = 1024;
/// More than fills a reorder buffer.
const CONTEXT_INSTRUCTIONS: usize = 320;
const PHASE_WINDOWS: usize = 8;
const SAMPLES_PER_STRATUM: usize = 48;
/// Past this many strata, windows are told apart by their dominant block alone.
const MOST_STRATA: usize = 2048;

/// A stratum while it grows.
#[derive(Default)]
struct Tally {
    dominant: usize,
    windows: u64,
    runs: BTreeMap<usize, u64>,
    /// The windows that drew the lowest random numbers.
    samples: BTreeMap<u64, Window>,
}

pub struct Recorder {
    blocks: Vec<Block>,
    context: Vec<usize>,
    body: Vec<usize>,
    body_instructions: usize,
    last_address: u64,
    /// Zero for each block, except while a window is being counted.
    run_counts: Vec<u64>,
    /// The stratum of each dominant block and set of blocks.
    strata: HashMap<(usize, u64), usize>,
    tallies: Vec<Tally>,
    windows: u64,
    phases: Vec<Phase>,
    phase: Phase,
    caches: Caches,
    last_line: u64,
    /// Each line that the region uses, with the phase of its first use.
    first_uses: Vec<(u64, usize)>,
}

/// SplitMix64's finaliser: a fixed bijection that looks random.
fn scramble(value: u64) -> u64 {
    let value = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let value = (value ^ value >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ value >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ value >> 31
}

fn count_misses(phase: &mut Phase, levels: usize) {
    phase.misses.iter_mut().take(levels).for_each(|misses| *misses += 1);
}

impl Recorder {
    pub fn new(cache_bytes: [u64; 3]) -> Self {
        Self {
            blocks: Vec::new(),
            context: Vec::new(),
            body: Vec::new(),
            body_instructions: 0,
            last_address: 0,
            run_counts: Vec::new(),
            strata: HashMap::new(),
            tallies: Vec::new(),
            windows: 0,
            phases: Vec::new(),
            phase: Phase::default(),
            caches: Caches::new(cache_bytes.map(|bytes| bytes / LINE_BYTES)),
            last_line: u64::MAX,
            first_uses: Vec::new(),
        }
    }

    /// Returns the index under which to report a block that is about to run for the first time.
    pub fn add_block(&mut self, block: Block) -> usize {
        self.blocks.push(block);
        self.run_counts.push(0);
        self.blocks.len() - 1
    }

    #[inline]
    pub fn run_block(&mut self, index: usize, address: u64, instructions: usize) {
        // Cutting at loop heads gives a loop's windows equal ends, which cancel in the estimate.
        let limit = if address <= self.last_address { WINDOW_INSTRUCTIONS } else { 2 * WINDOW_INSTRUCTIONS };
        if self.body_instructions >= limit {
            self.end_window();
        }
        self.body.push(index);
        self.body_instructions += instructions;
        self.last_address = address;
    }

    #[inline]
    pub fn access(&mut self, address: u64) {
        let line = address / LINE_BYTES;
        if std::mem::replace(&mut self.last_line, line) != line {
            match self.caches.touch(line) {
                Some(missed) => count_misses(&mut self.phase, missed),
                None => self.first_uses.push((line, self.phases.len())),
            }
        }
    }

    #[inline(never)]
    fn end_window(&mut self) {
        let stratum = self.count_runs();
        let tally = &mut self.tallies[stratum];
        tally.windows += 1;
        self.windows += 1;
        let draw = scramble(self.windows);
        if tally.samples.len() < SAMPLES_PER_STRATUM || tally.samples.range(draw..).next().is_some() {
            tally.samples.insert(draw, Window { context: self.context.clone(), body: self.body.clone() });
            if tally.samples.len() > SAMPLES_PER_STRATUM {
                tally.samples.pop_last();
            }
        }

        self.phase.windows.push((stratum, take(&mut self.body_instructions) as u64));
        if self.phase.windows.len() == PHASE_WINDOWS {
            self.phases.push(take(&mut self.phase));
        }

        let mut instructions = 0;
        let context_start = self.body.iter().rposition(|&block| {
            instructions += self.blocks[block].words.len();
            instructions >= CONTEXT_INSTRUCTIONS
        });
        self.context.clear();
        self.context.extend(&self.body[context_start.unwrap_or(0)..]);
        self.body.clear();
    }

    /// Adds the window's blocks to its stratum, and returns that.
    fn count_runs(&mut self) -> usize {
        self.body.iter().for_each(|&block| self.run_counts[block] += 1);
        let counts = self.body.iter().map(|&block| (block, take(&mut self.run_counts[block])));
        let runs: Vec<(usize, u64)> = counts.filter(|&(_, count)| count > 0).collect();
        let busiest =
            runs.iter().max_by_key(|&&(block, count)| (count * self.blocks[block].words.len() as u64, block));
        let dominant = busiest.map_or(0, |&(block, _)| block);
        let mut key = (dominant, runs.iter().fold(0, |set, &(block, _)| set ^ scramble(block as u64)));
        if self.tallies.len() >= MOST_STRATA && !self.strata.contains_key(&key) {
            key = (dominant, 0);
        }
        let stratum = *self.strata.entry(key).or_insert_with(|| {
            self.tallies.push(Tally { dominant, ..Tally::default() });
            self.tallies.len() - 1
        });
        for (block, count) in runs {
            *self.tallies[stratum].runs.entry(block).or_default() += count;
        }
        stratum
    }

    pub fn finish(mut self) -> Trace {
        if !self.body.is_empty() {
            self.end_window();
        }
        self.phases.push(self.phase);
        // A benchmark repeats its call, so each line's first use meets what the last call left behind.
        // Under LRU, replaying just those uses gives the misses of that next call.
        for (line, phase) in self.first_uses {
            count_misses(&mut self.phases[phase], self.caches.touch(line).unwrap_or_default());
        }
        let strata = self.tallies.into_iter().map(|tally| Stratum {
            dominant: tally.dominant,
            windows: tally.windows,
            runs: tally.runs.into_iter().collect(),
            samples: tally.samples.into_values().collect(),
        });
        Trace { blocks: self.blocks, strata: strata.collect(), phases: self.phases }
    }
}
