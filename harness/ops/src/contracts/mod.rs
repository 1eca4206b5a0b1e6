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
use crate::reader::{Reader, did_you_mean};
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

type Read = fn(&mut Reader) -> Result<Op, Unsupported>;

/// How each `op_type` is read, but for the loops.
const READERS: &[(&str, Read)] = &[
    ("conv1d", |reader| convolution(reader, Layout::Line)),
    ("conv2d", |reader| convolution(reader, Layout::Image)),
    ("conv2d_depthwise", |reader| convolution(reader, Layout::Depthwise)),
    ("deconv2d", |reader| Deconv::read(reader, Layout::Image).map(Op::Deconv)),
    ("deconv2d_depthwise", |reader| Deconv::read(reader, Layout::Depthwise).map(Op::Deconv)),
    ("gemm", matrix_product),
    ("gqa", |reader| Attention::read(reader).map(Op::Attention)),
    ("mha", |reader| Attention::read(reader).map(Op::Attention)),
    ("mla_decode", |reader| LatentAttention::read(reader).map(Op::LatentAttention)),
    ("mla_prefill", |reader| Attention::read(reader).map(Op::Attention)),
    ("moe", |reader| Experts::read(reader).map(Op::Experts)),
    ("pooling", |reader| Pool::read(reader).map(Op::Pool)),
    ("rms_norm", |reader| RmsNorm::read(reader).map(Op::RmsNorm)),
];

fn convolution(reader: &mut Reader, layout: Layout) -> Result<Op, Unsupported> {
    match reader.dtype("input") {
        Some(I8) => QuantConv::read(reader, layout).map(Op::Quant),
        _ => Conv::read(reader, layout).map(Op::Conv),
    }
}

fn matrix_product(reader: &mut Reader) -> Result<Op, Unsupported> {
    match reader.dtype("A") {
        _ if Linear::covers(reader) => Linear::read(reader).map(Op::Linear),
        Some(I8) => QuantConv::read_gemm(reader).map(Op::Quant),
        _ => Gemm::read(reader).map(Op::Gemm),
    }
}

impl Op {
    pub(crate) fn read(op_type: &str, reader: &mut Reader) -> Result<Self, Unsupported> {
        if let Some((_, read)) = READERS.iter().find(|(name, _)| *name == op_type) {
            return read(reader);
        }
        let op = Loop::read(op_type, reader).ok_or_else(|| {
            let hint = did_you_mean(op_type, READERS.iter().map(|(name, _)| *name));
            Unsupported(format!("no contract covers the op_type `{op_type}`{hint}"))
        })?;
        op.map(Self::Loop)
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
