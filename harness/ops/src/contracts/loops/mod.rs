//! The SIMD loops: one or two arrays in, and one array or number out.

mod floats;
mod integers;
mod signatures;
mod sums;
mod text;

use lanebench_catalog::Dtype;

pub use self::signatures::LoopKind;
use self::signatures::{Port, Signature};
use crate::contract::{Contract, Pass};
use crate::draw::Draw;
use crate::in_place::InPlace;
use crate::reader::Reader;
use crate::solution::Unsupported;
use crate::tensor::{Slot, Tensors};

/// One loop with its sizes.
#[derive(Clone, Debug, PartialEq)]
pub struct Loop {
    /// What it computes.
    pub kind: LoopKind,
    /// The first input.
    pub a: Slot,
    /// The second input, or `a` again if there is only one.
    pub b: Slot,
    /// The result.
    pub output: Slot,
    /// The first axis of `a`.
    pub rows: usize,
    /// The second axis of `a`, or 1.
    pub cols: usize,
    /// Elements in the result.
    pub outputs: usize,
    /// For the `u32` sum, how many elements after `a` the output starts; 0 if the two lie apart.
    pub distance: usize,
    /// For the autocorrelation, the bits that each product loses: `scale`.
    pub shift: u32,
    /// Which of its kinds of input a sort or [`LoopKind::Signs`] gets.
    pattern: usize,
    /// If upstream's kernel takes only powers of two, the least of them.
    least_power_of_two: Option<usize>,
    data: Data,
}

/// The families of input, each of which has its own module.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Data {
    Text,
    Integers,
    FloatSums,
    Floats,
}

impl Data {
    fn of(kind: LoopKind, dtype: Dtype) -> Self {
        use LoopKind::*;
        match kind {
            StringLengths { .. } | StringCompare | Words => Self::Text,
            _ if !dtype.is_float() => Self::Integers,
            Signs | SquareRoot | Divide | Scale | Add(_) | Stencil => Self::Floats,
            _ => Self::FloatSums,
        }
    }
}

impl Loop {
    /// The value after which [`LoopKind::DotUntil`] stops.
    pub const SENTINEL: u32 = 512;
    /// Each step of [`LoopKind::PermuteBits`] gathers the bits under a mask into the high half.
    pub const MASKS: [u32; 5] = [0xaaaa_aaaa, 0xaaaa_aaaa, 0x3333_3333, 0x3c3c_3c3c, 0x3fc0_3fc0];
    /// The bytes between words.
    pub const SEPARATORS: [u8; 4] = *b"\t\n\r ";

    /// `None` if no loop has the number in `op_type`.
    pub(crate) fn read(op_type: &str, reader: &mut Reader) -> Option<Result<Self, Unsupported>> {
        signatures::of(op_type).map(|signature| Self::read_as(&signature, reader))
    }

    fn read_as(signature: &Signature, reader: &mut Reader) -> Result<Self, Unsupported> {
        use LoopKind::*;
        let kind = signature.kind;
        match kind {
            StringLengths { .. } | StringCompare => reader.accept_bytes("cstrings"),
            Words => reader.accept_bytes("raw"),
            _ => {}
        }
        let (a, [rows, cols]) = read_input(reader, signature.a)?;
        let b = signature.b.map_or(Ok(a), |b| read_input(reader, b).map(|(slot, _)| slot))?;
        let (output, outputs) = read_output(reader, signature.output)?;
        let mut op = Self {
            kind,
            a,
            b,
            output,
            rows,
            cols,
            outputs,
            distance: 0,
            shift: 0,
            pattern: 0,
            least_power_of_two: signature.least_power_of_two,
            data: Data::of(kind, signature.a.1.0),
        };
        match kind {
            Add(Dtype::U32) => op.distance = reader.size("distance", 0)?.unwrap_or(0),
            Autocorrelation => op.shift = reader.size("scale", 0)?.unwrap_or(0) as u32,
            Sort | Signs => op.pattern = reader.size("pattern", 0)?.unwrap_or(0),
            _ => {}
        }
        let need = match kind {
            ComplexProduct(_) | ComplexRotatedSum | ComplexDot if cols != 2 => "`cdim` equal to 2",
            ComplexDot if outputs != rows => "`size2` equal to 2 * `size`",
            Upsample if outputs != 2 * (rows - 1) => "`out_len` equal to 2 * (`n` - 1)",
            Histogram(Dtype::U8) if outputs != 256 => "`histogram_size` equal to 256",
            Autocorrelation if outputs > rows => "`lags` no greater than `n`",
            Autocorrelation if op.shift > 8 => "`scale` from 0 to 8",
            _ if op.distance > rows => "`distance` no greater than `N`",
            _ if op.pattern > 3 => "`pattern` from 0 to 3",
            Sort if !reader.is_in_place() => "`output_inplace` set in `simd_loop_meta`",
            _ if kind != Sort && reader.is_in_place() => "`output_inplace` unset in `simd_loop_meta`",
            _ => return Ok(op),
        };
        reader.refuse(format!("needs {need}"))
    }

