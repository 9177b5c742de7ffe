//! The temporary name of a draft, and the removal of drafts that a killed run left behind.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};

use super::original::is_same_file;

const PREFIX: &str = ".dwindle-";
const SUFFIX: &str = ".tmp";

/// The one name that a draft of `target` can have. A hash keeps it short.
pub(super) fn for_target(target: &Path) -> PathBuf {
    let hash = crc32fast::hash(target.file_name().unwrap_or_default().as_bytes());
    target.with_file_name(format!("{PREFIX}{hash:08x}{SUFFIX}"))
}

/// Whether this is the file name of a draft.
pub fn is_draft_name(name: &OsStr) -> bool {
    let hash = name.to_str().and_then(|name| name.strip_prefix(PREFIX)?.strip_suffix(SUFFIX));
    hash.is_some_and(|hash| hash.len() == 8 && hash.bytes().all(|digit| digit.is_ascii_hexdigit()))
}

/// Removes the draft for `target`, unless its writer still runs.
pub fn remove_stale_draft(target: &Path) {
    remove_if_stale(&for_target(target));
}

/// Removes the draft of this name, unless its writer still runs.
pub fn remove_if_stale(name: &Path) {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let Ok(draft) = rustix::fs::open(name, flags, Mode::empty()).map(File::from) else { return };
    if lock(&draft) && is_named(&draft, name) {
        // If this fails, so will the creation of the next draft, with a message.
        let _ = fs::remove_file(name);
    }
}

/// False when somebody else holds the lock. On a file system without locks nobody does.
pub(super) fn lock(draft: &File) -> bool {
    !matches!(draft.try_lock(), Err(fs::TryLockError::WouldBlock))
}

pub(super) fn is_named(draft: &File, name: &Path) -> bool {
    matches!((draft.metadata(), fs::symlink_metadata(name)), (Ok(a), Ok(b)) if is_same_file(&a, &b))
}

/// Explains why a draft's name is taken.
pub(super) fn explain(error: io::Error, name: &Path) -> io::Error {
    if error.kind() != io::ErrorKind::AlreadyExists {
        return error;
    }
    let name = name.file_name().unwrap_or_default().display();
    io::Error::new(error.kind(), format!("{name} is in the way: is another dwindle at work on it?"))
}
