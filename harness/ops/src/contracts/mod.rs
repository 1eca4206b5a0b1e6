//! One contract for each operator.

mod activation;
mod conv;
mod window;

pub use activation::Activation;
pub use conv::{Conv, ConvShape};
pub use window::Window;

use crate::contract::Contract;
use crate::reader::Reader;
use crate::solution::Unsupported;

/// An operator with its typed parameters.
#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    /// An f32 convolution.
    Conv(Conv),
}

impl Op {
    pub(crate) fn read(op_type: &str, reader: &mut Reader) -> Result<Self, Unsupported> {
        match op_type {
            "conv2d" => Conv::read_2d(reader).map(Self::Conv),
            _ => Err(Unsupported(format!("no contract covers the op_type `{op_type}`"))),
        }
    }

    pub(crate) fn contract(&self) -> &dyn Contract {
        match self {
            Self::Conv(conv) => conv,
        }
    }
}
