//! Calls a C function whose signature is known only at run time, and sees that it keeps the caller's registers.

use std::arch::naked_asm;
use std::mem::offset_of;

#[cfg(target_arch = "x86_64")]
const PRESERVED: [&str; 6] = ["rbx", "rbp", "r12", "r13", "r14", "r15"];
#[cfg(target_arch = "aarch64")]
const PRESERVED: [&str; 18] = [
    "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27", "x28", "d8", "d9", "d10", "d11", "d12",
    "d13", "d14", "d15",
];

const IN_REGISTERS: usize = if cfg!(target_arch = "aarch64") { 8 } else { 6 };
const STACK_BYTES: usize = 256;
/// The function's frame starts this far down, below where our own calls have disturbed the garbage on the stack.
const STACK_GAP: usize = 4096;

/// The arguments of one call. All are integers or pointers.
#[repr(C)]
pub struct Frame {
    registers: [u64; IN_REGISTERS],
    canaries: [u64; PRESERVED.len()],
    survivors: [u64; PRESERVED.len()],
    stack: [u8; STACK_BYTES],
    stack_used: usize,
    count: usize,
}

/// Where an argument is, so that it can be replaced.
#[derive(Clone, Copy)]
pub enum Place {
    Register(usize),
    Stack(usize),
}

impl Frame {
    /// The most arguments that a call can have.
    pub const CAPACITY: usize = IN_REGISTERS + STACK_BYTES / 8;

    pub fn new() -> Self {
        let canaries = std::array::from_fn(|index| 0x5afe_c0de_0000_0001 + index as u64);
        Self { registers: [0; _], canaries, survivors: [0; _], stack: [0; _], stack_used: 0, count: 0 }
    }

    /// Appends an argument of `bytes` bytes: 4 for an `int`, else 8.
    pub fn push(&mut self, value: u64, bytes: usize) -> Place {
        self.count += 1;
        if self.count <= IN_REGISTERS {
            self.registers[self.count - 1] = value;
            return Place::Register(self.count - 1);
        }
        // Apple packs arguments on the stack; everyone else gives each a word.
        let bytes = if cfg!(all(target_vendor = "apple", target_arch = "aarch64")) { bytes } else { 8 };
        let offset = self.stack_used.next_multiple_of(bytes);
        self.stack[offset..][..bytes].copy_from_slice(&value.to_le_bytes()[..bytes]);
        self.stack_used = offset + bytes;
        Place::Stack(offset)
    }

    /// Replaces an argument of 8 bytes.
    pub fn set(&mut self, place: Place, value: u64) {
        match place {
            Place::Register(index) => self.registers[index] = value,
            Place::Stack(offset) => self.stack[offset..][..8].copy_from_slice(&value.to_le_bytes()),
        }
    }

    /// Returns what `function` returns, or else a register that it had to preserve and did not.
    ///
    /// # Safety
    /// `function` must be safe to call with these arguments.
    pub unsafe fn call(&mut self, function: unsafe extern "C" fn()) -> Result<i32, &'static str> {
        // SAFETY: the caller vouches for the function, and `enter` restores every preserved register itself.
        let status = unsafe { enter(self, function, self.stack_used.next_multiple_of(16)) };
        if self.survivors == self.canaries {
            return Ok(status);
        }
        Err(PRESERVED[self
            .survivors
            .iter()
            .zip(self.canaries)
            .take_while(|(after, before)| **after == *before)
            .count()])
    }
}

#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
unsafe extern "C" fn enter(frame: &mut Frame, function: unsafe extern "C" fn(), stack_bytes: usize) -> i32 {
    naked_asm!(
        ".irp register, rbx, rbp, r12, r13, r14, r15, rdi",
        "push \\register",
        ".endr",
        "sub rsp, {stack_bytes}",
        "mov r10, rdi",
        "mov r11, rsi",
        "2: sub rdx, 8",
        "js 3f",
        "mov rax, [r10 + rdx + {stack}]",
        "mov [rsp + rdx], rax",
        "jmp 2b",
        "3:",
        // The canaries follow the registers.
        ".set lanebench_offset, 0",
        ".irp register, rdi, rsi, rdx, rcx, r8, r9, rbx, rbp, r12, r13, r14, r15",
        "mov \\register, [r10 + lanebench_offset]",
        ".set lanebench_offset, lanebench_offset + 8",
        ".endr",
        "call r11",
        "add rsp, {stack_bytes}",
        "pop r10",
        ".irp register, rbx, rbp, r12, r13, r14, r15",
        "mov [r10 + lanebench_offset], \\register",
        ".set lanebench_offset, lanebench_offset + 8",
        ".endr",
        ".irp register, r15, r14, r13, r12, rbp, rbx",
        "pop \\register",
        ".endr",
        "ret",
        stack = const offset_of!(Frame, stack),
        stack_bytes = const STACK_GAP,
    )
}

