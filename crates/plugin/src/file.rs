//! Reads and writes whole files at paths that the user chose.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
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
    let (path, mode) = match path.metadata() {
        Ok(old) if old.is_file() => (path.canonicalize()?, old.mode()),
        Err(_) if !path.is_symlink() => (path.into(), 0o666),
        _ => return fs::write(path, contents),
    };
    // The errors of `tempfile_in` would name the draft.
    let create = |name: &Path| File::options().write(true).create_new(true).mode(mode).open(name);
    let mut draft = tempfile::Builder::new().make_in(path.with_file_name("."), create)?;
    draft.write_all(contents)?;
    Ok(draft.persist(path).map(drop)?)
}
