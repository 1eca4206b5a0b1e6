//! Winograd's transforms along one axis, and Strassen's sums, applied to whole vectors.
//!
//! Each is written once, as a short program, and expands both to portable code and to SVE assembly.

use crate::vector::Lanes;

/// The most inputs or outputs that a transform has.
pub const MAX_OPERANDS: usize = 7;

/// Where one application of a transform starts in the source and in the destination.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Site {
    /// Offset in the source.
    pub from: u32,
    /// Offset in the destination.
    pub to: u32,
}

/// A transform's operands: input `i` of a site is `length` elements at `site.from + inputs[i]`.
#[derive(Clone, Debug)]
pub struct Pattern {
    /// Each input's offset from its site.
    pub inputs: [usize; MAX_OPERANDS],
    /// Each output's offset from its site. An output may replace an input of the same site.
    pub outputs: [usize; MAX_OPERANDS],
    /// The sites.
    pub sites: Vec<Site>,
    /// Elements per operand: a positive number of whole vectors.
    pub length: usize,
}

/// The last steps of an output transform that writes final values.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Rescale {
    /// Undoes the gain.
    pub scale: f32,
    /// Limits applied after that, if `clamp` is set.
    pub bounds: [f32; 2],
    /// Whether to apply `bounds`.
    pub clamp: bool,
}

/// Applies a transform: `(pattern, source, destination, rescale)`. Only output transforms rescale.
pub type TransformFn = unsafe fn(&Pattern, *const f32, *mut f32, Option<&Rescale>);

trait Program {
    const INPUTS: usize;
    const OUTPUTS: usize;
    const RESCALES: bool;
    unsafe fn apply<L: Lanes>(values: &mut [L; MAX_OPERANDS]);
}

unsafe fn run<L: Lanes, P: Program>(
    pattern: &Pattern,
    from: *const f32,
    to: *mut f32,
    rescale: Option<&Rescale>,
) {
    let length = pattern.length;
    let rescale = rescale.filter(|_| P::RESCALES).copied();
    let inputs = pattern.inputs.map(|offset| from.wrapping_add(offset));
    let outputs = pattern.outputs.map(|offset| to.wrapping_add(offset));
    // SAFETY: the caller vouches for the CPU and for every operand of every site.
    unsafe {
        L::enabled(
            #[inline(always)]
            move || {
                for site in &pattern.sites {
                    let (mut from, mut to) = (site.from as usize, site.to as usize);
                    let end = from + length;
                    while const { L::PAIRED } && from + L::COUNT < end {
                        apply::<L, P, 2>(&inputs, from, &outputs, to, rescale);
                        (from, to) = (from + 2 * L::COUNT, to + 2 * L::COUNT);
                    }
                    while from < end {
                        apply::<L, P, 1>(&inputs, from, &outputs, to, rescale);
                        (from, to) = (from + L::COUNT, to + L::COUNT);
                    }
                }
            },
        );
    }
}

/// Transforms `N` neighbouring vectors of each operand.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "constant ranges unroll into registers")]
unsafe fn apply<L: Lanes, P: Program, const N: usize>(
    inputs: &[*const f32; MAX_OPERANDS],
    from: usize,
    outputs: &[*mut f32; MAX_OPERANDS],
    to: usize,
    rescale: Option<Rescale>,
) {
    // SAFETY: the caller vouches for the CPU and for the vectors.
    unsafe {
        let mut values = [[L::splat(0.0); MAX_OPERANDS]; N];
        for point in 0..P::INPUTS {
            for n in 0..N {
                values[n][point] = L::load(inputs[point].add(from).add(n * L::COUNT));
            }
        }
        for n in 0..N {
            P::apply(&mut values[n]);
        }
        if let Some(rescale) = rescale {
            for point in 0..P::OUTPUTS {
                for n in 0..N {
                    values[n][point] = values[n][point].mul(L::splat(rescale.scale));
                    if rescale.clamp {
                        values[n][point] = values[n][point].clamp(rescale.bounds);
                    }
                }
            }
        }
        for point in 0..P::OUTPUTS {
            for n in 0..N {
                values[n][point].store(outputs[point].add(to).add(n * L::COUNT));
            }
        }
    }
}

macro_rules! portable_step {
    ($target:ident = $left:ident + $right:ident) => {
        let $target = $left.add($right);
    };
    ($target:ident = $left:ident - $right:ident) => {
        let $target = $left.sub($right);
    };
    ($target:ident = $left:ident * $right:ident) => {
        let $target = $left.mul($right);
    };
    ($target:ident += $left:ident * $right:ident) => {
        let $target = $target.add_product($left, $right);
    };
}

/// Spells the SVE register that holds a `vreg` operand: `zv3` is an alias of `z3`.
#[cfg(target_arch = "aarch64")]
macro_rules! z {
    ($name:ident) => {
        concat!(" z{", stringify!($name), ":v}.s")
    };
}

#[cfg(target_arch = "aarch64")]
macro_rules! sve_step {
    ($target:ident = $left:ident + $right:ident) => {
        concat!("fadd", z!($target), ",", z!($left), ",", z!($right))
    };
    ($target:ident = $left:ident - $right:ident) => {
        concat!("fsub", z!($target), ",", z!($left), ",", z!($right))
    };
    ($target:ident = $left:ident * $right:ident) => {
        concat!("fmul", z!($target), ",", z!($left), ",", z!($right))
    };
    ($target:ident += $left:ident * $right:ident) => {
        concat!("fmla", z!($target), ", p0/m,", z!($left), ",", z!($right))
    };
}

