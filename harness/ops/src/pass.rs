//! The kinds of input data that a check goes through.

use serde::{Deserialize, Serialize};

/// A kind of input data. A contract lists those that tell something about its operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Pass {
    /// Dense values on which nothing rounds, so that every right kernel gives the same bits.
    Exact,
    /// Dense, signed values that use the whole mantissa. These are the ones that are timed.
    Real,
    /// As `Real`, after a ReLU.
    Rectified,
    /// As `Real`, with a heavy tail and outliers.
    Outliers,
    /// As `Exact`, with zeros: single ones, blocks and rows.
    Zeros,
    /// The weights of `Zeros`, and activations that are all zero.
    Blank,
    /// Exact values whose results lie halfway between two of the output's.
    Ties,
    /// Exact sums of one product, with mantissas as wide as fast algorithms keep exact.
    Wide,
    /// Sums of a few products of whole mantissas, where the rounding of a long sum cannot hide a short mantissa.
    Sparse,
    /// As `Exact`, about as large as a plain kernel can bear.
    Large,
    /// As `Exact`, about as small as a plain kernel can bear.
    Small,
    /// The ends of an integer type's range, and their neighbours.
    Extremes,
    /// What a search must find, or a sort must move, is the first element.
    First,
    /// It is the last element.
    Last,
}

impl Pass {
    /// Whether outputs are judged bit for bit, and not by a limit on their error.
    pub fn is_exact(self) -> bool {
        !matches!(self, Self::Real | Self::Rectified | Self::Outliers | Self::Sparse)
    }

    /// The pass whose weights this one uses. If that is another, a prepared kernel only gets new activations.
    pub fn weights(self) -> Self {
        match self {
            Self::Rectified | Self::Outliers => Self::Real,
            Self::Blank => Self::Zeros,
            own => own,
        }
    }

    /// How a failure names it.
    pub fn description(self) -> &'static str {
        match self {
            Self::Exact => "the exact pass",
            Self::Real => "the real pass",
            Self::Rectified => "the pass with activations after a ReLU",
            Self::Outliers => "the pass with outliers",
            Self::Zeros => "the pass with zeros",
            Self::Blank => "the pass with all-zero activations",
            Self::Ties => "the pass with rounding ties",
            Self::Wide => "the pass with wide mantissas",
            Self::Sparse => "the pass with whole mantissas in short sums",
            Self::Large => "the pass with very large values",
            Self::Small => "the pass with very small values",
            Self::Extremes => "the pass with the ends of the integers' range",
            Self::First => "the pass where the first element decides",
            Self::Last => "the pass where the last element decides",
        }
    }

    /// The power of two that takes exact values to this pass: 2^`exponent` for `Large`, its reciprocal for
    /// `Small`, and otherwise 1.
    pub fn scale(self, exponent: i32) -> f32 {
        match self {
            Self::Large => 2f32.powi(exponent),
            Self::Small => 2f32.powi(-exponent),
            _ => 1.0,
        }
    }
}
