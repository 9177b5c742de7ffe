//! Works out once for each abbreviation how its entries are read.
//!
//! Attributes without bytes are digested here, and the usual forms of the others get a step that
//! reads them directly. All else goes through gimli and [`Decoder::attribute`].

use std::ops::Range;

use dwindle_dwarf::Reader;
use foldhash::HashMap;
use gimli::{AttributeSpecification, DwTag, Endianity, EntriesRaw, UnitOffset};

use super::attributes::{Decoder, Digests, Name, Pc, fixed_width, note_flags, sibling};
use super::classify::Class;
use super::paths::Spelling;
use super::roles::{Group, Role, role, takes_sign_of_type};
use super::unit::Value;
use super::{Reference, Unit};
use crate::digest::{add, mix};
use crate::error::Fault;

/// Abbreviation codes below this are looked up in an array.
const DENSE_CODES: u64 = 1 << 14;
/// Attributes can take no bytes, so the size of a unit does not bound their number.
const MAX_ATTRIBUTES: usize = 1024;
/// In place of a width in bytes.
const LEB128: u8 = 0;

pub struct Plan {
    pub tag: DwTag,
    pub class: Class,
    pub has_children: bool,
    may_leave_pending: bool,
    start: Digests,
    steps: Range<usize>,
}

#[derive(Clone, Copy)]
struct Step {
    action: Action,
    width: u8,
    group: Group,
    specification: AttributeSpecification,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Action {
    Sibling,
    Name,
    LinkageName,
    DeclarationFile,
    CallFile,
    Number,
    SignedByType,
    UnitReference,
    FileReference,
    LowPc,
    CodeLength,
    Ranges,
    Location,
    LocationList,
    Views,
    General,
}

pub struct Plans<'a> {
    unit: &'a Unit<'a>,
    /// The whole unit but its header, whose length is `header_size`.
    bytes: &'a [u8],
    header_size: usize,
    is_big_endian: bool,
    /// By abbreviation code, 0 or one more than the index of its plan.
    dense: Vec<u32>,
    sparse: HashMap<u64, u32>,
    plans: Vec<Plan>,
    steps: Vec<Step>,
}

impl<'a> Plans<'a> {
    pub fn new(unit: &'a Unit<'a>) -> Result<Self, Fault> {
        let root = unit.inner.root_offset();
        Ok(Self {
            unit,
            bytes: unit.inner.range_from(root..)?.slice(),
            header_size: root.0,
            is_big_endian: unit.program.sections.endian.is_big_endian(),
            dense: Vec::new(),
            sparse: HashMap::default(),
            plans: Vec::new(),
            steps: Vec::new(),
        })
    }

    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The offset in the unit at which these, its last bytes, start.
    #[inline]
    pub fn offset_of(&self, rest: &[u8]) -> usize {
        self.header_size + self.bytes.len() - rest.len()
    }

    /// Reads an abbreviation code, and gives the index of its plan: none for a null entry.
    #[inline]
    pub fn next(
        &mut self,
        rest: &mut &[u8],
        decoder: &mut Decoder<'a>,
    ) -> Result<Option<usize>, Fault> {
        let code = read_leb128(rest)?;
        if code == 0 {
            return Ok(None);
        }
        match self.dense.get(code as usize) {
            Some(&number) if number != 0 => Ok(Some(number as usize - 1)),
            _ => self.find_or_make(code, decoder).map(Some),
        }
    }

    #[inline]
    pub fn get(&self, index: usize) -> &Plan {
        &self.plans[index]
    }

