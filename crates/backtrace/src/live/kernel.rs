//! The system calls that stop another process and read from it.

#![allow(unsafe_code)]

use std::{io, ptr};

use libc::{c_void, iovec, pid_t};

pub const GENERAL_REGISTERS: usize = libc::NT_PRSTATUS as usize;
pub const VECTOR_REGISTERS: usize = libc::NT_PRFPREG as usize;
pub const AARCH64_THREAD_POINTER: usize = 0x401;

fn check(result: libc::c_long) -> io::Result<()> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// While it lives, Ctrl-Z is ignored: our tracees would stay stopped for as long as we do.
pub struct NoSuspending(libc::sigaction);

impl NoSuspending {
    pub fn start() -> Self {
        // SAFETY: zeros are a valid `sigaction`, and no handler is installed.
        unsafe {
            let (mut new, mut old): (libc::sigaction, _) = std::mem::zeroed();
            new.sa_sigaction = libc::SIG_IGN;
            libc::sigaction(libc::SIGTSTP, &new, &mut old);
            Self(old)
        }
    }
}

impl Drop for NoSuspending {
    fn drop(&mut self) {
        // SAFETY: this is the action that was in place.
        unsafe { libc::sigaction(libc::SIGTSTP, &self.0, ptr::null_mut()) };
    }
}

/// Makes the calling thread the tracer of another, which runs on.
pub fn seize(thread: u32) -> io::Result<()> {
    let none = ptr::null_mut::<c_void>();
    // SAFETY: this request touches no memory of ours.
    check(unsafe { libc::ptrace(libc::PTRACE_SEIZE, thread as pid_t, none, none) })
}

/// Asks a seized thread to stop, without a signal.
pub fn interrupt(thread: u32) -> io::Result<()> {
    let none = ptr::null_mut::<c_void>();
    // SAFETY: this request touches no memory of ours.
    check(unsafe { libc::ptrace(libc::PTRACE_INTERRUPT, thread as pid_t, none, none) })
}

/// Lets go of a seized thread if it has ended. One that has only stopped is left as it is.
pub fn reap(thread: u32) {
    let wait = |flags| {
        // SAFETY: zeros are a valid `siginfo_t`, and the kernel writes to nothing else.
        unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            let flags = flags | libc::WEXITED | libc::WNOHANG | libc::__WALL;
            libc::waitid(libc::P_PID, thread, &mut info, flags);
            info.si_code
        }
    };
    if matches!(wait(libc::WNOWAIT), libc::CLD_EXITED | libc::CLD_KILLED | libc::CLD_DUMPED) {
        wait(0);
    }
}

/// Fails until the thread has stopped.
pub fn registers(thread: u32, set: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0u8; 1024];
    let mut room = iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
    // SAFETY: the kernel writes only to `room` and to the bytes that it describes.
    check(unsafe { libc::ptrace(libc::PTRACE_GETREGSET, thread as pid_t, set, &raw mut room) })?;
    bytes.truncate(room.iov_len);
    Ok(bytes)
}

/// Returns how many bytes could be read.
pub fn read_memory(thread: u32, address: u64, buffer: &mut [u8]) -> usize {
    let ours = iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let theirs = iovec { iov_base: address as *mut c_void, iov_len: buffer.len() };
    // SAFETY: the kernel writes only to `buffer`. The other address is not used in this process.
    let count = unsafe { libc::process_vm_readv(thread as pid_t, &ours, 1, &theirs, 1, 0) };
    count.max(0) as usize
}
