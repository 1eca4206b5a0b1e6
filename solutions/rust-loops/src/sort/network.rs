//! A sorting network for up to 64 keys, held in NEON registers.
//!
//! Key `i` of the result ends in lane `i / R` of register `i % R`, so nearly every comparison is between whole
//! registers, and one transposition finishes. SVE's minimum and maximum overwrite an operand, which makes each
//! such comparison three instructions to NEON's two, so `rust-sve` uses this too.

use std::arch::aarch64::*;

/// The most keys that [`sort`] takes.
pub const MOST: usize = 64;

/// The maximum with a window of this keeps the keys, and turns what follows them into the largest key.
static FLOOR: [[i32; MOST]; 2] = [[i32::MIN; MOST], [i32::MAX; MOST]];

/// Orders each listed pair of registers, lane by lane.
macro_rules! exchange {
    ($keys:expr; $($low:literal $high:literal),+) => {$(
        ($keys[$low], $keys[$high]) = (vminq_s32($keys[$low], $keys[$high]), vmaxq_s32($keys[$low], $keys[$high]));
    )+};
}

/// Sorts `count` keys.
///
/// # Safety
/// `count` must be at most [`MOST`], and both pointers valid for [`MOST`] keys, all of which it may overwrite in `to`.
#[target_feature(enable = "neon")]
pub unsafe fn sort(from: *const i32, count: usize, to: *mut i32) {
    // SAFETY: each network has room for `count`, and the caller vouches for the pointers.
    unsafe {
        match count {
            ..=16 => network::<4>(from, count, to),
            17..=32 => network::<8>(from, count, to),
            _ => network::<16>(from, count, to),
        }
    }
}

#[target_feature(enable = "neon")]
unsafe fn network<const R: usize>(from: *const i32, count: usize, to: *mut i32) {
    let floor = FLOOR.as_flattened()[MOST - count..].as_ptr();
    // SAFETY: the caller vouches for `4 * R` keys, and the window of the floor has as many.
    let mut keys: [int32x4_t; R] = std::array::from_fn(|r| unsafe {
        vmaxq_s32(vld1q_s32(from.add(4 * r)), vld1q_s32(floor.add(4 * r)))
    });
    sort_lanes(&mut keys);

    // A bitonic merge starts by comparing one run with the other reversed: first lanes in pairs, then all four.
    for r in 0..R / 2 {
        let (low, high) = crossed(keys[r], vrev64q_s32(keys[R - 1 - r]));
        (keys[r], keys[R - 1 - r]) = (low, high);
    }
    clean_lanes(&mut keys);
    for r in 0..R / 2 {
        let swapped = vrev64q_s32(keys[R - 1 - r]);
        let (even, odd) = crossed(keys[r], vextq_s32::<2>(swapped, swapped));
        let (low, high) = (vminq_s32(even, odd), vmaxq_s32(even, odd));
        (keys[r], keys[R - 1 - r]) = (vzip1q_s32(low, high), vzip2q_s32(low, high));
    }
    clean_lanes(&mut keys);

    for (block, &[a, b, c, d]) in keys.as_chunks().0.iter().enumerate() {
        let (first, second) = ((vzip1q_s32(a, c), vzip1q_s32(b, d)), (vzip2q_s32(a, c), vzip2q_s32(b, d)));
        for (half, (x, y)) in [first, second].into_iter().enumerate() {
            // SAFETY: these are among the `4 * R` keys that the caller vouches for.
            unsafe {
                vst1q_s32(to.add(2 * half * R + 4 * block), vzip1q_s32(x, y));
                vst1q_s32(to.add((2 * half + 1) * R + 4 * block), vzip2q_s32(x, y));
            }
        }
    }
}

/// The lesser and the greater key of each even lane side by side, and those of each odd lane.
#[inline]
#[target_feature(enable = "neon")]
fn crossed(x: int32x4_t, y: int32x4_t) -> (int32x4_t, int32x4_t) {
    let (low, high) = (vminq_s32(x, y), vmaxq_s32(x, y));
    (vtrn1q_s32(low, high), vtrn2q_s32(low, high))
}

/// Batcher's odd-even merge sort, down each lane.
#[inline(always)]
#[rustfmt::skip]
fn sort_lanes<const R: usize>(keys: &mut [int32x4_t; R]) {
    // SAFETY: every aarch64 CPU has NEON.
    unsafe {
        for keys in keys.as_chunks_mut::<4>().0 {
            exchange!(keys; 0 1, 2 3, 0 2, 1 3, 1 2);
        }
        for keys in keys.as_chunks_mut::<8>().0 {
            exchange!(keys; 0 4, 2 6, 2 4, 1 5, 3 7, 3 5, 1 2, 3 4, 5 6);
        }
        for keys in keys.as_chunks_mut::<16>().0 {
            exchange!(keys; 0 8, 4 12, 4 8, 2 10, 6 14, 6 10, 2 4, 6 8, 10 12, 1 9, 5 13, 5 9, 3 11,
                7 15, 7 11, 3 5, 7 9, 11 13, 1 2, 3 4, 5 6, 7 8, 9 10, 11 12, 13 14);
        }
    }
}

/// Sorts each lane, which is bitonic.
#[inline(always)]
#[rustfmt::skip]
fn clean_lanes<const R: usize>(keys: &mut [int32x4_t; R]) {
    // SAFETY: every aarch64 CPU has NEON.
    unsafe {
        for keys in keys.as_chunks_mut::<16>().0 {
            exchange!(keys; 0 8, 1 9, 2 10, 3 11, 4 12, 5 13, 6 14, 7 15);
        }
        for keys in keys.as_chunks_mut::<8>().0 {
            exchange!(keys; 0 4, 1 5, 2 6, 3 7);
        }
        for keys in keys.as_chunks_mut::<4>().0 {
            exchange!(keys; 0 2, 1 3, 0 1, 2 3);
        }
    }
}