    #[cold]
    fn find_or_make(&mut self, code: u64, decoder: &mut Decoder<'a>) -> Result<usize, Fault> {
        if let Some(&number) = self.sparse.get(&code) {
            return Ok(number as usize - 1);
        }
        let abbreviation = self.unit.inner.abbreviations.get(code);
        let abbreviation = abbreviation.ok_or(gimli::Error::InvalidAbbreviationCode(code))?;
        if abbreviation.attributes().len() > MAX_ATTRIBUTES {
            return Err(Fault::Invalid("an entry has more attributes than the limit of 1,024"));
        }
        let (tag, first) = (abbreviation.tag(), self.steps.len());
        let mut start = Digests::default();
        for &specification in abbreviation.attributes() {
            let (name, form) = (specification.name(), specification.form());
            let has_bytes =
                !matches!(form, gimli::DW_FORM_flag_present | gimli::DW_FORM_implicit_const);
            if !has_bytes && role(name) != Role::Term(Group::Code) {
                let attribute = self.read_with_gimli(&mut &[][..], specification)?;
                decoder.attribute(tag, false, &attribute, &mut start)?;
                continue;
            }
            let step = self.step(specification);
            if step.action != Action::General {
                note_flags(name, Value::Flag(false), &mut start);
            }
            self.steps.push(step);
        }
        self.plans.push(Plan {
            tag,
            class: Class::of(tag),
            has_children: abbreviation.has_children(),
            may_leave_pending: self.steps[first..].iter().any(|it| it.group == Group::Code),
            start,
            steps: first..self.steps.len(),
        });
        let number = self.plans.len() as u32;
        if code < DENSE_CODES {
            self.dense.resize(self.dense.len().max(code as usize + 1), 0);
            self.dense[code as usize] = number;
        } else {
            self.sparse.insert(code, number);
        }
        Ok(self.plans.len() - 1)
    }

    fn step(&self, specification: AttributeSpecification) -> Step {
        let (name, form) = (specification.name(), specification.form());
        let size = specification.size(&self.unit.inner.header);
        let is_leb128 = matches!(
            form,
            gimli::DW_FORM_udata | gimli::DW_FORM_ref_udata | gimli::DW_FORM_exprloc
        );
        let width = size.filter(|size| (1..=8).contains(size)).map(|size| size as u8);
        let width = width.or(is_leb128.then_some(LEB128));
        // The wider constant forms are section offsets in some attributes.
        let is_number =
            matches!(form, gimli::DW_FORM_data1 | gimli::DW_FORM_data2 | gimli::DW_FORM_udata);
        let is_wide = matches!(form, gimli::DW_FORM_data4 | gimli::DW_FORM_data8);
        let is_unit_reference =
            (gimli::DW_FORM_ref1.0..=gimli::DW_FORM_ref_udata.0).contains(&form.0);
        let (mut group, role) = (Group::Other, role(name));
        if let Role::Term(own) = role {
            group = own;
        }
        let action = match role {
            _ if width.is_none() => Action::General,
            Role::Sibling if is_unit_reference => Action::Sibling,
            Role::Name if form == gimli::DW_FORM_strp => Action::Name,
            Role::LinkageName if form == gimli::DW_FORM_strp => Action::LinkageName,
            Role::DeclarationFile if is_number => Action::DeclarationFile,
            Role::CallFile if is_number => Action::CallFile,
            Role::Term(Group::Code) => match (name, form) {
                (gimli::DW_AT_low_pc, gimli::DW_FORM_addr) => Action::LowPc,
                (gimli::DW_AT_high_pc, _) if is_number || is_wide => Action::CodeLength,
                (gimli::DW_AT_ranges, gimli::DW_FORM_sec_offset) => Action::Ranges,
                (gimli::DW_AT_location, gimli::DW_FORM_exprloc) => Action::Location,
                (gimli::DW_AT_location, gimli::DW_FORM_sec_offset) => Action::LocationList,
                (gimli::DW_AT_GNU_locviews, gimli::DW_FORM_sec_offset) => Action::Views,
                _ => Action::General,
            },
            Role::Term(_) if takes_sign_of_type(name) && (is_number || is_wide) => {
                Action::SignedByType
            }
            Role::Term(_) if is_number => Action::Number,
            Role::Term(Group::Other) if is_unit_reference => Action::UnitReference,
            Role::Term(Group::Other) if form == gimli::DW_FORM_ref_addr => Action::FileReference,
            _ => Action::General,
        };
        Step { action, width: width.unwrap_or(LEB128), group, specification }
    }

