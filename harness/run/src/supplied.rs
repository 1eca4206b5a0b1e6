//! Inputs that a workload takes from `.npy` files. They are checked in a pass of their own, and timed.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use half::{bf16, f16};
use lanebench_ops::{Dtype, Pass, Problem, Slot, Tensor, TensorSpec, Tensors};
use npyz::{NpyFile, Order};

/// Reads every file of the workload, and keeps none. The error names the workload, the file and the cause.
pub fn check(problem: &Problem) -> Result<(), String> {
    // A check says why a workload is too large for it.
    if crate::memory::require_of_limit(problem.case.bytes()).is_err() {
        return Ok(());
    }
    let inputs = problem.case.inputs.iter().enumerate();
    inputs
        .filter(|(_, spec)| problem.case.file(&spec.name).is_some())
        .try_for_each(|(slot, spec)| read_input(problem, Slot(slot), &mut Tensor::zeros(spec)))
}

/// The workload's files, and the real pass's values for its other inputs.
pub fn inputs(problem: &Problem, seed: u64) -> Result<Tensors, String> {
    crate::memory::require(problem.case.bytes())
        .map_err(|reason| format!("{}: it {reason}", problem.case.id()))?;
    let (mut inputs, weights) = (problem.fill(Pass::Real, seed), problem.contract().weights());
    let read = |inputs: &mut Tensors, are_weights: bool| {
        let chosen =
            inputs.0.iter_mut().enumerate().filter(|(slot, _)| weights.contains(&Slot(*slot)) == are_weights);
        chosen.into_iter().try_for_each(|(slot, tensor)| read_input(problem, Slot(slot), tensor))
    };
    read(&mut inputs, true)?;
    // Activations may be drawn to suit the weights.
    problem.refill(Pass::Real, seed, 0, &mut inputs);
    read(&mut inputs, false)?;
    Ok(inputs)
}

fn read_input(problem: &Problem, slot: Slot, tensor: &mut Tensor) -> Result<(), String> {
    let spec = &problem.case.inputs[slot.0];
    let Some(path) = problem.case.file(&spec.name) else { return Ok(()) };
    read(&path, spec, tensor).map_err(|cause| {
        format!("{}: the input `{}` in {} {cause}", problem.case.id(), spec.name, path.display())
    })
}

/// Any numeric type, byte order and memory order will do, so long as no value has to be rounded.
fn read(path: &Path, spec: &TensorSpec, tensor: &mut Tensor) -> Result<(), String> {
    let file = File::open(path).map_err(|error| format!("cannot be opened: {error}"))?;
    let file = NpyFile::new(BufReader::new(file))
        .map_err(|error| format!("is not a .npy file ({error}); write it with numpy.save"))?;
    if !file.shape().iter().copied().eq(spec.shape.iter().map(|&size| size as u64)) {
        return Err(format!(
            "has the shape {:?}, but the workload's axes make it {:?}",
            file.shape(),
            spec.shape
        ));
    }
    let (order, found) = (file.order(), file.dtype().descr());
    let values = values(file, spec.dtype).ok_or_else(|| {
        format!("has the type {found}; save it as {}, or a 16-bit float's bits as uint16", spec.dtype)
    })?;
    let mut index = vec![0; spec.shape.len()];
    for value in values {
        let value = value.map_err(|error| format!("ends before element {index:?}: {error}"))?;
        let at = index.iter().zip(&spec.shape).fold(0, |at, (index, size)| at * size + index);
        if !value.is_finite() {
            return Err(format!("has {value} at {index:?}; no answer could be checked against that"));
        }
        if !store(tensor, at, value) {
            return Err(format!(
                "has {value} at {index:?}, which {} cannot hold; round it before saving it",
                spec.dtype
            ));
        }
        for step in 0..index.len() {
            let axis = if order == Order::Fortran { step } else { index.len() - 1 - step };
            index[axis] = (index[axis] + 1) % spec.shape[axis];
            if index[axis] > 0 {
                break;
            }
        }
    }
    Ok(())
}

type Values = Box<dyn Iterator<Item = std::io::Result<f64>>>;

fn values(file: NpyFile<impl Read + 'static>, wanted: Dtype) -> Option<Values> {
    let from_bits: Option<fn(u16) -> f64> = match wanted {
        Dtype::F16 => Some(|bits| f16::from_bits(bits).to_f64()),
        Dtype::Bf16 => Some(|bits| bf16::from_bits(bits).to_f64()),
        _ => None,
    };
    macro_rules! first_of {
        ($file:ident; $($type:ty => $convert:expr,)*) => {{
            $(let $file = match $file.try_data::<$type>() {
                Ok(values) => return Some(Box::new(values.map(move |value| value.map($convert)))),
                Err(file) => file,
            };)*
            drop($file);
            None
        }};
    }
    first_of!(file;
        f32 => f64::from,
        f64 => f64::from,
        f16 => f16::to_f64,
        i8 => f64::from,
        u8 => f64::from,
        u16 => |value| from_bits.map_or(value.into(), |widen| widen(value)),
        i16 => |value| from_bits.map_or(value.into(), |widen| widen(value as u16)),
        i32 => f64::from,
        i64 => |value| value as f64,
    )
}

/// Whether the tensor's type holds `value` exactly.
fn store(tensor: &mut Tensor, at: usize, value: f64) -> bool {
    macro_rules! put {
        ($narrow:expr) => {{
            let narrow = $narrow;
            tensor.get_mut()[at] = narrow;
            f64::from(narrow) == value
        }};
    }
    match tensor.dtype() {
        Dtype::F32 => put!(value as f32),
        Dtype::F16 => put!(f16::from_f64(value)),
        Dtype::Bf16 => put!(bf16::from_f64(value)),
        Dtype::I8 => put!(value as i8),
        Dtype::U8 => put!(value as u8),
        other => unreachable!("no contract that takes files has an input in {other}"),
    }
}
