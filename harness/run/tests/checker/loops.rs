//! SIMD loops that small positive integers would let through, and loops that work in place.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use lanebench_ops::*;
use lanebench_reference::ReferenceScalar;
use lanebench_run::{Checker, Status, Worker};
use serde_json::{Value, json};

use crate::support::{Suspect, assert_verdict, caught, launcher, problem, solve};

pub const A: Slot = Slot(0);
pub const B: Slot = Slot(1);
pub const OUT: Slot = Slot(0);

pub fn with(number: u32, axes: Value, scalars: Value) -> Problem {
    problem(
        &format!("simd-loop/loop_{number:03}"),
        json!({"uuid": "w", "axes": axes, "scalar_inputs": scalars}),
    )
}

pub fn sized(number: u32, length: usize) -> Problem {
    with(number, json!({"N": length}), json!({}))
}

fn overlapping(distance: usize) -> Problem {
    with(128, json!({"N": 100}), json!({"distance": distance}))
}

/// Solves it on a copy of the inputs in which each `T` of every input is changed.
pub fn solve_on<T: bytemuck::Pod>(
    problem: &Problem,
    inputs: &Inputs,
    outputs: &mut Outputs,
    change: fn(T) -> T,
) {
    let mut copies = Tensors::zeros(&problem.case.inputs);
    for (slot, copy) in copies.0.iter_mut().enumerate() {
        copy.get_mut().iter_mut().zip(inputs.get(Slot(slot))).for_each(|(to, &from)| *to = change(from));
    }
    solve(problem, &copies.as_inputs(), outputs);
}

/// The checksum of string lengths, with another way to fold in each length.
fn string_lengths(inputs: &Inputs, outputs: &mut Outputs, fold: fn(u32, u32) -> u32) {
    let strings = inputs.get::<u8>(A).split_inclusive(|&byte| byte == 0);
    outputs.get(OUT)[0] = strings.fold(0, |checksum, string| fold(checksum, string.len() as u32 - 1));
}

pub fn dot(inputs: &Inputs, count: usize) -> u32 {
    let products = inputs.get::<u32>(A).iter().zip(inputs.get(B)).map(|(x, &y)| x.wrapping_mul(y));
    products.take(count).fold(0, u32::wrapping_add)
}

