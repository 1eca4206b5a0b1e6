//! Matrix products with bf16 or quantised weights.

use lanebench_ops::{Inputs, Kernel, KernelError, Linear, Outputs, Unsupported};

use crate::driver::llm::projection::{Projection, Shape};
use crate::driver::sizes::{check_matrix, check_tensor};
use crate::isa::Target;
use crate::kernels::llm::view::View;
use crate::scratch::Buffer;

pub fn bind(target: &Target, op: &Linear, is_prepared: bool) -> Result<Box<dyn Kernel>, Unsupported> {
    check_matrix(&op.a)?;
    check_matrix(&op.b)?;
    check_tensor(&[op.a.rows, op.b.rows])?;
    let shape = Shape {
        tokens: op.a.encoding,
        weights: op.b.encoding,
        depth: op.a.cols,
        columns: op.b.rows,
        most_tokens: op.a.rows,
        stride: op.b.rows,
        is_prepared,
    };
    let projection = Projection::new(*target, shape);
    Ok(Box::new(BoundLinear { op: op.clone(), packed: projection.storage(1), projection }))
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
        self.projection.pack_tokens(&View::of(&self.op.a, inputs), self.op.a.rows, &|token| token);
        self.projection.multiply(&View::of(&self.op.b, inputs), &self.packed, 0, outputs.get(self.op.output));
        Ok(())
    }
}
