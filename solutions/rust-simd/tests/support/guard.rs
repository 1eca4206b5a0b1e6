//! An allocator that puts a page which faults right after each allocation, or right before it.
//!
//! It guards the tests' tensors, and also the drivers' scratch, packed weights and index tables, which kernels
//! reach through raw pointers.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::Mutex;

#[global_allocator]
static ALLOCATOR: Guarding = Guarding;

/// The addresses of the guarded allocations that are alive.
static GUARDED: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());

thread_local! {
    /// Whether this thread's allocations end at a guard page or start at one, if they are guarded at all.
    static AT_END: Cell<Option<bool>> = const { Cell::new(None) };
}

/// Runs `body`, and has what it allocates end at a guard page, or start at one.
pub fn with_guards<R>(at_end: bool, body: impl FnOnce() -> R) -> R {
    let before = AT_END.replace(Some(at_end));
    let result = body();
    AT_END.set(before);
    result
}

/// A copy of `values` that ends at a guard page, or starts at one.
pub fn guarded<T: Copy>(values: &[T], at_end: bool) -> Vec<T> {
    assert!(can_guard(Layout::new::<T>()), "pass these values as bytes");
    with_guards(at_end, || values.to_vec())
}

/// Lists of `usize` and structures of pointers are left out, and with them [`GUARDED`] itself. Planners make
/// thousands, and only safe code writes to them.
fn can_guard(layout: Layout) -> bool {
    layout.align() != align_of::<usize>()
}

fn page_size() -> usize {
    // SAFETY: it only reads a constant of the system.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

struct Guarding;

// SAFETY: a guarded allocation has a mapping of its own. It starts at a page, or ends at one and has a size that
// is rounded up to its alignment.
unsafe impl GlobalAlloc for Guarding {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some(at_end) = AT_END.get().filter(|_| can_guard(layout)) else {
            // SAFETY: the contract is the same.
            return unsafe { System.alloc(layout) };
        };
        let page = page_size();
        let size = layout.pad_to_align().size();
        let open = size.next_multiple_of(page);
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: the mapping is new and private, and all but its first and last page is opened.
        unsafe {
            let mapping = libc::mmap(std::ptr::null_mut(), open + 2 * page, libc::PROT_NONE, flags, -1, 0);
            if mapping == libc::MAP_FAILED
                || libc::mprotect(mapping.byte_add(page), open, libc::PROT_READ | libc::PROT_WRITE) != 0
            {
                return std::ptr::null_mut();
            }
            let start = mapping.byte_add(if at_end { page + open - size } else { page });
            GUARDED.lock().map_or(std::ptr::null_mut(), |mut all| {
                all.insert(start.addr());
                start.cast()
            })
        }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        if !(can_guard(layout) && GUARDED.lock().is_ok_and(|mut all| all.remove(&start.addr()))) {
            // SAFETY: the contract is the same.
            return unsafe { System.dealloc(start, layout) };
        }
        let page = page_size();
        let mapping = start.map_addr(|address| address / page * page - page);
        // SAFETY: on either side, an allocation starts within the second page of its mapping.
        unsafe { libc::munmap(mapping.cast(), layout.size().next_multiple_of(page) + 2 * page) };
    }
}
