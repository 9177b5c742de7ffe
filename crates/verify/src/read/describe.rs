//! Puts an entry's attributes in words, for a report.

use gimli::{DwAt, UnitOffset};

use super::attributes::{Decoder, Digests, Name};
use super::paths::Spelling;
use super::unit::{Value, printable};
use super::{Position, Unit};
use crate::error::Fault;

/// One attribute for a report: its name, digests to compare it by, and its value in words.
pub type Described = (DwAt, Digests, String);

pub fn describe_attributes(unit: &Unit, position: Position) -> Result<Vec<Described>, Fault> {
    let entry = unit.inner.entry(UnitOffset((position - unit.start) as usize))?;
    let mut decoder = Decoder::new(unit);
    let mut described = Vec::new();
    for attribute in entry.attrs().iter().filter(|it| it.name() != gimli::DW_AT_sibling) {
        let name = attribute.name();
        let partner = match name {
            gimli::DW_AT_high_pc => entry.attr(gimli::DW_AT_low_pc),
            gimli::DW_AT_location => entry.attr(gimli::DW_AT_GNU_locviews),
            _ => None,
        };
        let mut digests = Digests::default();
        for attribute in partner.into_iter().chain([attribute]) {
            decoder.attribute(entry.tag(), false, attribute, &mut digests)?;
        }
        decoder.finish(&mut digests)?;
        for name in [&mut digests.name, &mut digests.linkage_name].into_iter().flatten() {
            *name = Name::Digested(unit.name_digest(*name)?);
        }
        if decoder.is_followed(attribute.raw_value()) {
            described.push((name, Digests::default(), "a reference".into()));
        } else if digests != Digests::default() {
            described.push((
                name,
                digests,
                value_in_words(unit, attribute.value(), attribute.raw_value())?,
            ));
        }
    }
    Ok(described)
}

fn value_in_words<'a>(unit: &Unit<'a>, value: Value<'a>, raw: Value<'a>) -> Result<String, Fault> {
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
        Value::DebugLocListsIndex(index) => format!("list {}", index.0),
        Value::DebugRngListsIndex(index) => format!("list {}", index.0),
        Value::Flag(flag) => flag.to_string(),
        Value::Sdata(number) => number.to_string(),
        _ => match (raw.udata_value(), unit.string(value)) {
            (Some(number), _) => number.to_string(),
            (_, Ok(text)) => quoted(text),
            _ => format!("{value:?}"),
        },
    })
}
