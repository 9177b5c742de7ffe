//! Digests location lists, with the views that GCC pairs with their entries.

use dwindle_dwarf::Reader;
use gimli::{DwAt, RawLocListEntry as Raw, Reader as _};

use super::Unit;
use super::expression::Expressions;
use super::liveness::{address_mask, is_tombstone};
use super::unit::Value;
use crate::digest::{mix, mix_all};
use crate::error::Fault;

/// gimli's own iterator skips empty ranges, which views and entry values give a meaning.
pub fn digest(
    unit: &Unit,
    expressions: &mut Expressions,
    attribute: DwAt,
    list: Value,
    views: Option<u64>,
) -> Result<u64, Fault> {
    let dwarf = &unit.program.dwarf;
    let offset = match list {
        Value::DebugLocListsIndex(index) => dwarf.locations_offset(&unit.inner, index)?,
        Value::LocationListsRef(offset) => offset,
        _ => return Err(Fault::UnknownOffset(attribute)),
    };
    let mut views = views.map(|offset| view_reader(unit, offset)).transpose()?;
    let address_size = unit.inner.address_size();
    let add = |base: u64, offset| base.wrapping_add(offset) & address_mask(address_size);
    let mut base = unit.inner.low_pc;
    let (mut digest, mut steps) = (2, 0);
    for entry in dwarf.raw_locations(&unit.inner, offset)? {
        steps += 1;
        let (begin, end, data) = match entry? {
            Raw::BaseAddress { addr } => {
                base = addr;
                continue;
            }
            Raw::BaseAddressx { addr } => {
                base = unit.address(addr)?;
                continue;
            }
            Raw::DefaultLocation { data } => {
                steps += data.0.len();
                digest = mix(digest, expressions.digest(unit, attribute, data.0)?.0);
                continue;
            }
            Raw::AddressOrOffsetPair { data, .. } | Raw::OffsetPair { data, .. }
                if is_tombstone(base, address_size) =>
            {
                (base, base, data)
            }
            Raw::AddressOrOffsetPair { begin, end, data }
            | Raw::OffsetPair { begin, end, data } => (add(base, begin), add(base, end), data),
            Raw::StartxEndx { begin, end, data } => {
                (unit.address(begin)?, unit.address(end)?, data)
            }
            Raw::StartxLength { begin, length, data } => {
                let begin = unit.address(begin)?;
                (begin, add(begin, length), data)
            }
            Raw::StartEnd { begin, end, data } => (begin, end, data),
            Raw::StartLength { begin, length, data } => (begin, add(begin, length), data),
        };
        let view_pair = match &mut views {
            Some(views) => views.read_uleb128()?.rotate_left(32) ^ views.read_uleb128()?,
            None => 0,
        };
        if unit.is_code(begin) {
            steps += data.0.len();
            let location = expressions.digest(unit, attribute, data.0)?.0;
            digest = mix(digest, mix_all([location, begin, end, view_pair]));
        }
    }
    unit.program.patience.spend(steps)?;
    Ok(digest)
}

fn view_reader<'a>(unit: &Unit<'a>, offset: u64) -> Result<Reader<'a>, Fault> {
    let sections = unit.program.sections;
    let name = if unit.inner.version() >= 5 { ".debug_loclists" } else { ".debug_loc" };
    let mut reader = Reader::new(sections.get(name), sections.endian);
    reader.skip(offset as usize)?;
    Ok(reader)
}
