//! A process at one moment, whether from a core or from a stop.

use std::ops::Range;
use std::path::PathBuf;

use crate::machine::{Machine, Registers};
use crate::memory::Memory;
use crate::{Signal, Thread};

/// The path of the library that the kernel maps into every process.
pub const VDSO: &str = "[vdso]";

pub struct Snapshot {
    pub machine: Machine,
    pub pid: u32,
    pub name: Option<String>,
    /// The first thread got it.
    pub signal: Option<Signal>,
    pub threads: Vec<ThreadState>,
    /// By address. A core may leave out those that are wholly in a file.
    pub areas: Vec<Area>,
    /// By address.
    pub files: Vec<MappedFile>,
    pub memory: Memory,
    /// The path of the program among `files`.
    pub executable: Option<PathBuf>,
    /// For a running process, its folder in `/proc`.
    pub proc_folder: Option<PathBuf>,
    pub notes: Vec<String>,
}

pub struct ThreadState {
    pub thread: Thread,
    /// `None` if it would not stop.
    pub registers: Option<Registers>,
    /// The kernel's set of floating-point registers, or nothing.
    pub vectors: Vec<u8>,
    pub thread_pointer: Option<u64>,
}

/// A mapping of any kind.
pub struct Area {
    pub range: Range<u64>,
    pub is_writable: bool,
    pub is_executable: bool,
}

#[derive(Clone, PartialEq)]
pub struct MappedFile {
    pub range: Range<u64>,
    pub offset: u64,
    pub path: PathBuf,
    /// Tells apart deleted files that had one path. 0 in a core.
    pub inode: u64,
}

impl Snapshot {
    pub fn area_at(&self, address: u64) -> Option<&Area> {
        Some(&self.areas[index_at(&self.areas, address, |area| &area.range)?])
    }

    pub fn file_index_at(&self, address: u64) -> Option<usize> {
        index_at(&self.files, address, |file| &file.range)
    }

    pub fn may_be_code(&self, address: u64) -> bool {
        let area = self.area_at(address);
        area.map_or_else(|| self.file_index_at(address).is_some(), |area| area.is_executable)
    }
}

/// Which of some sorted items covers an address.
pub fn index_at<T>(items: &[T], address: u64, range: impl Fn(&T) -> &Range<u64>) -> Option<usize> {
    let index = items.partition_point(|item| range(item).start <= address).checked_sub(1)?;
    range(&items[index]).contains(&address).then_some(index)
}
