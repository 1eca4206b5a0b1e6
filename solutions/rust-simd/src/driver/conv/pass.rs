//! A Winograd transform bound to its operands' offsets.

use crate::isa::Target;
use crate::kernels::offset;
use crate::kernels::transform::{MAX_OPERANDS, Pattern, Rescale, Site, Transform, TransformFn};

/// One call of a transform.
pub struct Pass {
    kernel: TransformFn,
    pattern: Pattern,
}

impl Pass {
    /// See [`Pattern`] for the meaning of the offsets; `sites` are `[from, to]`.
    pub fn new(
        target: &Target,
        transform: Transform,
        [inputs, outputs]: [[usize; MAX_OPERANDS]; 2],
        sites: impl IntoIterator<Item = [usize; 2]>,
        length: usize,
    ) -> Self {
        assert!(length.is_multiple_of(target.lanes()), "a transform takes whole vectors");
        let sites = sites.into_iter().filter(|_| length > 0);
        let sites = sites.map(|[from, to]| Site { from: offset(from), to: offset(to) }).collect();
        Self { kernel: (target.transform)(transform), pattern: Pattern { inputs, outputs, sites, length } }
    }

    /// Applies the transform.
    ///
    /// # Safety
    /// Every operand of every site must lie within the two buffers.
    #[inline]
    pub unsafe fn run(&self, from: *const f32, to: *mut f32, rescale: Option<&Rescale>) {
        // SAFETY: a target chose the kernel, and the caller vouches for the buffers.
        unsafe { (self.kernel)(&self.pattern, from, to, rescale) };
    }
}
