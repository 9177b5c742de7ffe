//! Line tables. Each is decoded once, however many units share it.

mod header;
mod program;

use std::borrow::Cow;
use std::ops::{ControlFlow, Range};

use gimli::constants as dw;
use header::{Header, Name};
use program::Mark;
pub use program::Row;

use super::{Error, LazySection, Lookup, Result, SectionId, Unit, value};

pub(super) struct Table {
    header: Header,
    /// Rows take too much memory to keep. These are places from which to decode a few of them again.
    marks: Lookup<Mark>,
}

/// A line table, as one unit sees it.
#[derive(Clone, Copy)]
pub struct Lines<'d> {
    unit: Unit<'d>,
    table: &'d Table,
    compilation_directory: &'d [u8],
}

/// The parts of a source file's path. Each is relative to the one before it, which may be empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SourceFile<'d> {
    pub compilation_directory: &'d [u8],
    pub directory: &'d [u8],
    pub name: &'d [u8],
}

impl<'d> Unit<'d> {
    pub fn lines(self) -> Result<Option<Lines<'d>>> {
        let Some(offset) = self.data.line_table else { return Ok(None) };
        let section = self.file.section(SectionId::DebugLine);
        let parse = || {
            section.expect_rereading(offset);
            Ok(Table { header: Header::parse(section, offset)?, marks: Lookup::default() })
        };
        let table = self.file.line_tables.get(offset, parse).as_ref().map_err(Error::clone)?;
        let directory = self.root()?.text(dw::DW_AT_comp_dir)?;
        Ok(Some(Lines { unit: self, table, compilation_directory: directory.unwrap_or_default() }))
    }
}

impl<'d> Lines<'d> {
    fn section(&self) -> &'d LazySection {
        self.unit.file.section(SectionId::DebugLine)
    }

    /// Many rows are about to be looked up.
    pub fn expect_many(&self) {
        self.table.marks.expect_many();
    }

    /// The last row at or before an address.
    pub fn row_at(&self, address: u64) -> Result<Option<Row>> {
        let resume = |mark| program::resume(self.section(), &self.table.header, mark, address);
        self.mark_before(address)?.map(resume).transpose()
    }

    /// The row that gdb shows, for the instruction that `is_next` to run or else for a call.
    pub fn statement_at(&self, address: u64, is_next: bool) -> Result<Option<Row>> {
        let (section, header) = (self.section(), &self.table.header);
        let resume = |mark| program::resume_to_statement(section, header, mark, address, is_next);
        self.mark_before(address)?.map(resume).transpose()
    }

    fn mark_before(&self, address: u64) -> Result<Option<Mark>> {
        let Table { header, marks } = self.table;
        marks.find(address, |offer| program::scan(self.unit.file, header, offer))
    }

    /// Appends the code that has rows.
    pub(super) fn code_ranges(&self, ranges: &mut Vec<Range<u64>>) -> Result<()> {
        program::scan(self.unit.file, &self.table.header, &mut |range, _| {
            match ranges.last_mut() {
                Some(last) if last.end == range.start => last.end = range.end,
                _ => ranges.push(range),
            }
            ControlFlow::Continue(())
        })
    }

    /// The file with this number, as in a row or in `DW_AT_decl_file`.
    pub fn file(&self, number: u64) -> Result<Option<SourceFile<'d>>> {
        let Header { encoding, files, directories, .. } = &self.table.header;
        // Before DWARF 5, numbers start at 1, and directory 0 is the unit's.
        let first = u64::from(encoding.version < 5);
        let Some(file) = files.get(number.wrapping_sub(first) as usize) else { return Ok(None) };
        let name = self.text(&file.name)?;
        if name.starts_with(b"/") {
            return Ok(Some(SourceFile { name, ..SourceFile::default() }));
        }
        let directory = directories.get(file.directory.wrapping_sub(first) as usize);
        let directory = directory.map_or(Ok(&[][..]), |directory| self.text(directory))?;
        Ok(Some(if directory.starts_with(b"/") && file.directory != 0 {
            SourceFile { compilation_directory: &[], directory, name }
        } else if file.directory == 0 && !directory.is_empty() {
            SourceFile { compilation_directory: directory, directory: &[], name }
        } else {
            SourceFile { compilation_directory: self.compilation_directory, directory, name }
        }))
    }

    fn text(&self, name: &Name) -> Result<&'d [u8]> {
        let encoding = self.table.header.encoding;
        let value = self
            .section()
            .parse(name.offset, |cursor| Ok(value::read(cursor, name.form, encoding)))?;
        value.map_or(Ok(&[]), |value| self.unit.text(value))
    }
}

impl<'d> SourceFile<'d> {
    /// The pieces of the path, with the slashes between them.
    pub fn pieces(&self) -> impl Iterator<Item = &'d [u8]> {
        let slash =
            |part: &[u8]| if part.is_empty() || part.ends_with(b"/") { &b""[..] } else { b"/" };
        let Self { compilation_directory: outer, directory, name } = *self;
        [outer, slash(outer), directory, slash(directory), name].into_iter()
    }

    pub fn path(&self) -> Cow<'d, [u8]> {
        match self.compilation_directory.len() + self.directory.len() {
            0 => self.name.into(),
            _ => self.pieces().flatten().copied().collect(),
        }
    }
}
