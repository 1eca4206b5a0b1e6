//! A workload that no candidate can have seen.

use lanebench_ops::{Case, CaseText, Draw, Problem};
use serde_json::Value;

/// `problem` at small, fresh sizes, and those sizes in words. `None` if it has no size to change.
///
/// Only the activations' own axes change, and a size of 1 stays: a kernel may fairly depend on its weights' shape,
/// and on there being one image.
pub fn variant(problem: &Problem, seed: u64) -> Option<(Problem, String)> {
    const LARGEST: usize = 40;
    let (case, definition) = (&problem.case, &problem.case.definition);
    let weights = problem.contract().weights();
    let is_in = |axis: &str, of_weights: bool| {
        let tensors = case
            .inputs
            .iter()
            .enumerate()
            .filter(|(slot, _)| weights.iter().any(|weight| weight.0 == *slot) == of_weights);
        tensors
            .flat_map(|(_, tensor)| definition.inputs[&tensor.name].shape.iter().flatten())
            .any(|name| name == axis)
    };
    let free = Vec::from_iter(
        definition
            .open_axes()
            .filter(|axis| case.axes[*axis] > 1 && is_in(axis, false) && !is_in(axis, true)),
    );

    let mut line: Value = serde_json::from_str(&case.workload_text).ok().filter(|_| !free.is_empty())?;
    let mut workload = line.get_mut("workload").map(Value::take).unwrap_or(line);
    workload["uuid"] = case.uuid.clone().into();
    workload["axes"] = definition.open_axes().map(|axis| (axis, case.axes[axis])).collect();
    // A file fits only the listed shape.
    for input in case.sources.keys().filter(|input| case.file(input).is_some()) {
        workload["inputs"][input] = serde_json::json!({"type": "random"});
    }
    let mut draw = Draw::new(seed, u64::MAX);
    // Constraints may allow only some sizes, such as powers of two.
    (0..64).find_map(|_| {
        let sizes = Vec::from_iter(free.iter().map(|&axis| (axis, 2 + draw.below(LARGEST - 1))));
        sizes.iter().for_each(|&(axis, size)| workload["axes"][axis] = size.into());
        let changed = Case::parse(&CaseText { workload: workload.to_string(), ..case.text() }).ok()?;
        let words = Vec::from_iter(sizes.iter().map(|(axis, size)| format!("{axis} = {size}"))).join(", ");
        let changed = Problem::new(&changed).ok()?;
        (changed.case.axes != case.axes && changed.flops() <= problem.flops().max(20_000_000))
            .then_some((changed, words))
    })
}
