//! Inputs for the loops over text. Letters are any byte, so that signed comparisons show.

use super::{Loop, LoopKind};
use crate::draw::Draw;
use crate::tensor::Tensors;

/// The length from which the checksum of string lengths wraps.
const WRAPPING_LENGTH: usize = 65_535;

pub(super) fn fill(op: &Loop, draw: &mut Draw, inputs: &mut Tensors) {
    let text = inputs.get_mut::<u8>(op.a);
    match op.kind {
        LoopKind::StringLengths { long: false } => strings(text, 8, draw),
        LoopKind::StringLengths { long: true } => {
            strings(text, (text.len() / 4).clamp(2, 1000), draw);
            if let Some(spare) = text.len().checked_sub(WRAPPING_LENGTH + 1) {
                text[draw.below(spare)..][..WRAPPING_LENGTH].fill_with(|| letter(draw));
            }
        }
        // Ends and differences are equally rare, so comparisons run on, and every outcome is common.
        LoopKind::StringCompare => {
            const SPACING: usize = 48;
            strings(text, SPACING, draw);
            let mut other = text.to_vec();
            for byte in &mut other[..op.rows - 1] {
                if draw.below(SPACING) == 0 {
                    *byte = if draw.below(8) == 0 { 0 } else { letter(draw) };
                }
            }
            inputs.get_mut(op.b).copy_from_slice(&other);
        }
        // A quarter of the letters are low ASCII, where the near misses lie.
        _ => text.fill_with(|| match draw.below(20) {
            separator @ 0..4 => Loop::SEPARATORS[separator],
            4..8 => draw.below(34) as u8,
            _ => letter(draw),
        }),
    }
}

fn letter(draw: &mut Draw) -> u8 {
    1 + draw.below(255) as u8
}

/// Strings of `spacing` bytes on average, the last of which ends with the buffer.
fn strings(text: &mut [u8], spacing: usize, draw: &mut Draw) {
    text.fill_with(|| if draw.below(spacing) == 0 { 0 } else { letter(draw) });
    text[text.len() - 1] = 0;
}
