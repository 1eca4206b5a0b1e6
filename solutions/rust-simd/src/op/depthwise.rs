//! `f32` depthwise convolution, on the stencil driver.

use lanebench_ops::{Activation, Conv, ConvShape, Inputs, Kernel, KernelError, Outputs, Unsupported};

use crate::driver::epilogue::Epilogue;
use crate::driver::stencil::{Fold, Shape, Stencil};
use crate::isa::Target;

/// Whether this driver takes the shape. A single channel is left to dense convolution, which is made for tiny calls.
pub fn suits(shape: &ConvShape) -> bool {
    shape.is_depthwise() && shape.groups > 1
}

/// Binds a convolution that [`suits`] this driver.
pub fn bind(target: &Target, op: &Conv) -> Result<Box<dyn Kernel>, Unsupported> {
    Ok(Box::new(Bound { depthwise: Depthwise::new(target, &op.shape, op.activation)?, op: op.clone() }))
}

/// A planned depthwise convolution. It reads its weights as they are, so there is nothing to prepare.
pub struct Depthwise {
    target: Target,
    stencil: Stencil,
    epilogue: Epilogue,
    /// Elements in one image of the input, and of the output.
    images: [usize; 2],
}

impl Depthwise {
    /// Plans a convolution with as many groups as channels.
    pub fn new(target: &Target, shape: &ConvShape, activation: Activation) -> Result<Self, Unsupported> {
        let ConvShape { groups, rows, cols, .. } = *shape;
        Ok(Self {
            target: *target,
            stencil: Stencil::new(target, Shape { planes: groups, rows, cols, max: false })?,
            epilogue: Epilogue::new(activation),
            images: [groups * rows.input * cols.input, groups * rows.output * cols.output],
        })
    }

    /// The driver.
    pub fn stencil(&self) -> &Stencil {
        &self.stencil
    }

    /// Convolves.
    pub fn run(&mut self, input: &[f32], weights: &[f32], bias: Option<&[f32]>, output: &mut [f32]) {
        let fold = Fold::Sum { weights, bias, bounds: self.epilogue.bounds };
        for (input, output) in input.chunks(self.images[0]).zip(output.chunks_mut(self.images[1])) {
            self.stencil.run(input, fold, output, |planes| {
                if let Some(nonlinear) = self.epilogue.nonlinear {
                    self.target.activate_slice(nonlinear, planes);
                }
            });
        }
    }
}

struct Bound {
    op: Conv,
    depthwise: Depthwise,
}

impl Kernel for Bound {
    fn algorithm(&self) -> String {
        self.depthwise.stencil.to_string()
    }

    fn scratch_bytes(&self) -> Option<usize> {
        Some(self.depthwise.stencil.scratch_bytes())
    }

    fn run(&mut self, inputs: &Inputs, outputs: &mut Outputs) -> Result<(), KernelError> {
        let Conv { input, weight, bias, output, .. } = self.op;
        self.depthwise.run(
            inputs.get(input),
            inputs.get(weight),
            bias.map(|bias| inputs.get(bias)),
            outputs.get(output),
        );
        Ok(())
    }
}