    /// Elements in `a`.
    pub fn elements(&self) -> usize {
        self.rows * self.cols
    }

    /// For a loop over floats, the terms of each sum. It is at least 1.
    pub fn depth(&self) -> usize {
        use LoopKind::*;
        match self.kind {
            Dot(_) | Sum(_) | ColumnProducts(_) => self.rows,
            ComplexProduct(_) | MatrixProduct(_) | RowProducts(_) => self.cols,
            StridedDot => (self.rows / 5).max(1),
            Stencil => 5,
            _ => 1,
        }
    }
}

/// Plants zeros in the rows of one input. A vector is one row, and half of a float's zeros are negative.
fn plant_zeros(op: &Loop, slot: Slot, draw: &mut Draw, inputs: &mut Tensors) {
    fn in_rows<T: Copy>(values: &mut [T], row_length: usize, zeros: [T; 2], draw: &mut Draw) {
        values
            .chunks_mut(row_length)
            .enumerate()
            .for_each(|(index, row)| draw.plant_zeros(index, row, zeros));
    }
    let row_length = match op.kind {
        LoopKind::MatrixProduct(_) if slot == op.b => op.outputs / op.rows,
        LoopKind::RowProducts(_) | LoopKind::ColumnProducts(_) if slot == op.b => usize::MAX,
        _ if op.cols == 1 => usize::MAX,
        _ => op.cols,
    };
    let tensor = &mut inputs.0[slot.0];
    let is_float = tensor.dtype().is_float();
    match tensor.dtype().bytes() {
        1 => in_rows(tensor.get_mut(), row_length, [0u8; 2], draw),
        2 => in_rows(tensor.get_mut(), row_length, [0, u16::from(is_float) << 15], draw),
        4 => in_rows(tensor.get_mut(), row_length, [0, u32::from(is_float) << 31], draw),
        _ => in_rows(tensor.get_mut(), row_length, [0, u64::from(is_float) << 63], draw),
    }
}

/// The trace format declares some unsigned data as signed; the bits are the same.
fn as_declared(dtype: Dtype, declared: Option<Dtype>) -> Dtype {
    use Dtype::*;
    match (dtype, declared) {
        (U8, Some(signed @ I8)) | (U32, Some(signed @ I32)) | (U64, Some(signed @ I64)) => signed,
        _ => dtype,
    }
}

