//! The least debug info that gives each address its line and its inlined frames.
//!
//! It is written afresh as plain DWARF 5, which deduplication then encodes tightly.

mod aranges;
mod functions;
mod table;

use std::collections::HashMap;

use dwindle_dwarf::{Reader, Region, Sections};
use dwindle_verify::Input;
use gimli::write::{self, Address, AttributeValue, EndianVec, UnitEntryId};
use gimli::{Encoding, Format, Range, constants as dw};
use object::elf;
use rayon::prelude::*;

use crate::error::Result;
use crate::{Error, Options};
use functions::{Frame, Name};
use table::Table;

type Unit<'a, 'data> = gimli::UnitRef<'a, Reader<'data>>;

/// The names of the functions at each address of the symbol table, and how far each reaches.
type Symbols<'a> = HashMap<u64, Vec<(&'a [u8], u64)>>;

pub(super) fn extract(program: &Input, options: &Options) -> Result<Vec<(String, Vec<u8>)>> {
    let dwarf = program.sections.dwarf();
    let mut units = dwarf.units().map_while(|header| dwarf.unit(header.ok()?).ok());
    if units.any(|unit| unit.dwo_id.is_some()) {
        return Err(Error::NotSplit(
            "--keep lines would lose the inlined frames in its .dwo files",
        ));
    }
    let lines = write_plain(program, &function_symbols(program)?)
        .map_err(|error| Error::CorruptDebugInfo(error.to_string()))?;
    let own_units =
        dwindle_dedup::Options { cross_unit_references: !options.is_compat(program.elf) };
    let mut tight = lines.clone();
    if let Ok(Some(rewritten)) = dwindle_dedup::deduplicate(&lines, &own_units) {
        tight.named.retain(|(name, _)| rewritten.sections.iter().all(|(other, _)| other != name));
        tight
            .named
            .extend(rewritten.sections.into_iter().map(|(name, bytes)| (name, bytes.into())));
    }
    if options.verify
        && let Some(first) = dwindle_verify::verify_sections(&lines, &tight)?.first()
    {
        return Err(Error::Lost(first.to_string()));
    }
    Ok(tight.named.into_iter().map(|(name, bytes)| (name, bytes.into_owned())).collect())
}

fn function_symbols<'a>(program: &Input<'a>) -> Result<Symbols<'a>> {
    let (elf, mut symbols) = (program.elf, Symbols::new());
    if let Some(table) = elf.symbol_table(elf::SHT_SYMTAB) {
        elf.for_each_symbol(table, |symbol| {
            if symbol.kind == elf::STT_FUNC {
                let name = elf.symbol_name(table, symbol.name);
                symbols.entry(symbol.value).or_default().push((name, symbol.size));
            }
        })?;
    }
    Ok(symbols)
}

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error(transparent)]
    Read(#[from] gimli::Error),
    #[error(transparent)]
    Write(#[from] write::Error),
}

fn write_plain(
    program: &Input,
    symbols: &Symbols,
) -> std::result::Result<Sections<'static>, Fault> {
    let dwarf = program.sections.dwarf();
    let headers = dwarf.units().collect::<gimli::Result<Vec<_>>>()?;
    let units: Vec<_> = headers.into_par_iter().map(|header| dwarf.unit(header)).collect();
    let units = units.into_iter().collect::<gimli::Result<Vec<_>>>()?;
    let code = Code(&program.sections.regions);
    let frames = |unit: &gimli::Unit<_>| functions::read(unit.unit_ref(&dwarf), &units, code);
    let frames: Vec<_> = units.par_iter().map(frames).collect();
    let mut output = write::Dwarf::new();
    for (unit, frames) in units.iter().zip(frames) {
        add_unit(&mut output, unit.unit_ref(&dwarf), &frames?, code, symbols)?;
    }
    let mut sections = write::Sections::new(EndianVec::new(program.sections.endian));
    output.write(&mut sections)?;
    let mut named = Vec::new();
    sections.for_each_mut(|id, bytes| {
        named.extend(Some((id.name().into(), bytes.take().into())));
        Ok::<_, Fault>(())
    })?;
    let mut lines = program.sections.with(named);
    let aranges = aranges::write(&lines)?;
    lines.named.push((".debug_aranges".into(), aranges.into()));
    lines.named.retain(|(_, bytes)| !bytes.is_empty());
    Ok(lines)
}

#[derive(Clone, Copy)]
struct Code<'a>(&'a [Region]);

impl Code<'_> {
    /// Linkers move what describes discarded code to an address that holds none.
    fn contains(self, address: u64) -> bool {
        self.0.iter().any(|it| it.executable && address.wrapping_sub(it.address) < it.size)
    }
}

