//! Digests the attributes of one entry.
//!
//! Each attribute's name and value are mixed and the results added, so their order is free. There
//! is one sum for each group of attributes that some rule treats apart from the others.

use std::ops::{Index, IndexMut};

use dwindle_dwarf::Reader;
use gimli::{Attribute, DwAt, DwTag, Range};

use super::expression::{Expressions, Storage};
use super::paths::Spelling;
use super::roles::{Group, Role, may_be_location_list, role, takes_sign_of_type};
use super::unit::Value;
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
    sums: [u64; 4],
    pub flags: Flags,
    pub has_specification: bool,
    /// An offset in the unit, or 0.
    pub sibling: u32,
}

impl Index<Group> for Digests {
    type Output = u64;

    fn index(&self, group: Group) -> &u64 {
        &self.sums[group as usize]
    }
}

impl IndexMut<Group> for Digests {
    fn index_mut(&mut self, group: Group) -> &mut u64 {
        &mut self.sums[group as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Name {
    Digested(u64),
    /// At this offset of `.debug_str`, and not read yet.
    Pooled(usize),
}

/// Attributes that can only be understood together.
#[derive(Default)]
pub struct Pending<'a> {
    pub low_pc: Option<u64>,
    pub high_pc: Option<Pc>,
    entry_pc: Option<Pc>,
    pub ranges: Option<Value<'a>>,
    pub location_list: Option<Value<'a>>,
    pub views: Option<u64>,
}

#[derive(Clone, Copy)]
pub enum Pc {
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
    /// The live code of the last entry that had code.
    pub ranges: Vec<Range>,
    /// The last `DW_AT_import` that led into a common file which is not followed.
    pub common_import: Option<u64>,
    pub pending: Pending<'a>,
}

impl<'a> Decoder<'a> {
    pub fn new(unit: &'a Unit<'a>) -> Self {
        Self {
            unit,
            expressions: Expressions::new(unit),
            ranges: Vec::new(),
            common_import: None,
            pending: Pending::default(),
        }
    }

    /// Inside a dead function, what describes code is noise and is passed over.
    #[inline(always)]
    pub fn attribute(
        &mut self,
        tag: DwTag,
        in_dead_code: bool,
        attribute: &Attribute<Reader<'a>>,
        digests: &mut Digests,
    ) -> Result<(), Fault> {
        let (name, value) = (attribute.name(), attribute.raw_value());
        let term = |digest| mix(name.0.into(), digest);
        match role(name) {
            Role::Plumbing => {}
            Role::Sibling => {
                let offset = match value {
                    Value::UnitRef(offset) => Some(offset.0 as u64),
                    Value::DebugInfoRef(offset) => {
                        self.unit.program.position_of(offset.0 as u64).checked_sub(self.unit.start)
                    }
                    _ => None,
                };
                digests.sibling = sibling(offset.unwrap_or(0));
            }
            Role::Name => digests.name = Some(self.unit.name(value)?),
            Role::LinkageName => digests.linkage_name = Some(self.unit.name(value)?),
            Role::DeclarationFile => {
                add(&mut digests[Group::Place], term(self.file(value, Spelling::Normalized)?));
            }
            Role::CallFile => {
                add(&mut digests[Group::Other], term(self.file(value, Spelling::Exact)?))
            }
            Role::Term(Group::Code) => match (name, value) {
                (
                    gimli::DW_AT_location,
                    Value::Exprloc(gimli::Expression(bytes)) | Value::Block(bytes),
                ) => {
                    self.location(tag, in_dead_code, bytes, digests)?;
                }
                _ if in_dead_code => {}
                (gimli::DW_AT_location, _) => self.pending.location_list = Some(as_list(value)),
                (gimli::DW_AT_GNU_locviews, _) => {
                    self.pending.views = Some(section_offset(name, value)?)
                }
                (gimli::DW_AT_low_pc, _) => self.pending.low_pc = Some(self.pc(value)?.resolve(0)),
                (gimli::DW_AT_high_pc, _) => self.pending.high_pc = Some(self.pc(value)?),
                (gimli::DW_AT_entry_pc, _) => self.pending.entry_pc = Some(self.pc(value)?),
                (gimli::DW_AT_ranges, _) => self.pending.ranges = Some(attribute.value()),
                _ => add(&mut digests[Group::Code], term(self.value(name, value)?)),
            },
            _ if name == gimli::DW_AT_declaration && is_set(value) => {
                digests.flags |= Flags::DECLARATION
            }
            Role::Term(group) => {
                note_flags(name, value, digests);
                let digest = self.value(name, value)?;
                if group != Group::Other || !self.is_followed(value) {
                    add(&mut digests[group], term(digest));
                }
            }
        }
        Ok(())
    }

    /// Call after the last attribute of an entry.
    #[inline]
    pub fn finish(&mut self, digests: &mut Digests) -> Result<(), Fault> {
        let views = self.pending.views.take();
        if let Some(list) = self.pending.location_list.take() {
            let name = gimli::DW_AT_location;
            let list = locations::digest(self.unit, &mut self.expressions, name, list, views);
            add(&mut digests[Group::Code], list?);
        }
        let Pending { low_pc, entry_pc, ranges, .. } = &self.pending;
        if low_pc.is_some() || entry_pc.is_some() || ranges.is_some() {
            let pending = std::mem::take(&mut self.pending);
            self.addresses(&pending, digests)?;
        }
        self.pending.high_pc = None;
        Ok(())
    }

    pub fn location(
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
                add(&mut digests[Group::Other], digest);
                digests.flags |= Flags::ADDRESSED;
                digests.flags |= Flags::STATIC.when(storage == Storage::Static);
            }
            _ if in_dead_code => self.expressions.references.truncate(reference_count),
            _ => add(&mut digests[Group::Code], digest),
        }
        Ok(())
    }