fn read_input(
    reader: &mut Reader,
    (name, (dtype, axes)): (&'static str, Port),
) -> Result<(Slot, [usize; 2]), Unsupported> {
    let dtype = as_declared(dtype, reader.dtype(name));
    match *axes {
        [rows, cols] => reader.input(name, dtype, [rows, cols]),
        _ => reader.input(name, dtype, [axes[0]]).map(|(slot, [length])| (slot, [length, 1])),
    }
}

fn read_output(reader: &mut Reader, (dtype, axes): Port) -> Result<(Slot, usize), Unsupported> {
    let dtype = as_declared(dtype, reader.output_dtype());
    match *axes {
        [rows, cols] => reader.output(dtype, [rows, cols]).map(|(slot, [rows, cols])| (slot, rows * cols)),
        [length] => reader.output(dtype, [length]).map(|(slot, [length])| (slot, length)),
        _ => reader.output(dtype, []).map(|(slot, [])| (slot, 1)),
    }
}

impl Contract for Loop {
    /// Many need terminated strings or values within a range.
    fn takes_files(&self) -> bool {
        false
    }

    /// Arithmetic, comparisons and, where there is nothing else, elements moved.
    fn flops(&self) -> u64 {
        use LoopKind::*;
        let (elements, outputs) = (self.elements() as u64, self.outputs as u64);
        match self.kind {
            Sum(_) | Signs | SquareRoot | Divide | Scale | Add(_) | PairSums | ComplexRotatedSum => elements,
            StringLengths { .. } | Histogram(_) | Transpose => elements,
            Dot(_) | RowProducts(_) | ColumnProducts(_) | StringCompare => 2 * elements,
            AbsoluteDifferences | DotUntil | ComplexProduct(_) => 3 * elements,
            EvenDot | ComplexDot | Words => 4 * elements,
            StridedDot => 2 * (elements / 5).max(1),
            Upsample => 4 * outputs,
            Luma => 7 * elements,
            Stencil => 8 * elements,
            PermuteBits => 4 * Self::MASKS.len() as u64 * elements,
            Autocorrelation => (3 * outputs).saturating_mul(2 * elements - outputs + 1) / 2,
            Sort => elements * u64::from(elements.next_power_of_two().ilog2().max(1)),
            MatrixProduct(_) => (2 * outputs).saturating_mul(self.cols as u64),
        }
    }

    fn weights(&self) -> Vec<Slot> {
        Vec::new()
    }

    fn fill_weights(&self, _: Pass, _: &mut Draw, _: &mut Tensors) {}

    fn fill_activations(&self, pass: Pass, draw: &mut Draw, inputs: &mut Tensors) {
        match self.data {
            Data::Text => text::fill(self, pass, draw, inputs),
            Data::Integers => integers::fill(self, pass, draw, inputs),
            Data::FloatSums => sums::fill(self, pass, draw, inputs),
            Data::Floats => floats::fill(self, pass, draw, inputs),
        }
    }

    fn edge_passes(&self) -> Vec<Pass> {
        let passes = match self.data {
            Data::Text => text::EDGES,
            Data::Integers => integers::edges(self),
            Data::FloatSums => sums::EDGES,
            Data::Floats => floats::edges(self),
        };
        passes.to_vec()
    }

    fn usual_size(&self, size: usize) -> usize {
        match self.least_power_of_two {
            None => size,
            // Rounding away from its own length keeps a longer one longer, and a shorter one shorter.
            Some(least) if size > self.rows => size.next_power_of_two().max(least),
            Some(least) => least.max(1 << size.max(1).ilog2()),
        }
    }

    fn in_place(&self) -> Option<InPlace> {
        let lead = self.distance * size_of::<u32>();
        (self.kind == LoopKind::Sort || lead > 0).then_some(InPlace {
            input: self.a,
            output: self.output,
            lead,
        })
    }

    /// The cascade summation may keep its partial sums in `b`.
    fn scratch_inputs(&self) -> Vec<Slot> {
        if self.kind == LoopKind::Sum(Dtype::F32) { vec![self.b] } else { Vec::new() }
    }

    fn has_one_answer(&self) -> bool {
        match self.kind {
            LoopKind::StringLengths { .. } | LoopKind::Stencil => self.rows == 1,
            LoopKind::StringCompare => self.rows <= 14,
            LoopKind::StridedDot => self.rows < 5,
            LoopKind::Histogram(_) => self.outputs == 1,
            _ => false,
        }
    }

    fn reference_is_baseline(&self) -> bool {
        true
    }
}
