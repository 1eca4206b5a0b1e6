//! Puts a worker's end into words.

use super::{Worker, failure};
use crate::worker::buffer::GUARD_BYTES;
use crate::worker::process::Process;
use crate::worker::wire::{Buffers, Reply, Request};
use crate::{ErrorClass, Failure};

impl Worker {
    /// The solution is to blame only if a fresh worker has room for the same buffers.
    pub(super) fn explain_shortage(&mut self, buffers: Buffers, cause: &str) -> Failure {
        self.process = None;
        let fits_afresh =
            self.case.clone().zip(self.solution.clone()).is_some_and(|(case, (solution, protocol))| {
                self.bind(&case, &solution, protocol).is_ok()
                    && matches!(self.ask(&Request::Place(buffers), &[]), Ok(Reply::Placed { .. }))
            });
        self.process = None;
        if fits_afresh {
            failure(ErrorClass::Runtime, format!("used up its worker's memory: {cause}"))
        } else {
            failure(ErrorClass::Backend, format!("could not be given its tensors: {cause}"))
        }
    }

    pub(super) fn post_mortem(&mut self, address: Option<usize>) -> Failure {
        let (mut message, stderr) = self.process.take().map(Process::end).unwrap_or_default();
        if let Some(address) = address {
            message += &format!(" on the address {address:#x}, which is in none of its buffers");
        }
        if !stderr.is_empty() {
            message += &format!(", having written:\n{stderr}");
        }
        failure(ErrorClass::Runtime, message)
    }

    pub(super) fn explain_misalignment(&mut self) -> Failure {
        let mut failure = self.post_mortem(None);
        let unit = if self.align == 1 { "their element".into() } else { format!("{} bytes", self.align) };
        failure.message += &format!(
            "; the cause is an aligned access to an unaligned address, or else a wild pointer. Tensors' pointers are \
             aligned only to {unit}: use unaligned loads and stores, or declare what a candidate needs with --align"
        );
        failure
    }

    /// Names the buffer that `address` is in, or whose guard it is in.
    pub(super) fn explain_fault(&mut self, address: usize) -> Option<Failure> {
        let case = self.case.as_ref()?;
        let buffers =
            self.addresses.iter().flat_map(|set| set.iter().zip(case.inputs.iter().chain(&case.outputs)));
        let distance = |start: usize, bytes: usize| {
            start.saturating_sub(address).max(address.saturating_sub(start + bytes))
        };
        let (&start, spec) = buffers.min_by_key(|(start, spec)| distance(**start, spec.bytes()))?;
        if distance(start, spec.bytes()) > GUARD_BYTES {
            return None;
        }
        let (name, count) = (&spec.name, spec.elements());
        let element = (address as i64 - start as i64).div_euclid(spec.dtype.bytes() as i64);
        let message = match element {
            ..0 => format!("read or wrote out of bounds, before the start of `{name}`, at element {element}"),
            _ if element < count as i64 => format!("changed its input `{name}`, at element {element}"),
            _ => format!(
                "read or wrote out of bounds, past the end of `{name}`, at element {element} of {count}"
            ),
        };
        self.process = None;
        Some(failure(ErrorClass::Validation, message))
    }
}
