//! `f32` gemm: dot products of the operands as they lie, or the matrix kernel over a transposed copy of `b`.

use lanebench_ops::{Activation, Conv, Gemm, Inputs, Kernel, KernelError, Outputs, Protocol};

use crate::gemm::{Columns, Product};
use crate::isa::Target;
use crate::kernels::dot::{Dots, GROUP};
use crate::kernels::offset;
use crate::kernels::tile::Operands;
use crate::kernels::transpose::{Planes, Run};
use crate::scratch::Buffer;

/// Binds a product to the cheaper of the two drivers.
pub fn bind(target: &Target, op: &Gemm, protocol: Protocol) -> Box<dyn Kernel> {
    let Gemm { m, n, k, .. } = *op;
    let lanes = target.lanes();
    // In vector operations. Adding up a dot product's lanes costs about three, and so does transposing a vector.
    let dots = m * n * (k.div_ceil(lanes) + 3);
    let transposes = if protocol == Protocol::Oneshot { lanes.max(8) } else { 0 };
    let packed = (m.max(target.tiles.rows) + transposes) * n.div_ceil(lanes) * (k + 2);
    if packed < dots && (m * k.max(n)).max(k * target.panel()) <= u32::MAX as usize {
        Box::new(Packed::new(target, op))
    } else {
        bind_single_pixels(target, &op.as_conv())
    }
}

/// Binds a convolution whose images are single pixels, as in a squeeze-and-excite block.
pub fn bind_single_pixels(target: &Target, op: &Conv) -> Box<dyn Kernel> {
    Box::new(Unpacked { target: *target, op: op.clone() })
}

/// `c[i][j] = dot(a[i], b[j])`, where every row of `a` and `b` has `length` elements.
///
/// # Panics
/// If `c` does not have an element for each pair of rows.
pub fn dot_products(target: &Target, a: &[f32], b: &[f32], length: usize, c: &mut [f32]) {
    let (m, n) = (a.len() / length, b.len() / length);
    assert_eq!(c.len(), m * n, "the result does not fit");
    let (a, b, c) = (a.as_ptr(), b.as_ptr(), c.as_mut_ptr());
    // Rows of `b` that do not fill a group trade places with `a`, if it has enough rows to fill one.
    let spare = if m >= GROUP { n % GROUP } else { 0 };
    let dots = Dots { a, b, c, c_steps: [n, 1], length, count: n - spare, ahead: 0 };
    // SAFETY: between them, the two calls name each row and each result once.
    unsafe {
        sweep_blocks(target, m, dots);
        let (last_rows, c) = (b.add((n - spare) * length), c.add(n - spare));
        sweep_blocks(target, spare, Dots { a: last_rows, b: a, c, c_steps: [1, n], count: m, ..dots });
    }
}

/// Takes `b` a block at a time, and all `rows` of `a` over each block.
unsafe fn sweep_blocks(target: &Target, rows: usize, dots: Dots) {
    let Dots { a, b, c, c_steps: [down, across], length, count, .. } = dots;
    let tiles = rows.div_ceil(target.dots.rows);
    let group_bytes = GROUP * length * size_of::<f32>();
    let groups = match tiles {
        0 => return,
        1 => count,
        // Few tiles: `b` comes from far away, and each of them prefetches a share of the next group.
        2..=4 => 1,
        _ => target.core().l2 / 4 / group_bytes,
    };
    let block = groups.max(1) * GROUP;
    for first in (0..count).step_by(block) {
        let mut row = 0;
        for tile in 0..tiles {
            let height = (rows - row).div_ceil(tiles - tile);
            // SAFETY: these rows and results are among those that the caller vouches for.
            unsafe {
                target.dots.sweeps[height - 1](&Dots {
                    a: a.add(row * length),
                    b: b.add(first * length),
                    c: c.add(row * down + first * across),
                    count: block.min(count - first),
                    ahead: (GROUP + tile % 2 * 2) * length,
                    ..dots
                });
            }
            row += height;
        }
    }
}

struct Unpacked {
    target: Target,
    op: Conv,
}

impl Kernel for Unpacked {
    fn algorithm(&self) -> String {
        "dot products".into()
    }

    fn scratch_bytes(&self) -> Option<usize> {
        Some(0)
    }

    fn run(&mut self, inputs: &Inputs, outputs: &mut Outputs) -> Result<(), KernelError> {
        let Conv { shape, activation, input, weight, bias, output } = self.op;
        let output = outputs.get(output);
        dot_products(&self.target, inputs.get(input), inputs.get(weight), shape.in_channels, output);
        if let Some(bias) = bias {
            for row in output.chunks_mut(shape.out_channels) {
                row.iter_mut().zip(inputs.get::<f32>(bias)).for_each(|(sum, bias)| *sum += bias);
            }
        }
        if activation != Activation::None {
            self.target.activate_slice(activation, output);
        }
        Ok(())
    }
}

/// `b` as panels of `[k][target.panel()]`.
struct Packed {
    target: Target,
    op: Gemm,
    product: Product,
    /// The columns of a whole panel, and of the last.
    columns: [Columns; 2],
    places: [Run<'static>; 1],
    panels: Buffer,
}

impl Packed {
    fn new(target: &Target, op: &Gemm) -> Self {
        let (&Gemm { m, n, k, .. }, panel) = (op, target.panel());
        Self {
            target: *target,
            op: op.clone(),
            product: Product::new(target, (0..m).map(|row| [row * k, row * n]), [[0, 0]], [1, panel]),
            columns: [panel, (n - 1) % panel + 1].map(|count| Columns::new(target, count)),
            places: [Run { start: 0, places: (0..k).map(|at| offset(at * panel)).collect() }],
            panels: Buffer::new(n.next_multiple_of(panel) * k),
        }
    }
}

impl Kernel for Packed {
    fn algorithm(&self) -> String {
        "packed panels".into()
    }

    fn scratch_bytes(&self) -> Option<usize> {
        Some(0)
    }

    fn prepare(&mut self, weights: &Inputs) -> Result<(), KernelError> {
        let (Gemm { n, k, b, .. }, panel) = (&self.op, self.target.panel());
        for (index, rows) in weights.get::<f32>(*b)[..n * k].chunks(panel * k).enumerate() {
            let planes = Planes { runs: &self.places, channels: rows.len() / k, step: *k };
            // SAFETY: the run is one whole row, and its places lie within this panel.
            unsafe {
                (self.target.gather)(planes, rows.as_ptr(), self.panels.start().add(index * panel * k), 64)
            };
        }
        Ok(())
    }

    fn run(&mut self, inputs: &Inputs, outputs: &mut Outputs) -> Result<(), KernelError> {
        let (&Gemm { m, n, k, a, output, .. }, panel) = (&self.op, self.target.panel());
        let (a, c) = (&inputs.get::<f32>(a)[..m * k], &mut outputs.get::<f32>(output)[..m * n]);
        // Between them, the tiles of one panel prefetch the next.
        let prefetch_step = panel * size_of::<f32>() / m.div_ceil(self.target.tiles.rows);
        for first in (0..n).step_by(panel) {
            let b = self.panels.start().wrapping_add(first * k);
            let operands =
                Operands { prefetch_step, ..Operands::new(a.as_ptr(), b, c[first..].as_mut_ptr(), k) };
            operands.prefetch.set(b.wrapping_add(panel * k).cast());
            // SAFETY: the product's rows lie within `a` and `c`, and its columns within this panel.
            unsafe { self.product.run(&self.columns[usize::from(first + panel >= n)], &operands) };
        }
        Ok(())
    }
}
