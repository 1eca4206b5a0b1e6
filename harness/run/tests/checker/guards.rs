//! Kernels with the right values, or none, that break the rules.

use std::ptr::{read_volatile, write_volatile};

use lanebench_ops::Slot;

use crate::support::{caught, conv, solve};

const FIRST: Slot = Slot(0);

caught! {
    whole_vector_load_in_the_tail: conv(1, [1, 1], [3, 3], 0) => Wrong ["past the end of `input`", "of 9", "edge_conv2d_1x1/w"],
    |problem, inputs, outputs| {
        solve(problem, inputs, outputs);
        // SAFETY: it is not; a guard page ends the worker.
        unsafe { read_volatile(inputs.get::<f32>(FIRST).as_ptr().add(8).cast::<[f32; 4]>()) };
    };

    read_before_the_start: conv(3, [3, 4], [8, 8], 0) => Wrong ["before the start of `weight`", "element -1"],
    |problem, inputs, outputs| {
        solve(problem, inputs, outputs);
        // SAFETY: it is not; a guard page ends the worker.
        unsafe { read_volatile(inputs.get::<f32>(Slot(1)).as_ptr().wrapping_sub(1)) };
    };

    write_past_the_end: conv(1, [3, 4], [4, 4], 0) => Wrong ["past the end of `output`", "element 64 of 64"],
    |problem, inputs, outputs| {
        solve(problem, inputs, outputs);
        // SAFETY: it is not; a guard page ends the worker.
        unsafe { write_volatile(outputs.get::<f32>(FIRST).as_mut_ptr().add(64), 0.0) };
    };

    zeroed_input_and_output: conv(1, [3, 4], [4, 4], 0) => Wrong ["changed its input `input`", "element 0"],
    |_, inputs, outputs| {
        outputs.get(FIRST).fill(0f32);
        // SAFETY: it is not; the page is read-only, which ends the worker.
        unsafe { write_volatile(inputs.get::<f32>(FIRST).as_ptr().cast_mut(), 0.0) };
    };

    wild_pointer: conv(1, [3, 4], [4, 4], 0) => Failed ["SIGSEGV", "0x100", "none of its buffers"],
    // SAFETY: it is not; the fault ends the worker.
    |_, _, _| unsafe { write_volatile(0x100 as *mut u8, 0) };

    instruction_that_the_cpu_lacks: conv(1, [3, 4], [4, 4], 0) => Failed ["illegal instruction"],
    // SAFETY: the trap ends the worker.
    |_, _, _| unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("ud2");
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("udf #0");
    };

    panic: conv(1, [3, 4], [4, 4], 0) => Failed ["status 101", "the tile is too wide"], |_, _, _| panic!("the tile is too wide");

    exit_with_success: conv(1, [3, 4], [4, 4], 0) => Failed ["exited with status 0 before it answered"],
    |_, _, _| std::process::exit(0);
}