fn add_unit(
    output: &mut write::Dwarf,
    old: Unit,
    frames: &[Frame],
    code: Code,
    symbols: &Symbols,
) -> gimli::Result<()> {
    let encoding = Encoding { format: Format::Dwarf32, version: 5, ..old.encoding() };
    let mut ranges = functions::live_ranges(old.unit_ranges()?, code)?;
    let root = old.entry(old.header.root_offset())?;
    if root.tag() != dw::DW_TAG_compile_unit {
        return Ok(());
    }
    let mut table = Table::new(old, encoding, &mut output.line_strings);
    let covered = table.copy_rows(code)?;
    if ranges.is_empty() {
        ranges = covered;
    }
    if ranges.is_empty() {
        return Ok(());
    }
    let mut unit = write::Unit::new(encoding, write::LineProgram::none());
    let mut text = |bytes: &[u8]| AttributeValue::StringRef(output.strings.add(bytes));
    let top = unit.root();
    for (name, value) in [(dw::DW_AT_name, old.name), (dw::DW_AT_comp_dir, old.comp_dir)] {
        value.inspect(|value| unit.get_mut(top).set(name, text(value.slice())));
    }
    if let Some(gimli::AttributeValue::Language(language)) = root.attr_value(dw::DW_AT_language) {
        unit.get_mut(top).set(dw::DW_AT_language, AttributeValue::Language(language));
    }
    set_ranges(&mut unit, top, &ranges);

    let mut origins: HashMap<Name, UnitEntryId> = HashMap::new();
    let mut parents = vec![top];
    for (index, frame) in frames.iter().enumerate() {
        let is_leaf = frames.get(index + 1).is_none_or(|next| next.depth == 0);
        if frame.depth == 0 && is_leaf && is_named_by_symbol(frame, symbols) {
            continue;
        }
        parents.truncate(frame.depth + 1);
        let tag =
            if frame.depth == 0 { dw::DW_TAG_subprogram } else { dw::DW_TAG_inlined_subroutine };
        let id = unit.add(parents[frame.depth], tag);
        parents.push(id);
        match frame.name {
            Some(name) if frame.depth == 0 => unit.get_mut(id).set(name.kind, text(name.text)),
            Some(name) => {
                let origin = *origins.entry(name).or_insert_with(|| {
                    let origin = unit.add(top, dw::DW_TAG_subprogram);
                    unit.get_mut(origin).set(name.kind, text(name.text));
                    let inlined = AttributeValue::Inline(dw::DW_INL_inlined);
                    unit.get_mut(origin).set(dw::DW_AT_inline, inlined);
                    origin
                });
                unit.get_mut(id).set(dw::DW_AT_abstract_origin, AttributeValue::UnitRef(origin));
            }
            None => {}
        }
        set_ranges(&mut unit, id, &frame.ranges);
        let [file, line, column] = frame.call;
        if let Some(file) = file.map(|file| table.file(file)).transpose()?.flatten() {
            unit.get_mut(id).set(dw::DW_AT_call_file, AttributeValue::FileIndex(Some(file)));
        }
        for (name, number) in [(dw::DW_AT_call_line, line), (dw::DW_AT_call_column, column)] {
            number.inspect(|&number| unit.get_mut(id).set(name, AttributeValue::Udata(number)));
        }
    }
    unit.line_program = table.program;
    output.units.add(unit);
    Ok(())
}

/// Whether the symbol table gives the same answer as this function's entry would.
fn is_named_by_symbol(function: &Frame, symbols: &Symbols) -> bool {
    let ([range], Some(name)) = (&function.ranges[..], function.name) else { return false };
    symbols.get(&range.begin).is_some_and(|there| *there == [(name.text, range.end - range.begin)])
}

fn set_ranges(unit: &mut write::Unit, id: UnitEntryId, ranges: &[Range]) {
    if let [Range { begin, end }] = *ranges {
        let entry = unit.get_mut(id);
        entry.set(dw::DW_AT_low_pc, AttributeValue::Address(Address::Constant(begin)));
        return entry.set(dw::DW_AT_high_pc, AttributeValue::Udata(end - begin));
    }
    let base = ranges.iter().map(|range| range.begin).min().unwrap_or(0);
    let pair = |it: &Range| write::Range::OffsetPair { begin: it.begin - base, end: it.end - base };
    let start = write::Range::BaseAddress { address: Address::Constant(base) };
    let list = write::RangeList([start].into_iter().chain(ranges.iter().map(pair)).collect());
    let list = AttributeValue::RangeListRef(unit.ranges.add(list));
    unit.get_mut(id).set(dw::DW_AT_ranges, list);
}
