//! The operators of a language model: products with bf16 and quantised weights, attention, experts and RMS norm.
//!
//! No activation is ever rounded: 8-bit arithmetic is used only where both sides have 8 bits, and an f32 meets
//! a bf16 instruction as three bf16 terms.

mod attention;
mod experts;
pub mod kernels;
pub mod layout;
mod products;
mod projection;
mod tokens;
mod unpacked;
mod view;

use half::bf16;
use lanebench_ops::{
    Attention, Encoding, Inputs, Kernel, KernelError, LatentAttention, Linear, Op, Outputs, Protocol, RmsNorm,
};

use self::attention::{Attender, Cache, join};
use self::experts::BoundExperts;
use self::projection::{Projection, Shape};
use self::view::View;
use crate::isa::Target;
use crate::scratch::Buffer;

/// The kernel for `op`, if it is one of these.
pub(crate) fn bind(target: Target, op: &Op, protocol: Protocol) -> Option<Box<dyn Kernel>> {
    // Weights that serve one call are packed as they are needed, while they are in the cache.
    let is_prepared = protocol == Protocol::Steady;
    Some(match op {
        Op::Linear(op) => {
            let (tokens, weights, depth, columns) = (op.a.encoding, op.b.encoding, op.a.cols, op.b.rows);
            let shape = Shape {
                tokens,
                weights,
                depth,
                columns,
                most_tokens: op.a.rows,
                stride: columns,
                is_prepared,
            };
            let projection = Projection::new(target, shape);
            Box::new(BoundLinear { op: op.clone(), packed: projection.storage(1), projection })
        }
        Op::Attention(op) => {
            Box::new(BoundAttention { op: op.clone(), attender: Attender::new(target, op.shape) })
        }
        Op::LatentAttention(op) => Box::new(BoundLatent::new(target, op, is_prepared)),
        Op::Experts(op) => Box::new(BoundExperts::new(target, op, is_prepared)),
        Op::RmsNorm(op) => Box::new(BoundRmsNorm { op: op.clone(), target }),
        _ => return None,
    })
}

struct BoundLinear {
    op: Linear,
    projection: Projection,
    packed: Buffer,
}

impl Kernel for BoundLinear {
    fn algorithm(&self) -> String {
        self.projection.to_string()
    }

    fn scratch_bytes(&self) -> Option<usize> {
        Some(self.projection.scratch_bytes())
    }

    fn prepare(&mut self, weights: &Inputs) -> Result<(), KernelError> {
        self.projection.prepare(&View::of(&self.op.b, weights), &mut self.packed);
        Ok(())
    }

    fn run(&mut self, inputs: &Inputs, outputs: &mut Outputs) -> Result<(), KernelError> {
        self.projection.take(&View::of(&self.op.a, inputs), self.op.a.rows, &|token| token);
        self.projection.apply(&View::of(&self.op.b, inputs), &self.packed, 0, outputs.get(self.op.output));
        Ok(())
    }
}

struct BoundAttention {
    op: Attention,
    attender: Attender,
}

impl Kernel for BoundAttention {
    fn algorithm(&self) -> String {
        self.attender.to_string()
    }

    fn scratch_bytes(&self) -> Option<usize> {
        Some(self.attender.scratch_bytes())
    }

    fn run(&mut self, inputs: &Inputs, outputs: &mut Outputs) -> Result<(), KernelError> {
        let cache = Cache { keys: [inputs.get(self.op.key), &[]], values: inputs.get(self.op.value) };
        self.attender.run(inputs.get(self.op.query), &cache, outputs.get(self.op.output));
        Ok(())
    }
}

struct BoundLatent {
    op: LatentAttention,
    attender: Attender,
    projection: Projection,
    packed: Buffer,
    queries: Vec<bf16>,
    latents: Vec<f32>,
}

impl BoundLatent {
    fn new(target: Target, op: &LatentAttention, is_prepared: bool) -> Self {
        let shape = Shape {
            tokens: Encoding::F32,
            weights: op.up.encoding,
            depth: op.up.cols,
            columns: op.output_width,
            most_tokens: op.shape.queries,
            stride: op.up.rows,
            is_prepared,
        };
        let (projection, rows) = (Projection::new(target, shape), op.shape.queries * op.shape.heads);
        Self {
            op: op.clone(),
            attender: Attender::new(target, op.shape),
            packed: projection.storage(op.shape.heads),
            projection,
            queries: Vec::with_capacity(rows * op.shape.key_width),
            latents: vec![0.0; rows * op.up.cols],
        }
    }
}

impl Kernel for BoundLatent {
    fn algorithm(&self) -> String {
        format!("{}, then {}", self.attender, self.projection)
    }

    fn scratch_bytes(&self) -> Option<usize> {
        let own = 2 * self.queries.capacity() + 4 * self.latents.len();
        Some(own + self.attender.scratch_bytes() + self.projection.scratch_bytes())
    }

    fn prepare(&mut self, weights: &Inputs) -> Result<(), KernelError> {
        self.projection.prepare(&View::of(&self.op.up, weights), &mut self.packed);
        Ok(())
    }

    fn run(&mut self, inputs: &Inputs, outputs: &mut Outputs) -> Result<(), KernelError> {
        let LatentAttention { shape, query, cache, ref up, output_width, output } = self.op;
        let [query, keys] = [query, cache].map(|parts| parts.map(|slot| inputs.get(slot)));
        join(query, [up.cols, shape.key_width - up.cols], 0..shape.queries * shape.heads, &mut self.queries);
        self.attender.run(&self.queries, &Cache { keys, values: keys[0] }, &mut self.latents);
        let (latents, up, out) =
            (View::floats(&self.latents, up.cols), View::of(up, inputs), outputs.get(output));
        for head in 0..shape.heads {
            self.projection.take(&latents, shape.queries, &|token| token * shape.heads + head);
            self.projection.apply(&up, &self.packed, head, &mut out[head * output_width..]);
        }
        Ok(())
    }
}

struct BoundRmsNorm {
    op: RmsNorm,
    target: Target,
}

impl Kernel for BoundRmsNorm {
    fn algorithm(&self) -> String {
        "two passes over each row".into()
    }

    fn scratch_bytes(&self) -> Option<usize> {
        Some(0)
    }

    fn run(&mut self, inputs: &Inputs, outputs: &mut Outputs) -> Result<(), KernelError> {
        let RmsNorm { width, epsilon, input, weight, output, .. } = self.op;
        for (out, row) in outputs.get(output).chunks_mut(width).zip(inputs.get(input).chunks(width)) {
            // SAFETY: the CPU has the target's features.
            unsafe { (self.target.llm.rms_norm)(out, row, inputs.get(weight), epsilon) };
        }
        Ok(())
    }
}
