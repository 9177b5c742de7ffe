//! One folder for all the temporary files of a run, which goes even when a signal ends the run.

use std::ffi::c_int;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fs, io, mem, ptr, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;
use tempfile::TempDir;

/// Whoever removes them holds this until the end, so the main thread cannot report that its files
/// are gone.
static FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// The process that the run is waiting for, or 0.
static CHILD: AtomicI32 = AtomicI32::new(0);

/// Hold it until the command has ended.
pub struct Scratch {
    _folder: TempDir,
}

impl Scratch {
    /// If no folder can be made, the step that needs one will say so.
    pub fn start() -> Option<Self> {
        let fatal = [SIGHUP, SIGINT, SIGTERM].into_iter().filter(|&signal| !is_ignored(signal));
        let mut signals = Signals::new(fatal).ok()?;
        let folder = TempDir::with_prefix("dwindle-").ok();
        folder.iter().for_each(|folder| remove_on_signal(folder.path()));
        thread::spawn(move || {
            let Some(signal) = signals.forever().next() else { return };
            remove_before_sudden_end();
            pass_on(signal);
            let _ = emulate_default_handler(signal);
        });
        let folder = folder?;
        tempfile::env::override_temp_dir(folder.path()).ok()?;
        Some(Self { _folder: folder })
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        drop(folders());
    }
}

fn folders() -> MutexGuard<'static, Vec<PathBuf>> {
    FOLDERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Also for a draft, which must be on the file system of its result.
pub fn remove_on_signal(folder: &Path) {
    folders().push(folder.into());
}

pub fn remove_before_sudden_end() {
    let folders = folders();
    for folder in folders.iter() {
        // Under a new name, it gets no more files.
        let doomed = folder.with_added_extension("gone");
        let _ = fs::rename(folder, &doomed).and_then(|()| fs::remove_dir_all(doomed));
    }
    mem::forget(folders);
}

/// Runs a command that must not outlive a run that is told to end.
pub fn wait_for(command: &mut Command) -> io::Result<ExitStatus> {
    let mut child = command.spawn()?;
    CHILD.store(child.id() as i32, Relaxed);
    let status = child.wait();
    CHILD.store(0, Relaxed);
    status
}

/// A terminal sends its own signals to the child too.
#[allow(unsafe_code)]
fn pass_on(signal: c_int) {
    if let (SIGTERM, child @ 1..) = (signal, CHILD.load(Relaxed)) {
        // SAFETY: it touches no memory.
        unsafe { libc::kill(child, signal) };
    }
}

/// As under `nohup`, whose choice must stand.
#[allow(unsafe_code)]
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}
