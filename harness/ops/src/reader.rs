//! Hands a case's fields to a contract, and notices those that it leaves.

use std::collections::HashSet;

use lanebench_catalog::{Case, Dtype, Scalar, Source, TensorSpec, closest};

use crate::solution::Unsupported;
use crate::tensor::Slot;

/// Reads a case field by field. Whatever is left unread makes the case unsupported, so nothing is ignored.
pub(crate) struct Reader<'a> {
    case: &'a Case,
    /// Every name that the contract asked for, present or not.
    asked: HashSet<&'a str>,
    /// The layout of `bytes` that the contract's own inputs have.
    layout: Option<&'static str>,
}

impl<'a> Reader<'a> {
    pub fn new(case: &'a Case) -> Self {
        Self { case, asked: HashSet::new(), layout: None }
    }

    /// Lets the workload ask for `bytes` inputs in `layout`, which the contract draws anyway.
    pub fn accept_bytes(&mut self, layout: &'static str) {
        self.layout = Some(layout);
    }

    /// Whether the definition says that its output overwrites its first input.
    pub fn is_in_place(&self) -> bool {
        self.case.definition.loop_meta.output_inplace
    }

    /// Refuses the case; `reason` follows the operator's name.
    pub fn refuse<T>(&self, reason: impl std::fmt::Display) -> Result<T, Unsupported> {
        Err(Unsupported(format!("{} {reason}", self.case.definition.op_type)))
    }

    /// The type of an input or output, if the definition has it.
    pub fn dtype(&self, name: &str) -> Option<Dtype> {
        self.case
            .inputs
            .iter()
            .chain(&self.case.outputs)
            .find(|tensor| tensor.name == name)
            .map(|tensor| tensor.dtype)
    }

    /// The type of the first output.
    pub fn output_dtype(&self) -> Option<Dtype> {
        self.case.outputs.first().map(|tensor| tensor.dtype)
    }

    /// Whether the definition has the axis `name`.
    pub fn has_axis(&self, name: &str) -> bool {
        self.case.axes.contains_key(name)
    }

    /// The input `name` with its sizes. Axis names fix the layout, so they must be `axes`.
    pub fn input<const RANK: usize>(
        &mut self,
        name: &'a str,
        dtype: Dtype,
        axes: [&'a str; RANK],
    ) -> Result<(Slot, [usize; RANK]), Unsupported> {
        let case = self.case;
        let Some(slot) = case.inputs.iter().position(|tensor| tensor.name == name) else {
            return self.refuse(format!("needs a tensor input named `{name}`"));
        };
        match case.sources.get(name) {
            Some(&Source::Bytes { layout }) if self.layout != Some(layout) => {
                return self.refuse(format!("cannot draw `{name}` in the layout {layout}"));
            }
            Some(Source::Safetensors { .. }) => {
                return self.refuse(format!(
                    "reads no safetensors: save `{name}` as .npy, and make it a `tensor` input"
                ));
            }
            _ => {}
        }
        let declared = case.definition.inputs[name].shape.as_deref().unwrap_or_default();
        Ok((Slot(slot), self.shape(&case.inputs[slot], declared, dtype, axes)?))
    }

    /// The layout of `bytes` that the workload names for an input. The contract must draw it, or refuse it.
    pub fn layout(&mut self, name: &str) -> Option<&'static str> {
        let Source::Bytes { layout } = self.case.sources.get(name)? else { return None };
        self.layout = Some(layout);
        self.layout
    }

    /// As [`Reader::input`], for an input that a definition may leave out.
    pub fn optional_input<const RANK: usize>(
        &mut self,
        name: &'a str,
        dtype: Dtype,
        axes: [&'a str; RANK],
    ) -> Result<Option<Slot>, Unsupported> {
        self.asked.insert(name);
        self.dtype(name).map(|_| Ok(self.input(name, dtype, axes)?.0)).transpose()
    }

    /// The only output, under any name, with its sizes.
    pub fn output<const RANK: usize>(
        &mut self,
        dtype: Dtype,
        axes: [&'a str; RANK],
    ) -> Result<(Slot, [usize; RANK]), Unsupported> {
        let case = self.case;
        let [output] = case.outputs.as_slice() else {
            return self.refuse(format!("has one output, but the definition has {}", case.outputs.len()));
        };
        let declared = case.definition.outputs[0].shape.as_deref().unwrap_or_default();
        Ok((Slot(0), self.shape(output, declared, dtype, axes)?))
    }

    fn shape<const RANK: usize>(
        &mut self,
        tensor: &'a TensorSpec,
        declared: &[String],
        dtype: Dtype,
        axes: [&'a str; RANK],
    ) -> Result<[usize; RANK], Unsupported> {
        let name = &tensor.name;
        if tensor.dtype != dtype {
            return self.refuse(format!("needs `{name}` in {dtype}, not {}", tensor.dtype));
        }
        if declared != axes {
            return self.refuse(format!(
                "needs `{name}` shaped [{}], not [{}]",
                axes.join(", "),
                declared.join(", ")
            ));
        }
        if tensor.elements() == 0 {
            return self.refuse(format!("needs at least one element in `{name}`"));
        }
        self.asked.insert(name);
        self.asked.extend(axes);
        Ok(std::array::from_fn(|axis| tensor.shape[axis]))
    }

    /// A parameter, whether the definition makes it a scalar input or an axis.
    fn parameter(&mut self, name: &'a str) -> Option<Scalar> {
        self.asked.insert(name);
        let axis = || self.case.axes.get(name).map(|&size| Scalar::Int(size as i64));
        self.case.scalars.get(name).copied().or_else(axis)
    }

    /// A whole parameter from `least` to 2^31.
    pub fn size(&mut self, name: &'a str, least: usize) -> Result<Option<usize>, Unsupported> {
        match self.parameter(name) {
            None => Ok(None),
            Some(Scalar::Int(value)) if (least as i64..1 << 31).contains(&value) => Ok(Some(value as usize)),
            Some(value) => {
                self.refuse(format!("needs `{name}` whole, at least {least} and below 2^31, not {value}"))
            }
        }
    }

    /// A real parameter.
    pub fn real(&mut self, name: &'a str) -> Option<f32> {
        self.parameter(name).map(|value| value.as_f64() as f32)
    }

    pub fn finish(self) -> Result<(), Unsupported> {
        let case = self.case;
        let inputs = case.inputs.iter().map(|tensor| ("input", &tensor.name));
        let scalars = case.scalars.keys().map(|name| ("scalar", name));
        let axes = case.axes.keys().map(|name| ("axis", name));
        let Some((kind, name)) =
            inputs.chain(scalars).chain(axes).find(|(_, name)| !self.asked.contains(name.as_str()))
        else {
            return Ok(());
        };
        let is_absent = |name: &&str| {
            !case.scalars.contains_key(*name) && !self.has_axis(name) && self.dtype(name).is_none()
        };
        let mut absent: Vec<&str> = self.asked.iter().copied().filter(is_absent).collect();
        absent.sort_unstable();
        self.refuse(format!("has no use for the {kind} `{name}`{}", did_you_mean(name, absent)))
    }
}

/// The end of a message about an unknown word: its likely spelling, or nothing.
pub(crate) fn did_you_mean<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    closest(word, known).map(|known| format!("; did you mean `{known}`?")).unwrap_or_default()
}
