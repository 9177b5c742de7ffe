//! An open unit: what it takes to give meaning to the values in its entries.

use std::cell::{Cell, RefCell};

use dwindle_dwarf::Reader;
use foldhash::HashMap;
use gimli::{AttributeValue, DebuggingInformationEntry, Range};

use super::attributes::Name;
use super::program::File;
use super::{Position, Program};
use crate::digest::{mix, of_bytes};
use crate::error::{Error, Fault};

pub type Value<'data> = AttributeValue<Reader<'data>>;

/// Strings of this length are digested once a unit, however many entries name them.
const LONG_STRING: usize = 4096;
const IN_COMMON_FILE: u64 = 0x616c_7473_7472;

pub struct Unit<'a> {
    pub program: &'a Program<'a>,
    pub file: &'a File<'a>,
    pub index: u32,
    pub start: Position,
    pub inner: gimli::Unit<Reader<'a>, usize>,
    /// By file number, the digests of a path's key and of its spelling: 0 until first used.
    pub(super) files: Vec<[Cell<u64>; 2]>,
    strings: &'a [u8],
    long_strings: RefCell<HashMap<usize, u64>>,
}

impl<'a> Unit<'a> {
    pub(super) fn new(program: &'a Program<'a>, index: u32) -> Result<Self, Fault> {
        let header = *program.header(index);
        if u32::try_from(header.length_including_self()).is_err() {
            return Err(Fault::Invalid("it is larger than the limit of 4 GiB"));
        }
        let common = program.common.as_ref().filter(|_| program.is_in_common_file(index));
        let file = common.unwrap_or(&program.main);
        let inner = file.dwarf.unit(header)?;
        let file_count = inner.line_program.as_ref().map_or(0, |it| it.header().file_names().len());
        Ok(Self {
            program,
            file,
            index,
            start: program.start(index),
            inner,
            files: vec![Default::default(); file_count + 1],
            strings: file.sections.get(".debug_str"),
            long_strings: RefCell::default(),
        })
    }

    pub fn error(&self, cause: Fault) -> Error {
        self.program.error(self.index, cause)
    }

    pub fn root(&self) -> Result<DebuggingInformationEntry<Reader<'a>>, Fault> {
        Ok(self.inner.entry(self.inner.root_offset())?)
    }

    pub fn is_code(&self, address: u64) -> bool {
        self.program.liveness.is_code(address, self.inner.address_size())
    }

    pub(super) fn address(&self, index: gimli::DebugAddrIndex) -> Result<u64, Fault> {
        Ok(self.file.dwarf.address(&self.inner, index)?)
    }

    pub(super) fn string(&self, value: Value<'a>) -> Result<&'a [u8], Fault> {
        Ok(self.file.dwarf.attr_string(&self.inner, value)?.slice())
    }

    /// A string value, shortened and safe to print.
    pub fn text(&self, value: Value<'a>) -> Option<String> {
        self.string(value).ok().map(printable)
    }

    #[inline]
    pub(super) fn name(&self, value: Value<'a>) -> Result<Name, Fault> {
        Ok(match value {
            Value::DebugStrRef(offset) => Name::Pooled(offset.0),
            Value::String(text) => Name::Digested(of_bytes(&text)),
            Value::DebugStrOffsetsIndex(index) => {
                Name::Pooled(self.file.dwarf.string_offset(&self.inner, index)?.0)
            }
            Value::DebugStrRefSup(offset) if self.program.common.is_none() => {
                Name::Digested(mix(IN_COMMON_FILE, offset.0 as u64))
            }
            _ => Name::Digested(of_bytes(self.string(value)?)),
        })
    }

    #[inline]
    pub(super) fn name_digest(&self, name: Name) -> Result<u64, Fault> {
        match name {
            Name::Digested(digest) => Ok(digest),
            Name::Pooled(offset) => self.pooled_string_digest(offset),
        }
    }

    pub(super) fn string_digest(&self, value: Value<'a>) -> Result<u64, Fault> {
        self.name_digest(self.name(value)?)
    }

    /// Brings strings into the cache. Asked for together, they arrive together.
    pub(super) fn preload(&self, names: impl Iterator<Item = Name>) {
        let byte = |offset: usize| self.strings.get(offset).copied().unwrap_or(0);
        let bytes = names.map(|name| match name {
            Name::Pooled(offset) => byte(offset) ^ byte(offset.wrapping_add(64)),
            Name::Digested(_) => 0,
        });
        std::hint::black_box(bytes.fold(0, |all, byte| all ^ byte));
    }

    fn pooled_string_digest(&self, offset: usize) -> Result<u64, Fault> {
        const UNENDED: Fault = Fault::Invalid("a string runs past the end of .debug_str");
        let rest = self.strings.get(offset..).ok_or(UNENDED)?;
        if let Some(length) = memchr::memchr(0, &rest[..rest.len().min(LONG_STRING)]) {
            return Ok(of_bytes(&rest[..length]));
        }
        let mut known = self.long_strings.borrow_mut();
        if let Some(&digest) = known.get(&offset) {
            return Ok(digest);
        }
        let digest = of_bytes(&rest[..memchr::memchr(0, rest).ok_or(UNENDED)?]);
        known.insert(offset, digest);
        Ok(digest)
    }

    /// Appends the ranges of a list that are neither empty nor dead.
    pub(super) fn live_ranges(&self, list: Value<'a>, into: &mut Vec<Range>) -> Result<(), Fault> {
        let ranges = self.file.dwarf.attr_ranges(&self.inner, list)?;
        for range in ranges.ok_or(Fault::Invalid("DW_AT_ranges has the wrong form"))? {
            let range = range?;
            if self.is_code(range.begin) {
                into.push(range);
            }
        }
        Ok(())
    }
}

pub(super) fn printable(bytes: &[u8]) -> String {
    const MOST_BYTES: usize = 200;
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(MOST_BYTES)]);
    let ending = if bytes.len() > MOST_BYTES { "..." } else { "" };
    format!("{}{ending}", text.escape_debug())
}
