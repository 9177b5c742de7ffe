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
    let (path, old) = match path.metadata() {
        Ok(old) if old.is_file() => (path.canonicalize()?, Some(old)),
        Err(_) if !path.is_symlink() => (path.into(), None),
        _ => return fs::write(path, contents),
    };
    let mode = old.as_ref().map_or(0o666, MetadataExt::mode);
    // The errors of `tempfile_in` would name the draft.
    let create = |name: &Path| File::options().write(true).create_new(true).mode(mode).open(name);
    let mut draft = tempfile::Builder::new().make_in(path.with_file_name("."), create)?;
    draft.write_all(contents)?;
    if let Some(old) = old {
        draft.as_file().set_permissions(old.permissions())?;
        draft.as_file().sync_all()?;
    }
    Ok(draft.persist(path).map(drop)?)
}
