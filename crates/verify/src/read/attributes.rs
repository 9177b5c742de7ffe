//! Digests the attributes of one entry.
//!
//! Each attribute's name and value are mixed and the results added, so their order is free. There
//! is one sum for each group of attributes that some rule treats apart from the others.

use dwindle_dwarf::Reader;
use gimli::{Attribute, DwAt, DwTag, Range, UnitOffset};

use super::expression::{Expressions, Storage};
use super::paths::Spelling;
use super::unit::{Value, printable};
use super::{Flags, Position, Reference, Unit, locations};
use crate::digest::{add, mix, of_bytes};
use crate::error::Fault;

/// Keep values of different classes apart.
const ADDRESS: u64 = 0x6164_6472;
const SIGNATURE: u64 = 0x7369_6738;
const COMMON_ENTRY: u64 = 0x616c_7472_6566;
const NEGATIVE_OR_LARGE: u64 = 0x7369_676e;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Digests {
    pub name: Option<Name>,
    pub linkage_name: Option<Name>,
    /// Where the source declares it.
    pub place: u64,
    /// A type's size, or a member's offset.
    pub layout: u64,
    /// What is only true of one copy of machine code.
    pub code: u64,
    pub other: u64,
    pub flags: Flags,
    pub has_specification: bool,
    /// `DW_AT_import`, when it leads into the common file.
    pub common_import: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Name {
    Digested(u64),
    /// At this offset of `.debug_str`, and not read yet.
    Pooled(usize),
}

/// Attributes that can only be understood together.
#[derive(Default)]
struct Pending<'a> {
    low_pc: Option<u64>,
    high_pc: Option<Pc>,
    entry_pc: Option<Pc>,
    ranges: Option<Value<'a>>,
    location_list: Option<Value<'a>>,
    views: Option<u64>,
}

#[derive(Clone, Copy)]
enum Pc {
    Absolute(u64),
    Relative(u64),
}

impl Pc {
    fn resolve(self, base: u64) -> u64 {
        match self {
            Self::Absolute(address) => address,
            Self::Relative(offset) => base.wrapping_add(offset),
        }
    }
}

pub struct Decoder<'a> {
    unit: &'a Unit<'a>,
    pub expressions: Expressions,
    /// The live code of the entry last read.
    pub ranges: Vec<Range>,
}

impl<'a> Decoder<'a> {
    pub fn new(unit: &'a Unit<'a>) -> Self {
        Self { unit, expressions: Expressions::default(), ranges: Vec::new() }
    }

    /// Inside a dead function, what describes code is noise and is passed over.
    #[inline(always)]
    pub fn digest(
        &mut self,
        tag: DwTag,
        in_dead_code: bool,
        attributes: impl Iterator<Item = gimli::Result<Attribute<Reader<'a>>>>,
    ) -> Result<Digests, Fault> {
        let mut digests = Digests::default();
        let mut pending = Pending::default();
        let mut has_code = false;
        for attribute in attributes {
            let attribute = attribute?;
            let (name, value) = (attribute.name(), attribute.raw_value());
            let term = |digest| mix(name.0.into(), digest);
            match name {
                gimli::DW_AT_sibling => {}
                gimli::DW_AT_name => digests.name = Some(self.unit.name(value)?),
                gimli::DW_AT_linkage_name | gimli::DW_AT_MIPS_linkage_name => {
                    digests.linkage_name = Some(self.unit.name(value)?);
                }
                gimli::DW_AT_decl_file => {
                    add(&mut digests.place, term(self.file(value, Spelling::Normalized)?));
                }
                gimli::DW_AT_decl_line | gimli::DW_AT_decl_column => {
                    add(&mut digests.place, term(self.value(name, value)?));
                }
                gimli::DW_AT_call_file => {
                    add(&mut digests.other, term(self.file(value, Spelling::Exact)?));
                }
                gimli::DW_AT_byte_size
                | gimli::DW_AT_data_member_location
                | gimli::DW_AT_data_bit_offset => {
                    add(&mut digests.layout, term(self.value(name, value)?));
                }
                gimli::DW_AT_declaration if is_set(value) => digests.flags |= Flags::DECLARATION,
                gimli::DW_AT_GNU_locviews => pending.views = Some(section_offset(name, value)?),
                gimli::DW_AT_location => match value {
                    Value::Exprloc(gimli::Expression(bytes)) | Value::Block(bytes) => {
                        self.location(tag, in_dead_code, bytes, &mut digests)?;
                    }
                    _ if in_dead_code => {}
                    _ => pending.location_list = Some(as_list(value)),
                },
                _ if describes_code(name) && in_dead_code => {}
                gimli::DW_AT_low_pc => {
                    (has_code, pending.low_pc) = (true, Some(self.pc(value)?.resolve(0)));
                }
                gimli::DW_AT_high_pc => pending.high_pc = Some(self.pc(value)?),
                gimli::DW_AT_entry_pc => {
                    (has_code, pending.entry_pc) = (true, Some(self.pc(value)?))
                }
                gimli::DW_AT_ranges => (has_code, pending.ranges) = (true, Some(attribute.value())),
                _ if describes_code(name) => add(&mut digests.code, term(self.value(name, value)?)),
                _ if is_unit_plumbing(name) => {}
                _ => {
                    note_flags(name, value, &mut digests);
                    let digest = self.value(name, value)?;
                    if !self.is_followed(value) {
                        add(&mut digests.other, term(digest));
                    }
                }
            }
        }
        if let Some(list) = pending.location_list {
            let name = gimli::DW_AT_location;
            let list =
                locations::digest(self.unit, &mut self.expressions, name, list, pending.views);
            add(&mut digests.code, list?);
        }
        self.ranges.clear();
        if has_code {
            self.addresses(&pending, &mut digests)?;
        }
        Ok(digests)
    }

