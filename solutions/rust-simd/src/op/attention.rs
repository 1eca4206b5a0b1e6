//! Attention, over plain keys and values or over a compressed cache.

use half::bf16;
use lanebench_ops::{
    Attention, AttentionShape, Encoding, Inputs, Kernel, KernelError, LatentAttention, Outputs, Unsupported,
};

use crate::driver::llm::attention::{Attender, Cache, join};
use crate::driver::llm::projection::{Projection, Shape};
use crate::driver::sizes::{check_matrix, check_tensor};
use crate::isa::Target;
use crate::kernels::llm::view::View;
use crate::scratch::Buffer;

pub fn bind(target: &Target, op: &Attention) -> Result<Box<dyn Kernel>, Unsupported> {
    check_sizes(&op.shape)?;
    Ok(Box::new(BoundAttention { op: op.clone(), attender: Attender::new(*target, op.shape) }))
}

pub fn bind_latent(
    target: &Target,
    op: &LatentAttention,
    is_prepared: bool,
) -> Result<Box<dyn Kernel>, Unsupported> {
    check_sizes(&op.shape)?;
    check_matrix(&op.up)?;
    check_tensor(&[op.shape.queries, op.up.rows])?;
    check_tensor(&[op.shape.heads, op.output_width, op.up.cols])?;
    Ok(Box::new(BoundLatent::new(*target, op, is_prepared)))
}

fn check_sizes(shape: &AttentionShape) -> Result<(), Unsupported> {
    for width in [shape.key_width, shape.value_width] {
        check_tensor(&[shape.queries, shape.heads, width])?;
        check_tensor(&[shape.keys, shape.kv_heads, width])?;
    }
    Ok(())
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
        let projection = Projection::new(target, shape);
        let rows = op.shape.queries * op.shape.heads;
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
        let latents = View::floats(&self.latents, up.cols);
        let up = View::of(up, inputs);
        let out = outputs.get(output);
        for head in 0..shape.heads {
            self.projection.pack_tokens(&latents, shape.queries, &|token| token * shape.heads + head);
            self.projection.multiply(&up, &self.packed, head, &mut out[head * output_width..]);
        }
        Ok(())
    }
}
