//! What the plugin records of one marked region, and the text in which it hands that over.
//! The plugin and the model both compile this file.

use std::fmt;
use std::str::FromStr;

/// Bytes in a cache line.
pub const LINE_BYTES: u64 = 64;

/// One run of a marked region.
#[derive(Debug, Default, PartialEq)]
pub struct Trace {
    /// Every block that ran. The other fields name blocks by their index here.
    pub blocks: Vec<Block>,
    pub strata: Vec<Stratum>,
    /// The whole region, in order.
    pub phases: Vec<Phase>,
}

/// Straight-line code that ends in a branch.
#[derive(Clone, Debug, PartialEq)]
pub struct Block {
    /// The mangled name of its function, or nothing if that is in a shared library.
    pub symbol: String,
    pub words: Vec<u32>,
}

/// All windows of the instruction stream that run the same set of blocks.
#[derive(Debug, Default, PartialEq)]
pub struct Stratum {
    /// The block that runs the most instructions.
    pub dominant: usize,
    pub windows: u64,
    /// Each block, and exactly how often it ran in these windows.
    pub runs: Vec<(usize, u64)>,
    /// Some of the windows, in random order.
    pub samples: Vec<Window>,
}

/// A stretch of the instruction stream, as a sequence of blocks.
#[derive(Debug, PartialEq)]
pub struct Window {
    /// What ran just before, and so fills the pipeline.
    pub context: Vec<usize>,
    pub body: Vec<usize>,
}

/// A few consecutive windows: the span within which memory traffic overlaps with computation.
#[derive(Debug, Default, PartialEq)]
pub struct Phase {
    /// Lines that missed L1, L2 and L3.
    pub misses: [u64; 3],
    /// The stratum and the instruction count of each window.
    pub windows: Vec<(usize, u64)>,
}

fn write_numbers(out: &mut fmt::Formatter, numbers: impl IntoIterator<Item = u64>) -> fmt::Result {
    numbers.into_iter().try_for_each(|number| write!(out, " {number:x}"))?;
    writeln!(out)
}

fn flatten(pairs: &[(usize, u64)]) -> impl Iterator<Item = u64> {
    pairs.iter().flat_map(|&(index, count)| [index as u64, count])
}

impl fmt::Display for Trace {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for block in &self.blocks {
            write!(out, "block:{}", block.symbol.replace(char::is_whitespace, "_"))?;
            write_numbers(out, block.words.iter().map(|&word| word.into()))?;
        }
        for stratum in &self.strata {
            write!(out, "stratum {:x} {:x}", stratum.dominant, stratum.windows)?;
            write_numbers(out, flatten(&stratum.runs))?;
            for Window { context, body } in &stratum.samples {
                write!(out, "sample {:x}", context.len())?;
                write_numbers(out, context.iter().chain(body).map(|&block| block as u64))?;
            }
        }
        for phase in &self.phases {
            write!(out, "phase")?;
            write_numbers(out, phase.misses.into_iter().chain(flatten(&phase.windows)))?;
        }
        Ok(())
    }
}

impl Trace {
    fn read_line(&mut self, line: &str) -> Option<()> {
        let pairs = |list: &[u64]| list.chunks_exact(2).map(|pair| (pair[0] as usize, pair[1])).collect();
        let indices = |list: &[u64]| list.iter().map(|&index| index as usize).collect();
        let mut fields = line.split(' ');
        let tag = fields.next()?;
        let numbers: Vec<u64> =
            fields.map(|field| u64::from_str_radix(field, 16).ok()).collect::<Option<_>>()?;
        match (tag, numbers.as_slice()) {
            ("stratum", &[dominant, windows, ref runs @ ..]) => {
                let dominant = dominant as usize;
                self.strata.push(Stratum { dominant, windows, runs: pairs(runs), samples: Vec::new() });
            }
            ("sample", &[context, ref blocks @ ..]) => {
                let (context, body) = blocks.split_at_checked(context as usize)?;
                self.strata
                    .last_mut()?
                    .samples
                    .push(Window { context: indices(context), body: indices(body) });
            }
            ("phase", &[l1, l2, l3, ref windows @ ..]) => {
                self.phases.push(Phase { misses: [l1, l2, l3], windows: pairs(windows) });
            }
            (_, words) => {
                let symbol = tag.strip_prefix("block:")?.to_owned();
                self.blocks.push(Block { symbol, words: words.iter().map(|&word| word as u32).collect() });
            }
        }
        Some(())
    }
}

impl FromStr for Trace {
    /// The first line that is no part of a trace. That is also how the plugin reports a problem.
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut trace = Self::default();
        text.lines().try_for_each(|line| trace.read_line(line).ok_or(line))?;
        Ok(trace)
    }
}
