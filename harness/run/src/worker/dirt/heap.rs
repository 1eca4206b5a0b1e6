//! The C allocator, wrapped so that a checked call finds garbage in new and freed blocks.
//!
//! An executable's `malloc` takes the place of the C library's for every library in the process, and `new` and Rust's
//! allocator call it too. `calloc` is left alone. glibc's own `M_PERTURB` would miss small blocks and `realloc`.

use std::ffi::{CStr, c_int, c_void};
use std::sync::LazyLock;

use super::garbage;

type Block = *mut c_void;

/// The functions that would have been called: the C library's, or those of a preloaded allocator.
struct Allocator {
    malloc: unsafe extern "C" fn(usize) -> Block,
    valloc: unsafe extern "C" fn(usize) -> Block,
    memalign: unsafe extern "C" fn(usize, usize) -> Block,
    aligned_alloc: unsafe extern "C" fn(usize, usize) -> Block,
    posix_memalign: unsafe extern "C" fn(*mut Block, usize, usize) -> c_int,
    realloc: unsafe extern "C" fn(Block, usize) -> Block,
    free: unsafe extern "C" fn(Block),
}

// SAFETY: each field has the type of the function that it is named for. `dlsym` calls none of them when it succeeds.
static NEXT: LazyLock<Allocator> = LazyLock::new(|| unsafe {
    Allocator {
        malloc: next(c"malloc"),
        valloc: next(c"valloc"),
        memalign: next(c"memalign"),
        aligned_alloc: next(c"aligned_alloc"),
        posix_memalign: next(c"posix_memalign"),
        realloc: next(c"realloc"),
        free: next(c"free"),
    }
});

/// # Safety
/// `F` must be the type of the C library's function `name`.
unsafe fn next<F>(name: &CStr) -> F {
    // SAFETY: the caller vouches for the type.
    unsafe { std::mem::transmute_copy(&libc::dlsym(libc::RTLD_NEXT, name.as_ptr())) }
}

/// In a checked call, fills `block` from the byte `start` to its end.
///
/// # Safety
/// `block` must be null or allocated, and nothing may need those bytes.
#[inline(always)]
unsafe fn fill(block: Block, start: usize) -> Block {
    /// Of a vast block only this much of each end is filled, since a kernel may reserve far more than it touches.
    const END_BYTES: usize = 64 << 20;
    if let Some(byte) = garbage().filter(|_| !block.is_null()) {
        // SAFETY: both ranges lie between `start` and the block's usable size.
        unsafe {
            let length = libc::malloc_usable_size(block).saturating_sub(start);
            let head = length.min(END_BYTES);
            let tail = (length - head).min(END_BYTES);
            let first = block.cast::<u8>().wrapping_add(start);
            first.write_bytes(byte, head);
            first.wrapping_add(length - tail).write_bytes(byte, tail);
        }
    }
    block
}

macro_rules! wrap_allocation {
    ($($name:ident($($argument:ident),*);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: usize),*) -> Block {
            // SAFETY: the caller keeps the function's contract, and the block is new.
            unsafe { fill((NEXT.$name)($($argument),*), 0) }
        }
    )*};
}

wrap_allocation! {
    malloc(size);
    valloc(size);
    memalign(align, size);
    aligned_alloc(align, size);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn posix_memalign(block: *mut Block, align: usize, size: usize) -> c_int {
    // SAFETY: the caller keeps the function's contract, and on success the block is new.
    unsafe {
        let status = (NEXT.posix_memalign)(block, align, size);
        if status == 0 {
            fill(*block, 0);
        }
        status
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn realloc(block: Block, size: usize) -> Block {
    // SAFETY: the caller keeps the function's contract, and the bytes past the old size are new.
    unsafe {
        let kept = if garbage().is_some() { libc::malloc_usable_size(block) } else { 0 };
        fill((NEXT.realloc)(block, size), kept)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn free(block: Block) {
    // SAFETY: the caller keeps the function's contract, and has given up the block.
    unsafe { (NEXT.free)(fill(block, 0)) }
}