    fn addresses(&mut self, pending: &Pending<'a>, digests: &mut Digests) -> Result<(), Fault> {
        self.ranges.clear();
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
        add(&mut digests[Group::Code], digest);
        if pending.ranges.is_some() || pending.low_pc.is_some() {
            digests.flags |= Flags::HAS_CODE | Flags::DEAD.when(self.ranges.is_empty());
        }
        Ok(())
    }

    fn pc(&self, value: Value) -> Result<Pc, Fault> {
        match value {
            Value::Addr(address) => Ok(Pc::Absolute(address)),
            Value::DebugAddrIndex(index) => self.unit.address(index).map(Pc::Absolute),
            Value::Exprloc(expression) => {
                self.unit.computed_address(expression.0).map(Pc::Absolute)
            }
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
            Value::UnitRef(offset) => Ok(self.refer(name, self.unit.position_of(offset.0 as u64))),
            Value::DebugInfoRef(offset) => {
                Ok(self.refer(name, self.unit.program.position_of(offset.0 as u64)))
            }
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
                Some(common) => self.refer(name, common.position_of(offset.0 as u64)),
                None => {
                    self.common_import = (name == gimli::DW_AT_import).then_some(offset.0 as u64);
                    mix(COMMON_ENTRY, offset.0 as u64)
                }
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
    pub fn is_followed(&self, value: Value) -> bool {
        match value {
            Value::UnitRef(_) | Value::DebugInfoRef(_) => true,
            Value::DebugInfoRefSup(_) => self.unit.program.common.is_some(),
            _ => false,
        }
    }

    #[inline]
    fn refer(&mut self, name: DwAt, target: Position) -> u64 {
        self.expressions.references.push(Reference::new(name, target));
        0
    }
}

/// No sibling can be at 0, so that is as wrong as one out of range.
#[inline]
pub fn sibling(offset: u64) -> u32 {
    u32::try_from(offset).unwrap_or(u32::MAX).max(1)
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
pub fn fixed_width(name: DwAt, number: u64, bits: u32) -> u64 {
    if number >> (bits - 1) != 0 && takes_sign_of_type(name) {
        mix(NEGATIVE_OR_LARGE + u64::from(bits), number)
    } else {
        number
    }
}

#[inline]
pub fn note_flags(name: DwAt, value: Value, digests: &mut Digests) {
    match (name, value) {
        (gimli::DW_AT_external, _) => digests.flags |= Flags::EXTERNAL.when(is_set(value)),
        (gimli::DW_AT_specification, _) => digests.has_specification = true,
        (gimli::DW_AT_inline, _) => digests.flags |= Flags::INLINE,
        (gimli::DW_AT_export_symbols | gimli::DW_AT_enum_class, _) => {
            digests.flags |= Flags::RESCOPES.when(is_set(value))
        }
        _ => {}
    }
}
