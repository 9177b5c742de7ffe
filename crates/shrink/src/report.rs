//! What happened to each file.

use std::fmt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use dwindle_elf::ElfFile;

use crate::{Error, Task};

#[derive(Debug)]
pub struct Report {
    /// The path as it was given, or as the walk found it.
    pub path: PathBuf,
    /// Whether the file was named, and not found in a folder.
    pub is_named: bool,
    pub outcome: Outcome,
    pub notes: Vec<Note>,
    pub elapsed: Duration,
}

impl Report {
    pub(crate) fn created(path: PathBuf, file: &ElfFile, start: Instant) -> Self {
        let sizes = Sizes { file: file.bytes().len() as u64, debug: file.debug_size() };
        let outcome = Outcome::Created(sizes);
        Self { path, is_named: true, outcome, notes: Vec::new(), elapsed: start.elapsed() }
    }
}

#[derive(Debug)]
pub enum Outcome {
    /// A common file or a separate debug file, which is not one of the inputs.
    Created(Sizes),
    Rewritten {
        before: Sizes,
        after: Sizes,
        verified: bool,
    },
    /// The file is already as the job would make it.
    Unchanged(Sizes),
    Skipped(Skip),
    /// The original is as it was, and no output was written.
    Failed(Error),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sizes {
    pub file: u64,
    /// The room that the debug sections take in the file.
    pub debug: u64,
}

/// Why a whole file was left alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Skip {
    NotElf,
    NoDebugInfo {
        has_debuglink: bool,
    },
    Signed,
    AppendedData,
    AlreadySplit,
    /// Compression was asked for, but firmware tools read no compressed sections.
    Firmware,
    Unsupported(String),
}

impl Skip {
    /// Whether the file is simply not one for us, as most files in a folder are not.
    pub fn is_routine(&self) -> bool {
        matches!(self, Self::NotElf | Self::NoDebugInfo { .. })
    }
}

impl fmt::Display for Skip {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::NotElf => "not an ELF file",
            Self::NoDebugInfo { .. } => "no debug info",
            Self::Signed => "signed, and a rewrite would break the signature",
            Self::AppendedData => "it has appended data, which it may not find at a new offset",
            Self::AlreadySplit => "already split: it has a debuglink",
            Self::Firmware => "firmware, whose tools read no compressed sections",
            Self::Unsupported(reason) => reason,
        })
    }
}

/// Something that the user should know about a file that did not fail.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Note {
    NotDeduplicated(String),
    NotShared(String),
    DebugFileReused(PathBuf),
    CommonFileClosed,
    /// The output's relative link leads to `wanted`, where there is no file.
    CommonFileLeftBehind {
        had: PathBuf,
        wanted: PathBuf,
    },
    CompatWithCommonFile,
    CompatForFirmware,
    SignatureDropped,
    PayloadMoved {
        size: u64,
    },
    ThinArchiveUpdated,
    OtherReaders,
    OtherHardLinks {
        count: u64,
    },
}

impl fmt::Display for Note {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NotDeduplicated(reason) => write!(formatter, "not deduplicated: {reason}"),
            Self::NotShared(reason) => {
                write!(formatter, "done on its own; with the common file, {reason}")
            }
            Self::DebugFileReused(path) => write!(
                formatter,
                "its debug file was there already, and stays as it is: {}",
                path.display()
            ),
            Self::CommonFileClosed => formatter
                .write_str("done on its own, because other inputs link the common file already"),
            Self::CommonFileLeftBehind { had, wanted } => write!(
                formatter,
                "the output cannot find its common file: copy {} to {}",
                had.display(),
                wanted.display()
            ),
            Self::CompatWithCommonFile => formatter.write_str(
                "it still links a common file, which pahole, probe-rs and defmt cannot follow: \
                 use --compat before dwz -m or dwindle -m",
            ),
            Self::CompatForFirmware => formatter.write_str(
                "firmware, so written as with --compat: uncompressed, no references across units",
            ),
            Self::SignatureDropped => formatter.write_str("its signature was dropped"),
            Self::PayloadMoved { size } => {
                write!(formatter, "{size} appended bytes were kept, at the new end of the file")
            }
            Self::ThinArchiveUpdated => {
                formatter.write_str("a thin archive, which now has its objects' new sizes")
            }
            Self::OtherReaders => formatter.write_str(
                "done on its own, because it has other readers than the files that share",
            ),
            Self::OtherHardLinks { count: 1 } => {
                formatter.write_str("1 other hard link still names the old file")
            }
            Self::OtherHardLinks { count } => {
                write!(formatter, "{count} other hard links still name the old file")
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Read,
    Deduplicate,
    Write,
    Verify,
}

/// Hears of progress, from any thread. `()` ignores it.
pub trait Observer: Sync {
    fn started(&self, _task: &Task, _step: Step) {}
    /// So many files are being deduplicated together, before their own steps start.
    fn started_together(&self, _count: usize) {}
    fn finished(&self, _task: &Task) {}
}

impl Observer for () {}
