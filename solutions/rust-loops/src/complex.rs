//! Complex arithmetic over interleaved `[real, imaginary]` pairs.

#[inline(always)]
pub fn product_f32([a, b]: [f32; 2], [c, d]: [f32; 2]) -> [f32; 2] {
    [(-b).mul_add(d, a * c), b.mul_add(c, a * d)]
}

#[inline(always)]
pub fn product_u32([a, b]: [u32; 2], [c, d]: [u32; 2]) -> [u32; 2] {
    [a.wrapping_mul(c).wrapping_sub(b.wrapping_mul(d)), a.wrapping_mul(d).wrapping_add(b.wrapping_mul(c))]
}

#[inline(always)]
pub fn rotated_sum([a, b]: [u32; 2], [c, d]: [u32; 2]) -> [u32; 2] {
    [a.wrapping_sub(d), b.wrapping_add(c)]
}

/// Two complex `i8` in each word, which shifts take apart within its lane.
#[inline(always)]
pub fn dot(x: [u8; 4], y: [u8; 4]) -> [i32; 2] {
    let parts = |bytes| [24, 16, 8, 0].map(|shift| i32::from_le_bytes(bytes) << shift >> 24);
    let ([a, b, c, d], [e, f, g, h]) = (parts(x), parts(y));
    [a * e - b * f + c * g - d * h, a * f + b * e + c * h + d * g]
}

#[cfg(target_arch = "aarch64")]
pub mod neon {
    use std::arch::aarch64::*;

    use bytemuck::cast;

    use crate::byte_products::neon::dot_bytes;
    use crate::elementwise::neon::zip_blocks;
    use crate::elementwise::zip;

    /// Multiplying by `i` swaps the parts, and then multiplies them by these.
    const SIGNS: [i32; 4] = [-1, 1, -1, 1];

    /// `re(x) * y + im(x) * i * y`, which deinterleaves nothing.
    #[target_feature(enable = "neon")]
    pub fn product_f32(a: &[[f32; 2]], b: &[[f32; 2]], c: &mut [[f32; 2]]) {
        let vector = |x, y| {
            let rotated = vmulq_f32(vrev64q_f32(y), vcvtq_f32_s32(cast(SIGNS)));
            vfmaq_f32(vmulq_f32(vtrn1q_f32(x, x), y), vtrn2q_f32(x, x), rotated)
        };
        zip_blocks::<8, _, _>([a, b], c, vector, |a, b, c| zip(a, b, c, super::product_f32));
    }

    #[target_feature(enable = "neon")]
    pub fn product_u32(a: &[[u32; 2]], b: &[[u32; 2]], c: &mut [[u32; 2]]) {
        let vector =
            |x, y| vmlaq_s32(vmulq_s32(vtrn1q_s32(x, x), y), vtrn2q_s32(vnegq_s32(x), x), vrev64q_s32(y));
        zip_blocks::<8, _, _>([a, b], c, vector, |a, b, c| zip(a, b, c, super::product_u32));
    }

    #[target_feature(enable = "neon")]
    pub fn rotated_sum(a: &[[u32; 2]], b: &[[u32; 2]], c: &mut [[u32; 2]]) {
        let vector = |x, y| vmlaq_s32(x, vrev64q_s32(y), cast(SIGNS));
        zip_blocks::<8, _, _>([a, b], c, vector, |a, b, c| zip(a, b, c, super::rotated_sum));
    }

    /// As [`super::sve::dot`].
    #[target_feature(enable = "dotprod")]
    pub fn dot(a: &[[u8; 4]], b: &[[u8; 4]], c: &mut [[i32; 2]]) {
        let zero = vdupq_n_u32(0);
        let odd_ones = vreinterpretq_u8_u16(vdupq_n_u16(0x0100));
        let odd_bytes = vreinterpretq_u8_u16(vdupq_n_u16(0xff00));
        let (a, a_rest) = a.as_chunks::<4>();
        let (b, b_rest) = b.as_chunks::<4>();
        let (c, c_rest) = c.as_chunks_mut::<4>();
        for ((z, &x), &y) in c.iter_mut().zip(a).zip(b) {
            let (x, y): (uint8x16_t, uint8x16_t) = (cast(x), cast(y));
            let real = dot_bytes::<true>(dot_bytes::<true>(zero, x, odd_ones), x, veorq_u8(y, odd_bytes));
            let imaginary = dot_bytes::<true>(zero, x, vrev16q_u8(y));
            *z = cast([vzip1q_u32(real, imaginary), vzip2q_u32(real, imaginary)]);
        }
        zip(a_rest, b_rest, c_rest, super::dot);
    }
}

