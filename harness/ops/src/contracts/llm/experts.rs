//! `moe`: a mixture of gated feed-forward experts.

use half::bf16;
use lanebench_catalog::Dtype::F32;

use super::blocks::BLOCK;
use super::linear::check_formats;
use super::matrix::{ColumnAxes, Encoding, Matrix};
use super::product;
use super::row::{Row, adjacent_power, repeat};
use crate::contract::{Contract, Pass};
use crate::draw::Draw;
use crate::reader::Reader;
use crate::solution::Unsupported;
use crate::tensor::{Slot, Tensors};

/// For each token `x`, the sum of `p * down * (silu(gate * x) * (up * x))` over the `used` experts with the
/// largest logits in `router * x`, where `p` is the softmax of those logits. Nothing is rounded below f32.
#[derive(Clone, Debug, PartialEq)]
pub struct Experts {
    /// The experts that each token goes to.
    pub used: usize,
    /// `[tokens, width]`.
    pub hidden: Matrix,
    /// `[experts, width]`, in f32 or bf16.
    pub router: Matrix,
    /// `[experts * features, width]`.
    pub gate: Matrix,
    /// As `gate`, in the same format.
    pub up: Matrix,
    /// `[experts * width, features]`, in the same format.
    pub down: Matrix,
    /// `[tokens, width]`, f32.
    pub output: Slot,
}

/// From here up, SiLU is the identity in f32. Every exact token has it in its first column.
const SATURATED: f32 = 17.0;

impl Experts {
    /// With more, the exact pass's sums could round.
    const MAX_USED: usize = 512;

    pub(crate) fn read(reader: &mut Reader) -> Result<Self, Unsupported> {
        const WIDTH: ColumnAxes = ["n_embd", "n_embd_half", "n_embd_blk", "n_embd_sub", "n_embd_bytes"];
        const FEATURES: ColumnAxes = ["n_ff", "n_ff_half", "n_ff_blk", "n_ff_sub", "n_ff_bytes"];
        const INWARD: [&str; 3] = ["n_expert", "n_ff", "n_embd"];
        const OUTWARD: [&str; 3] = ["n_expert", "n_embd", "n_ff"];
        let names = ["hidden_states", "hs_q4", "hs_scales", "hs_mins"];
        let hidden = Matrix::read(reader, names, ["n_tokens", "n_embd"], WIDTH)?;
        let names = ["router_weight", "router_q4", "router_scales", "router_mins"];
        let router = Matrix::read(reader, names, ["n_expert", "n_embd"], WIDTH)?;
        let gate = Matrix::read(reader, ["gate_proj", "gate_q4", "gate_scales", "gate_mins"], INWARD, WIDTH)?;
        let up = Matrix::read(reader, ["up_proj", "up_q4", "up_scales", "up_mins"], INWARD, WIDTH)?;
        let down =
            Matrix::read(reader, ["down_proj", "down_q4", "down_scales", "down_mins"], OUTWARD, FEATURES)?;
        let (output, _) = reader.output(F32, ["n_tokens", "n_embd"])?;
        check_formats(reader, &hidden, &gate)?;
        let format = |matrix: &Matrix| std::mem::discriminant(&matrix.encoding);
        let most = router.rows.min(Self::MAX_USED);
        match reader.size("n_expert_used", 1)?.filter(|&used| used <= most) {
            None => reader.refuse(format!("needs `n_expert_used` from 1 to {most}")),
            _ if router.is_q8() || router.is_q4() => {
                reader.refuse("needs `router_weight` in float32 or bfloat16")
            }
            _ if format(&gate) != format(&up) || format(&gate) != format(&down) => {
                reader.refuse("needs its three projections in one format")
            }
            _ if hidden.cols < 4 => reader.refuse("needs `n_embd` at least 4"),
            Some(used) => Ok(Self { used, hidden, router, gate, up, down, output }),
        }
    }

    /// The number of experts.
    pub fn count(&self) -> usize {
        self.router.rows
    }

    /// Values in a token.
    pub fn width(&self) -> usize {
        self.hidden.cols
    }

    /// Values between an expert's two layers.
    pub fn features(&self) -> usize {
        self.down.cols
    }

    /// An exact token is non-zero in only one of its last this many columns, which picks its experts.
    fn classes(&self) -> usize {
        (self.width() / 4).min(64)
    }

    /// For each class, a power of two of experts tie at 0, and all others underflow.
    fn fill_exact_router(&self, draw: &mut Draw, inputs: &mut Tensors) {
        let (count, first_class) = (self.count(), self.width() - self.classes());
        let mut rows = vec![vec![0.0; self.width()]; count];
        let mut order = Vec::from_iter((0..count).rev());
        #[allow(clippy::needless_range_loop, reason = "it walks the columns, not `rows`")]
        for column in first_class..self.width() {
            // The first class keeps the last expert.
            for at in usize::from(column == first_class)..count {
                order.swap(at, at + draw.below(count - at));
            }
            order[1 << self.used.ilog2()..].iter().for_each(|&expert| rows[expert][column] = -256.0);
        }
        for (expert, codes) in rows.into_iter().enumerate() {
            self.router.write(inputs, expert, &Row { codes, ..Row::default() });
        }
    }

