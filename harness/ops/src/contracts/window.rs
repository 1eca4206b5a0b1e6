//! How a kernel slides along one axis.

use crate::reader::Reader;
use crate::solution::Unsupported;

/// One spatial axis. Tap `k` of output `o` reads position `o * stride + k * dilation - pad_before`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// The input's length.
    pub input: usize,
    /// The output's length.
    pub output: usize,
    /// The number of taps.
    pub kernel: usize,
    /// The step between outputs.
    pub stride: usize,
    /// The step between taps.
    pub dilation: usize,
    /// Padding before the first element.
    pub pad_before: usize,
    /// Padding after the last.
    pub pad_after: usize,
}

/// What a definition calls the parameters of one axis.
pub(crate) struct WindowNames {
    pub output: &'static str,
    pub stride: &'static str,
    pub dilation: &'static str,
    pub pad_before: &'static str,
    pub pad_after: &'static str,
}

pub(crate) const ROWS: WindowNames = WindowNames {
    output: "H_out",
    stride: "Sh",
    dilation: "Dh",
    pad_before: "pad_top",
    pad_after: "pad_bottom",
};
pub(crate) const COLS: WindowNames = WindowNames {
    output: "W_out",
    stride: "Sw",
    dilation: "Dw",
    pad_before: "pad_left",
    pad_after: "pad_right",
};

impl Window {
    /// A window with its output length worked out; `None` if the kernel does not fit.
    pub fn new(
        input: usize,
        kernel: usize,
        stride: usize,
        dilation: usize,
        pads: [usize; 2],
    ) -> Option<Self> {
        let [pad_before, pad_after] = pads;
        let reach = (kernel - 1).checked_mul(dilation)?;
        let output = (input + pad_before + pad_after - 1).checked_sub(reach)? / stride + 1;
        Some(Self { input, output, kernel, stride, dilation, pad_before, pad_after })
    }

    /// The input position that `tap` of `output` reads; `None` in the padding.
    #[inline]
    pub fn source(&self, output: usize, tap: usize) -> Option<usize> {
        (output * self.stride + tap * self.dilation)
            .checked_sub(self.pad_before)
            .filter(|&at| at < self.input)
    }

    /// Reads the parameters, and checks that they give the `output` length that the definition declares.
    pub(crate) fn read(
        reader: &mut Reader,
        names: &WindowNames,
        [input, kernel, output]: [usize; 3],
    ) -> Result<Self, Unsupported> {
        let stride = reader.size(names.stride, 1)?.unwrap_or(1);
        let dilation = reader.size(names.dilation, 1)?.unwrap_or(1);
        let before = reader.size(names.pad_before, 0)?.unwrap_or(0);
        let after = reader.size(names.pad_after, 0)?.unwrap_or(before);
        match Self::new(input, kernel, stride, dilation, [before, after]) {
            Some(window) if window.output == output => Ok(window),
            window => reader.refuse(format!(
                "gives {} = {} from {input} elements and {kernel} taps with {} = {stride}, {} = {dilation}, \
                 {} = {before} and {} = {after}, but the definition says {output}",
                names.output,
                window.map_or(0, |window| window.output),
                names.stride,
                names.dilation,
                names.pad_before,
                names.pad_after,
            )),
        }
    }
}
