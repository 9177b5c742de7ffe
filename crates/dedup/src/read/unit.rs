//! Unit headers, and what a unit's root entry says about the rest of it.

use std::fmt;
use std::sync::Arc;

use dwindle_dwarf::Sections;
use gimli::Endianity;
use gimli::constants::*;

use super::abbrev::Abbreviations;
use super::program::PROGRAM_SPAN;
use super::{Allowance, Attribute, Cursor, Encoding, Entries, Entry, Kind};
use crate::error::{Result, corrupt, unsupported};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Compile,
    Partial,
    /// `described` is the position of the type's entry.
    Type {
        signature: u64,
        described: u64,
    },
    /// DWARF 5's; the older kind is a compile unit with `DW_AT_GNU_dwo_id`.
    Skeleton {
        id: u64,
    },
}

/// Languages whose revisions debuggers treat alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Family {
    C,
    Cpp,
    Rust,
    Other(u16),
}

impl Family {
    pub fn of(language: DwLang) -> Family {
        match language {
            DW_LANG_C | DW_LANG_C89 | DW_LANG_C99 | DW_LANG_C11 | DW_LANG_C17 | DW_LANG_C23 => {
                Family::C
            }
            DW_LANG_C_plus_plus | DW_LANG_C_plus_plus_03 | DW_LANG_C_plus_plus_11 => Family::Cpp,
            DW_LANG_C_plus_plus_14 | DW_LANG_C_plus_plus_17 | DW_LANG_C_plus_plus_20 => Family::Cpp,
            DW_LANG_C_plus_plus_23 => Family::Cpp,
            DW_LANG_Rust => Family::Rust,
            other => Family::Other(other.0),
        }
    }
}

/// A table that the unit indexes, from where its part starts.
#[derive(Clone, Copy, Default)]
pub struct Indexed<'a> {
    pub section: &'a [u8],
    pub base: u64,
}

pub struct Unit<'a> {
    /// The unit's section, up to the unit's end.
    pub(super) data: &'a [u8],
    pub(super) big_endian: bool,
    /// The position of the section's first byte.
    pub(super) origin: u64,
    pub in_debug_types: bool,
    /// An index into [`Input::programs`](super::Input::programs).
    pub program: usize,
    /// The positions of the header, the root entry and the end.
    pub start: u64,
    pub root: u64,
    pub end: u64,
    pub encoding: Encoding,
    pub role: Role,
    pub language: Option<DwLang>,
    pub base_address: u64,
    /// An index into [`Input::line_tables`](super::Input::line_tables).
    pub line_table: Option<usize>,
    pub root_entry: Entry,
    pub is_in_name_index: bool,
    pub(super) abbreviations_offset: u64,
    pub(super) abbreviations: Arc<Abbreviations>,
    /// That of its program.
    pub(super) allowance: Arc<Allowance>,
    pub(super) string_offsets: Indexed<'a>,
    pub(super) addresses: Indexed<'a>,
    pub(super) range_lists: Indexed<'a>,
    pub(super) location_lists: Indexed<'a>,
}

impl<'a> Unit<'a> {
    pub fn read_headers(
        sections: &'a Sections<'a>,
        program: usize,
        allowance: &Arc<Allowance>,
    ) -> Result<Vec<Self>> {
        let mut units = Vec::new();
        let mut origin = program as u64 * PROGRAM_SPAN;
        for name in [".debug_info", ".debug_types"] {
            let section = sections.get(name);
            let mut cursor = Cursor::new(section, sections.endian.is_big_endian());
            while !cursor.is_done() {
                units.extend(Unit::read_header(sections, name, origin, allowance, &mut cursor)?);
            }
            origin += section.len() as u64;
        }
        Ok(units)
    }

    /// Gives `None` for padding between units.
    fn read_header(
        sections: &'a Sections<'a>,
        name: &str,
        origin: u64,
        allowance: &Arc<Allowance>,
        cursor: &mut Cursor<'a>,
    ) -> Result<Option<Self>> {
        let offset = cursor.position() as u64;
        let truncated = || corrupt!("{name} ends inside the unit at {offset:#x}");
        let (mut header, offset_size) = cursor.table().ok_or_else(truncated)?;
        if header.is_done() {
            return Ok(None);
        }
        let in_debug_types = name == ".debug_types";
        let version = header.uint(2) as u16;
        let (unit_type, address_size, abbreviations_offset) = match version {
            5 => (DwUt(header.byte()), header.byte(), header.uint(offset_size)),
            2..=4 => {
                let unit_type = if in_debug_types { DW_UT_type } else { DW_UT_compile };
                let abbreviations_offset = header.uint(offset_size);
                (unit_type, header.byte(), abbreviations_offset)
            }
            6 => return Err(unsupported!("the unit at {offset:#x} of {name} is DWARF 6")),
            _ => return Err(corrupt!("the unit at {offset:#x} of {name} has version {version}")),
        };
        let start = origin + offset;
        let role = match unit_type {
            DW_UT_compile | DW_UT_partial => Role::Compile,
            DW_UT_skeleton => Role::Skeleton { id: header.uint(8) },
            DW_UT_type => Role::Type {
                signature: header.uint(8),
                described: start.saturating_add(header.uint(offset_size)),
            },
            other => return Err(unsupported!("the unit at {offset:#x} of {name} is a {other}")),
        };
        if header.overran() {
            return Err(truncated());
        }
        if !matches!(address_size, 2 | 4 | 8) {
            return Err(corrupt!("the unit at {offset:#x} has {address_size}-byte addresses"));
        }
        let indexed = |name| Indexed { section: sections.get(name), base: 0 };
        Ok(Some(Unit {
            data: &sections.get(name)[..cursor.position()],
            big_endian: sections.endian.is_big_endian(),
            origin,
            in_debug_types,
            program: (origin / PROGRAM_SPAN) as usize,
            start,
            root: origin + header.position() as u64,
            end: origin + cursor.position() as u64,
            encoding: Encoding { version, address_size, offset_size },
            role,
            language: None,
            base_address: 0,
            line_table: None,
            root_entry: Entry::default(),
            is_in_name_index: false,
            abbreviations_offset,
            abbreviations: Arc::default(),
            allowance: allowance.clone(),
            string_offsets: indexed(".debug_str_offsets"),
            addresses: indexed(".debug_addr"),
            range_lists: indexed(if version < 5 { ".debug_ranges" } else { ".debug_rnglists" }),
            location_lists: indexed(if version < 5 { ".debug_loc" } else { ".debug_loclists" }),
        }))
    }

