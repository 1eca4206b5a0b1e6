//! One contract for each operator.

mod activation;
mod conv;
mod conv_layout;
mod deconv;
mod gemm;
mod llm;
mod loops;
mod pool;
mod quant;
mod window;

pub use activation::Activation;
pub use conv::{Conv, ConvShape};
pub use deconv::Deconv;
pub use gemm::Gemm;
pub use llm::*;
pub use loops::{Loop, LoopKind};
pub use pool::{Pool, PoolKind};
pub use quant::{InputScale, QuantConv, QuantOutput};
pub use window::Window;

use lanebench_catalog::Dtype::I8;

use self::conv_layout::Layout;
use crate::contract::Contract;
use crate::reader::Reader;
use crate::solution::Unsupported;

/// An operator with its typed parameters.
#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    /// An f32 convolution: dense, grouped, depthwise or of one row.
    Conv(Conv),
    /// An f32 transposed convolution: dense, grouped or depthwise.
    Deconv(Deconv),
    /// A matrix product with bf16, q8_0 or q4_k_m weights.
    Linear(Linear),
    /// Attention over bf16 keys and values.
    Attention(Attention),
    /// Attention over a compressed cache.
    LatentAttention(LatentAttention),
    /// A mixture of experts.
    Experts(Experts),
    /// An f32 root-mean-square normalisation.
    RmsNorm(RmsNorm),
    /// An f32 matrix product.
    Gemm(Gemm),
    /// One of the SIMD loops.
    Loop(Loop),
    /// An f32 maximum or average over windows.
    Pool(Pool),
    /// An int8 convolution or matrix product.
    Quant(QuantConv),
}

impl Op {
    pub(crate) fn read(op_type: &str, reader: &mut Reader) -> Result<Self, Unsupported> {
        let convolution = |reader: &mut Reader, layout| match reader.dtype("input") {
            Some(I8) => QuantConv::read(reader, layout).map(Self::Quant),
            _ => Conv::read(reader, layout).map(Self::Conv),
        };
        match op_type {
            "conv1d" => convolution(reader, Layout::Line),
            "conv2d" => convolution(reader, Layout::Image),
            "conv2d_depthwise" => convolution(reader, Layout::Depthwise),
            "deconv2d" => Deconv::read(reader, Layout::Image).map(Self::Deconv),
            "deconv2d_depthwise" => Deconv::read(reader, Layout::Depthwise).map(Self::Deconv),
            "mha" | "gqa" | "mla_prefill" => Attention::read(reader).map(Self::Attention),
            "mla_decode" => LatentAttention::read(reader).map(Self::LatentAttention),
            "moe" => Experts::read(reader).map(Self::Experts),
            "rms_norm" => RmsNorm::read(reader).map(Self::RmsNorm),
            "gemm" if Linear::covers(reader) => Linear::read(reader).map(Self::Linear),
            "gemm" if reader.dtype("A") == Some(I8) => QuantConv::read_gemm(reader).map(Self::Quant),
            "gemm" => Gemm::read(reader).map(Self::Gemm),
            "pooling" => Pool::read(reader).map(Self::Pool),
            _ => match Loop::read(op_type, reader) {
                Some(op) => op.map(Self::Loop),
                None => Err(Unsupported(format!("no contract covers the op_type `{op_type}`"))),
            },
        }
    }

    pub(crate) fn contract(&self) -> &dyn Contract {
        match self {
            Self::Conv(op) => op,
            Self::Deconv(op) => op,
            Self::Linear(op) => op,
            Self::Attention(op) => op,
            Self::LatentAttention(op) => op,
            Self::Experts(op) => op,
            Self::RmsNorm(op) => op,
            Self::Gemm(op) => op,
            Self::Loop(op) => op,
            Self::Pool(op) => op,
            Self::Quant(op) => op,
        }
    }
}
