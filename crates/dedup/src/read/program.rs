//! One of the files being rewritten.

use std::ops::Range;
use std::sync::Arc;

use dwindle_dwarf::Sections;
use gimli::Endianity;

use super::strings::Strings;
use super::{Allowance, CodeMap, Cursor};
use crate::error::Result;

/// How far apart the positions of two programs are. No section comes near this size.
pub const PROGRAM_SPAN: u64 = 1 << 48;

/// Sound files name one long string from many units, and it is only hashed.
const NAME_BYTES_PER_READ: usize = 64;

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

    /// A string of `.debug_str`.
    #[inline]
    pub fn name(&self, offset: u64) -> Result<&'a [u8]> {
        self.allowance.check()?;
        let name = self.strings.get(offset);
        let read = name.as_ref().map_or_else(|_| self.rest(".debug_str", offset), |it| it.len());
        self.allowance.spend(read / NAME_BYTES_PER_READ).and(name)
    }

    /// A string of `.debug_line_str`.
    pub fn path(&self, offset: u64) -> Result<&'a [u8]> {
        self.allowance.check()?;
        let path = self.strings.get_path(offset);
        let read =
            path.as_ref().map_or_else(|_| self.rest(".debug_line_str", offset), |it| it.len());
        self.allowance.spend(read).and(path)
    }

    fn rest(&self, section: &str, offset: u64) -> usize {
        self.sections.get(section).len().saturating_sub(offset as usize)
    }
}

/// Whether some entries and strings are in a file that was made for several programs.
pub fn has_common_file(sections: &Sections) -> bool {
    [".gnu_debugaltlink", ".debug_sup"].iter().any(|name| !sections.get(name).is_empty())
}
