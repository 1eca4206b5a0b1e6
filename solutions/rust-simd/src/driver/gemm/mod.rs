//! `f32` matrix products `c[m][n] = a[m][k] * b[n][k]`, in which both operands lie along the sum.
//!
//! | Driver | Reads `b` | For |
//! |---|---|---|
//! | [`dot_products`] | where it lies | few rows of `a`, or weights that serve one call |
//! | [`Blocked`] | packed into panels | many rows, or short sums |

mod blocked;
mod dots;

pub use blocked::Blocked;
pub use dots::dot_products;
use lanebench_ops::Protocol;

use crate::isa::Target;

/// The most terms that one accumulator of a long sum takes before it starts again from zero. Each addition
/// rounds in proportion to the sum so far, so the error of an accumulator grows with the number of its terms.
pub const TERMS: usize = 512;

/// Whether [`Blocked`] takes fewer vector operations than [`dot_products`].
pub(crate) fn is_worth_packing(target: &Target, [m, n, k]: [usize; 3], protocol: Protocol) -> bool {
    /// Operations to add up the lanes of a dot product.
    const REDUCTION: usize = 3;
    /// Operations to start and to store a vector of a tile.
    const TILE_ENDS: usize = 2;
    /// Packing a vector costs about as much as multiplying it by this many rows, or by one for each lane.
    const PACKING_ROWS: usize = 8;

    let lanes = target.lanes();
    let dots = (m * n).saturating_mul(k.div_ceil(lanes) + REDUCTION);
    let packing = if protocol == Protocol::Oneshot { lanes.max(PACKING_ROWS) } else { 0 };
    let rows = m.max(target.tiles.rows) + packing;
    rows.saturating_mul(n.div_ceil(lanes) * (k + TILE_ENDS)) < dots
}
