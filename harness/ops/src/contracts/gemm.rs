//! f32 matrix multiplication.

use lanebench_catalog::Dtype::{self, F32};

use super::activation::Activation;
use super::conv::{Conv, ConvShape};
use super::window::Window;
use crate::contract::{Contract, Pass};
use crate::draw::Draw;
use crate::reader::Reader;
use crate::solution::Unsupported;
use crate::tensor::{Slot, Tensors};

/// `output = a * transpose(b)`.
#[derive(Clone, Debug, PartialEq)]
pub struct Gemm {
    /// Rows of `a`.
    pub m: usize,
    /// Rows of `b`.
    pub n: usize,
    /// The length of each sum.
    pub k: usize,
    /// `[m, k]`: the activations.
    pub a: Slot,
    /// `[n, k]`: the weights.
    pub b: Slot,
    /// `[m, n]`.
    pub output: Slot,
}

impl Gemm {
    pub(crate) fn read(reader: &mut Reader) -> Result<Self, Unsupported> {
        Self::read_as(reader, [F32, F32])
    }

    pub(crate) fn read_as(reader: &mut Reader, [operand, result]: [Dtype; 2]) -> Result<Self, Unsupported> {
        let (a, [m, k]) = reader.input("A", operand, ["M", "K"])?;
        let (b, [n, _]) = reader.input("B", operand, ["N", "K"])?;
        let (output, _) = reader.output(result, ["M", "N"])?;
        Ok(Self { m, n, k, a, b, output })
    }

    /// The same sums over the same memory, as a convolution of `m` images of one pixel.
    pub fn as_conv(&self) -> Conv {
        let point = Window::whole(1);
        let shape = ConvShape {
            batch: self.m,
            in_channels: self.k,
            out_channels: self.n,
            groups: 1,
            rows: point,
            cols: point,
        };
        Conv {
            shape,
            activation: Activation::None,
            input: self.a,
            weight: self.b,
            bias: None,
            output: self.output,
        }
    }
}

impl Contract for Gemm {
    fn flops(&self) -> u64 {
        self.as_conv().flops()
    }

    fn weights(&self) -> Vec<Slot> {
        vec![self.b]
    }

    fn edge_passes(&self) -> Vec<Pass> {
        self.as_conv().edge_passes()
    }

    fn fill_weights(&self, pass: Pass, draw: &mut Draw, inputs: &mut Tensors) {
        self.as_conv().fill_weights(pass, draw, inputs);
    }

    fn fill_activations(&self, pass: Pass, draw: &mut Draw, inputs: &mut Tensors) {
        self.as_conv().fill_activations(pass, draw, inputs);
    }
}
