//! What `/proc` says of a process. A thread's ID serves as well as the process's.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::{fs, io, iter};

use crate::snapshot::{Area, MappedFile, VDSO};
use crate::{Blocked, Error, Result};

pub fn folder(id: u32) -> PathBuf {
    format!("/proc/{id}").into()
}

fn text(id: u32, name: &str) -> Option<String> {
    let bytes = fs::read(folder(id).join(name)).ok()?;
    Some(String::from_utf8_lossy(bytes.strip_suffix(b"\n").unwrap_or(&bytes)).into())
}

pub fn threads(pid: u32) -> io::Result<Vec<u32>> {
    let entries = fs::read_dir(folder(pid).join("task"))?.flatten();
    Ok(entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect())
}

pub fn name(thread: u32) -> Option<String> {
    text(thread, "comm")
}

pub fn status(thread: u32, key: &str) -> Option<String> {
    let status = text(thread, "status")?;
    let value = status.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?;
    Some(value.trim().into())
}

pub fn has_ended(thread: u32) -> bool {
    status(thread, "State").is_none_or(|state| state.starts_with(['Z', 'X']))
}

/// Whether a thread has ended, or sleeps where no signal wakes it.
pub fn cannot_stop(thread: u32) -> bool {
    status(thread, "State").is_none_or(|state| state.starts_with(['Z', 'X', 'D', 'I']))
}

/// Whether a page of a mapped file still is the file's own, and not a changed copy.
pub fn is_pristine(folder: &Path, address: u64) -> bool {
    const IN_FILE: u64 = 1 << 61;
    const SWAPPED_OR_PRESENT: u64 = 3 << 62;
    let (mut entry, place) = ([0; 8], address / rustix::param::page_size() as u64 * 8);
    let read =
        File::open(folder.join("pagemap")).and_then(|it| it.read_exact_at(&mut entry, place));
    let entry = u64::from_ne_bytes(entry);
    read.is_ok() && (entry & IN_FILE != 0 || entry & SWAPPED_OR_PRESENT == 0)
}

/// The process that a thread belongs to.
pub fn process_of(thread: u32) -> Option<u32> {
    status(thread, "Tgid")?.parse().ok()
}

pub fn blocked(thread: u32) -> Blocked {
    Blocked {
        state: status(thread, "State").unwrap_or_default(),
        wait_channel: text(thread, "wchan").filter(|name| name != "0"),
        system_call: text(thread, "syscall").and_then(|it| it.split(' ').next()?.parse().ok()),
    }
}

/// With a thread through which they were read: a main thread that has ended has none any more.
pub fn mappings(pid: u32) -> Result<(u32, Vec<Area>, Vec<MappedFile>)> {
    let others = iter::once_with(|| threads(pid)).flatten().flatten();
    for thread in iter::once(pid).chain(others) {
        let maps = match fs::read(folder(thread).join("maps")) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                return Err(Error::NotPermitted);
            }
            maps => maps.unwrap_or_default(),
        };
        let (areas, files): (_, Vec<_>) = maps.split(|&it| it == b'\n').filter_map(mapping).unzip();
        if !files.is_empty() {
            return Ok((thread, areas, files.into_iter().flatten().collect()));
        }
    }
    Err(Error::NoProcess)
}

fn mapping(line: &[u8]) -> Option<(Area, Option<MappedFile>)> {
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let mut word = || str::from_utf8(fields.next()?).ok();
    let (range, rights, offset, _device, inode) = (word()?, word()?, word()?, word()?, word()?);
    let hex = |digits| u64::from_str_radix(digits, 16).ok();
    let (start, end) = range.split_once('-')?;
    let (range, offset, inode) = (hex(start)?..hex(end)?, hex(offset)?, inode.parse().ok()?);
    let path = fields.next().unwrap_or_default().trim_ascii_start();
    let file = (path.starts_with(b"/") || path == VDSO.as_bytes()).then(|| MappedFile {
        range: range.clone(),
        offset,
        path: OsStr::from_bytes(path).into(),
        inode,
    });
    Some((
        Area { range, is_writable: rights.contains('w'), is_executable: rights.contains('x') },
        file,
    ))
}
