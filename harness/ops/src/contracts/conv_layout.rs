//! The ways in which a definition lays out a convolution's tensors.

use lanebench_catalog::Dtype::{self, F32};

use super::activation::Activation;
use super::conv::{Conv, ConvShape};
use super::window::{COLS, ROWS, Window, WindowNames};
use crate::reader::Reader;
use crate::solution::Unsupported;
use crate::tensor::Slot;

/// Which axes a convolution has.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Layout {
    /// `[N, C_in, H, W]`, in one group or several.
    Image,
    /// `[N, C, H, W]`, with a filter for each channel.
    Depthwise,
    /// `[N, C_in, W]`: an image of one row.
    Line,
}

/// Reads one axis, given its input, kernel and output lengths.
type ReadWindow = fn(&mut Reader, &WindowNames, [usize; 3]) -> Result<Window, Unsupported>;

/// A tensor, with its sizes as if it had four axes.
type Sized = (Slot, [usize; 4]);

impl Layout {
    /// The axis of whatever has one value for each output channel.
    pub fn filter_axis(self) -> &'static str {
        if self == Self::Depthwise { "C" } else { "C_out" }
    }

    /// Reads what plain, quantised and transposed convolutions have in common.
    pub fn read(
        self,
        reader: &mut Reader,
        dtypes: [Dtype; 2],
        window: ReadWindow,
    ) -> Result<Conv, Unsupported> {
        let [input, weight, output] = self.tensors(reader, dtypes)?;
        let (input, [batch, in_channels, height, width]) = input;
        let (weight, [out_channels, depth, kernel_height, kernel_width]) = weight;
        let (output, [.., out_height, out_width]) = output;
        let bias = reader.optional_input("bias", F32, [self.filter_axis()])?;
        // With no declared bias, `with_bias` adds zeros.
        if reader.size("with_bias", 0)? == Some(0) && bias.is_some() {
            return reader.refuse("adds a declared `bias`, but `with_bias` is 0");
        }
        let groups = reader.size("groups", 1)?.unwrap_or(in_channels / depth);
        if groups.checked_mul(depth) != Some(in_channels) || out_channels % groups != 0 {
            return reader.refuse(format!(
                "cannot split {in_channels} input and {out_channels} output channels into {groups} groups that read {depth}"
            ));
        }
        let rows = match self {
            Self::Line => Window::whole(1),
            _ => window(reader, &ROWS, [height, kernel_height, out_height])?,
        };
        let cols = window(reader, &COLS, [width, kernel_width, out_width])?;
        let shape = ConvShape { batch, in_channels, out_channels, groups, rows, cols };
        Ok(Conv { shape, activation: Activation::read(reader)?, input, weight, bias, output })
    }

    /// The input, the weights and the output.
    fn tensors(self, reader: &mut Reader, [operand, result]: [Dtype; 2]) -> Result<[Sized; 3], Unsupported> {
        let grouped = reader.has_axis("C_group");
        let depth = if grouped { "C_group" } else { "C_in" };
        let one_row = |(slot, [outer, inner, width]): (Slot, [usize; 3])| (slot, [outer, inner, 1, width]);
        Ok(match self {
            Self::Image => [
                reader.input("input", operand, ["N", "C_in", "H", "W"])?,
                reader.input("weight", operand, ["C_out", depth, "Kh", "Kw"])?,
                reader.output(result, ["N", "C_out", "H_out", "W_out"])?,
            ],
            Self::Depthwise => [
                reader.input("input", operand, ["N", "C", "H", "W"])?,
                if grouped {
                    reader.input("weight", operand, ["C", "C_group", "Kh", "Kw"])?
                } else {
                    let (slot, [channels, height, width]) =
                        reader.input("weight", operand, ["C", "Kh", "Kw"])?;
                    (slot, [channels, 1, height, width])
                },
                reader.output(result, ["N", "C", "H_out", "W_out"])?,
            ],
            Self::Line => [
                one_row(reader.input("input", operand, ["N", "C_in", "W"])?),
                one_row(reader.input("weight", operand, ["C_out", depth, "Kw"])?),
                one_row(reader.output(result, ["N", "C_out", "W_out"])?),
            ],
        })
    }
}
