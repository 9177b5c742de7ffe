//! One folder for all the temporary files of a run, which goes even when a signal ends the run.

use std::ffi::c_int;
use std::sync::{Arc, Mutex, PoisonError};
use std::{fs, mem, ptr, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;
use tempfile::TempDir;

/// Hold it until the command has ended.
pub struct Scratch(Arc<Mutex<Option<TempDir>>>);

impl Scratch {
    /// If no folder can be made, the step that needs one will say so.
    pub fn start() -> Option<Self> {
        let folder = TempDir::with_prefix("dwindle-").ok()?;
        let path = folder.path().to_owned();
        let scratch = Self(Arc::new(Mutex::new(Some(folder))));
        let fatal = [SIGHUP, SIGINT, SIGTERM].into_iter().filter(|&signal| !is_ignored(signal));
        let (mut signals, shared) = (Signals::new(fatal).ok()?, scratch.0.clone());
        tempfile::env::override_temp_dir(&path).ok()?;
        thread::spawn(move || {
            let Some(signal) = signals.forever().next() else { return };
            // While this is held, the main thread cannot report that its files are gone.
            let _held = shared.lock();
            // Under a new name, it gets no more files.
            let doomed = path.with_added_extension("gone");
            let _ = fs::rename(&path, &doomed).and_then(|()| fs::remove_dir_all(doomed));
            let _ = emulate_default_handler(signal);
        });
        Some(scratch)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = None;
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
