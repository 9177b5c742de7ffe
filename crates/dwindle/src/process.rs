//! Sets up the process: signals, the jobserver, and the one thread pool.

use std::ffi::c_int;
use std::num::NonZeroUsize;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};
use std::{iter, thread};

use anyhow::Context;
use jobserver::{Acquired, Client};

/// Idle threads search each other for work, so thousands of them on a few cores never finish.
const MAX_THREADS_ON_FEW_CORES: usize = 64;

/// Call it while no file of ours is open. Returns the jobserver of a parent make or cargo.
#[allow(unsafe_code)]
pub fn start() -> Option<Client> {
    crate::fatal::watch();
    extern "C" fn do_nothing(_: c_int) {}
    // SAFETY: the handler does nothing. Passing a file size limit is then an error to report, like a
    // full disk, and not sudden death. Unlike `SIG_IGN`, it does not reach the programs that we run.
    unsafe {
        if libc::signal(libc::SIGXFSZ, do_nothing as *const () as usize) == libc::SIG_IGN {
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        }
    }
    // SAFETY: no file of ours is open, so the descriptors named in the environment are not ours.
    unsafe { Client::from_env_ext(true) }.client.ok()
}

/// With `-m`, and in a symbolizer, every input is open at once. Programs that we run inherit this.
#[allow(unsafe_code)]
pub fn allow_many_files() {
    let mut files = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: these calls touch no memory but `files`.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut files) == 0 {
            files.rlim_cur = files.rlim_max;
            libc::setrlimit(libc::RLIMIT_NOFILE, &files);
        }
    }
}

/// For a short run that frees and takes buffers of a shard's size: glibc would give each back to the
/// kernel, and the next one would be faulted in again.
#[allow(unsafe_code)]
pub fn keep_freed_memory() {
    // SAFETY: these only set limits of the allocator, under its own lock.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 4 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 64 << 20);
    }
}

/// Starts as many threads as `-j` says. Without it: one for each core that the affinity mask and
/// the cgroup allow, but under a jobserver only as many as it can spare. Hold the tokens until exit.
pub fn start_pool(
    jobs: Option<NonZeroUsize>,
    jobserver: Option<Client>,
) -> anyhow::Result<Vec<Acquired>> {
    let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let mut tokens = Vec::new();
    let threads = match (jobs, jobserver) {
        (Some(jobs), _) => jobs.get().min(cores.max(MAX_THREADS_ON_FEW_CORES)),
        (None, None) => cores,
        (None, Some(jobserver)) => {
            tokens.extend(iter::from_fn(|| jobserver.try_acquire().ok()?).take(cores - 1));
            tokens.len() + 1
        }
    };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build_global();
    pool.with_context(|| format!("cannot start {threads} threads"))?;
    Ok(tokens)
}

/// Ends as a child process did: by its signal, or with its exit code.
#[allow(unsafe_code)]
pub fn end_like(child: ExitStatus) -> ExitCode {
    if let Some(signal) = child.signal() {
        let no_core = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: these calls touch no memory but `no_core`. A core of ours would replace the
        // child's.
        unsafe {
            libc::setrlimit(libc::RLIMIT_CORE, &no_core);
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
    child.code().map_or(ExitCode::FAILURE, |code| (code as u8).into())
}
