//! Reads and writes whole files at paths that the user chose.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// Refuses a pipe or a device, which might never open or never end.
pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    match path.metadata()?.is_file() {
        true => fs::read(path),
        false => Err(io::Error::other("not a regular file")),
    }
}

/// Writes a whole file or nothing, even if the process is killed. Whoever is reading the old one
/// goes on undisturbed. A link, a pipe or a device stays what it is, and is written through.
pub fn save(path: &Path, contents: &[u8]) -> io::Result<()> {
    let (path, permissions) = match path.metadata() {
        Ok(old) if old.is_file() => (path.canonicalize()?, old.permissions()),
        Err(_) if !path.is_symlink() => (path.into(), Permissions::from_mode(0o666)),
        _ => return fs::write(path, contents),
    };
    let mut builder = tempfile::Builder::new();
    let mut draft = builder.permissions(permissions).tempfile_in(path.with_file_name("."))?;
    draft.write_all(contents)?;
    Ok(draft.persist(path).map(drop)?)
}