    fn location(
        &mut self,
        tag: DwTag,
        in_dead_code: bool,
        bytes: Reader,
        digests: &mut Digests,
    ) -> Result<(), Fault> {
        let reference_count = self.expressions.references.len();
        let (digest, storage) = self.expressions.digest(self.unit, gimli::DW_AT_location, bytes)?;
        match storage {
            Storage::Addressed | Storage::Static if tag == gimli::DW_TAG_variable => {
                add(&mut digests.other, digest);
                digests.flags |= Flags::ADDRESSED;
                digests.flags |= Flags::STATIC.when(storage == Storage::Static);
            }
            _ if in_dead_code => self.expressions.references.truncate(reference_count),
            _ => add(&mut digests.code, digest),
        }
        Ok(())
    }

    fn addresses(&mut self, pending: &Pending<'a>, digests: &mut Digests) -> Result<(), Fault> {
        match (pending.ranges, pending.low_pc) {
            (Some(list), _) => self.unit.live_ranges(list, &mut self.ranges)?,
            (None, Some(begin)) if self.unit.is_code(begin) => {
                let end = pending.high_pc.map_or(begin, |high| high.resolve(begin));
                self.ranges.push(Range { begin, end });
            }
            _ => {}
        }
        let extend = |digest, range: &Range| mix(mix(digest, range.begin), range.end);
        let mut digest = self.ranges.iter().fold(ADDRESS, extend);
        // Beside a range list, DW_AT_low_pc serves as the entry point.
        let low_pc = pending.low_pc.filter(|&address| self.unit.is_code(address));
        let base = low_pc.or(self.ranges.first().map(|range| range.begin));
        let entry = pending.entry_pc.map(|entry| entry.resolve(base.unwrap_or(0)));
        if let Some(entry) = entry.or(base).filter(|&address| self.unit.is_code(address)) {
            digest = mix(digest, entry);
        }
        add(&mut digests.code, digest);
        if pending.ranges.is_some() || pending.low_pc.is_some() {
            digests.flags |= Flags::HAS_CODE | Flags::DEAD.when(self.ranges.is_empty());
        }
        Ok(())
    }

    fn pc(&self, value: Value) -> Result<Pc, Fault> {
        match value {
            Value::Addr(address) => Ok(Pc::Absolute(address)),
            Value::DebugAddrIndex(index) => self.unit.address(index).map(Pc::Absolute),
            _ => constant(value).map(Pc::Relative).ok_or(Fault::Invalid("an address has no value")),
        }
    }

    #[inline]
    fn file(&self, value: Value, spelling: Spelling) -> Result<u64, Fault> {
        let number = constant(value).ok_or(Fault::Invalid("a file number is not a constant"))?;
        self.unit.file_digest(number, spelling)
    }

    #[inline(always)]
    fn value(&mut self, name: DwAt, value: Value<'a>) -> Result<u64, Fault> {
        match value {
            Value::Data1(number) => Ok(fixed_width(name, number.into(), 8)),
            Value::Data2(number) => Ok(fixed_width(name, number.into(), 16)),
            Value::Sdata(number) => Ok(number as u64),
            Value::Flag(flag) => Ok(flag.into()),
            Value::UnitRef(offset) => Ok(self.refer(name, self.unit.start, offset.0)),
            Value::DebugInfoRef(offset) => Ok(self.refer(name, self.unit.file.start, offset.0)),
            Value::DebugStrRef(_) => self.unit.string_digest(value),
            _ => self.rare_value(name, value),
        }
    }

