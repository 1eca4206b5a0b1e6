//! The work that a measurement is of.

use std::collections::BTreeMap;

use serde_json::Value;

/// A workload, as far as results know it. What is unknown is empty or `None`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Workload {
    /// `<definition>/<uuid>`.
    pub id: String,
    /// The operator, such as `conv2d`.
    pub op_type: String,
    /// The input's data type, such as `fp32`.
    pub precision: String,
    /// Arithmetic operations of the direct algorithm.
    pub flops: Option<u64>,
    /// Bytes of all inputs and outputs.
    pub bytes: Option<u64>,
    /// How many samples one call handles.
    pub batch_size: Option<u64>,
    /// The axes that the definition fixes, and the scalar inputs.
    pub constants: BTreeMap<String, Value>,
    /// The axes that the workload sets.
    pub variables: BTreeMap<String, Value>,
    /// The tags of the definition, the workload and the session.
    pub tags: Vec<String>,
}

impl Workload {
    /// The value of the tag `name:VALUE`.
    pub fn tag(&self, name: &str) -> Option<&str> {
        self.tags.iter().find_map(|tag| tag.strip_prefix(name)?.strip_prefix(':'))
    }

    /// Equal for the same work. A workload whose size was edited keeps its id, but not this.
    pub fn identity(&self) -> String {
        // CSV forgets which axes were constant, and a spreadsheet may save 14 as 14.0.
        let axes = self.constants.iter().chain(&self.variables).filter(|(_, value)| !value.is_null());
        let axes = BTreeMap::from_iter(axes.map(|(name, value)| (name, plain(value))));
        format!(
            "{:?}",
            (&self.id, &self.op_type, &self.precision, self.flops, self.bytes, self.batch_size, axes)
        )
    }
}

fn plain(value: &Value) -> String {
    match (value.as_f64(), value.as_str()) {
        (Some(number), _) => number.to_string(),
        (_, Some(text)) => text.into(),
        _ => value.to_string(),
    }
}
