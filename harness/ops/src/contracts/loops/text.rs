//! Inputs for the loops over text. Letters are any byte, so that signed comparisons show.

use super::{Loop, LoopKind};
use crate::contract::Pass::{self, *};
use crate::draw::Draw;
use crate::tensor::Tensors;

pub(super) const EDGES: &[Pass] = &[Zeros, Blank, Extremes, Large, First, Last];

/// The length from which the checksum of string lengths wraps.
const WRAPPING_LENGTH: usize = 65_535;
/// The letters that trip a signed comparison, or a search for zeros in a whole word.
const EDGE_LETTERS: [u8; 5] = [0x01, 0x80, 0xff, 0x7f, 0x81];

pub(super) fn fill(op: &Loop, pass: Pass, draw: &mut Draw, inputs: &mut Tensors) {
    let text = inputs.get_mut::<u8>(op.a);
    match op.kind {
        LoopKind::StringLengths { long: false } => strings(text, 8, pass, draw),
        LoopKind::StringLengths { long: true } => {
            strings(text, (text.len() / 4).clamp(2, 1000), pass, draw);
            if let Some(spare) = text.len().checked_sub(WRAPPING_LENGTH + 1) {
                text[draw.below(spare)..][..WRAPPING_LENGTH].fill_with(|| letter(draw));
            }
        }
        LoopKind::StringCompare => {
            let other = compared_strings(text, pass, draw);
            inputs.get_mut(op.b).copy_from_slice(&other);
        }
        _ => words(text, pass, draw),
    }
}

fn letter(draw: &mut Draw) -> u8 {
    1 + draw.below(255) as u8
}

/// Strings of about `spacing` bytes, the last of which ends with the buffer.
fn strings(text: &mut [u8], spacing: usize, pass: Pass, draw: &mut Draw) {
    let last = text.len() - 1;
    for (at, byte) in text.iter_mut().enumerate() {
        let is_end = match pass {
            First => at == 0,
            Last => at + 1 == last,
            Large => false,
            Extremes => at % 7 == 6,
            _ => draw.below(spacing) == 0,
        };
        *byte = match pass {
            _ if is_end || at == last => 0,
            Extremes | Large => EDGE_LETTERS[at % EDGE_LETTERS.len()],
            _ => letter(draw),
        };
    }
    if pass == Zeros {
        draw.plant_zeros(0, text, [0, 0]);
    }
}

/// Fills `text`, and returns the strings to compare it with.
fn compared_strings(text: &mut [u8], pass: Pass, draw: &mut Draw) -> Vec<u8> {
    /// Ends and differences are equally rare, so comparisons run on, and every outcome is common.
    const SPACING: usize = 48;
    /// Every offset starts a comparison, so the work grows as the square of a string's length.
    const LONGEST: usize = 1021;
    strings(text, SPACING, if matches!(pass, First | Last) { Large } else { pass }, draw);
    text.iter_mut().skip(LONGEST).step_by(LONGEST).for_each(|byte| *byte = 0);

    let mut other = text.to_vec();
    for (pair, byte) in text.windows(2).zip(&mut other) {
        let is_last_letter = pair[0] != 0 && pair[1] == 0;
        *byte = match pass {
            First => !pair[0],
            Last if is_last_letter => 0,
            Extremes if is_last_letter => pair[0] ^ 0x80,
            Last | Extremes | Large => pair[0],
            // What follows the end of equal strings must not count.
            Zeros if pair[0] != 0 && draw.below(2) == 0 => letter(draw),
            _ if draw.below(SPACING) > 0 => pair[0],
            _ if draw.below(8) == 0 => 0,
            _ => letter(draw),
        };
    }
    other
}

fn words(text: &mut [u8], pass: Pass, draw: &mut Draw) {
    let last = text.len() - 1;
    for (at, byte) in text.iter_mut().enumerate() {
        let separator = Loop::SEPARATORS[at / 2 % Loop::SEPARATORS.len()];
        *byte = match pass {
            First if at == 0 => b'a',
            Last if at == last => b'a',
            First | Last => separator,
            Large => 0xff,
            Zeros if at % 3 < 2 => 0,
            // Every byte stands alone between separators, and is followed by its twin with the high bit set.
            Extremes if at.is_multiple_of(2) => ((at / 2) as u8).rotate_right(1),
            Zeros | Extremes => separator,
            // A quarter of the letters are low ASCII, where the near misses lie.
            _ => match draw.below(20) {
                which @ 0..4 => Loop::SEPARATORS[which],
                4..8 => draw.below(34) as u8,
                _ => letter(draw),
            },
        };
    }
}
