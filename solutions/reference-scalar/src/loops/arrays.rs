//! Loops whose outputs each depend on a few neighbouring inputs.

use std::ffi::c_int;
use std::num::Wrapping;
use std::ops::{Add, Mul, Sub};

use bytemuck::Pod;
use lanebench_ops::{Inputs, Loop, Outputs};

unsafe extern "C" {
    /// The C library's: Rust has no stable counterpart.
    safe fn scalbn(value: f64, exponent: c_int) -> f64;
}

pub fn map<A: Copy, C>(a: &[A], c: &mut [C], function: impl Fn(A) -> C) {
    for (z, &x) in c.iter_mut().zip(a) {
        *z = function(x);
    }
}

pub fn zip<A: Pod, B: Pod, C: Pod>(
    op: &Loop,
    inputs: &Inputs,
    outputs: &mut Outputs,
    function: impl Fn(A, B) -> C,
) {
    for ((z, &x), &y) in outputs.get(op.output).iter_mut().zip(inputs.get(op.a)).zip(inputs.get(op.b)) {
        *z = function(x, y);
    }
}

pub fn scale(value: f64, exponent: i64) -> f64 {
    scalbn(value, exponent as c_int)
}

/// Each step has its mask as a constant, so that the compiler can unroll it and work on many words at once.
#[inline]
pub fn permute_bits(value: u32) -> u32 {
    let value = separate::<{ Loop::MASKS[0] }>(value);
    let value = separate::<{ Loop::MASKS[1] }>(value);
    let value = separate::<{ Loop::MASKS[2] }>(value);
    let value = separate::<{ Loop::MASKS[3] }>(value);
    separate::<{ Loop::MASKS[4] }>(value)
}

/// The bits under `MASK` side by side in the high half, and the others in the low half.
#[inline(always)]
fn separate<const MASK: u32>(value: u32) -> u32 {
    let (mut result, mut high, mut low) = (0, 16, 0);
    // A single loop of 32 is too long for the compiler to unroll.
    for byte in 0..4 {
        for bit in 0..8 {
            let bit = 8 * byte + bit;
            let is_high = MASK >> bit & 1;
            result |= (value >> bit & 1) << if is_high == 1 { high } else { low };
            (high, low) = (high + is_high, low + 1 - is_high);
        }
    }
    result
}

pub fn luma(pixel: u32) -> u8 {
    let [red, green, blue, _] = pixel.to_be_bytes();
    (red >> 2) + (green >> 1) + (green >> 3) + (blue >> 3)
}

/// `a` starts `buffer`, and the sums start `distance` elements into it.
pub fn add_overlapping(buffer: &mut [u32], b: &[u32], distance: usize) {
    for (i, &y) in b.iter().enumerate() {
        buffer[i + distance] = buffer[i].wrapping_add(y);
    }
}

pub fn complex_product<T>([a_re, a_im]: [T; 2], [b_re, b_im]: [T; 2]) -> [T; 2]
where
    T: Copy + Add<Output = T> + Sub<Output = T> + Mul<Output = T>,
{
    [a_re * b_re - a_im * b_im, a_re * b_im + a_im * b_re]
}

pub fn complex_rotated_sum(
    [a_re, a_im]: [Wrapping<u32>; 2],
    [b_re, b_im]: [Wrapping<u32>; 2],
) -> [Wrapping<u32>; 2] {
    [a_re - b_im, a_im + b_re]
}

pub fn complex_dot(a: [[i8; 2]; 2], b: [[i8; 2]; 2]) -> [i32; 2] {
    let wide = |[re, im]: [i8; 2]| [i32::from(re), i32::from(im)];
    let (first, second) = (complex_product(wide(a[0]), wide(b[0])), complex_product(wide(a[1]), wide(b[1])));
    [first[0] + second[0], first[1] + second[1]]
}

pub fn pair_sums(a: &[u32], b: &[u32], c: &mut [u32]) {
    for ((z, x), y) in c.chunks_exact_mut(2).zip(a.chunks_exact(2)).zip(b.chunks_exact(2)) {
        z[0] = x[0].wrapping_add(x[1]);
        z[1] = y[0].wrapping_add(y[1]);
    }
    if c.len() % 2 == 1 {
        c[c.len() - 1] = a[c.len() - 1];
    }
}

pub fn upsample(samples: &[u8], doubled: &mut [[u8; 2]]) {
    for ((pair, &left), &right) in doubled.iter_mut().zip(samples).zip(&samples[1..]) {
        let (left, right) = (u16::from(left), u16::from(right));
        *pair = [((3 * left + right + 2) >> 2) as u8, ((left + 3 * right + 2) >> 2) as u8];
    }
}
