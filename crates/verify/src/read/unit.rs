//! An open unit: what it takes to give meaning to the values in its entries.

use std::cell::Cell;
use std::sync::Arc;

use dwindle_dwarf::Reader;
use gimli::{AttributeValue, DebuggingInformationEntry, IncompleteLineProgram, Range};

use super::attributes::Name;
use super::strings::of_text;
use super::tables::Opened;
use super::{Position, Program};
use crate::digest::mix;
use crate::error::{Error, Fault};

pub type Value<'data> = AttributeValue<Reader<'data>>;

const IN_COMMON_FILE: u64 = 0x616c_7473_7472;

pub struct Unit<'a> {
    /// The file that holds it, which may be a common file.
    pub program: &'a Program<'a>,
    pub index: u32,
    pub start: Position,
    pub inner: gimli::Unit<Reader<'a>, usize>,
    pub(super) lines: Option<Arc<IncompleteLineProgram<Reader<'a>, usize>>>,
    /// By file number, the digests of a path's key and of its spelling: 0 until first used.
    pub(super) files: Vec<[Cell<u64>; 2]>,
}

impl<'a> Unit<'a> {
    pub(super) fn new(program: &'a Program<'a>, index: u32) -> Result<Self, Fault> {
        let header = *program.header(index);
        if i32::try_from(header.length_including_self()).is_err() {
            return Err(Fault::Invalid("it is larger than the limit of 2 GiB"));
        }
        let Opened { unit: inner, lines } = match program.twin(index) {
            Some(twin) => twin.lend(&program.dwarf, header, &program.patience)?,
            None => Opened::new(&program.dwarf, header, &program.patience)?,
        };
        let file_count = lines.as_ref().map_or(0, |it| it.header().file_names().len());
        Ok(Self {
            program,
            index,
            start: program.start(index),
            inner,
            lines,
            files: vec![Default::default(); file_count + 1],
        })
    }

    pub fn error(&self, cause: Fault) -> Error {
        self.program.error(self.index, cause)
    }

    pub fn root(&self) -> Result<DebuggingInformationEntry<Reader<'a>>, Fault> {
        Ok(self.inner.entry(self.inner.root_offset())?)
    }

    /// The position of an offset in this unit. One outside it is in no unit.
    #[inline]
    pub fn position_of(&self, offset: u64) -> Position {
        let is_inside = offset < self.inner.length_including_self() as u64;
        if is_inside { self.start + offset } else { Position::MAX }
    }

    #[inline]
    pub fn is_code(&self, address: u64) -> bool {
        self.program.liveness.is_code(address, self.inner.address_size())
    }

    pub(super) fn address(&self, index: gimli::DebugAddrIndex) -> Result<u64, Fault> {
        Ok(self.program.dwarf.address(&self.inner, index)?)
    }

    pub(super) fn string(&self, value: Value<'a>) -> Result<&'a [u8], Fault> {
        let text = self.program.dwarf.attr_string(&self.inner, value)?.slice();
        self.program.patience.spend_on_text(text).map(|()| text)
    }

    /// A string value, shortened and safe to print.
    pub fn text(&self, value: Value<'a>) -> Option<String> {
        self.string(value).ok().map(printable)
    }

    #[inline]
    pub(super) fn name(&self, value: Value<'a>) -> Result<Name, Fault> {
        Ok(match value {
            Value::DebugStrRef(offset) => Name::Pooled(offset.0),
            Value::String(text) => Name::Digested(of_text(&text)),
            Value::DebugStrOffsetsIndex(index) => {
                Name::Pooled(self.program.dwarf.string_offset(&self.inner, index)?.0)
            }
            Value::DebugStrRefSup(offset) => Name::Digested(match self.program.common {
                Some(common) => common.strings.digest(offset.0)?,
                None => mix(IN_COMMON_FILE, offset.0 as u64),
            }),
            _ => Name::Digested(of_text(self.string(value)?)),
        })
    }

    #[inline]
    pub(super) fn name_digest(&self, name: Name) -> Result<u64, Fault> {
        match name {
            Name::Digested(digest) => Ok(digest),
            Name::Pooled(offset) => self.program.strings.digest(offset),
        }
    }

    pub(super) fn string_digest(&self, value: Value<'a>) -> Result<u64, Fault> {
        self.name_digest(self.name(value)?)
    }

    /// Appends the ranges of a list that are neither empty nor dead.
    pub(super) fn live_ranges(&self, list: Value<'a>, into: &mut Vec<Range>) -> Result<(), Fault> {
        let ranges = self.program.dwarf.attr_ranges(&self.inner, list)?;
        let mut ranges = ranges.ok_or(Fault::Invalid("DW_AT_ranges has the wrong form"))?;
        let mut steps = 0;
        // As an iterator, it would pass over any number of entries uncounted.
        while let Some(entry) = ranges.next_raw()? {
            steps += 1;
            into.extend(ranges.convert_raw(entry)?.filter(|range| self.is_code(range.begin)));
        }
        self.program.patience.spend(steps)
    }
}

pub fn printable(bytes: &[u8]) -> String {
    const MOST_BYTES: usize = 200;
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(MOST_BYTES)]);
    let ending = if bytes.len() > MOST_BYTES { "..." } else { "" };
    format!("{}{ending}", text.escape_debug())
}