#[cfg(target_arch = "aarch64")]
#[unsafe(naked)]
unsafe extern "C" fn enter(frame: &mut Frame, function: unsafe extern "C" fn(), stack_bytes: usize) -> i32 {
    /// Loads or stores every preserved register, in the order of [`PRESERVED`].
    macro_rules! preserved {
        ($operation:literal, $base:literal) => {
            preserved!($operation, $base: "x19, x20" 0, "x21, x22" 16, "x23, x24" 32, "x25, x26" 48, "x27, x28" 64,
                "d8, d9" 80, "d10, d11" 96, "d12, d13" 112, "d14, d15" 128)
        };
        ($operation:literal, $base:literal: $($pair:literal $offset:literal),*) => {
            concat!($($operation, " ", $pair, ", [", $base, " + ", $offset, "]\n"),*)
        };
    }
    naked_asm!(
        "stp x29, x30, [sp, #-176]!",
        "mov x29, sp",
        "str x0, [sp, #16]",
        preserved!("stp", "sp, #32"),
        "sub sp, sp, #{stack_bytes}",
        "mov x9, x0",
        "mov x10, x1",
        "add x11, x0, #{stack}",
        "2: subs x2, x2, #16",
        "b.mi 3f",
        "ldr q0, [x11, x2]",
        "str q0, [sp, x2]",
        "b 2b",
        "3: ldp x0, x1, [x9]",
        "ldp x2, x3, [x9, #16]",
        "ldp x4, x5, [x9, #32]",
        "ldp x6, x7, [x9, #48]",
        preserved!("ldp", "x9, #{canaries}"),
        "blr x10",
        "add sp, sp, #{stack_bytes}",
        "ldr x9, [sp, #16]",
        preserved!("stp", "x9, #{survivors}"),
        preserved!("ldp", "sp, #32"),
        "ldp x29, x30, [sp], #176",
        "ret",
        stack = const offset_of!(Frame, stack),
        canaries = const offset_of!(Frame, canaries),
        survivors = const offset_of!(Frame, survivors),
        stack_bytes = const STACK_GAP,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    type Many = extern "C" fn(u64, i32, i32, i32, i32, i32, i32, i32, i32, u64, i32) -> i32;

    extern "C" fn many(
        a: u64,
        _: i32,
        _: i32,
        _: i32,
        _: i32,
        f: i32,
        g: i32,
        _: i32,
        i: i32,
        j: u64,
        k: i32,
    ) -> i32 {
        [a as i32, f, g, i, j as i32, k].iter().fold(0, |digits, digit| digits * 10 + digit % 10)
    }

    #[test]
    fn passes_arguments_in_registers_and_on_the_stack() {
        let mut frame = Frame::new();
        let places =
            Vec::from_iter((1..=11).map(|value| frame.push(value, if value % 9 == 1 { 8 } else { 4 })));
        frame.set(places[9], 3);
        // SAFETY: the frame holds the arguments of `many`.
        let returned = unsafe { frame.call(std::mem::transmute::<Many, unsafe extern "C" fn()>(many)) };
        assert_eq!(returned, Ok(167_931));
    }

    #[test]
    fn names_a_register_that_was_not_preserved() {
        #[unsafe(naked)]
        unsafe extern "C" fn careless() {
            #[cfg(target_arch = "x86_64")]
            naked_asm!("xor r13d, r13d", "ret");
            #[cfg(target_arch = "aarch64")]
            naked_asm!("movi d8, #0", "ret");
        }
        // SAFETY: the function touches no memory.
        let result = unsafe { Frame::new().call(careless) };
        assert_eq!(result, Err(if cfg!(target_arch = "aarch64") { "d8" } else { "r13" }));
    }
}
