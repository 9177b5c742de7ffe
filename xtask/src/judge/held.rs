//! Every answer that a file holds for an address.
//!
//! A linker that folds functions, or points a discarded copy at the kept one, leaves several
//! descriptions of one address. A symbolizer shows only the one that it finds first.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use dwindle_dwarf::{Reader, Sections};
use dwindle_elf::ElfFile;
use gimli::{AttributeValue, DebuggingInformationEntry, UnitHeader, UnitRef, constants as dw};
use rayon::prelude::*;

use super::answers::{Answer, Frame};

/// No real chain of `DW_AT_abstract_origin` and `DW_AT_specification` is longer.
const MAX_ORIGINS: usize = 8;

type Unit<'a, 'data> = UnitRef<'a, Reader<'data>>;
type Entry<'a> = DebuggingInformationEntry<Reader<'a>>;

/// By address, what each unit that covers it says.
pub struct Held(HashMap<u64, Vec<Description>>);

#[derive(Default)]
struct Description {
    rows: Vec<Place>,
    /// For each function at the address: itself, then the calls inlined there, outermost first.
    stacks: Vec<Vec<Function>>,
}

struct Function {
    names: Vec<String>,
    call: Place,
}

struct Place {
    file: String,
    line: u64,
    column: u64,
}

impl Held {
    /// Whether `new` is exactly what one unit says.
    pub fn gives(&self, old: &Answer, new: &Answer) -> bool {
        self.units(old).iter().any(|unit| unit.gives(old, &new.frames))
    }

    /// Whether the file describes the address more than once.
    pub fn is_ambiguous(&self, answer: &Answer) -> bool {
        let counts = self.units(answer).iter().map(|unit| unit.rows.len().max(unit.stacks.len()));
        counts.sum::<usize>() > 1
    }

    fn units(&self, answer: &Answer) -> &[Description] {
        self.0.get(&answer.address).map_or(&[], Vec::as_slice)
    }
}

impl Description {
    fn gives(&self, old: &Answer, frames: &[Frame]) -> bool {
        let (Some(innermost), Some(outermost)) = (frames.first(), frames.last()) else {
            return false;
        };
        // The name of the outermost function may come from the symbol table.
        let keeps_name = old.frames.last().map(Frame::function) == Some(outermost.function());
        let is_stack = |stack: &Vec<Function>| {
            stack.len() == frames.len()
                && (keeps_name || stack[0].is_named_by(outermost))
                && stack.iter().rev().zip(frames.array_windows()).all(|(call, [frame, caller])| {
                    call.is_named_by(frame) && call.call.is_that_of(caller)
                })
        };
        // eu-addr2line finds no inlined calls in a function that lies in a namespace.
        let only_gains_place = old.frames.len() == 1 && !old.has_place();
        self.rows.iter().any(|row| row.is_that_of(innermost))
            && (self.stacks.iter().any(is_stack)
                || ((self.stacks.is_empty() || only_gains_place)
                    && frames.len() == 1
                    && keeps_name))
    }
}

impl Function {
    fn is_named_by(&self, frame: &Frame) -> bool {
        self.names.iter().any(|name| name == frame.function())
    }
}

impl Place {
    fn new(unit: Unit, file: u64, line: u64, column: u64) -> Self {
        let entry = unit.line_program.as_ref().and_then(|program| program.header().file(file));
        let path = entry.and_then(|entry| unit.attr_string(entry.path_name()).ok());
        let path = path.map(|path| path.to_string_lossy()).unwrap_or_default();
        Self { file: path.rsplit('/').next().unwrap_or_default().into(), line, column }
    }

    fn is_that_of(&self, frame: &Frame) -> bool {
        let (file, line, column) = frame.place();
        (file, line, column.unwrap_or(self.column)) == (&self.file, self.line, self.column)
    }
}

pub fn collect(path: &Path, mut addresses: Vec<u64>) -> Result<Held> {
    let mut held = Held(HashMap::new());
    if addresses.is_empty() {
        return Ok(held);
    }
    addresses.sort_unstable();
    addresses.dedup();
    let file = ElfFile::open(path)?;
    let sections = Sections::load(&file)?;
    let dwarf = sections.dwarf();
    let headers = dwarf.units().collect::<Result<Vec<_>, _>>()?;
    let search = Search { addresses: &addresses, headers: &headers };
    let found = headers.par_iter().map(|&header| {
        let unit = dwarf.unit(header)?;
        let mut found = HashMap::new();
        search.add_rows(unit.unit_ref(&dwarf), &mut found)?;
        search.add_stacks(unit.unit_ref(&dwarf), &mut found)?;
        Ok(found)
    });
    for (address, description) in found.collect::<Result<Vec<_>>>()?.into_iter().flatten() {
        held.0.entry(address).or_default().push(description);
    }
    Ok(held)
}

