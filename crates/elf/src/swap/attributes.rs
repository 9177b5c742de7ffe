//! Carries owner, mode, extended attributes and dates over to a replacement.

use std::ffi::OsString;
use std::fs::{File, FileTimes, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

use xattr::FileExt;

use super::Original;
use crate::{Error, Result};

const IMA: &str = "security.ima";
/// These vouch for the old bytes. The kernel computes them afresh where it can.
const INTEGRITY_ATTRIBUTES: [&str; 2] = [IMA, "security.evm"];
/// The first byte of an IMA attribute that holds a signature, of the contents or of their
/// fs-verity digest. Other values mark a bare hash.
const IMA_SIGNATURE_TYPES: [u8; 2] = [3, 6];
const ACCESS_LIST: &str = "system.posix_acl_access";

pub(super) fn has_ima_signature(file: &File) -> bool {
    let value = file.get_xattr(IMA).ok().flatten().unwrap_or_default();
    value.first().is_some_and(|kind| IMA_SIGNATURE_TYPES.contains(kind))
}

pub(super) fn access_list(file: &File) -> Option<Vec<u8>> {
    file.get_xattr(ACCESS_LIST).ok()?
}

/// The order matters: a change of owner clears capabilities and set-ID bits, and a read-only mode
/// would forbid setting attributes.
pub(super) fn copy(original: &Original, new: &File) -> Result<()> {
    let old = original.metadata();
    copy_owner(original, new)?;
    copy_extended(original.source.file(), new)
        .map_err(Error::cannot("keep the extended attributes"))?;
    new.set_permissions(old.permissions()).map_err(Error::cannot("keep the mode"))?;
    // With the old date, build tools see no reason to redo what depends on the file.
    let times = FileTimes::new().set_accessed(old.accessed()?).set_modified(old.modified()?);
    new.set_times(times).map_err(Error::cannot("keep the date"))
}

pub(super) fn copy_readers(original: &Original, new: &File) -> Result<()> {
    if let Some(readers) = original.only_readers() {
        copy_owner(original, new)?;
        let copied = readers.access_list.map_or(Ok(()), |list| new.set_xattr(ACCESS_LIST, &list));
        copied.map_err(Error::cannot("keep the access list"))?;
    }
    let mode = Permissions::from_mode(original.metadata().mode() & 0o644);
    new.set_permissions(mode).map_err(Error::cannot("keep the mode"))
}

fn copy_owner(original: &Original, new: &File) -> Result<()> {
    let (old, current) = (original.metadata(), new.metadata()?);
    if (old.uid(), old.gid()) != (current.uid(), current.gid()) {
        fchown(new, Some(old.uid()), Some(old.gid())).map_err(Error::cannot("keep the owner"))?;
    }
    Ok(())
}

fn copy_extended(old: &File, new: &File) -> io::Result<()> {
    let mut names: Vec<OsString> = match old.list_xattr() {
        Err(error) if error.kind() == io::ErrorKind::Unsupported => return Ok(()),
        names => names?.collect(),
    };
    // The new file may have inherited an access list from its folder.
    if access_list(new).is_some() {
        new.remove_xattr(ACCESS_LIST)?;
    }
    names.retain(|name| INTEGRITY_ATTRIBUTES.iter().all(|integrity| name != integrity));
    // An access list sets the mode too.
    names.sort_by_key(|name| name == ACCESS_LIST);
    for name in names {
        let Some(value) = old.get_xattr(&name)? else { continue };
        // A security label is often right already, and may not be ours to set.
        if new.get_xattr(&name)?.as_ref() != Some(&value) {
            new.set_xattr(&name, &value)?;
        }
    }
    Ok(())
}
