//! The processor's modes that belong to a kernel's caller. Exception flags do not: any arithmetic may raise them.

use std::arch::asm;

/// Makes `call`, and puts back any mode that it changed. The error says which.
pub fn kept<T>(call: impl FnOnce() -> T) -> Result<T, String> {
    let before = read();
    let result = call();
    let after = read();
    let Some(index) = (0..NAMES.len()).find(|&index| before[index] != after[index]) else {
        return Ok(result);
    };
    restore(before);
    Err(format!(
        "changed {} from {:#x} to {:#x} and did not restore it, though it belongs to the caller",
        NAMES[index], before[index], after[index]
    ))
}

type Modes = [u64; NAMES.len()];

#[cfg(target_arch = "x86_64")]
const NAMES: [&str; 4] = [
    "the floating-point mode (MXCSR: rounding, flush-to-zero, denormals-are-zero and exception masks)",
    "the floating-point mode (the x87 control word)",
    "the x87 tag word (MMX code must end with `emms`)",
    "the direction flag",
];

#[cfg(target_arch = "x86_64")]
fn read() -> Modes {
    const EXCEPTION_FLAGS: u32 = 0x3f;
    const DIRECTION_BIT: u32 = 10;
    let mut mxcsr = 0u32;
    let mut x87 = [0u16; 14];
    let flags: u64;
    // SAFETY: the stores fit the two locals. `fnstenv` masks x87 exceptions, which `fldcw` undoes. Rust needs the
    // direction flag clear.
    unsafe {
        asm!(
            "pushfq",
            "pop {flags}",
            "cld",
            "stmxcsr [{mxcsr}]",
            "fnstenv [{x87}]",
            "fldcw [{x87}]",
            flags = out(reg) flags,
            mxcsr = in(reg) &mut mxcsr,
            x87 = in(reg) &mut x87,
        );
    }
    let [control, _, _, _, tags, ..] = x87;
    [(mxcsr & !EXCEPTION_FLAGS).into(), control.into(), tags.into(), flags >> DIRECTION_BIT & 1]
}

#[cfg(target_arch = "x86_64")]
fn restore([mxcsr, control, ..]: Modes) {
    // SAFETY: these are the modes that this code was running in. Each load reads the low bytes of its local.
    unsafe {
        asm!("fninit", "ldmxcsr [{}]", "fldcw [{}]", in(reg) &mxcsr, in(reg) &control, clobber_abi("C"))
    };
}

#[cfg(target_arch = "aarch64")]
const NAMES: [&str; 1] = ["the floating-point mode (FPCR: rounding, flush-to-zero and default NaN)"];

#[cfg(target_arch = "aarch64")]
fn read() -> Modes {
    let fpcr;
    // SAFETY: reading FPCR has no effect.
    unsafe { asm!("mrs {}, fpcr", out(reg) fpcr) };
    [fpcr]
}

#[cfg(target_arch = "aarch64")]
fn restore([fpcr]: Modes) {
    // SAFETY: this is the mode that this code was running in.
    unsafe { asm!("msr fpcr, {}", in(reg) fpcr) };
}