    /// Tokens and weights are within ±4 but for [`SATURATED`]. So a gate is from 17 to 84, and the product
    /// with its `up` within ±2,688.
    fn fill_exact_experts(&self, draw: &mut Draw, inputs: &mut Tensors) {
        let (width, features) = (self.width(), self.features());
        self.gate.fill(draw, inputs, false, |draw| {
            let even_column = 2 * draw.below(width.div_ceil(2));
            Row::sparse(&self.gate, draw, &[(0, 1.0), (even_column, 1.0)])
        });
        self.up.fill(draw, inputs, false, |draw| {
            let entries = [(); 2].map(|()| (1 + draw.below(width - 1), draw.integer(1)));
            Row::sparse(&self.up, draw, &entries)
        });
        let terms = ((1 << 23) / (self.used * 2688 * 4)).min(16);
        self.down.fill(draw, inputs, true, |draw| {
            let entries = Vec::from_iter((0..terms).map(|_| (draw.below(features), draw.integer(1))));
            Row::sparse(&self.down, draw, &entries)
        });
    }

    /// Positive in its even columns, which are the only ones that gates read.
    fn exact_token(&self, draw: &mut Draw, class: usize) -> Row {
        let (width, first_class) = (self.width(), self.width() - self.classes());
        let mut row = Row { codes: repeat(width, || draw.integer(4)), ..Row::default() };
        if self.hidden.is_q8() {
            row.codes.iter_mut().for_each(|code| *code = code.signum());
            row.scales = repeat(width / BLOCK, || adjacent_power(draw));
            row.scales[0] = 1.0;
        }
        row.codes.iter_mut().step_by(2).for_each(|code| *code = code.abs());
        row.codes[0] = SATURATED;
        row.codes[first_class..].fill(0.0);
        row.codes[first_class + class] = 1.0;
        row
    }

    /// Logits and gates spread by about 2. But the last column moves all of a token's logits by up to ±128,
    /// and each expert's first gate is as large, so that a careless softmax or SiLU overflows.
    fn fill_real_weights(&self, draw: &mut Draw, inputs: &mut Tensors) {
        const LARGE: f32 = 128.0;
        let magnitude = 6.0 / (self.width() as f32).sqrt();
        self.router.fill(draw, inputs, false, |draw| {
            let mut row = Row::real(&self.router, draw, magnitude, true);
            row.codes[self.width() - 1] = LARGE;
            row
        });
        for (matrix, magnitude) in [(&self.gate, magnitude), (&self.up, 1.0), (&self.down, 1.0 / 16.0)] {
            matrix.fill(draw, inputs, true, |draw| Row::real(matrix, draw, magnitude, true));
        }
        for first in (0..self.gate.rows).step_by(self.features()) {
            self.gate.write(inputs, first, &Row::real(&self.gate, draw, magnitude * LARGE, true));
            self.up.write(inputs, first, &Row::real(&self.up, draw, 1.0 / LARGE, true));
        }
    }

    /// Whether the last expert that `token` goes to leads the next by more than rounding could undo.
    fn is_decided(&self, token: &Row, inputs: &Tensors) -> bool {
        let weights: Vec<f32> = match self.router.encoding {
            Encoding::F32 => inputs.get(self.router.data).to_vec(),
            _ => inputs.get(self.router.data).iter().copied().map(bf16::to_f32).collect(),
        };
        let logit =
            |row: &[f32]| row.iter().enumerate().map(|(i, weight)| weight * token.value(i)).sum::<f32>();
        let mut logits = Vec::from_iter(weights.chunks(self.width()).map(logit));
        logits.sort_by(|one, other| other.total_cmp(one));
        logits.get(self.used).is_none_or(|next| logits[self.used - 1] - next > 1e-2)
    }
}

impl Contract for Experts {
    fn flops(&self) -> u64 {
        let per_column = product([3, self.used, self.features()]).saturating_add(self.count() as u64);
        product([2, self.hidden.rows, self.width()]).saturating_mul(per_column)
    }

    fn weights(&self) -> Vec<Slot> {
        [self.router, self.gate, self.up, self.down].iter().flat_map(Matrix::slots).collect()
    }

    /// The experts that some token goes to.
    fn share_read(&self) -> f64 {
        1.0 - (1.0 - self.used as f64 / self.count() as f64).powf(self.hidden.rows as f64)
    }

    fn fill_weights(&self, pass: Pass, draw: &mut Draw, inputs: &mut Tensors) {
        if pass == Pass::Real {
            return self.fill_real_weights(draw, inputs);
        }
        self.fill_exact_router(draw, inputs);
        self.fill_exact_experts(draw, inputs);
    }

    fn fill_activations(&self, pass: Pass, draw: &mut Draw, inputs: &mut Tensors) {
        for token in 0..self.hidden.rows {
            let real = |draw: &mut Draw| {
                let mut row = Row::real(&self.hidden, draw, 1.0, true);
                if token == 0 {
                    row.codes[self.width() - 1] = if self.hidden.is_q8() { 127.0 } else { 1.0 };
                    row.scales.last_mut().into_iter().for_each(|scale| *scale = 1.0 / 128.0);
                }
                row
            };
            let row = match pass {
                Pass::Exact => {
                    let class = if token == 0 { 0 } else { draw.below(self.classes()) };
                    self.exact_token(draw, class)
                }
                // A user's own router may tie whatever the token.
                Pass::Real => {
                    let decided = (0..64).map(|_| real(draw)).find(|row| self.is_decided(row, inputs));
                    decided.unwrap_or_else(|| real(draw))
                }
            };
            self.hidden.write(inputs, token, &row);
        }
    }
}