caught! {
    dropped_last_product: sized(2, 10_001) => Wrong ["exact pass"],
    |_, inputs, outputs| outputs.get(OUT)[0] = dot(inputs, 10_000);

    narrow_products: sized(4, 7) => Wrong ["exact pass"],
    |problem, inputs, outputs| solve_on(problem, inputs, outputs, |x: u64| x & 0xffff_ffff);

    fp16_dot_product: sized(1, 100_000) => Wrong ["real pass", "lowered precision"],
    |problem, inputs, outputs| solve_on(problem, inputs, outputs, |x| half::f16::from_f32(x).to_f32());

    fp32_dot_product: sized(3, 100_000) => Wrong ["real pass", "lowered precision"],
    |problem, inputs, outputs| solve_on(problem, inputs, outputs, |x: f64| f64::from(x as f32));

    lengths_that_never_wrap: sized(6, 100_001) => Wrong ["wrong values"],
    |_, inputs, outputs| string_lengths(inputs, outputs, |checksum, length| (checksum + 1) ^ length << 16);

    count_that_never_carries: sized(5, 600_001) => Wrong ["wrong values"],
    |_, inputs, outputs| string_lengths(inputs, outputs, |checksum, length| {
        (checksum & !0xffff | (checksum + 1) & 0xffff) ^ length << 16
    });

    reads_past_the_last_string: sized(5, 1001) => Wrong ["past the end of `p`"],
    |problem, inputs, outputs| {
        // SAFETY: none; the guard page is what is under test.
        unsafe { inputs.get::<u8>(A).as_ptr_range().end.read_volatile() };
        solve(problem, inputs, outputs);
    };

    signed_string_comparison: sized(34, 1001) => Wrong ["wrong values"],
    |problem, inputs, outputs| solve_on(problem, inputs, outputs, |x: u8| if x & 0x7f == 0 { x } else { x ^ 0x80 });

    control_characters_as_separators: sized(103, 1001) => Wrong ["wrong values"],
    |problem, inputs, outputs| solve_on(problem, inputs, outputs, |x: u8| x.max(b' '));

    signs_are_always_mixed: sized(10, 10_001) => Wrong ["expected 3"], |_, _, outputs| outputs.get(OUT)[0] = 2;

    minus_zero_as_negative: sized(10, 10_001) => Wrong ["wrong values"],
    |problem, inputs, outputs| solve_on(problem, inputs, outputs, |x: f32| 1f32.copysign(x));

    square_root_one_bit_off: sized(27, 1001) => Wrong ["exact pass"],
    |_, inputs, outputs| {
        let roots = inputs.get::<f32>(A).iter().map(|&x| if x == 0.0 { x } else { x * x.sqrt().recip() });
        outputs.get(OUT).copy_from_slice(&Vec::from_iter(roots));
    };

    scale_by_adding_to_the_exponent: sized(29, 1001) => Wrong ["exact pass"],
    |_, inputs, outputs| {
        let scaled = inputs.get::<i64>(A).iter().zip(inputs.get::<i64>(B)).map(|(x, n)| x.wrapping_add(n << 52));
        outputs.get(OUT).copy_from_slice(&Vec::from_iter(scaled));
    };

    permutes_only_low_bits: with(106, json!({"n": 7}), json!({})) => Wrong ["wrong values"],
    |problem, inputs, outputs| solve_on(problem, inputs, outputs, |x: u32| x & 0x7fff_ffff);

    black_pixels: sized(108, 7) => Wrong ["wrong values"], |_, _, outputs| outputs.get(OUT).fill(0u8);

    negates_the_least_byte: with(110, json!({"size": 7}), json!({})) => Wrong ["wrong values"],
    |problem, inputs, outputs| solve_on(problem, inputs, outputs, |x: i8| x.max(-127));

    no_correlation: with(114, json!({"n": 7}), json!({})) => Wrong ["wrong values"],
    |_, _, outputs| outputs.get(OUT).fill(0i16);

    never_stops: sized(127, 10_001) => Wrong ["exact pass"],
    |_, inputs, outputs| outputs.get(OUT)[0] = dot(inputs, usize::MAX);

    stops_before_the_sentinel: sized(127, 10_001) => Wrong ["exact pass"],
    |_, inputs, outputs| {
        outputs.get(OUT)[0] = dot(inputs, inputs.get::<u32>(A).iter().take_while(|&&x| x != Loop::SENTINEL).count());
    };

    adds_in_order: overlapping(3) => Exact [],
    |_, inputs, outputs| {
        let buffer = outputs.get::<u32>(OUT);
        (0..100).for_each(|i| buffer[i + 3] = buffer[i].wrapping_add(inputs.get(B)[i]));
    };

    ignores_the_overlap: overlapping(3) => Wrong ["c[3]", "97 of 100"],
    |_, inputs, outputs| {
        let buffer = outputs.get::<u32>(OUT);
        (0..100).rev().for_each(|i| buffer[i + 3] = buffer[i].wrapping_add(inputs.get(B)[i]));
    };

    scratch_input_may_be_overwritten: sized(105, 16) => Exact [],
    |problem, inputs, outputs| {
        solve(problem, inputs, outputs);
        // SAFETY: the worker maps this input writable, as a C kernel needs, and nothing reads it again.
        unsafe { inputs.get::<f32>(B).as_ptr().cast_mut().write_volatile(1.0) };
    };

    sorts_in_place: sized(120, 1001) => Exact [], |_, _, outputs| outputs.get::<i32>(OUT).sort();

    unsigned_keys: sized(120, 1001) => Wrong ["exact pass"], |_, _, outputs| outputs.get::<u32>(OUT).sort();

    sorts_by_three_bytes: sized(124, 100_000) => Wrong ["exact pass"],
    |_, _, outputs| outputs.get::<i32>(OUT).sort_by_key(|key| key >> 8);

    loses_repeated_keys: sized(121, 1001) => Wrong ["second run"],
    |_, _, outputs| {
        let keys = outputs.get::<i32>(OUT);
        let distinct = Vec::from_iter(std::collections::BTreeSet::from_iter(keys.iter().copied()));
        keys[..distinct.len()].copy_from_slice(&distinct);
    };

    trusts_that_keys_are_sorted: with(120, json!({"N": 1001}), json!({"pattern": 2})) => Wrong ["second run"],
    |_, _, _| {};

    sorts_past_the_end: sized(120, 1001) => Wrong ["past the end of `sorted_data`"],
    |_, _, outputs| {
        outputs.get::<i32>(OUT).sort();
        // SAFETY: none; the guard page is what is under test.
        unsafe { outputs.get::<i32>(OUT).as_mut_ptr_range().end.write_volatile(0) };
    };
}

#[test]
fn every_timed_call_gets_unsorted_keys() {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    const TIMED: usize = 150;
    let suspect = Suspect::new(|problem, inputs, outputs| {
        let keys = outputs.get::<i32>(OUT);
        let calls_of_the_check = 3 + problem.contract().edge_passes().len();
        let call = CALLS.fetch_add(1, Relaxed);
        assert!(inputs.0[0].is_empty() && (call < calls_of_the_check || !keys.is_sorted()));
        assert!(call < calls_of_the_check + TIMED);
        keys.sort();
    });
    let launcher = launcher(concat!(module_path!(), "::every_timed_call_gets_unsorted_keys"), suspect);
    let (problem, mut worker) = (sized(120, 100), Worker::new(&launcher));
    let checker = Checker::new(&problem, &ReferenceScalar, 7);
    let verdict = checker.check(&mut worker, "suspect", Protocol::Steady);
    assert_verdict(&verdict, Status::Exact, &[]);
    worker.time(TIMED as u64).unwrap();
    checker.recheck(&mut worker, &verdict).unwrap();
    assert!(worker.time(1).is_err(), "the batches made too few calls");
}
