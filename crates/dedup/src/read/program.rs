//! One of the files being rewritten.

use std::ops::Range;
use std::sync::Arc;

use dwindle_dwarf::Sections;
use gimli::Endianity;

use super::strings::Strings;
use super::{Allowance, CodeMap, Cursor};

/// How far apart the positions of two programs are. No section comes near this size.
pub const PROGRAM_SPAN: u64 = 1 << 48;

pub struct Program<'a> {
    pub sections: &'a Sections<'a>,
    pub code: CodeMap,
    pub strings: Strings<'a>,
    pub allowance: Arc<Allowance>,
    /// The indexes of its units.
    pub units: Range<usize>,
    /// The position of the first byte of its `.debug_info`.
    pub origin: u64,
}

impl<'a> Program<'a> {
    pub fn cursor(&self, section: &str, offset: u64) -> Cursor<'a> {
        Cursor::at(self.sections.get(section), offset, self.sections.endian.is_big_endian())
    }
}

/// Whether some entries and strings are in a file that was made for several programs.
pub fn has_common_file(sections: &Sections) -> bool {
    [".gnu_debugaltlink", ".debug_sup"].iter().any(|name| !sections.get(name).is_empty())
}
