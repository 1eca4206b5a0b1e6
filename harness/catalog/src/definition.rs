//! A definition: an operator's axes, tensors, constraints and snippet.

use indexmap::IndexMap;

use crate::constraint::{Constraint, ParseError};
use crate::dtype::Dtype;
use crate::error::choose_from;
use crate::json::{Document, Node};
use crate::limits;

/// One definition file. Maps keep the file's order, which is also the order of a kernel's arguments.
#[derive(Clone, Debug)]
pub struct Definition {
    /// The name, unique within the suite.
    pub name: String,
    /// The operator, such as `conv2d`.
    pub op_type: String,
    /// Free text.
    pub description: String,
    /// Free labels.
    pub tags: Vec<String>,
    /// The named sizes.
    pub axes: IndexMap<String, Axis>,
    /// Input tensors and scalars.
    pub inputs: IndexMap<String, Port>,
    /// Outputs.
    pub outputs: IndexMap<String, Port>,
    /// Python that defines `run(<inputs>)`, or nothing. It is code, and runs only on request.
    pub reference: String,
    /// How a SIMD loop takes its arguments.
    pub loop_meta: LoopMeta,
    /// Constraints that need more than sizes, and so are not checked.
    pub unevaluated: Vec<String>,
    /// The path from the suite's root.
    pub path: String,
    /// The file's contents.
    pub text: String,
    pub(crate) constraints: Vec<(String, Constraint)>,
}

/// Who gives an axis its size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    /// The definition.
    Const(usize),
    /// Each workload, or a constraint.
    Var,
}

/// A declared input or output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Port {
    /// Axis names, outermost first; `None` for a scalar.
    pub shape: Option<Vec<String>>,
    /// The element type.
    pub dtype: Dtype,
}

/// A definition's `simd_loop_meta`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LoopMeta {
    /// The output overwrites the first input.
    pub output_inplace: bool,
    /// Zeroed elements after each array.
    pub array_pad: usize,
    /// The name and type of each scratch buffer.
    pub scratch: Vec<(String, Dtype)>,
    /// The axes that are passed as arguments.
    pub axes_order: Vec<String>,
}

