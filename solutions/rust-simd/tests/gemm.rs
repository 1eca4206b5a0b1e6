//! Both `f32` matrix drivers against plain loops, with blocks in every dimension.

mod support;
#[cfg(target_arch = "x86_64")]
#[path = "variant/wide.rs"]
mod wide;

use lanebench_ops::Draw;
use lanebench_simd::cpu::Core;
use lanebench_simd::driver::gemm::{Blocked, dot_products};
use lanebench_simd::isa::Target;
// The variant finds these where it would inside the crate.
#[cfg(target_arch = "x86_64")]
use lanebench_simd::{isa, kernels};
use support::{guarded, targets, with_guards};

fn check(target: &Target, sizes @ [m, n, k]: [usize; 3], draw: &mut Draw) {
    let at_end = draw.below(2) == 0;
    let [a, b] = [m, n].map(|rows| guarded(&Vec::from_iter((0..rows * k).map(|_| draw.integer(8))), at_end));
    let dot = |row: &[f32], column: &[f32]| row.iter().zip(column).map(|(x, y)| x * y).sum::<f32>();
    let expected =
        Vec::from_iter(a.chunks(k).flat_map(|row| b.chunks(k).map(move |column| dot(row, column))));

    let mut c = guarded(&vec![f32::NAN; m * n], at_end);
    dot_products(target, &a, &b, k, &mut c);
    assert!(c == expected, "{}: dot products of {sizes:?}", target.name);

    c.fill(f32::NAN);
    let mut blocked = with_guards(at_end, || Blocked::new(target, sizes)).unwrap();
    blocked.pack(&b);
    blocked.run(&a, &mut c);
    assert!(c == expected, "{}: packed panels of {sizes:?}", target.name);
}

#[test]
fn random_shapes_are_exact_with_caches_of_any_size() {
    for target in targets() {
        for seed in 0..24 {
            let mut draw = Draw::new(seed, 0);
            let l1 = 256 << draw.below(8);
            let target = target.with_core(Core { l1, l2: 8 * l1, ..*target.core() });
            let sizes = [20, 150, 90].map(|limit| 1 + draw.below(limit));
            check(&target, sizes, &mut draw);
        }
    }
}

#[test]
fn long_sums_are_exact() {
    for target in targets() {
        let k = 1030 * target.lanes() + 3;
        for [m, n] in [[1, 51], [50, 2], [5, 7]] {
            check(&target, [m, n, k], &mut Draw::new(1, 0));
        }
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_documented_variant_compiles_and_is_exact() {
    assert!(include_str!("../../../docs/kernels.md").contains(include_str!("variant/wide.rs")));
    // SAFETY: it differs from AVX2's table only in the size of its tiles.
    static WIDE: isa::Trusted = unsafe { isa::Trusted::new(wide::ISA) };
    let target = WIDE.target().unwrap();
    assert_eq!(target.panel(), 24);
    check(&target, [9, 50, 33], &mut Draw::new(2, 0));
}
