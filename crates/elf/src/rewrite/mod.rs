//! Writes a copy of a file with other debug sections.
//!
//! The headers and everything that is loaded keep their offsets. The other sections follow in their
//! old order, then the section table, then whatever was appended to the file.

mod frame;
mod headers;
mod layout;
mod output;
mod plan;
mod renumber;
mod store;
mod strip;
mod write;

use dwindle_codec::{Format, Level};

use crate::Section;

pub(crate) use output::Output;
pub use plan::Plan;

/// How debug sections are to be stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Encoding {
    #[default]
    Plain,
    /// A section that would grow is stored plain. One that is in this format already is kept,
    /// unless [`Level::Best`] makes it smaller.
    Compressed(Format, Level),
    /// Only `.debug_str` is compressed. It shrinks the most, and costs the least when the whole
    /// file is compressed again in a package.
    CompressedStrings(Format, Level),
}

impl Encoding {
    /// How this section is to be compressed, if at all.
    pub fn of(self, section: &Section) -> Option<(Format, Level)> {
        match self {
            Self::Compressed(format, level) if section.is_debug() => Some((format, level)),
            Self::CompressedStrings(format, level) if section.plain_name() == ".debug_str" => {
                Self::Compressed(format, level).of(section)
            }
            _ => None,
        }
    }
}

/// What to change in a file.
#[derive(Debug, Default)]
pub struct Edit {
    /// Sections to replace or add, by name. No bytes means: remove it.
    pub sections: Vec<(String, Vec<u8>)>,
    pub encoding: Encoding,
    /// Gives the new file the CRC-32 of the old, so that a debuglink to it stays valid.
    pub keep_crc: bool,
}

/// What a rewrite came to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Written {
    /// False when every section came out as it was.
    pub changed: bool,
    pub file_size: u64,
    /// The room that the debug sections take in the new file.
    pub debug_size: u64,
}
