//! Where paths lead.

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path, PathBuf};
use std::{fs, io, iter};

/// Linux follows no longer chain of symlinks.
const MAX_SYMLINKS: usize = 40;

/// The absolute path without symlinks, of a file or folder that need not exist yet.
pub(crate) fn resolve(path: &Path) -> io::Result<PathBuf> {
    let mut resolved = PathBuf::new();
    for part in path::absolute(path)?.components() {
        match part {
            path::Component::ParentDir => drop(resolved.pop()),
            part => resolved.push(part),
        }
        resolved = fs::canonicalize(&resolved).unwrap_or(resolved);
    }
    Ok(resolved)
}

/// Of two resolved paths. A bind mount gives one name two, but hard links are different names.
pub(crate) fn is_same_name(one: &Path, other: &Path) -> bool {
    let identity = |path: &Path| {
        let is_folder = path.symlink_metadata().ok()?.is_dir();
        let (folder, name) =
            if is_folder { (path, None) } else { (path.parent()?, path.file_name()) };
        folder.metadata().ok().map(|folder| (folder.dev(), folder.ino(), name.map(OsString::from)))
    };
    identity(one).is_some_and(|one| Some(one) == identity(other))
}

/// Whether a symlink leads to `name`, or through it.
pub(crate) fn leads_to(link: &Path, name: &Path) -> bool {
    let follow = |link: &PathBuf| {
        let target = link.with_file_name(link.read_link().ok()?);
        Some(target.parent()?.canonicalize().ok()?.join(target.file_name()?))
    };
    iter::successors(follow(&link.into()), follow).take(MAX_SYMLINKS).any(|hop| hop == name)
}