    fn rare_value(&mut self, name: DwAt, value: Value<'a>) -> Result<u64, Fault> {
        Ok(match value {
            Value::Data4(number) => fixed_width(name, number.into(), 32),
            Value::Data8(number) | Value::Udata(number) => fixed_width(name, number, 64),
            Value::Data16(number) => mix(number as u64, (number >> 64) as u64),
            Value::Addr(address) => mix(ADDRESS, address),
            Value::DebugAddrIndex(index) => mix(ADDRESS, self.unit.address(index)?),
            Value::DebugTypesRef(signature) => mix(SIGNATURE, signature.0),
            Value::DebugInfoRefSup(offset) => match &self.unit.program.common {
                Some(common) => self.refer(name, common.start, offset.0),
                None => mix(COMMON_ENTRY, offset.0 as u64),
            },
            Value::Block(bytes)
                if matches!(name, gimli::DW_AT_const_value | gimli::DW_AT_discr_list) =>
            {
                mix(bytes.len() as u64, of_bytes(&bytes))
            }
            Value::Block(bytes) | Value::Exprloc(gimli::Expression(bytes)) => {
                self.expressions.digest(self.unit, name, bytes)?.0
            }
            Value::SecOffset(_) | Value::DebugLocListsIndex(_) if may_be_location_list(name) => {
                locations::digest(self.unit, &mut self.expressions, name, as_list(value), None)?
            }
            Value::SecOffset(_) | Value::DebugLocListsIndex(_) | Value::DebugRngListsIndex(_) => {
                return Err(Fault::UnknownOffset(name));
            }
            _ => self.unit.string_digest(value)?,
        })
    }

    /// Such a value is compared by where it leads.
    #[inline]
    fn is_followed(&self, value: Value) -> bool {
        match value {
            Value::UnitRef(_) | Value::DebugInfoRef(_) => true,
            Value::DebugInfoRefSup(_) => self.unit.program.common.is_some(),
            _ => false,
        }
    }

    #[inline]
    fn refer(&mut self, name: DwAt, base: Position, offset: usize) -> u64 {
        self.expressions.references.push(Reference::new(name, base.saturating_add(offset as u64)));
        0
    }
}

fn is_set(value: Value) -> bool {
    matches!(value, Value::Flag(true))
}

#[inline]
fn constant(value: Value) -> Option<u64> {
    match value {
        Value::Data1(number) => Some(number.into()),
        Value::Sdata(number) => Some(number as u64),
        _ => value.udata_value(),
    }
}

fn section_offset(name: DwAt, value: Value) -> Result<u64, Fault> {
    let offset = value.offset_value().map(|offset| offset as u64);
    offset.or(value.udata_value()).ok_or(Fault::UnknownOffset(name))
}

fn as_list(value: Value) -> Value {
    let offset = value.offset_value().or(value.udata_value().map(|offset| offset as usize));
    offset.map_or(value, |offset| Value::LocationListsRef(gimli::LocationListsOffset(offset)))
}

/// Readers extend some constants by the sign of a type. With the top bit set, the width matters.
#[inline]
fn fixed_width(name: DwAt, number: u64, bits: u32) -> u64 {
    let takes_sign_of_type = || {
        matches!(
            name,
            gimli::DW_AT_const_value
                | gimli::DW_AT_lower_bound
                | gimli::DW_AT_upper_bound
                | gimli::DW_AT_discr_value
        )
    };
    if takes_sign_of_type() && number >> (bits - 1) != 0 {
        mix(NEGATIVE_OR_LARGE + u64::from(bits), number)
    } else {
        number
    }
}

#[inline]
fn note_flags(name: DwAt, value: Value, digests: &mut Digests) {
    match (name, value) {
        (gimli::DW_AT_external, _) => digests.flags |= Flags::EXTERNAL.when(is_set(value)),
        (gimli::DW_AT_specification, _) => digests.has_specification = true,
        (gimli::DW_AT_inline, _) => digests.flags |= Flags::INLINE,
        (gimli::DW_AT_export_symbols, _) => digests.flags |= Flags::EXPORTS.when(is_set(value)),
        (gimli::DW_AT_enum_class, _) => digests.flags |= Flags::ENUM_CLASS.when(is_set(value)),
        (gimli::DW_AT_import, Value::DebugInfoRefSup(offset)) => {
            digests.common_import = Some(offset.0 as u64);
        }
        _ => {}
    }
}

