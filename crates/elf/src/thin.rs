//! Thin archives, which hold only the paths and sizes of their objects.

use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::read::archive::ArchiveFile;

use crate::archive::SIZE_FIELD;
use crate::{Draft, Original, Result};

/// Records the sizes that its objects have now, and says whether one differed. GNU `ar` trusts them
/// when it copies a member. `links` are other names of the archive. Any other file stays as it is.
pub fn update_thin_archive(original: &Original, path: &Path, links: &[PathBuf]) -> Result<bool> {
    let old = original.source.bytes();
    let Some(archive) = ArchiveFile::parse(old).ok().filter(ArchiveFile::is_thin) else {
        return Ok(false);
    };
    let mut new = old.to_vec();
    for member in archive.members().map_while(|member| member.ok()) {
        let object = path.with_file_name(OsStr::from_bytes(member.name())).metadata();
        if let (Ok(object), Some(header)) = (object, member.header())
            && let size = format!("{:<1$}", object.len(), SIZE_FIELD.len())
            && size.len() == SIZE_FIELD.len()
        {
            let offset = header.size.as_ptr().addr() - old.as_ptr().addr();
            new[offset..][..size.len()].copy_from_slice(size.as_bytes());
        }
    }
    if new == old {
        return Ok(false);
    }
    let mut draft = Draft::replacing(path)?;
    draft.fill(|output| Ok(output.write_all(&new)?))?;
    draft.replace(original, links, true)?;
    Ok(true)
}
