//! What a candidate, and its compiler, may use.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::LazyLock;

/// Sets both the soft and the hard limit, so that the process cannot raise it again.
macro_rules! limit {
    ($resource:ident, $amount:expr) => {
        libc::setrlimit(libc::$resource, &libc::rlimit { rlim_cur: $amount, rlim_max: $amount })
    };
}

/// Gives each of a compiler's processes two minutes of CPU time and 4 GiB.
pub fn limit_compiler(command: &mut Command) -> &mut Command {
    // SAFETY: `setrlimit` is async-signal-safe, and reads only its arguments.
    unsafe {
        command.pre_exec(|| {
            // At the soft limit the signal is SIGXCPU, which cannot be mistaken for a kill from outside.
            libc::setrlimit(libc::RLIMIT_CPU, &libc::rlimit { rlim_cur: 120, rlim_max: 130 });
            limit!(RLIMIT_DATA, 4 << 30);
            Ok(())
        })
    }
}

/// Limits this process's memory and file sizes to `bytes`, and has the system end it if it starts a thread or process.
pub fn confine(bytes: u64) -> io::Result<()> {
    // SAFETY: `setrlimit` reads only its arguments.
    unsafe {
        limit!(RLIMIT_AS, bytes);
        limit!(RLIMIT_FSIZE, bytes);
    }
    #[cfg(target_os = "linux")]
    forbid_clones()?;
    Ok(())
}

#[cfg(target_os = "linux")]
fn forbid_clones() -> io::Result<()> {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W, sock_filter};
    #[cfg(target_arch = "x86_64")]
    let calls = [libc::SYS_clone, libc::SYS_clone3, libc::SYS_fork, libc::SYS_vfork];
    #[cfg(not(target_arch = "x86_64"))]
    let calls = [libc::SYS_clone, libc::SYS_clone3];

    let step = |code: u32, k: u32, jf: u8| sock_filter { code: code as u16, jt: 0, jf, k };
    let mut filter = vec![step(BPF_LD | BPF_W | BPF_ABS, 0, 0)];
    for call in calls {
        filter.extend([
            step(BPF_JMP | BPF_JEQ, call as u32, 1),
            step(BPF_RET, libc::SECCOMP_RET_KILL_PROCESS, 0),
        ]);
    }
    filter.push(step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0));
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    // SAFETY: `program` points to `filter`, which outlives the call, and the kernel copies it.
    let is_installed = unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1usize, 0usize, 0usize, 0usize);
        libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER as usize, &raw const program) == 0
    };
    // QEMU refuses filters. There, `has_started_a_thread` stands guard alone.
    match io::Error::last_os_error() {
        error if !is_installed && error.raw_os_error() != Some(libc::EINVAL) => Err(error),
        _ => Ok(()),
    }
}

/// Whether the C library has ever started a second thread in this process.
pub fn has_started_a_thread() -> bool {
    static SYMBOL: LazyLock<usize> = LazyLock::new(|| {
        let name =
            if cfg!(target_os = "macos") { c"pthread_is_threaded_np" } else { c"__libc_single_threaded" };
        // SAFETY: the name is a C string.
        unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) }.expose_provenance()
    });
    match *SYMBOL {
        0 => false,
        // SAFETY: the symbol is this function.
        address if cfg!(target_os = "macos") => unsafe {
            std::mem::transmute::<usize, extern "C" fn() -> i32>(address)() != 0
        },
        // SAFETY: the symbol is a `char` that lives as long as the process.
        address => unsafe { std::ptr::with_exposed_provenance::<u8>(address).read_volatile() == 0 },
    }
}
