//! What `/proc` says of a process. A thread's ID serves as well as the process's.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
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
