//! The SVE loop that nearly every kernel here is a body for.

/// Runs `step` over `count` elements of lane `size`: four vectors at a time, then one at a time.
///
/// - A step works on vector `\v` of the four, under `p0`; `p7` is always all true. It may jump to `5f`.
/// - Each pointer moves on by the elements that were done, shifted as given.
/// - `z20` to `z23` start at zero, so `z2\v` is a step's own accumulator. `z0` to `z7`, `z16` to `z19`,
///   `p1` and `p2` are free.
/// - `after` may leave a result in `{n}`, which is the macro's value.
macro_rules! sweep {
    (
        $count:expr, $size:literal, [$($name:ident: $pointer:expr => $shift:literal),+],
        $(before [$($before:expr),+ $(,)?],)?
        step [$($step:expr),+ $(,)?],
        $(after [$($after:expr),+ $(,)?],)?
        $(with [$($operand:tt)+],)?
    ) => {{
        let result: u64;
        std::arch::asm!(
            "ptrue p0.b",
            "ptrue p7.b",
            concat!("cntp {lanes}, p0, p0.", $size),
            "lsl {block}, {lanes}, #2",
            four!("movi v2", ".2d, #0"),
            $($($before,)+)?
            "subs {n}, {n}, {block}",
            "b.lo 3f",
            "2:\n.irp v, 0,1,2,3",
            $($step,)+
            ".endr",
            $(concat!("add {", stringify!($name), "}, {", stringify!($name), "}, {block}, ", $shift),)+
            "subs {n}, {n}, {block}",
            "b.hs 2b",
            "3: adds {n}, {n}, {block}",
            "b.eq 5f",
            concat!("4: whilelo p0.", $size, ", xzr, {n}"),
            ".irp v, 0",
            $($step,)+
            ".endr",
            $(concat!("add {", stringify!($name), "}, {", stringify!($name), "}, {lanes}, ", $shift),)+
            "subs {n}, {n}, {lanes}",
            "b.hi 4b",
            "5:",
            $($($after,)+)?
            $($name = inout(reg) $pointer => _,)+
            $($($operand)+,)?
            n = inout(reg) $count as u64 => result,
            lanes = out(reg) _,
            block = out(reg) _,
            out("p0") _, out("p1") _, out("p2") _, out("p7") _,
            out("v0") _, out("v1") _, out("v2") _, out("v3") _,
            out("v4") _, out("v5") _, out("v6") _, out("v7") _,
            out("v16") _, out("v17") _, out("v18") _, out("v19") _,
            out("v20") _, out("v21") _, out("v22") _, out("v23") _,
            options(nostack),
        );
        result
    }};
}

/// Four lines, with 0 to 3 in turn between the pieces. An `.irp` within another cannot name a register.
macro_rules! four {
    (@ $number:literal; $first:literal $(, $piece:literal)*) => {
        concat!($first, $($number, $piece,)* "\n")
    };
    ($($piece:literal),+) => {
        concat!(four!(@ 0; $($piece),+), four!(@ 1; $($piece),+), four!(@ 2; $($piece),+), four!(@ 3; $($piece),+))
    };
}

/// Loads a step's vector of `size` lanes (`b`, `h`, `s` or `d`) from a pointer.
macro_rules! load {
    ($register:literal, $size:tt, $pointer:literal) => {
        concat!("ld1", width!($size), " ", $register, ".", $size, ", p0/z, [{", $pointer, "}, #\\v, mul vl]")
    };
}

/// Stores a step's vector.
macro_rules! store {
    ($register:literal, $size:tt, $pointer:literal) => {
        concat!("st1", width!($size), " ", $register, ".", $size, ", p0, [{", $pointer, "}, #\\v, mul vl]")
    };
}

/// The letter by which loads and stores name a lane size.
macro_rules! width {
    ("s") => {
        "w"
    };
    ($size:tt) => {
        $size
    };
}

/// Adds up the four accumulators, and their lanes, into `{n}`. `across` is the reduction with its destination.
macro_rules! total {
    ($add:literal, $across:literal, $size:tt) => {
        concat!(
            concat!($add, " z20.", $size, ", z20.", $size, ", z21.", $size, "\n"),
            concat!($add, " z22.", $size, ", z22.", $size, ", z23.", $size, "\n"),
            concat!($add, " z20.", $size, ", z20.", $size, ", z22.", $size, "\n"),
            concat!($across, ", p7, z20.", $size, "\nfmov {n}, d0"),
        )
    };
}

/// Defines `c[i] = f(a[i], b[i])` over elements of one lane each. A step finds them in `z0` and `z1`, and
/// leaves the result in `z0`, or in the register named last.
macro_rules! zip_vectors {
    ($feature:literal, $name:ident($a:ty, $b:ty => $c:ty, $size:tt, $shift:literal),
     $before:tt, $steps:tt) => {
        zip_vectors!($feature, $name($a, $b => $c, $size, $shift), $before, $steps => "z0");
    };
    ($feature:literal, $name:ident($a:ty, $b:ty => $c:ty, $size:tt, $shift:literal),
     [$($before:expr),*], [$($step:expr),+] => $result:literal) => {
        #[target_feature(enable = $feature)]
        pub fn $name(a: &[$a], b: &[$b], c: &mut [$c]) {
            let (a, b) = (&a[..c.len()], &b[..c.len()]);
            // SAFETY: predicates keep every access within the `c.len()` elements that all three slices have.
            unsafe {
                sweep!(
                    c.len(), $size, [a: a.as_ptr() => $shift, b: b.as_ptr() => $shift, c: c.as_mut_ptr() => $shift],
                    before ["", $($before),*],
                    step [load!("z0", $size, "a"), load!("z1", $size, "b"), $($step,)+ store!($result, $size, "c")],
                );
            }
        }
    };
}
