//! Names a mapped file that can no longer be read. The kernel reports that only by SIGBUS: when
//! another program cuts the file short, or its disk fails.
#![allow(unsafe_code)]

use std::ffi::{OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Once;
use std::{fs, mem, ptr};

use crate::report::json;
use crate::report::text::{self, complain};
use crate::{CANNOT_RUN, scratch};

pub fn watch() {
    // SAFETY: zeros are a valid `sigaction`, and the handler has the signature for `SA_SIGINFO`.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = report as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO;
        libc::sigaction(libc::SIGBUS, &action, ptr::null_mut());
    }
}

/// It may allocate: the fault comes from reading a user's file, which the allocator never does.
extern "C" fn report(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    static FIRST_THREAD: Once = Once::new();
    // SAFETY: the kernel passes a valid `info`, which has an address with this code.
    let address = unsafe { ((*info).si_code == libc::BUS_ADRERR).then(|| (*info).si_addr()) };
    if let Some(path) = address.and_then(|address| mapped_at(address as usize)) {
        FIRST_THREAD.call_once(|| {
            let path = text::path(&path);
            let reason = format!("{path}: cut short by another program, or its disk failed");
            complain(&reason);
            json::print_failure(&reason);
            scratch::remove_before_sudden_end();
            // SAFETY: as after a kill, every file is whole.
            unsafe { libc::_exit(CANNOT_RUN.into()) }
        });
    }
    // SAFETY: this ends the process, as if there had been no handler.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}

fn mapped_at(address: usize) -> Option<PathBuf> {
    let maps = fs::read("/proc/self/maps").ok()?;
    maps.split(|&byte| byte == b'\n').find_map(|line| {
        let (fields, path) = line.split_at(memchr::memchr(b'/', line)?);
        let mut bounds = str::from_utf8(fields).ok()?.split(['-', ' ']);
        let mut bound = || usize::from_str_radix(bounds.next()?, 16).ok();
        (bound()?..bound()?).contains(&address).then(|| OsStr::from_bytes(path).into())
    })
}
