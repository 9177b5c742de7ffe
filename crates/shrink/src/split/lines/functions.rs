//! Reads a unit's live functions, and the calls inlined into them.

use dwindle_dwarf::Reader;
use gimli::{AttributeValue, DebuggingInformationEntry, DwAt, Range, RangeIter, constants as dw};

use super::{Code, Unit};

/// No real chain of `DW_AT_abstract_origin` and `DW_AT_specification` is longer.
const MAX_ORIGINS: usize = 16;
/// gimli writes a tree by recursion. Real code inlines a few dozen calls deep.
const MAX_DEPTH: usize = 1000;

/// A function, or a call inlined into the frame before it that is one less deep.
pub struct Frame<'data> {
    pub depth: usize,
    pub name: Option<Name<'data>>,
    pub ranges: Vec<Range>,
    /// File, line and column.
    pub call: [Option<u64>; 3],
}

/// The linkage name if there is one, which is what backtraces print.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Name<'data> {
    pub kind: DwAt,
    pub text: &'data [u8],
}

type Units<'a, 'data> = &'a [gimli::Unit<Reader<'data>>];

pub fn read<'data>(
    unit: Unit<'_, 'data>,
    units: Units<'_, 'data>,
    code: Code,
) -> gimli::Result<Vec<Frame<'data>>> {
    // One function may lie inside another, so each collects its own frames.
    let mut functions: Vec<Vec<Frame>> = Vec::new();
    // For each entry that is open: its depth, and its function and frame depth if it is live.
    let mut open: Vec<(isize, Option<(usize, usize)>)> = Vec::new();
    let mut entries = unit.entries();
    while let Some(entry) = entries.next_dfs()? {
        while open.pop_if(|(depth, _)| *depth >= entry.depth()).is_some() {}
        let place = match entry.tag() {
            dw::DW_TAG_subprogram => Some((functions.len(), 0)),
            dw::DW_TAG_inlined_subroutine => {
                open.last().and_then(|(_, it)| *it).map(|(function, depth)| (function, depth + 1))
            }
            _ => continue,
        };
        let ranges = live_ranges(unit.die_ranges(entry)?, code)?;
        let place = place.filter(|_| !ranges.is_empty());
        open.push((entry.depth(), place));
        let Some((function, depth)) = place else { continue };
        if depth > MAX_DEPTH {
            return Err(gimli::Error::TooManyIterations);
        }
        let call = [dw::DW_AT_call_file, dw::DW_AT_call_line, dw::DW_AT_call_column]
            .map(|name| entry.attr(name)?.udata_value());
        functions.resize_with(functions.len().max(function + 1), Vec::new);
        let name = name(unit, units, entry, MAX_ORIGINS)?;
        functions[function].push(Frame { depth, name, ranges, call });
    }
    Ok(functions.into_iter().flatten().collect())
}

pub fn live_ranges(mut ranges: RangeIter<Reader>, code: Code) -> gimli::Result<Vec<Range>> {
    let mut live = Vec::new();
    while let Some(range) = ranges.next()? {
        live.extend((range.begin < range.end && code.contains(range.begin)).then_some(range));
    }
    Ok(live)
}

fn name<'data>(
    unit: Unit<'_, 'data>,
    units: Units<'_, 'data>,
    entry: &DebuggingInformationEntry<Reader<'data>>,
    hops: usize,
) -> gimli::Result<Option<Name<'data>>> {
    let own = |kind, names: &[DwAt]| {
        let value = names.iter().find_map(|&name| entry.attr_value(name));
        value
            .map(|value| unit.attr_string(value).map(|it| Name { kind, text: it.slice() }))
            .transpose()
    };
    let linkage = [dw::DW_AT_linkage_name, dw::DW_AT_MIPS_linkage_name];
    if let Some(name) = own(dw::DW_AT_linkage_name, &linkage)? {
        return Ok(Some(name));
    }
    let origin = entry.attr_value(dw::DW_AT_abstract_origin);
    let origin = match origin.or(entry.attr_value(dw::DW_AT_specification)).filter(|_| hops > 0) {
        Some(AttributeValue::UnitRef(offset)) => Some((unit, offset)),
        Some(AttributeValue::DebugInfoRef(offset)) => {
            let after = units.partition_point(|unit| unit.header.offset().0 <= offset.0);
            let other = units[..after].last().map(|other| other.unit_ref(unit.dwarf));
            other.and_then(|other| Some((other, offset.to_unit_offset(&other.header)?)))
        }
        _ => None,
    };
    let inherited = match origin {
        Some((unit, offset)) => name(unit, units, &unit.entry(offset)?, hops - 1)?,
        None => None,
    };
    let linkage = inherited.filter(|name| name.kind == dw::DW_AT_linkage_name);
    Ok(linkage.or(own(dw::DW_AT_name, &[dw::DW_AT_name])?).or(inherited))
}
