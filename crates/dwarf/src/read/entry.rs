//! A debugging information entry.

use std::ops::Range;

use gimli::{DwAt, DwTag, constants as dw};

use super::{Abbreviation, Attribute, Result, Unit, Value, value};

/// Real chains of origins, declarations and type names have a few links. A longer one is a cycle.
const MAX_LINKS: usize = 64;

#[derive(Clone, Copy)]
pub struct Entry<'d> {
    pub(super) unit: Unit<'d>,
    pub(super) offset: u64,
    pub(super) abbreviation: &'d Abbreviation,
    /// Its attributes.
    pub(super) bytes: &'d [u8],
}

impl<'d> Entry<'d> {
    #[inline]
    pub fn unit(self) -> Unit<'d> {
        self.unit
    }

    /// Where it is in its section.
    #[inline]
    pub fn offset(self) -> u64 {
        self.offset
    }

    #[inline]
    pub fn tag(self) -> DwTag {
        self.abbreviation.tag
    }

    #[inline]
    pub fn abbreviation(self) -> &'d Abbreviation {
        self.abbreviation
    }

    #[inline]
    pub fn attributes(self) -> impl Iterator<Item = Attribute<'d>> {
        let (mut cursor, encoding) = (self.unit.section().cursor(self.bytes), self.unit.encoding());
        self.unit.data.abbreviations.specs(self.abbreviation).iter().map_while(move |spec| {
            let value = match spec.form {
                dw::DW_FORM_implicit_const => Value::Signed(spec.implicit),
                form => value::read(&mut cursor, form, encoding)?,
            };
            Some(Attribute { name: spec.name, form: spec.form, value })
        })
    }

    pub fn value(self, name: DwAt) -> Option<Value<'d>> {
        let specs = self.unit.data.abbreviations.specs(self.abbreviation);
        let index = specs.iter().position(|spec| spec.name == name)?;
        self.attributes().nth(index).map(|attribute| attribute.value)
    }

    pub fn constant(self, name: DwAt) -> Option<u64> {
        self.value(name)?.constant()
    }

    pub fn text(self, name: DwAt) -> Result<Option<&'d [u8]>> {
        self.value(name).map(|value| self.unit.text(value)).transpose()
    }

    pub fn follow(self, name: DwAt) -> Result<Option<Entry<'d>>> {
        self.value(name).map(|value| self.unit.follow(value)).transpose()
    }

    /// Asks this entry, then its abstract origin and its declaration, until one gives an answer.
    pub fn find_inherited<T>(
        self,
        mut ask: impl FnMut(Entry<'d>) -> Option<T>,
    ) -> Result<Option<T>> {
        let mut entry = self;
        for _ in 0..MAX_LINKS {
            if let Some(answer) = ask(entry) {
                return Ok(Some(answer));
            }
            let link = entry.value(dw::DW_AT_abstract_origin);
            let Some(link) = link.or_else(|| entry.value(dw::DW_AT_specification)) else {
                return Ok(None);
            };
            entry = entry.unit.follow(link)?;
        }
        Err(self.unit.section().damaged(self.offset, "this entry is its own origin"))
    }

    /// An attribute, own or inherited, and the unit in which it has its meaning.
    pub fn inherited(self, name: DwAt) -> Result<Option<(Unit<'d>, Value<'d>)>> {
        self.find_inherited(|entry| Some((entry.unit, entry.value(name)?)))
    }

    pub fn name(self) -> Result<Option<&'d [u8]>> {
        self.inherited(dw::DW_AT_name)?.map(|(unit, name)| unit.text(name)).transpose()
    }

    /// The name that the linker knows, or else the plain one.
    pub fn linkage_name(self) -> Result<Option<&'d [u8]>> {
        let mut plain = None;
        let linkage = self.find_inherited(|entry| {
            plain = plain.or_else(|| Some((entry.unit, entry.value(dw::DW_AT_name)?)));
            let name = entry.value(dw::DW_AT_linkage_name);
            Some((entry.unit, name.or_else(|| entry.value(dw::DW_AT_MIPS_linkage_name))?))
        })?;
        linkage.or(plain).map(|(unit, name)| unit.text(name)).transpose()
    }

    /// The type that this entry has, or is made from.
    pub fn type_entry(self) -> Result<Option<Entry<'d>>> {
        self.inherited(dw::DW_AT_type)?.map(|(unit, reference)| unit.follow(reference)).transpose()
    }

    /// The size in bytes of this type, if it is fixed.
    pub fn type_size(self) -> Result<Option<u64>> {
        let (mut entry, mut count) = (self, 1u64);
        let word = u64::from(self.unit.encoding().address_size);
        for _ in 0..MAX_LINKS {
            if let Some(size) = entry.constant(dw::DW_AT_byte_size) {
                return Ok(count.checked_mul(size));
            }
            match entry.tag() {
                dw::DW_TAG_pointer_type | dw::DW_TAG_reference_type => {
                    return Ok(count.checked_mul(word));
                }
                dw::DW_TAG_rvalue_reference_type => return Ok(count.checked_mul(word)),
                dw::DW_TAG_ptr_to_member_type => {
                    let is_method = entry
                        .type_entry()?
                        .is_some_and(|it| it.tag() == dw::DW_TAG_subroutine_type);
                    return Ok(count.checked_mul(word << u32::from(is_method)));
                }
                dw::DW_TAG_array_type => {
                    for dimension in entry.children()? {
                        let Some(len) = dimension.element_count() else { return Ok(None) };
                        count = count.saturating_mul(len);
                    }
                }
                _ => {}
            }
            let definition = entry.follow(dw::DW_AT_signature)?;
            let Some(inner) = definition.or(entry.type_entry()?) else { break };
            entry = inner;
        }
        Ok(None)
    }

    /// The length of one dimension of an array, if it is fixed.
    pub fn element_count(self) -> Option<u64> {
        self.constant(dw::DW_AT_count).or_else(|| {
            let first = self.constant(dw::DW_AT_lower_bound).unwrap_or(0);
            Some(self.constant(dw::DW_AT_upper_bound)?.wrapping_sub(first).wrapping_add(1))
        })
    }

    /// Appends the ranges of code that this entry covers, less those that the linker discarded.
    pub fn code_ranges(self, ranges: &mut Vec<Range<u64>>) -> Result<()> {
        self.code_ranges_and(ranges, |_| {})
    }

    /// Like [`Self::code_ranges`], and shows `other` the remaining attributes in the same pass.
    #[inline]
    pub fn code_ranges_and(
        self,
        ranges: &mut Vec<Range<u64>>,
        mut other: impl FnMut(Attribute<'d>),
    ) -> Result<()> {
        let (mut low, mut high, mut list) = (None, None, None);
        for attribute in self.attributes() {
            match attribute.name {
                dw::DW_AT_low_pc => low = Some(attribute.value),
                dw::DW_AT_high_pc => high = Some(attribute.value),
                dw::DW_AT_ranges => list = Some(attribute.value),
                _ => other(attribute),
            }
        }
        if let Some(list) = list {
            return self.unit.range_list(list, self.offset, ranges);
        }
        let Some((low, high)) = low.zip(high) else { return Ok(()) };
        let start = self.unit.address(low)?;
        let end = match high.constant() {
            Some(len) => start.wrapping_add(len),
            None => self.unit.address(high)?,
        };
        ranges.extend(Some(start..end).filter(|range| self.unit.file.is_live(range)));
        Ok(())
    }
}
