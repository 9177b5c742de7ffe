//! Structures, arrays, and Rust's enums as text.

use dwindle_dwarf::read::{Entry, Value};
use gimli::{Operation, constants as dw};

use super::object::{Known, Object, Unknown};
use super::print::{Printer, type_of};
use super::scalar;
use crate::unwind::Bytes;

impl<'a> Printer<'a> {
    pub(super) fn structure(&mut self, object: &Object, kind: Entry<'a>) -> Known<()> {
        if kind.value(dw::DW_AT_declaration).is_some() {
            return Err(Unknown::IncompleteType);
        }
        let mut members = kind.children()?;
        if let Some(&part) = members.iter().find(|it| it.tag() == dw::DW_TAG_variant_part) {
            return self.variant(object, part);
        }
        // Before DWARF 5, a static member was a member that is only declared.
        members.retain(|it| {
            matches!(it.tag(), dw::DW_TAG_member | dw::DW_TAG_inheritance)
                && it.value(dw::DW_AT_declaration).is_none()
        });
        self.list(members.len() as u64, |printer, index| {
            let member = members[index as usize];
            let name = |entry: Entry<'a>| entry.name().ok().flatten().map(String::from_utf8_lossy);
            if member.tag() == dw::DW_TAG_inheritance {
                let base = type_of(member).ok().and_then(name).unwrap_or_default();
                printer.put(format_args!("<{base}> = "));
            } else if let Some(name) = name(member) {
                printer.put(format_args!("{name} = "));
            }
            printer.or_reason(|printer| printer.member(object, member));
        });
        Ok(())
    }

    fn member(&mut self, object: &Object, member: Entry<'a>) -> Known<()> {
        let kind = type_of(member)?;
        let Some(bits) = member.constant(dw::DW_AT_bit_size) else {
            return self.value(&self.context.member(object, member)?, kind);
        };
        if scalar::is_big_endian(kind) {
            return Err(Unknown::Unsupported);
        }
        let offset = offset_of(member)?;
        let first = match member.constant(dw::DW_AT_bit_offset) {
            // The older way counts from the top of a storage unit.
            Some(from_top) => {
                let unit = member.constant(dw::DW_AT_byte_size).or(kind.type_size()?);
                let end = offset.wrapping_add(unit.ok_or(Unknown::Damaged)?).wrapping_mul(8);
                end.wrapping_sub(from_top).wrapping_sub(bits)
            }
            None => member.constant(dw::DW_AT_data_bit_offset).unwrap_or(offset.wrapping_mul(8)),
        };
        let size = bits.saturating_add(first % 8).div_ceil(8);
        let number = object.at(first / 8).number(self.space, size)? >> (first % 8);
        self.put(scalar::text(scalar::low_bits(number, bits), bits, kind)?);
        Ok(())
    }

    /// The variant of a Rust enum that the discriminant selects.
    fn variant(&mut self, object: &Object, part: Entry<'a>) -> Known<()> {
        let mut variants = part.children()?;
        variants.retain(|it| it.tag() == dw::DW_TAG_variant);
        if variants.iter().any(|it| it.value(dw::DW_AT_discr_list).is_some()) {
            return Err(Unknown::Unsupported);
        }
        let mut chosen = variants.iter().find(|it| it.value(dw::DW_AT_discr_value).is_none());
        if let Some(tag) = part.follow(dw::DW_AT_discr)? {
            let size = type_of(tag)?.type_size()?.ok_or(Unknown::Damaged)?;
            let number = object.at(offset_of(tag)?).number(self.space, size)?;
            let is_it =
                |it: &&Entry| scalar::equals(it.value(dw::DW_AT_discr_value), number, size * 8);
            chosen = variants.iter().find(is_it).or(chosen);
        }
        let [member] = chosen.ok_or(Unknown::Unsupported)?.children()?[..] else {
            return Err(Unknown::Unsupported);
        };
        self.put(String::from_utf8_lossy(member.name()?.unwrap_or_default()));
        if type_of(member)?.children()?.iter().any(|it| it.tag() == dw::DW_TAG_member) {
            self.put(" ");
            self.member(object, member)?;
        }
        Ok(())
    }

    pub(super) fn array(&mut self, object: &Object, kind: Entry<'a>) -> Known<()> {
        let dimensions = kind.children()?;
        // Fortran stores by columns, and may keep its elements elsewhere.
        let is_odd = [dw::DW_AT_ordering, dw::DW_AT_data_location].map(|it| kind.value(it));
        if dimensions.len() > 8 || is_odd != [None, None] {
            return Err(Unknown::Unsupported);
        }
        let counts = dimensions.into_iter().map(|it| self.count(it));
        match (counts.collect::<Known<Option<Vec<_>>>>()?, object) {
            (Some(counts), _) => self.elements(object, type_of(kind)?, &counts),
            (None, Object::Memory(address)) => {
                self.put(format_args!("{address:#x}"));
                Ok(())
            }
            (None, _) => Err(Unknown::IncompleteType),
        }
    }

    /// `None` for an array whose length nothing records.
    fn count(&self, dimension: Entry<'a>) -> Known<Option<u64>> {
        let bound = |name| self.context.bound(dimension, name);
        let first = bound(dw::DW_AT_lower_bound)?.unwrap_or(0);
        let count = bound(dw::DW_AT_upper_bound)?.map(|it| it.wrapping_sub(first).wrapping_add(1));
        Ok(count.or(bound(dw::DW_AT_count)?))
    }

    pub(super) fn elements(
        &mut self,
        start: &Object,
        element: Entry<'a>,
        counts: &[u64],
    ) -> Known<()> {
        match *counts {
            [] => self.value(start, element),
            [count] if scalar::is_character(element) => self.characters(start, count),
            [count, ref inner @ ..] => {
                let size = element.type_size()?.ok_or(Unknown::IncompleteType)?;
                let stride = inner.iter().fold(size, |size, &count| size.wrapping_mul(count));
                self.list(count, |printer, index| {
                    let item = start.at(index.wrapping_mul(stride));
                    printer.or_reason(|printer| printer.elements(&item, element, inner));
                });
                Ok(())
            }
        }
    }
}

/// That of a virtual base is an expression.
pub fn offset_of(member: Entry) -> Known<u64> {
    match member.value(dw::DW_AT_data_member_location) {
        None => Ok(0),
        // DWARF 2 has only expressions.
        Some(Value::Block(expression)) => {
            let mut rest = Bytes::new(expression, gimli::LittleEndian);
            match Operation::parse(&mut rest, member.unit().encoding().into())? {
                Operation::PlusConstant { value } if rest.is_empty() => Ok(value),
                _ => Err(Unknown::Unsupported),
            }
        }
        Some(offset) => offset.constant().ok_or(Unknown::Unsupported),
    }
}
