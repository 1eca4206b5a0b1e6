//! Loops over text, a byte at a time.

use std::cmp::Ordering;

use lanebench_ops::Loop;

pub fn string_lengths(text: &[u8]) -> u32 {
    let (mut checksum, mut rest) = (0u32, text);
    while let Some(length) = rest.iter().position(|&byte| byte == 0) {
        checksum = checksum.wrapping_add(1) ^ ((length % 65_535) as u32) << 16;
        rest = &rest[length + 1..];
    }
    checksum
}

pub fn string_compare(a: &[u8], b: &[u8]) -> u32 {
    let (mut checksum, mut turn, mut offset, mut step) = (0u32, 0u32, 0, 13);
    while offset < a.len() {
        let stop = a[offset..].iter().zip(&b[offset..]).find(|&(&x, &y)| x != y || x == 0);
        let outcome = match stop.map_or(Ordering::Equal, |(x, y)| x.cmp(y)) {
            Ordering::Equal => 1,
            Ordering::Greater => 2,
            Ordering::Less => 3,
        };
        checksum = checksum.wrapping_add(turn.wrapping_mul(outcome));
        turn += 1;
        offset += step;
        step = 3 + (step + 11) % 43;
    }
    checksum
}

pub fn words(text: &[u8]) -> i32 {
    let (mut count, mut was_letter) = (0i32, false);
    for byte in text {
        let is_letter = Loop::SEPARATORS.iter().all(|separator| byte != separator);
        count = count.wrapping_add(i32::from(is_letter && !was_letter));
        was_letter = is_letter;
    }
    count
}
