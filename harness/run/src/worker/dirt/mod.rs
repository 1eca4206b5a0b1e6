//! Garbage in all that a kernel has no right to read. A fresh process is mostly zeros, which hide such reads.

#[cfg(all(target_os = "linux", target_env = "gnu", not(target_feature = "crt-static")))]
mod heap;

use std::arch::asm;
use std::hint::black_box;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicU8, Ordering};

/// As a float of any width this is NaN, which survives a product with zero.
pub const NAN: u8 = 0xff;
/// As an f32 or an integer this is huge, which survives a maximum that would drop a NaN.
const HUGE: u8 = 0x7f;

/// Zero outside a checked call.
static GARBAGE: AtomicU8 = AtomicU8::new(0);

/// During a call that is checked and not timed, the byte that fills uninitialised memory.
#[inline]
pub fn garbage() -> Option<u8> {
    Some(GARBAGE.load(Ordering::Relaxed)).filter(|&byte| byte != 0)
}

/// The two kinds of garbage, in turn.
#[derive(Default)]
pub struct Turns(usize);

impl Turns {
    pub fn take(&mut self) -> u8 {
        self.0 += 1;
        if self.0 % 2 == 1 { NAN } else { HUGE }
    }
}

/// Makes `call` with `byte` all over the stack, the vector registers, and each block that it allocates.
pub fn with_garbage<T>(byte: u8, call: impl FnOnce() -> T) -> T {
    /// Out of line, so that the kernel's frame is made after the stack is filled.
    #[inline(never)]
    fn enter<T>(call: impl FnOnce() -> T) -> T {
        call()
    }
    GARBAGE.store(byte, Ordering::Relaxed);
    fill_stack(byte);
    fill_vector_registers(byte);
    let result = enter(call);
    GARBAGE.store(0, Ordering::Relaxed);
    result
}

#[inline(never)]
fn fill_stack(byte: u8) {
    // Half the stack of a thread that Rust starts.
    let mut frame = MaybeUninit::<[u8; 1 << 20]>::uninit();
    // SAFETY: this writes exactly the one array.
    unsafe { frame.as_mut_ptr().write_bytes(byte, 1) };
    black_box(&mut frame);
}

/// Only the low 128 bits: wider writes would slow the SSE code that is timed afterwards.
#[cfg(target_arch = "x86_64")]
fn fill_vector_registers(byte: u8) {
    let lanes = [byte; 16];
    // SAFETY: both blocks read only `lanes`, and write only registers that they declare. The CPU has the second's.
    unsafe {
        if is_x86_feature_detected!("avx512vl") {
            asm!(
                ".irp n, 16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
                "vmovups xmm\\n, [{}]",
                ".endr",
                in(reg) &lanes,
                clobber_abi("C"),
            );
        }
        asm!(
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
            "movups xmm\\n, [{}]",
            ".endr",
            in(reg) &lanes,
            clobber_abi("C"),
        );
    }
}

#[cfg(target_arch = "aarch64")]
fn fill_vector_registers(byte: u8) {
    // SAFETY: it writes only registers that it declares.
    unsafe {
        asm!(
            ".irp n, 0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
            "dup v\\n\\().16b, {:w}",
            ".endr",
            in(reg) u32::from(byte),
            clobber_abi("C"),
        );
    }
}
