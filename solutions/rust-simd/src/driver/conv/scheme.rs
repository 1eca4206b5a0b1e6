//! The Winograd schemes that are exact on small integers: those of at most six points.

use std::fmt;

use crate::kernels::transform::Transform::{self, *};

/// `F(outputs, taps)` along one axis.
#[derive(Debug, PartialEq)]
pub struct Scheme {
    /// Outputs per tile.
    pub outputs: usize,
    /// The most taps that one phase of a filter may have.
    pub taps: usize,
    /// The factor by which the output transform's results are too large.
    pub gain: f32,
    /// The weight that the point 1 has in every output, through which a bias can enter.
    pub weight_of_one: f32,
    /// The input transform.
    pub input: Transform,
    /// The filter transforms, from two taps up.
    pub filters: &'static [Transform],
    /// The output transform.
    pub output: Transform,
}

const SIX_POINTS: Scheme = Scheme {
    outputs: 4,
    taps: 3,
    gain: -6.0,
    weight_of_one: 1.0,
    input: Input6,
    filters: &[Filter6x2, Filter6x3, Filter6x4, Filter6x5],
    output: Output6x4,
};

/// Every scheme.
pub static SCHEMES: [Scheme; 5] = [
    Scheme {
        outputs: 2,
        taps: 3,
        gain: 2.0,
        weight_of_one: 1.0,
        input: Input4,
        filters: &[Filter4x2, Filter4x3],
        output: Output4x2,
    },
    Scheme {
        outputs: 4,
        taps: 2,
        gain: -6.0,
        weight_of_one: 3.0,
        input: Input5,
        filters: &[Filter5x2],
        output: Output5x4,
    },
    SIX_POINTS,
    Scheme { outputs: 3, taps: 4, output: Output6x3, ..SIX_POINTS },
    Scheme { outputs: 2, taps: 5, output: Output6x2, ..SIX_POINTS },
];

impl fmt::Display for Scheme {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "F({},{})", self.outputs, self.taps)
    }
}