macro_rules! programs {
    ($(
        $(#[$doc:meta])*
        $name:ident($($input:ident)+) -> ($($output:ident)+)
        rescales $rescales:literal, temporaries($($temporary:ident)*), constants($($constant:ident = $value:literal),*)
        { $($target:ident $assign:tt $left:ident $operator:tt $right:ident;)+ }
    )+) => {
        /// The transforms. Names give the number of points, then that of taps or outputs.
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Transform { $($(#[$doc])* $name,)+ }

        /// A transform's code for the vector type `L`.
        pub fn portable<L: Lanes>(transform: Transform) -> TransformFn {
            match transform { $(Transform::$name => run::<L, $name>,)+ }
        }

        /// A transform's code for SVE.
        #[cfg(target_arch = "aarch64")]
        pub fn sve(transform: Transform) -> TransformFn {
            match transform { $(Transform::$name => $name::sve,)+ }
        }

        impl Transform {
            /// Vector instructions per application, stores included, as they take a vector pipe.
            pub fn instructions(self) -> usize {
                match self { $(Self::$name => [$(stringify!($target)),+].len() + $name::OUTPUTS,)+ }
            }
        }

        $(
            struct $name;

            impl Program for $name {
                const INPUTS: usize = [$(stringify!($input)),+].len();
                const OUTPUTS: usize = [$(stringify!($output)),+].len();
                const RESCALES: bool = $rescales;

                #[inline(always)]
                unsafe fn apply<L: Lanes>(values: &mut [L; MAX_OPERANDS]) {
                    let [$($input,)+ ..] = *values;
                    // SAFETY: the caller vouches for the CPU.
                    unsafe {
                        $(let $constant = L::splat($value);)*
                        $(portable_step!($target $assign $left $operator $right);)+
                        values[..Self::OUTPUTS].copy_from_slice(&[$($output),+]);
                    }
                }
            }

            #[cfg(target_arch = "aarch64")]
            impl $name {
                #[target_feature(enable = "sve")]
                unsafe fn sve(pattern: &Pattern, from: *const f32, to: *mut f32, rescale: Option<&Rescale>) {
                    static CONSTANTS: &[f32] = &[$($value),*];
                    let mut inputs = pattern.inputs.iter().map(|&offset| from.wrapping_add(offset));
                    let mut outputs = pattern.outputs.iter().map(|&offset| to.wrapping_add(offset));
                    // SAFETY: the caller vouches for the CPU and for every operand of every site.
                    unsafe {
                        std::arch::asm!(
                            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
                            "zv\\n .req z\\n",
                            ".endr",
                            "cmp {site}, {sites_end}",
                            "b.eq 6f",
                            "ptrue p0.s",
                            $(
                                concat!("ld1rw", z!($constant), ", p0/z, [{from}]"),
                                "add {from}, {from}, #4",
                            )*
                            ".if {rescales}",
                            "cbz {rescale}, 2f",
                            concat!("ld1rw", z!(scale), ", p0/z, [{rescale}]"),
                            concat!("ld1rw", z!(low), ", p0/z, [{rescale}, #4]"),
                            concat!("ld1rw", z!(high), ", p0/z, [{rescale}, #8]"),
                            ".endif",
                            "2: ldp {from:w}, {to:w}, [{site}], #8",
                            "add {end}, {from}, {length}",
                            "3:",
                            $(concat!("ld1w", z!($input), ", p0/z, [{}, {from}, lsl #2]"),)+
                            $(sve_step!($target $assign $left $operator $right),)+
                            ".if {rescales}",
                            "cbz {rescale}, 4f",
                            $(concat!("fmul", z!($output), ",", z!($output), ",", z!(scale)),)+
                            "cbz {clamp:w}, 4f",
                            $(
                                concat!("fmax", z!($output), ", p0/m,", z!($output), ",", z!(low)),
                                concat!("fmin", z!($output), ", p0/m,", z!($output), ",", z!(high)),
                            )+
                            ".endif",
                            "4:",
                            $(concat!("st1w", z!($output), ", p0, [{}, {to}, lsl #2]"),)+
                            "add {from}, {from}, {lanes}",
                            "add {to}, {to}, {lanes}",
                            "cmp {from}, {end}",
                            "b.lo 3b",
                            "cmp {site}, {sites_end}",
                            "b.ne 2b",
                            "6:",
                            $(in(reg) { let $input = inputs.next(); $input.unwrap_or(from) },)+
                            $(in(reg) { let $output = outputs.next(); $output.unwrap_or(to) },)+
                            $($input = out(vreg) _,)+
                            $($temporary = out(vreg) _,)*
                            $($constant = out(vreg) _,)*
                            scale = out(vreg) _,
                            low = out(vreg) _,
                            high = out(vreg) _,
                            site = inout(reg) pattern.sites.as_ptr() => _,
                            sites_end = in(reg) pattern.sites.as_ptr_range().end,
                            from = inout(reg) CONSTANTS.as_ptr() => _,
                            to = out(reg) _,
                            end = out(reg) _,
                            length = in(reg) pattern.length,
                            lanes = in(reg) crate::vector::sve::lanes(),
                            rescale = in(reg) rescale.map_or(std::ptr::null(), std::ptr::from_ref),
                            clamp = in(reg) u32::from(rescale.is_some_and(|rescale| rescale.clamp)),
                            rescales = const $rescales as u8,
                            out("p0") _,
                            options(nostack),
                        );
                    }
                }
            }
        )+
    };
}

mod programs;

#[cfg(target_arch = "aarch64")]
pub use programs::sve;
pub use programs::{Transform, portable};
