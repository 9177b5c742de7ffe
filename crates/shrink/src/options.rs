//! What to do to each file.

use std::path::PathBuf;

use dwindle_dedup::Link;
use dwindle_elf::{Encoding, Format, Level};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Job {
    /// Deduplicate, then compress.
    #[default]
    Shrink,
    /// Deduplicate, and store the result uncompressed.
    Dedup,
    Compress,
    Decompress,
}

impl Job {
    pub(crate) fn deduplicates(self) -> bool {
        matches!(self, Self::Shrink | Self::Dedup)
    }
}

/// A file for what several files share.
#[derive(Clone, Debug)]
pub struct Common {
    pub path: PathBuf,
    /// The name that the links record. `None` means the relative path from each file.
    pub name: Option<PathBuf>,
    /// Leaves out what clang or rustc built: their own tools cannot follow the link.
    pub gcc_only: bool,
    pub link: Link,
}

/// Moves each program's debug info to a file of its own, under `.build-id` in this folder.
#[derive(Clone, Debug)]
pub struct Split {
    pub folder: PathBuf,
    pub keep: Keep,
}

/// What stays in a program that is split.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Keep {
    /// The symbol table, and the least that gives backtraces their lines and inlined frames.
    Lines,
    #[default]
    Symbols,
    None,
}

#[derive(Clone, Debug)]
pub struct Options {
    pub job: Job,
    pub format: Format,
    pub level: Level,
    /// Has [`Job::Dedup`] compress the strings, for a file that goes into a compressed package.
    pub compress_strings: bool,
    /// Writes for readers that follow no references across units and read no compressed sections.
    /// `None` does so for firmware only.
    pub compat: Option<bool>,
    /// Whether a job that deduplicates compares each new file with its original before the swap.
    pub verify: bool,
    /// Rewrites signed files, which lose their signature. Otherwise they are skipped.
    pub drop_signature: bool,
    /// Rewrites programs with appended data, whose offset changes. Otherwise they are skipped.
    pub move_appended: bool,
    /// Fails on a named file without debug info. Otherwise it is skipped.
    pub needs_debug_info: bool,
    /// Fails on a file with compressed debug info, which would otherwise be stored plain and grow.
    pub needs_plain_input: bool,
    /// The files were only just made and can be made again: they need no sync, and no debuglink
    /// holds their CRC-32.
    pub just_linked: bool,
    /// Only for a job that deduplicates.
    pub common: Option<Common>,
    /// Only for a job that deduplicates.
    pub split: Option<Split>,
}

impl Options {
    pub(crate) fn verifies(&self) -> bool {
        self.verify && self.job.deduplicates()
    }

    pub(crate) fn encoding(&self, compat: bool) -> Encoding {
        match self.job {
            Job::Shrink | Job::Compress if !compat => Encoding::Compressed(self.format, self.level),
            Job::Dedup if self.compress_strings && !compat => {
                Encoding::CompressedStrings(self.format, self.level)
            }
            _ => Encoding::Plain,
        }
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            job: Job::default(),
            format: Format::default(),
            level: Level::default(),
            compress_strings: false,
            compat: None,
            verify: true,
            drop_signature: false,
            move_appended: false,
            needs_debug_info: false,
            needs_plain_input: false,
            just_linked: false,
            common: None,
            split: None,
        }
    }
}
