//! Reductions.

use std::iter::Sum;
use std::ops::Mul;

use lanebench_ops::Loop;

pub fn dot<T: Copy + Into<Wide>, Wide: Mul<Output = Wide> + Sum>(a: &[T], b: &[T]) -> Wide {
    a.iter().zip(b).map(|(&x, &y)| x.into() * y.into()).sum()
}

pub fn sum<T: Copy + Into<f64>>(a: &[T]) -> f64 {
    a.iter().map(|&x| x.into()).sum()
}

pub fn signs(a: &[f32]) -> i32 {
    let (mut any, mut all) = (false, true);
    for &x in a {
        any |= x < 0.0;
        all &= x < 0.0;
    }
    3 - i32::from(any) - i32::from(all)
}

pub fn absolute_differences(a: &[u8], b: &[u8]) -> u32 {
    a.iter().zip(b).fold(0, |sum, (&x, &y)| sum.wrapping_add(x.abs_diff(y).into()))
}

pub fn strided_dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b.chunks_exact(5)).fold(0.0, |sum, (x, five)| sum - x * five[4])
}

pub fn even_dot(a: &[u32], b: &[u32]) -> u32 {
    let mut sum = 0u32;
    for (&x, &y) in a.iter().zip(b) {
        sum = sum.wrapping_add(x.wrapping_mul(y));
        sum = sum.wrapping_add(sum % 2);
    }
    sum
}

pub fn dot_until(a: &[u32], b: &[u32]) -> u32 {
    let mut sum = 0u32;
    for (&x, &y) in a.iter().zip(b) {
        sum = sum.wrapping_add(x.wrapping_mul(y));
        if x == Loop::SENTINEL {
            break;
        }
    }
    sum
}

pub fn autocorrelation(data: &[i16], shift: u32, results: &mut [i16]) {
    for (lag, result) in results.iter_mut().enumerate() {
        let products = data.iter().zip(&data[lag..]).map(|(&x, &y)| (i32::from(x) * i32::from(y)) >> shift);
        *result = (products.fold(0, i32::wrapping_add) >> 16) as i16;
    }
}

pub fn histogram<T: Copy + Into<u32>>(values: &[T], counts: &mut [u32]) {
    counts.fill(0);
    for &value in values {
        counts[value.into() as usize] += 1;
    }
}
