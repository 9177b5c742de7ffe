//! A unit, and the tables that give its attributes their meaning.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use gimli::constants as dw;

use super::header::Header;
use super::split::Split;
use super::{DebugFile, Encoding, Entry, Error, LazySection, Result, SectionId, Value, abbrev};

#[derive(Clone, Copy)]
pub struct Unit<'d> {
    pub(super) file: &'d DebugFile,
    pub(super) data: &'d UnitData,
}

pub(super) struct UnitData {
    pub header: Header,
    pub abbreviations: Arc<abbrev::Table>,
    pub bases: Bases,
    pub line_table: Option<u64>,
    /// The file and unit that hold the entries of a skeleton.
    pub split: OnceLock<Result<Option<Box<Split>>>>,
    pub imports_noted: OnceLock<()>,
}

/// What a unit's addresses, indexes and list offsets are relative to.
#[derive(Clone, Copy, Default)]
pub(super) struct Bases {
    pub code: u64,
    pub addresses: u64,
    pub strings: u64,
    pub range_lists: u64,
    pub location_lists: u64,
    /// Added to the list offsets of a split unit, which count from its own part of a section.
    pub range_shift: u64,
    pub location_shift: u64,
    pub is_split: bool,
}

impl UnitData {
    /// Reads the root entry, whose own bases replace those given.
    pub fn new(file: &DebugFile, header: Header, bases: Bases) -> Result<Self> {
        let abbreviations = file.abbreviations(header.abbreviations, header.encoding)?;
        let (split, imports_noted) = Default::default();
        let mut data =
            Self { header, abbreviations, bases, line_table: None, split, imports_noted };
        let (mut bases, mut line_table) = (bases, None);
        for attribute in (Unit { file, data: &data }).root()?.attributes() {
            let Some(offset) = attribute.value.offset() else { continue };
            match attribute.name {
                dw::DW_AT_stmt_list => line_table = Some(offset),
                dw::DW_AT_addr_base | dw::DW_AT_GNU_addr_base => bases.addresses = offset,
                dw::DW_AT_str_offsets_base => bases.strings = offset,
                dw::DW_AT_rnglists_base => bases.range_lists = offset,
                dw::DW_AT_loclists_base => bases.location_lists = offset,
                _ => {}
            }
        }
        (data.bases, data.line_table) = (bases, line_table);
        let unit = Unit { file, data: &data };
        if let Some(low) = unit.root()?.value(dw::DW_AT_low_pc) {
            data.bases.code = unit.address(low)?;
        }
        Ok(data)
    }
}

impl<'d> Unit<'d> {
    pub fn file(self) -> &'d DebugFile {
        self.file
    }

    /// Where it is in its section.
    pub fn span(self) -> Range<u64> {
        self.data.header.start..self.data.header.end
    }

    #[inline]
    pub fn encoding(self) -> Encoding {
        self.data.header.encoding
    }

    /// Whether both are the same unit of the same file.
    pub fn is(self, other: Unit) -> bool {
        std::ptr::eq(self.data, other.data)
    }

    #[inline]
    pub(super) fn section(self) -> &'d LazySection {
        self.file.section(self.data.header.section)
    }

    pub fn root(self) -> Result<Entry<'d>> {
        self.entry(self.data.header.root)
    }

    /// The entry of this unit at an offset in the section.
    #[inline]
    pub fn entry(self, offset: u64) -> Result<Entry<'d>> {
        let header = &self.data.header;
        if !(header.root..header.end).contains(&offset) {
            return Err(self.damaged("a reference leads out of this unit"));
        }
        let entry = self.section().parse(offset, |cursor| self.read_entry(cursor, offset))?;
        entry.ok_or_else(|| self.section().damaged(offset, "a reference leads to no entry"))
    }

    /// The entry that a reference leads to, in any unit or file.
    pub fn follow(self, reference: Value) -> Result<Entry<'d>> {
        match reference {
            Value::UnitReference(offset) => self.entry(self.span().start.saturating_add(offset)),
            Value::FileReference(offset) if self.holds(offset) => self.entry(offset),
            Value::FileReference(offset) => self.file.unit_holding(offset, self)?.entry(offset),
            Value::SupplementReference(offset) => {
                self.file.supplement()?.unit_holding(offset, self)?.entry(offset)
            }
            Value::Signature(signature) => self.type_with_signature(signature),
            _ => Err(self.damaged("an attribute that should be a reference is none")),
        }
    }

    fn holds(self, offset: u64) -> bool {
        self.data.header.section == SectionId::DebugInfo && self.span().contains(&offset)
    }

    #[inline]
    pub fn text(self, value: Value<'d>) -> Result<&'d [u8]> {
        let strings = self.file.section(SectionId::DebugStr);
        match value {
            Value::Text(text) => Ok(text),
            Value::StringOffset(offset) => strings.text(offset),
            Value::StringIndex(index) => {
                let offsets = self.file.section(SectionId::DebugStrOffsets);
                strings.text(offsets.element(
                    self.data.bases.strings,
                    index,
                    self.encoding().offset_size,
                )?)
            }
            Value::LineStringOffset(offset) => {
                self.file.section(SectionId::DebugLineStr).text(offset)
            }
            Value::SupplementString(offset) => {
                self.file.supplement()?.section(SectionId::DebugStr).text(offset)
            }
            _ => Err(self.damaged("an attribute that should be a string is none")),
        }
    }

    #[inline]
    pub fn address(self, value: Value) -> Result<u64> {
        match value {
            Value::Address(address) => Ok(address),
            Value::AddressIndex(index) => {
                let table = self.file.section(SectionId::DebugAddr);
                table.element(self.data.bases.addresses, index, self.encoding().address_size)
            }
            _ => Err(self.damaged("an attribute that should be an address is none")),
        }
    }

    #[cold]
    pub fn damaged(self, what: &'static str) -> Error {
        self.section().damaged(self.span().start, what)
    }
}
