//! Stops all threads of a process, and lets them go again.
//!
//! We never wait for a living tracee and never detach. A short-lived thread of ours is the tracer, and when
//! it ends the kernel resumes every tracee, just as it does if we are killed. A thread that stopped
//! on its way to a signal handler keeps that signal, which `waitpid` would have taken from it. This is
//! also the only way to let go of a thread that never stopped.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{fs, io, panic, thread};

use super::{kernel, procfs};
use crate::{Error, Result};

/// How long the others wait for a thread in uninterruptible sleep.
const SLEEPER_DEADLINE: Duration = Duration::from_millis(10);
/// How long they wait for one that only needs a processor.
const DEADLINE: Duration = Duration::from_secs(1);
const REAP_INTERVAL: Duration = Duration::from_millis(50);
/// Most threads stop sooner than a sleep of ours would end.
const EAGER_TIME: Duration = Duration::from_millis(1);
const POLL_INTERVAL: Duration = Duration::from_micros(50);

/// By thread: its general registers, if it has stopped.
pub type Threads = BTreeMap<u32, Option<Vec<u8>>>;

/// Runs `work` while the process is stopped, on the thread that may read its registers.
pub fn while_stopped<T: Send>(
    pid: u32,
    work: impl FnOnce(Threads) -> Result<T> + Send,
) -> Result<T> {
    let _until_resumed = kernel::NoSuspending::start();
    let (is_seizing, has_seized) = mpsc::channel::<()>();
    let trace = || {
        let stopped = stop_all(pid);
        drop(is_seizing);
        (fs::read_link("/proc/thread-self"), stopped.and_then(work))
    };
    let (tracer, result) = thread::scope(|scope| {
        let tracer = thread::Builder::new().spawn_scoped(scope, trace)?;
        // During an `exec`, seizing waits for the `exec`, and that waits for us to reap those it ended.
        while has_seized.recv_timeout(REAP_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            let others = procfs::threads(pid).into_iter().flatten().filter(|&id| id != pid);
            others.for_each(kernel::reap);
        }
        io::Result::Ok(tracer.join().unwrap_or_else(|payload| panic::resume_unwind(payload)))
    })?;
    // `join` returns a moment before the kernel lets the tracees go.
    let (tracer, start) = (Path::new("/proc").join(tracer?), Instant::now());
    while tracer.exists() && start.elapsed() < DEADLINE {
        thread::sleep(POLL_INTERVAL);
    }
    result
}

fn stop_all(pid: u32) -> Result<Threads> {
    let (mut threads, mut start) = (Threads::new(), None);
    // Until a thread has stopped, it may start others.
    loop {
        let mut new = Vec::new();
        for id in procfs::threads(pid).map_err(|_| Error::NoProcess)? {
            if !threads.contains_key(&id) && seize(id)? {
                new.push(id);
            }
        }
        if new.is_empty() {
            return Ok(threads);
        }
        let start = *start.get_or_insert_with(Instant::now);
        new.retain(|&id| kernel::interrupt(id).is_ok());
        threads.extend(new.iter().map(|&id| (id, None)));
        await_stops(new, start, &mut threads);
        if start.elapsed() > DEADLINE {
            return Ok(threads);
        }
    }
}

/// `false` for a thread that has ended.
fn seize(id: u32) -> Result<bool> {
    let Err(error) = kernel::seize(id) else { return Ok(true) };
    match procfs::status(id, "TracerPid").and_then(|tracer| tracer.parse().ok()) {
        _ if error.raw_os_error() == Some(libc::ESRCH) || procfs::has_ended(id) => Ok(false),
        Some(tracer @ 1..) => Err(Error::Traced(tracer)),
        _ if error.kind() == io::ErrorKind::PermissionDenied => Err(Error::NotPermitted),
        _ => Err(error.into()),
    }
}

fn await_stops(mut running: Vec<u32>, start: Instant, threads: &mut Threads) {
    loop {
        running.retain(|&id| {
            let registers = kernel::registers(id, kernel::GENERAL_REGISTERS);
            registers.map(|registers| threads.insert(id, Some(registers))).is_err()
        });
        let waited = start.elapsed();
        let is_futile =
            waited > SLEEPER_DEADLINE && running.iter().all(|&id| procfs::cannot_stop(id));
        if running.is_empty() || is_futile || waited > DEADLINE {
            return;
        } else if waited < EAGER_TIME {
            thread::yield_now();
        } else {
            thread::sleep(POLL_INTERVAL);
        }
    }
}
