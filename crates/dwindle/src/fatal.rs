//! Puts in words the two faults that reach us only as signals: a mapped file that can no longer be
//! read, and memory that runs out.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::{OsStr, c_int, c_void};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Once;
use std::{fs, mem, ptr};

use crate::report::{json, text};
use crate::{CANNOT_RUN, scratch};

pub fn watch() {
    // SAFETY: zeros are a valid `sigaction`, and the handler has the signature for `SA_SIGINFO`.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = explain as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO;
        libc::sigaction(libc::SIGBUS, &action, ptr::null_mut());
        libc::sigaction(libc::SIGABRT, &action, ptr::null_mut());
    }
}

/// It may allocate: neither fault arises while the allocator is at work.
extern "C" fn explain(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the kernel passes a valid `info`.
    let info = unsafe { &*info };
    match (signal, info.si_code) {
        // Rust aborts when an allocation fails, and has no stable hook for that.
        (libc::SIGABRT, libc::SI_TKILL)
            if io::Error::last_os_error().kind() == io::ErrorKind::OutOfMemory =>
        {
            end_with("out of memory")
        }
        (libc::SIGBUS, libc::BUS_ADRERR) => {
            // SAFETY: with this code, `info` has an address.
            if let Some(path) = mapped_at(unsafe { info.si_addr() }.addr()) {
                let path = text::path(&path);
                end_with(&format!("{path}: cut short by another program, or its disk failed"))
            }
        }
        _ => {}
    }
    // SAFETY: this ends the process, as if there had been no handler.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}

fn end_with(reason: &str) -> ! {
    static FIRST_THREAD: Once = Once::new();
    // All but the first step need memory, and so may lead here again.
    thread_local!(static IS_ENDING: Cell<bool> = const { Cell::new(false) });
    if !IS_ENDING.replace(true) {
        FIRST_THREAD.call_once(|| {
            let _ = writeln!(io::stderr(), "dwindle: {reason}");
            json::print_failure(reason);
            scratch::remove_before_sudden_end();
        });
    }
    // SAFETY: as after a kill, every file is whole.
    unsafe { libc::_exit(CANNOT_RUN.into()) }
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