impl Definition {
    /// Returns `None`, having recorded why in `document`, unless the definition is sound.
    pub(crate) fn read(document: &Document, path: &str, text: &str) -> Option<Self> {
        let root = document.root(limits::RECORD_BYTES)?.object(&[
            "$schema",
            "name",
            "op_type",
            "description",
            "tags",
            "axes",
            "inputs",
            "outputs",
            "constraints",
            "reference",
            "simd_loop_meta",
        ])?;
        let name = root.required("name", "\"<the file's name>\"").and_then(read_name);
        let op_type = root.required("op_type", "\"conv2d\"").and_then(read_name);
        let axis_nodes = root.required("axes", r#"{"N": {"type": "var"}}"#).and_then(Node::members);
        let axis_names: Option<Vec<&str>> =
            axis_nodes.as_ref().map(|nodes| nodes.keys().map(|k| &**k).collect());
        let axes = axis_nodes.as_ref().and_then(|nodes| read_each(nodes, read_axis));
        let port_nodes =
            |key| root.required(key, r#"{"x": {"shape": ["N"], "dtype": "float32"}}"#)?.members();
        let (input_nodes, output_nodes) = (port_nodes("inputs"), port_nodes("outputs"));
        let [inputs, outputs] = [&input_nodes, &output_nodes]
            .map(|nodes| read_each(nodes.as_ref()?, |node| read_port(node, axis_names.as_deref())));
        for (name, node) in output_nodes.iter().flatten() {
            if input_nodes.as_ref().is_some_and(|inputs| inputs.contains_key(name)) {
                node.fail::<()>("an input has the same name", "rename one of the two");
            }
        }

        let known = axis_names.zip(input_nodes.as_ref()).map(|(axes, inputs)| {
            axes.into_iter().chain(inputs.keys().map(|name| &**name)).map(String::from).collect::<Vec<_>>()
        });
        let (mut constraints, mut unevaluated) = (Vec::new(), Vec::new());
        root.optional("constraints").and_then(|list| {
            list.list(|node| {
                let text = node.string()?;
                match Constraint::parse(&text) {
                    Ok(constraint) => {
                        check_target(&node, &constraint, known.as_deref());
                        constraints.push((text, constraint));
                    }
                    Err(ParseError::NotEvaluable) => unevaluated.push(text),
                    Err(ParseError::Malformed(cause)) => node.reject(format!(
                        "{cause}; write `axis == expression` with whole numbers, names, + - * / // % and parentheses"
                    ))?,
                }
                Some(())
            })
        });

        let reference = root.text("reference");
        let loop_meta = root.optional("simd_loop_meta").and_then(read_loop_meta).unwrap_or_default();
        let (description, tags) = (root.text("description"), root.strings("tags"));
        let definition = Self {
            name: name?,
            op_type: op_type?,
            description,
            tags,
            axes: axes?,
            inputs: inputs?,
            outputs: outputs?,
            reference,
            loop_meta,
            unevaluated,
            path: path.into(),
            text: text.into(),
            constraints,
        };
        (document.error_count() == 0).then_some(definition)
    }

    /// The variable axes that no constraint derives: each workload gives these.
    pub fn open_axes(&self) -> impl Iterator<Item = &str> {
        let derived = |axis: &str| self.constraints.iter().any(|(_, rule)| rule.target() == Some(axis));
        let used = |axis: &str| {
            self.is_in_a_shape(axis)
                || self.constraints.iter().any(|(_, rule)| rule.names().any(|n| n == axis))
        };
        let variable =
            self.axes.iter().filter(|(_, axis)| **axis == Axis::Var).map(|(name, _)| name.as_str());
        variable.filter(move |axis| used(axis) && !derived(axis))
    }

    /// Whether `axis` sizes an input or an output.
    pub fn is_in_a_shape(&self, axis: &str) -> bool {
        let ports = self.inputs.values().chain(self.outputs.values());
        ports.flat_map(|port| port.shape.iter().flatten()).any(|name| name == axis)
    }

    /// The declared scalar inputs: each workload gives these too.
    pub fn scalar_inputs(&self) -> impl Iterator<Item = (&str, Dtype)> {
        self.inputs
            .iter()
            .filter(|(_, port)| port.shape.is_none())
            .map(|(name, port)| (name.as_str(), port.dtype))
    }
}

/// Reads every member, so that each bad one is reported.
fn read_each<T>(
    nodes: &IndexMap<String, Node>,
    read: impl Fn(&Node) -> Option<T>,
) -> Option<IndexMap<String, T>> {
    let results: Vec<_> = nodes.iter().map(|(name, node)| Some((name.clone(), read(node)?))).collect();
    results.into_iter().collect()
}

/// `/` would make the id `<definition>/<uuid>` ambiguous.
fn read_name(node: &Node) -> Option<String> {
    let name = node.string()?;
    if name.is_empty() || name.contains(|c: char| c == '/' || c.is_control()) {
        return node.reject("write a name that is not empty, without `/` or control characters");
    }
    Some(name)
}

fn read_axis(node: &Node) -> Option<Axis> {
    let axis = node.object(&["type", "value", "description", "parent"])?;
    match (axis.required("type", "\"var\" or \"const\"")?.choice(&["const", "var"])?, axis.optional("value"))
    {
        ("const", _) => axis.required("value", "1")?.size(0).map(Axis::Const),
        (_, Some(value)) => value.reject("a `var` axis has no value: remove it, or set \"type\": \"const\""),
        (_, None) => Some(Axis::Var),
    }
}

fn read_port(node: &Node, axes: Option<&[&str]>) -> Option<Port> {
    let port = node.object(&["shape", "dtype", "description"])?;
    let dtype = port.required("dtype", "\"float32\"").and_then(Dtype::read);
    let shape = port.required("shape", "[\"N\"], or null for a scalar")?;
    let read_axis_name = |item: Node| {
        let name: String = item.parse("an axis name; a fixed size is a `const` axis")?;
        match axes {
            Some(axes) if !axes.contains(&name.as_str()) => item
                .reject(format!("declare it under `axes`, or {}", choose_from(&name, axes.iter().copied()))),
            _ => Some(name),
        }
    };
    let shape = if shape.is_null() { None } else { Some(shape.list(read_axis_name)?) };
    Some(Port { shape, dtype: dtype? })
}

/// A misspelt target would bind a new name, and leave the real axis unchecked.
fn check_target(node: &Node, constraint: &Constraint, known: Option<&[String]>) {
    if let (Some(target), Some(known)) = (constraint.target(), known)
        && !known.iter().any(|name| name == target)
    {
        let choices = choose_from(target, known.iter().map(String::as_str));
        node.fail::<()>(
            format!("`{target}` is not declared"),
            format!("declare it under `axes`, or {choices}"),
        );
    }
}

fn read_loop_meta(node: &Node) -> Option<LoopMeta> {
    let meta = node.object(&["output_inplace", "array_pad", "scratch", "axes_order"])?;
    let read_scratch = |item: Node| {
        let buffer = item.object(&["name", "dtype"])?;
        let name = buffer.required("name", "\"temp\"").and_then(Node::string);
        name.zip(buffer.required("dtype", "\"int32\"").and_then(Dtype::read))
    };
    Some(LoopMeta {
        output_inplace: meta
            .optional("output_inplace")
            .and_then(|node| node.parse("true or false"))
            .unwrap_or(false),
        array_pad: meta.optional("array_pad").and_then(|node| node.size(0)).unwrap_or(0),
        scratch: meta.optional("scratch").and_then(|node| node.list(read_scratch)).unwrap_or_default(),
        axes_order: meta.strings("axes_order"),
    })
}