    /// Digests the attributes of one entry.
    #[inline(always)]
    pub fn read(
        &self,
        plan: &Plan,
        rest: &mut &'a [u8],
        decoder: &mut Decoder<'a>,
        in_dead_code: bool,
    ) -> Result<Digests, Fault> {
        let unit = self.unit;
        let mut digests = plan.start;
        for step in &self.steps[plan.steps.clone()] {
            if step.action == Action::General {
                self.read_general(plan, step, rest, decoder, in_dead_code, &mut digests)?;
                continue;
            }
            let name = step.specification.name();
            let number = self.read_number(rest, step.width)?;
            let mut term = |group, value| add(&mut digests[group], mix(name.0.into(), value));
            let mut refer =
                |target| decoder.expressions.references.push(Reference::new(name, target));
            match step.action {
                Action::General => {}
                Action::Sibling => digests.sibling = sibling(number),
                Action::Name => digests.name = Some(Name::Pooled(number as usize)),
                Action::LinkageName => digests.linkage_name = Some(Name::Pooled(number as usize)),
                Action::DeclarationFile => {
                    term(Group::Place, unit.file_digest(number, Spelling::Normalized)?)
                }
                Action::CallFile => term(Group::Other, unit.file_digest(number, Spelling::Exact)?),
                Action::Number => term(step.group, number),
                Action::SignedByType => {
                    let bits = if step.width == LEB128 { 64 } else { 8 * u32::from(step.width) };
                    term(step.group, fixed_width(name, number, bits));
                }
                Action::UnitReference => refer(unit.position_of(number)),
                Action::FileReference => refer(unit.program.position_of(number)),
                Action::Location => {
                    let bytes = rest.split_off(..number as usize).ok_or(CUT)?;
                    let bytes = Reader::new(bytes, unit.program.sections.endian);
                    decoder.location(plan.tag, in_dead_code, bytes, &mut digests)?;
                }
                _ if in_dead_code => {}
                Action::LowPc => decoder.pending.low_pc = Some(number),
                Action::CodeLength => decoder.pending.high_pc = Some(Pc::Relative(number)),
                Action::Ranges => {
                    let list = gimli::RawRangeListsOffset(number as usize);
                    decoder.pending.ranges = Some(Value::RangeListsRef(list));
                }
                Action::LocationList => {
                    let list = gimli::LocationListsOffset(number as usize);
                    decoder.pending.location_list = Some(Value::LocationListsRef(list));
                }
                Action::Views => decoder.pending.views = Some(number),
            }
        }
        if plan.may_leave_pending {
            decoder.finish(&mut digests)?;
        }
        Ok(digests)
    }

    #[inline(never)]
    fn read_general(
        &self,
        plan: &Plan,
        step: &Step,
        rest: &mut &'a [u8],
        decoder: &mut Decoder<'a>,
        in_dead_code: bool,
        digests: &mut Digests,
    ) -> Result<(), Fault> {
        let attribute = self.read_with_gimli(rest, step.specification)?;
        decoder.attribute(plan.tag, in_dead_code, &attribute, digests)
    }

    #[inline(always)]
    fn read_with_gimli(
        &self,
        rest: &mut &'a [u8],
        specification: AttributeSpecification,
    ) -> Result<gimli::Attribute<Reader<'a>>, Fault> {
        let inner = &self.unit.inner;
        let input = Reader::new(rest, self.unit.program.sections.endian);
        let mut raw = EntriesRaw::new(input, inner.encoding(), &inner.abbreviations, UnitOffset(0));
        let attribute = raw.read_attribute_inline(specification)?;
        *rest = &rest[raw.next_offset().0..];
        Ok(attribute)
    }

    #[inline(always)]
    fn read_number(&self, rest: &mut &[u8], width: u8) -> Result<u64, Fault> {
        if width == LEB128 {
            return read_leb128(rest);
        }
        let word = rest.first_chunk().copied().unwrap_or_else(|| padded(rest));
        *rest = rest.get(width.into()..).ok_or(CUT)?;
        let unused = 64 - 8 * u32::from(width);
        Ok(if self.is_big_endian {
            u64::from_be_bytes(word) >> unused
        } else {
            u64::from_le_bytes(word) << unused >> unused
        })
    }
}

const CUT: Fault = Fault::Invalid("it ends inside an entry");

#[cold]
fn padded(bytes: &[u8]) -> [u8; 8] {
    std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0))
}

#[inline(always)]
fn read_leb128(rest: &mut &[u8]) -> Result<u64, Fault> {
    match **rest {
        [low @ ..0x80, ref after @ ..] => {
            *rest = after;
            Ok(low.into())
        }
        [low, high @ ..0x80, ref after @ ..] => {
            *rest = after;
            Ok(u64::from(low & 0x7f) | u64::from(high) << 7)
        }
        _ => {
            let mut reader = gimli::EndianSlice::new(rest, gimli::LittleEndian);
            let number = gimli::leb128::read::unsigned(&mut reader)?;
            *rest = reader.slice();
            Ok(number)
        }
    }
}