struct Search<'a, 'data> {
    /// Sorted.
    addresses: &'a [u64],
    headers: &'a [UnitHeader<Reader<'data>>],
}

impl<'data> Search<'_, 'data> {
    fn within(&self, start: u64, end: u64) -> impl Iterator<Item = u64> {
        let first = self.addresses.partition_point(|&address| address < start);
        self.addresses[first..].iter().copied().take_while(move |&address| address < end)
    }

    fn add_rows(&self, unit: Unit, found: &mut HashMap<u64, Description>) -> Result<()> {
        let Some(program) = unit.line_program.clone() else { return Ok(()) };
        let mut rows = program.rows();
        let mut previous: Option<gimli::LineRow> = None;
        while let Some((_, &next)) = rows.next_row()? {
            let Some(row) = previous.replace(next).filter(|row| !row.end_sequence()) else {
                continue;
            };
            let column = match row.column() {
                gimli::ColumnType::LeftEdge => 0,
                gimli::ColumnType::Column(column) => column.get(),
            };
            for address in self.within(row.address(), next.address()) {
                let line = row.line().map_or(0, u64::from);
                let place = Place::new(unit, row.file_index(), line, column);
                found.entry(address).or_default().rows.push(place);
            }
        }
        Ok(())
    }

    fn add_stacks(
        &self,
        unit: Unit<'_, 'data>,
        found: &mut HashMap<u64, Description>,
    ) -> Result<()> {
        let mut entries = unit.entries();
        while let Some(entry) = entries.next_dfs()? {
            if ![dw::DW_TAG_subprogram, dw::DW_TAG_inlined_subroutine].contains(&entry.tag()) {
                continue;
            }
            let mut ranges = unit.die_ranges(entry)?;
            while let Some(range) = ranges.next()? {
                for address in self.within(range.begin, range.end) {
                    let stacks = &mut found.entry(address).or_default().stacks;
                    if entry.tag() == dw::DW_TAG_subprogram || stacks.is_empty() {
                        stacks.push(Vec::new());
                    }
                    let number = |name| entry.attr(name).and_then(|it| it.udata_value());
                    let [file, line, column] =
                        [dw::DW_AT_call_file, dw::DW_AT_call_line, dw::DW_AT_call_column]
                            .map(|name| number(name).unwrap_or(0));
                    let mut names = Vec::new();
                    self.add_names(unit, entry, MAX_ORIGINS, &mut names)?;
                    let last = stacks.len() - 1;
                    stacks[last]
                        .push(Function { names, call: Place::new(unit, file, line, column) });
                }
            }
        }
        Ok(())
    }

    fn add_names(
        &self,
        unit: Unit<'_, 'data>,
        entry: &Entry<'data>,
        hops: usize,
        names: &mut Vec<String>,
    ) -> Result<()> {
        for name in [dw::DW_AT_name, dw::DW_AT_linkage_name, dw::DW_AT_MIPS_linkage_name] {
            let text = entry.attr_value(name).and_then(|value| unit.attr_string(value).ok());
            names.extend(text.map(|text| text.to_string_lossy().into()));
        }
        let origin = entry.attr_value(dw::DW_AT_abstract_origin);
        match origin.or(entry.attr_value(dw::DW_AT_specification)).filter(|_| hops > 0) {
            Some(AttributeValue::UnitRef(offset)) => {
                self.add_names(unit, &unit.entry(offset)?, hops - 1, names)
            }
            Some(AttributeValue::DebugInfoRef(offset)) => {
                let locate = |header: &_| Some((*header, offset.to_unit_offset(header)?));
                let Some((header, offset)) = self.headers.iter().find_map(locate) else {
                    return Ok(());
                };
                let other = unit.dwarf.unit(header)?;
                self.add_names(other.unit_ref(unit.dwarf), &other.entry(offset)?, hops - 1, names)
            }
            _ => Ok(()),
        }
    }
}
