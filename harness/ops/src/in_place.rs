//! Operators that overwrite an input.

use crate::tensor::{Inputs, Outputs, Slot};

/// An input that shares its memory with an output.
///
/// The kernel gets one buffer, as the output: [`InPlace::lead`] bytes and then the output's own. Before
/// every call, and outside the timed region, the harness copies the input to the start of that buffer.
/// The input's own view is empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InPlace {
    /// The input that is overwritten.
    pub input: Slot,
    /// The output that overwrites it.
    pub output: Slot,
    /// How many bytes after the input's start the output starts.
    pub lead: usize,
}

impl InPlace {
    /// Takes the input out of the kernel's view.
    pub fn take<'a>(&self, inputs: &mut Inputs<'a>) -> &'a [u8] {
        let original = inputs.0[self.input.0];
        inputs.0[self.input.0] = &original[..0];
        original
    }

    /// Readies `outputs` for a call on the input that [`InPlace::take`] gave.
    pub fn restore(&self, original: &[u8], outputs: &mut Outputs) {
        outputs.0[self.output.0][..original.len()].copy_from_slice(original);
    }
}