#[cfg(target_arch = "aarch64")]
pub mod sve {
    // A 64-bit lane holds one number, so a predicate never splits a pair.
    zip_vectors!("sve", product_f32([f32; 2], [f32; 2] => [f32; 2], "d", "lsl #3"), [],
        ["movi v2.2d, #0", "fcmla z2.s, p7/m, z0.s, z1.s, #0", "fcmla z2.s, p7/m, z0.s, z1.s, #90"] => "z2");
    zip_vectors!("sve2", product_u32_sve2([u32; 2], [u32; 2] => [u32; 2], "d", "lsl #3"), [],
        ["movi v2.2d, #0", "cmla z2.s, z0.s, z1.s, #0", "cmla z2.s, z0.s, z1.s, #90"] => "z2");
    // Swaps the parts of `b`, and adds them times -1 and 1.
    zip_vectors!("sve", rotated_sum([u32; 2], [u32; 2] => [u32; 2], "d", "lsl #3"), ["mov z16.d, #0x1ffffffff"],
        ["revw z1.d, p7/m, z1.d", "mla z0.s, p7/m, z1.s, z16.s"]);
    zip_vectors!("sve2", rotated_sum_sve2([u32; 2], [u32; 2] => [u32; 2], "d", "lsl #3"), [],
        ["cadd z0.s, z0.s, z1.s, #90"]);

    #[target_feature(enable = "sve")]
    pub fn product_u32(a: &[[u32; 2]], b: &[[u32; 2]], c: &mut [[u32; 2]]) {
        let (a, b) = (&a[..c.len()], &b[..c.len()]);
        // SAFETY: predicates keep every access within the `c.len()` pairs that all three slices have.
        unsafe {
            sweep!(
                c.len(), "s", [a: a.as_ptr() => "lsl #3", b: b.as_ptr() => "lsl #3", c: c.as_mut_ptr() => "lsl #3"],
                step [
                    "ld2w {{z0.s, z1.s}}, p0/z, [{a}, #2 * \\v, mul vl]",
                    "ld2w {{z2.s, z3.s}}, p0/z, [{b}, #2 * \\v, mul vl]",
                    "movprfx z4, z0",
                    "mul z4.s, p0/m, z4.s, z3.s",
                    "mul z0.s, p0/m, z0.s, z2.s",
                    "mls z0.s, p0/m, z1.s, z3.s",
                    "mad z1.s, p0/m, z2.s, z4.s",
                    "st2w {{z0.s, z1.s}}, p0, [{c}, #2 * \\v, mul vl]",
                ],
            );
        }
    }

    /// The steps add the real parts to `z2` and the imaginary ones to `z3`.
    macro_rules! dot {
        ($(#[$doc:meta])* $feature:literal, $name:ident, [$($step:expr),+]) => {
            $(#[$doc])*
            #[target_feature(enable = $feature)]
            pub fn $name(a: &[[u8; 4]], b: &[[u8; 4]], c: &mut [[i32; 2]]) {
                let (a, b) = (&a[..c.len()], &b[..c.len()]);
                // SAFETY: predicates keep every access within the `c.len()` elements that all three slices have.
                unsafe {
                    sweep!(
                        c.len(), "s",
                        [a: a.as_ptr() => "lsl #2", b: b.as_ptr() => "lsl #2", c: c.as_mut_ptr() => "lsl #3"],
                        before ["mov z16.h, #0x0100", "mov z17.h, #0xff00"],
                        step [
                            load!("z0", "s", "a"),
                            load!("z1", "s", "b"),
                            "movi v2.2d, #0",
                            "movi v3.2d, #0",
                            $($step,)+
                            "st2w {{z2.s, z3.s}}, p0, [{c}, #2 * \\v, mul vl]",
                        ],
                    );
                }
            }
        };
    }

    dot!(
        /// Negating -128 would overflow, so it complements the imaginary bytes and adds back `x * 1`.
        "sve", dot,
        [
            "eor z4.d, z1.d, z17.d",
            "revb z1.h, p7/m, z1.h",
            "sdot z2.s, z0.b, z16.b",
            "sdot z2.s, z0.b, z4.b",
            "sdot z3.s, z0.b, z1.b"
        ]
    );
    dot!("sve2", dot_sve2, ["cdot z2.s, z0.b, z1.b, #0", "cdot z3.s, z0.b, z1.b, #90"]);
}