    pub(super) fn read_root(&mut self, abbreviations: Arc<Abbreviations>) -> Result<()> {
        self.abbreviations = abbreviations;
        let mut root = Entry::default();
        // The root can use a table before it says where the table starts.
        self.entries(self.root).next_unresolved(&mut root)?;
        for attribute in &root.attributes {
            match attribute.name {
                DW_AT_str_offsets_base => self.string_offsets.base = attribute.value,
                DW_AT_addr_base | DW_AT_GNU_addr_base => self.addresses.base = attribute.value,
                DW_AT_rnglists_base => self.range_lists.base = attribute.value,
                DW_AT_loclists_base => self.location_lists.base = attribute.value,
                DW_AT_language => self.language = Some(DwLang(attribute.value as u16)),
                _ => {}
            }
        }
        if !self.entries(self.root).next(&mut root)? {
            return Err(unsupported!("{self} has no entries"));
        }
        if let Some(lines) = root.find(DW_AT_stmt_list).filter(|lines| lines.kind != Kind::Lines) {
            return Err(corrupt!("{self} gives its line table as a {}", lines.form));
        }
        if root.tag == DW_TAG_partial_unit {
            self.role = Role::Partial;
        }
        self.base_address = root.find(DW_AT_low_pc).map_or(0, |low| low.value);
        self.root_entry = root;
        Ok(())
    }

    /// Where its header is in its own section.
    pub fn offset(&self) -> u64 {
        self.start - self.origin
    }

    /// The position that `DW_FORM_ref_addr` counts from.
    pub fn program_origin(&self) -> u64 {
        self.program as u64 * PROGRAM_SPAN
    }

    pub fn family(&self) -> Family {
        self.language.map_or(Family::Other(0), Family::of)
    }

    /// Whether its entries are in a `.dwo` file, which indexes this file's tables.
    pub fn is_skeleton(&self) -> bool {
        matches!(self.role, Role::Skeleton { .. }) || self.attribute(DW_AT_GNU_dwo_id).is_some()
    }

    /// Compilers write such references, and we never do.
    pub fn has_wide_references(&self) -> bool {
        self.abbreviations.has_wide_references
    }

    pub fn has_implicit_constants(&self) -> bool {
        self.abbreviations.has_implicit_constants
    }

    pub fn contains(&self, position: u64) -> bool {
        (self.start..self.end).contains(&position)
    }

    /// An attribute of the root entry.
    pub fn attribute(&self, name: DwAt) -> Option<&Attribute> {
        self.root_entry.find(name)
    }

    pub fn entries(&self, position: u64) -> Entries<'_, 'a> {
        Entries::new(self, position)
    }

    /// The bytes of an inline string, block or expression.
    #[inline]
    pub fn bytes(&self, attribute: &Attribute) -> &'a [u8] {
        &self.data[attribute.value as usize..][..attribute.length as usize]
    }

    pub fn cursor(&self, data: &'a [u8], position: u64) -> Cursor<'a> {
        Cursor::at(data, position, self.big_endian)
    }

    pub fn address(&self, index: u64) -> Result<u64> {
        self.element(self.addresses, index, self.encoding.address_size)
    }

    pub fn string_offset(&self, index: u64) -> Result<u64> {
        self.element(self.string_offsets, index, self.encoding.offset_size)
    }

    pub(super) fn element(&self, table: Indexed<'a>, index: u64, width: u8) -> Result<u64> {
        let offset = table.base.saturating_add(index.saturating_mul(width.into()));
        let mut cursor = self.cursor(table.section, offset);
        let value = cursor.uint(width);
        if cursor.overran() {
            return Err(corrupt!("{self} uses index {index}, past the end of its table"));
        }
        Ok(value)
    }
}

impl fmt::Display for Unit<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let section = if self.in_debug_types { ".debug_types" } else { ".debug_info" };
        write!(formatter, "the unit at {:#x} of {section}", self.offset())
    }
}
