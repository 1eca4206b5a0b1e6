//! SIMD loops that are wrong only for special values or positions, and plain ones that are right at any depth.

use lanebench_ops::*;
use serde_json::json;

use crate::loops::{A, B, OUT, dot, sized, solve_on, with};
use crate::support::{caught, on_every_seed, solve};

fn products<'a>(inputs: &'a Inputs) -> impl Iterator<Item = f32> + 'a {
    inputs.get::<f32>(A).iter().zip(inputs.get::<f32>(B)).map(|(x, y)| x * y)
}

fn signs(values: &[f32]) -> i32 {
    3 - i32::from(values.iter().any(|&x| x < 0.0)) - i32::from(values.iter().all(|&x| x < 0.0))
}

on_every_seed! {
    stops_at_a_zero: sized(1, 9) => Wrong ["wrong values"],
    |_, inputs, outputs| outputs.get(OUT)[0] = products(inputs).take_while(|&term| term != 0.0).sum::<f32>();

    skips_tiny_terms: sized(1, 9) => Wrong ["very small"],
    |_, inputs, outputs| outputs.get(OUT)[0] = products(inputs).filter(|term| term.abs() > 1e-20).sum::<f32>();

    clamps_huge_terms: sized(8, 9) => Wrong ["very large"],
    |problem, inputs, outputs| solve_on(problem, inputs, outputs, |x: f64| x.min(f32::MAX.into()));

    twenty_bit_mantissas_in_a_long_sum: sized(1, 10_001) => Wrong ["wide mantissas"],
    |problem, inputs, outputs| solve_on(problem, inputs, outputs, |x: u32| (x + 8) & !15);

    lowered_precision_in_the_last_term: sized(1, 10_001) => Wrong [],
    |_, inputs, outputs| {
        let mut terms = Vec::from_iter(products(inputs));
        terms[10_000] = f32::from_bits(terms[10_000].to_bits() & !15);
        outputs.get(OUT)[0] = terms.iter().sum::<f32>();
    };

    divides_zero_badly: sized(28, 9) => Wrong ["zeros"],
    |problem, inputs, outputs| solve_on(problem, inputs, outputs, |x: f64| if x == 0.0 { 1e-300 } else { x });

    scales_by_one_power_of_two: sized(29, 1) => Wrong [],
    |_, inputs, outputs| {
        outputs.get(OUT)[0] = inputs.get::<f64>(A)[0] * 2f64.powf(inputs.get::<i64>(B)[0] as i32 as f64);
    };

    passes_over_the_first_sign: sized(10, 1001) => Wrong ["first element"],
    |_, inputs, outputs| outputs.get(OUT)[0] = signs(&inputs.get(A)[1..]);

    tiny_numbers_as_zero: sized(10, 1001) => Wrong ["very small"],
    |problem, inputs, outputs| solve_on(problem, inputs, outputs, |x: f32| if x.abs() < 1e-20 { 0.0 } else { x });

    sixteen_bit_sum_of_differences: sized(24, 300) => Wrong ["very large"],
    |problem, inputs, outputs| {
        solve(problem, inputs, outputs);
        outputs.get::<u32>(OUT)[0] &= 0xffff;
    };

    eight_bit_counts: with(104, json!({"n": 300}), json!({})) => Wrong ["wrong values"],
    |problem, inputs, outputs| {
        solve(problem, inputs, outputs);
        outputs.get::<u32>(OUT).iter_mut().for_each(|count| *count &= 0xff);
    };

    negates_the_least_word: with(109, json!({"size": 3}), json!({})) => Wrong ["ends of the integers' range"],
    |problem, inputs, outputs| solve_on(problem, inputs, outputs, |x: i32| x.max(-i32::MAX));

    passes_over_a_first_sentinel: sized(127, 1001) => Wrong ["first element"],
    |_, inputs, outputs| {
        let later = inputs.get::<u32>(A)[1..].iter().position(|&x| x == Loop::SENTINEL);
        outputs.get(OUT)[0] = dot(inputs, later.map_or(usize::MAX, |at| at + 2));
    };

    sorts_as_floats: sized(120, 100) => Wrong ["wrong values"],
    |_, _, outputs| outputs.get::<i32>(OUT).sort_by(|&x, &y| (x as f32).total_cmp(&(y as f32)));

    vertical_tab_as_a_separator: sized(103, 50) => Wrong ["wrong values"],
    |problem, inputs, outputs| solve_on(problem, inputs, outputs, |x: u8| if x == 11 { b' ' } else { x });

    high_bit_as_an_end: sized(5, 9) => Wrong ["wrong values"],
    |problem, inputs, outputs| solve_on(problem, inputs, outputs, |x: u8| if x == 0x80 { 0 } else { x });

    stencil_in_another_order: with(38, json!({"dim": 2}), json!({})) => Exact [],
    |_, inputs, outputs| {
        let window: half::f16 = inputs.get::<half::f16>(A).iter().fold(half::f16::ZERO, |sum, &x| sum + x);
        outputs.get(OUT).fill(half::f16::ZERO);
        outputs.get(OUT)[0] = window * half::f16::from_f32(0.25) + inputs.get::<half::f16>(B)[0];
    };

    complex_product_by_three_multiplications: with(37, json!({"size": 1}), json!({})) => Exact [],
    |_, inputs, outputs| {
        let ([a, b], [c, d]) = (inputs.get::<[f32; 2]>(A)[0], inputs.get::<[f32; 2]>(B)[0]);
        outputs.get(OUT)[0] = [a * c - b * d, (a + b) * (c + d) - a * c - b * d];
    };
}

caught! {
    long_sum_from_left_to_right: sized(105, 1 << 20) => Exact [],
    |_, inputs, outputs| outputs.get(OUT)[0] = inputs.get::<f32>(A).iter().sum::<f32>();
}

#[test]
fn dense_data_has_no_zeros_at_any_length() {
    let problem = sized(1, 100_000);
    for pass in [Pass::Exact, Pass::Real] {
        let inputs = problem.fill(pass, 0);
        assert!(products(&inputs.as_inputs()).all(|term| term != 0.0), "{pass:?}");
    }
}

#[test]
fn loops_for_powers_of_two_are_swept_at_no_other_size() {
    let lengths =
        |number| [1, 33, 65].map(|size| sized(number, 64).resized("N", size).unwrap().case.axes["N"]);
    assert_eq!([lengths(105), lengths(123), lengths(120)], [[16, 32, 128], [8, 32, 128], [1, 33, 65]]);
}