/// The attributes that a function's ghost, and the entries under it, go without.
#[inline]
pub fn describes_code(name: DwAt) -> bool {
    matches!(
        name,
        gimli::DW_AT_low_pc
            | gimli::DW_AT_high_pc
            | gimli::DW_AT_ranges
            | gimli::DW_AT_entry_pc
            | gimli::DW_AT_location
            | gimli::DW_AT_frame_base
            | gimli::DW_AT_static_link
            | gimli::DW_AT_return_addr
            | gimli::DW_AT_GNU_entry_view
            | gimli::DW_AT_call_all_calls
            | gimli::DW_AT_call_all_source_calls
            | gimli::DW_AT_call_all_tail_calls
            | gimli::DW_AT_call_return_pc
            | gimli::DW_AT_call_pc
            | gimli::DW_AT_call_value
            | gimli::DW_AT_call_target
            | gimli::DW_AT_GNU_all_call_sites
            | gimli::DW_AT_GNU_all_source_call_sites
            | gimli::DW_AT_GNU_all_tail_call_sites
            | gimli::DW_AT_GNU_call_site_value
            | gimli::DW_AT_GNU_call_site_target
    )
}

/// A unit's pointers to its tables, whose content is compared and not their place.
#[inline]
fn is_unit_plumbing(name: DwAt) -> bool {
    matches!(
        name,
        gimli::DW_AT_stmt_list
            | gimli::DW_AT_macros
            | gimli::DW_AT_GNU_macros
            | gimli::DW_AT_macro_info
            | gimli::DW_AT_str_offsets_base
            | gimli::DW_AT_addr_base
            | gimli::DW_AT_rnglists_base
            | gimli::DW_AT_loclists_base
            | gimli::DW_AT_GNU_addr_base
            | gimli::DW_AT_GNU_ranges_base
            | gimli::DW_AT_GNU_pubnames
            | gimli::DW_AT_GNU_pubtypes
    )
}

fn may_be_location_list(name: DwAt) -> bool {
    matches!(
        name,
        gimli::DW_AT_frame_base
            | gimli::DW_AT_string_length
            | gimli::DW_AT_return_addr
            | gimli::DW_AT_data_member_location
            | gimli::DW_AT_segment
            | gimli::DW_AT_static_link
            | gimli::DW_AT_use_location
            | gimli::DW_AT_vtable_elem_location
    )
}

/// One attribute for a report: its name, digests to compare it by, and its value in words.
pub type Described = (DwAt, Digests, String);

pub fn describe_attributes(unit: &Unit, position: Position) -> Result<Vec<Described>, Fault> {
    let entry = unit.inner.entry(UnitOffset((position - unit.start) as usize))?;
    let mut decoder = Decoder::new(unit);
    let mut described = Vec::new();
    for attribute in entry.attrs() {
        let name = attribute.name();
        let partner = match name {
            gimli::DW_AT_high_pc => entry.attr(gimli::DW_AT_low_pc),
            gimli::DW_AT_location => entry.attr(gimli::DW_AT_GNU_locviews),
            _ => None,
        };
        let together = partner.into_iter().chain([attribute]).copied().map(Ok);
        let mut digests = decoder.digest(entry.tag(), false, together)?;
        for name in [&mut digests.name, &mut digests.linkage_name].into_iter().flatten() {
            *name = Name::Digested(unit.name_digest(*name)?);
        }
        if decoder.is_followed(attribute.raw_value()) && name != gimli::DW_AT_sibling {
            described.push((name, Digests::default(), "a reference".into()));
        } else if digests != Digests::default() {
            described.push((name, digests, value_in_words(unit, attribute.value())?));
        }
    }
    Ok(described)
}

fn value_in_words<'a>(unit: &Unit<'a>, value: Value<'a>) -> Result<String, Fault> {
    const MOST_BYTES: usize = 32;
    let quoted = |bytes: &[u8]| format!("\"{}\"", printable(bytes));
    Ok(match value {
        Value::FileIndex(number) => match unit.path(number, Spelling::Exact)? {
            Some(path) => quoted(&path),
            None => format!("file {number}"),
        },
        Value::Addr(address) => format!("{address:#x}"),
        Value::DebugAddrIndex(index) => format!("{:#x}", unit.address(index)?),
        Value::Block(bytes) | Value::Exprloc(gimli::Expression(bytes)) => {
            format!("{:02x?}", &bytes.slice()[..bytes.len().min(MOST_BYTES)])
        }
        Value::LocationListsRef(offset) => format!("the list at {:#x}", offset.0),
        Value::RangeListsRef(offset) => format!("the list at {:#x}", offset.0),
        Value::Sdata(number) => number.to_string(),
        _ => match (value.udata_value(), unit.string(value)) {
            (Some(number), _) => number.to_string(),
            (_, Ok(text)) => quoted(text),
            _ => format!("{value:?}"),
        },
    })
}
