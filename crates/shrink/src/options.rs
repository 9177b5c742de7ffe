//! What to do to each file.

use dwindle_elf::{Format, Level};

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

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub job: Job,
    pub format: Format,
    pub level: Level,
    /// Writes for readers that follow no references across units and read no compressed sections.
    /// `None` does so for firmware only.
    pub compat: Option<bool>,
    /// Whether a job that deduplicates compares each new file with its original before the swap.
    pub verify: bool,
    /// Rewrites signed files, which lose their signature. Otherwise they are skipped.
    pub drop_signature: bool,
    /// The files were only just made and can be made again: they need no sync, and no debuglink
    /// holds their CRC-32.
    pub just_linked: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            job: Job::default(),
            format: Format::default(),
            level: Level::default(),
            compat: None,
            verify: true,
            drop_signature: false,
            just_linked: false,
        }
    }
}
