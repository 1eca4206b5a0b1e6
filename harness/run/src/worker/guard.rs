//! The system calls that contain a kernel.

use std::io::{self, Write};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicI32, Ordering};

static FAULT_SOCKET: AtomicI32 = AtomicI32::new(-1);

/// Sends `Reply::Fault`, without allocating.
extern "C" fn report_fault(signal: i32, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    /// What Linux reports for x86's general protection fault, which has no address.
    const SI_KERNEL: i32 = 0x80;
    let mut line = io::Cursor::new([0u8; 96]);
    // SAFETY: the system passes a valid `siginfo_t`; `write` is async-signal-safe and reads only the line.
    unsafe {
        let address = (*info).si_addr().addr();
        let misaligned = matches!(
            (signal, (*info).si_code),
            (libc::SIGSEGV, SI_KERNEL) | (libc::SIGBUS, libc::BUS_ADRALN)
        );
        if writeln!(line, r#"{{"Fault":{{"address":{address},"misaligned":{misaligned}}}}}"#).is_ok() {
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
