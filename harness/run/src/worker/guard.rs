//! Guard pages, and the other system calls that contain a kernel.

use std::io::{self, Write};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicI32, Ordering};

use super::wire::Placement;

/// Unmapped bytes on each side of a buffer: enough to catch an access that is whole rows or planes astray.
pub const GUARD_BYTES: usize = 1 << 20;

/// A buffer with one end against a guard.
pub struct Guarded {
    /// The first accessible page, and the length of those pages.
    pages: (*mut u8, usize),
    offset: usize,
    length: usize,
}

impl Guarded {
    /// `slack` more bytes, all zero, are accessible after the buffer.
    pub fn new(length: usize, slack: usize, placement: Placement) -> io::Result<Self> {
        // SAFETY: `sysconf` has no preconditions.
        let span = (length + slack).next_multiple_of(unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize);
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: an anonymous mapping at an address that the system chooses aliases nothing.
        let base = unsafe { libc::mmap(null_mut(), span + 2 * GUARD_BYTES, libc::PROT_NONE, flags, -1, 0) };
        if base == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        let offset = if placement == Placement::End { span - length - slack } else { 0 };
        let buffer = Self { pages: (base.cast::<u8>().wrapping_add(GUARD_BYTES), span), offset, length };
        buffer.protect(libc::PROT_READ | libc::PROT_WRITE)?;
        Ok(buffer)
    }

    fn protect(&self, access: i32) -> io::Result<()> {
        // SAFETY: the pages are this buffer's own, and they stay readable.
        match unsafe { libc::mprotect(self.pages.0.cast(), self.pages.1, access) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the range lies in the readable pages, which live as long as `self`.
        unsafe { std::slice::from_raw_parts(self.pages.0.add(self.offset), self.length) }
    }

    /// A write to a sealed buffer faults.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `bytes`, and `self` is borrowed exclusively.
        unsafe { std::slice::from_raw_parts_mut(self.pages.0.add(self.offset), self.length) }
    }

    /// Fills the buffer and leaves it read-only, so that a kernel cannot change it even for a moment.
    pub fn fill_and_seal(&mut self, fill: impl FnOnce(&mut [u8]) -> io::Result<()>) -> io::Result<()> {
        self.protect(libc::PROT_READ | libc::PROT_WRITE)?;
        fill(self.bytes_mut())?;
        self.protect(libc::PROT_READ)
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping that `new` made, and no borrow of it outlives `self`.
        unsafe { libc::munmap(self.pages.0.sub(GUARD_BYTES).cast(), self.pages.1 + 2 * GUARD_BYTES) };
    }
}

static FAULT_SOCKET: AtomicI32 = AtomicI32::new(-1);

/// Sends `Reply::Fault`, without allocating.
extern "C" fn report_fault(_: i32, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    let mut line = io::Cursor::new([0u8; 64]);
    // SAFETY: the system passes a valid `siginfo_t`; `write` is async-signal-safe and reads only the line.
    unsafe {
        if writeln!(line, r#"{{"Fault":{{"address":{}}}}}"#, (*info).si_addr().addr()).is_ok() {
            libc::write(
                FAULT_SOCKET.load(Ordering::Relaxed),
                line.get_ref().as_ptr().cast(),
                line.position() as usize,
            );
        }
    }
}

/// Makes this process a worker: it reports faults on `socket`, dumps no core, and dies with its parent.
pub fn contain(socket: i32) {
    FAULT_SOCKET.store(socket, Ordering::Relaxed);
    // SAFETY: all-zero is a valid `sigaction`, the handler has the signature that SA_SIGINFO calls for, and
    // every pointer is to a live local.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = report_fault as *const () as usize;
        // When the handler returns the access faults again, and the default action ends the process.
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESETHAND;
        libc::sigaction(libc::SIGSEGV, &action, null_mut());
        libc::sigaction(libc::SIGBUS, &action, null_mut());
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
        #[cfg(target_os = "linux")]
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
    }
}

/// Pins this thread to the last CPU that it may use, which is the same one for every worker.
/// macOS has no such call.
pub fn pin_thread() {
    #[cfg(target_os = "linux")]
    // SAFETY: all-zero is an empty `cpu_set_t`, its size is passed with it, and indices stay below CPU_SETSIZE.
    unsafe {
        let mut allowed: libc::cpu_set_t = std::mem::zeroed();
        let mut only = allowed;
        libc::sched_getaffinity(0, size_of_val(&allowed), &mut allowed);
        if let Some(last) = (0..libc::CPU_SETSIZE as usize).rfind(|&cpu| libc::CPU_ISSET(cpu, &allowed)) {
            libc::CPU_SET(last, &mut only);
            libc::sched_setaffinity(0, size_of_val(&only), &only);
        }
    }
}

/// Asks for an SVE vector length. The system grants the longest that it has, up to `bits`.
pub fn request_sve_bits(bits: usize) {
    #[cfg(all(target_os = "linux", target_arch = "aarch64"))]
    // SAFETY: this changes only the vector registers' upper parts, which no caller keeps across a call.
    unsafe {
        const PR_SVE_SET_VL: i32 = 50;
        libc::prctl(PR_SVE_SET_VL, bits / 8);
    }
    let _ = bits;
}

/// The CPU time that a child has used, where the system tells.
pub fn cpu_time(process: u32) -> Option<std::time::Duration> {
    #[cfg(target_os = "linux")]
    // SAFETY: both calls write only to the live locals that they are given, and all-zero is a valid `timespec`.
    unsafe {
        let (mut clock, mut time) = (0, std::mem::zeroed::<libc::timespec>());
        if libc::clock_getcpuclockid(process as i32, &mut clock) == 0
            && libc::clock_gettime(clock, &mut time) == 0
        {
            return Some(std::time::Duration::new(time.tv_sec as u64, time.tv_nsec as u32));
        }
    }
    let _ = process;
    None
}

/// Kills a child that leads its own process group, and the rest of that group.
pub fn kill_group(leader: u32) {
    // SAFETY: `kill` touches no memory of ours.
    unsafe { libc::kill(-(leader as i32), libc::SIGKILL) };
}
