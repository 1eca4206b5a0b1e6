//! What the property tests share: the tables that can run here, and tensors that fault on an overrun.

use lanebench_simd::isa::{self, Target};

/// Every table of kernels that this CPU can run.
pub fn targets() -> Vec<Target> {
    let targets: Vec<_> = isa::ALL.iter().filter_map(|isa| isa.target().ok()).collect();
    assert!(!targets.is_empty(), "this CPU can run none of the kernels");
    targets
}

/// A tensor with an inaccessible page right after it, or right before it.
pub struct Guarded<T> {
    mapping: *mut libc::c_void,
    mapped: usize,
    start: *mut T,
    length: usize,
}

impl<T: Copy> Guarded<T> {
    pub fn new(values: &[T], at_end: bool) -> Self {
        // SAFETY: the mapping is new and private, and the copy stays between its first and last page.
        unsafe {
            let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
            let (bytes, open) = (size_of_val(values), size_of_val(values).next_multiple_of(page));
            let (mapped, flags) = (open + 2 * page, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
            let mapping = libc::mmap(std::ptr::null_mut(), mapped, libc::PROT_NONE, flags, -1, 0);
            assert_ne!(mapping, libc::MAP_FAILED);
            assert_eq!(libc::mprotect(mapping.byte_add(page), open, libc::PROT_READ | libc::PROT_WRITE), 0);
            let start = mapping.byte_add(if at_end { page + open - bytes } else { page }).cast::<T>();
            start.copy_from(values.as_ptr(), values.len());
            Self { mapping, mapped, start, length: values.len() }
        }
    }

    pub fn get(&mut self) -> &mut [T] {
        // SAFETY: `new` initialised these elements, which live as long as the mapping.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.length) }
    }
}

impl<T> Drop for Guarded<T> {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's own, and no borrow of it is left.
        unsafe { libc::munmap(self.mapping, self.mapped) };
    }
}
