//! Appends finished units to the sections, and fills in the offsets between them.

use hashbrown::HashMap;

use super::draft::{Fixup, Fragment, Target};
use super::files::FileTable;
use super::strings::{Names, Paths};
use super::{Buffer, EntryKey, Written};
use crate::error::{Error, Result, corrupt};
use crate::graph::NodeId;
use crate::place::Plan;
use crate::read::{AddressRange, Input, Program};

pub struct FinishedUnit {
    pub home: u32,
    pub body: Fragment,
    pub locations: Fragment,
    pub ranges: Fragment,
    pub files: Option<FileTable>,
    pub code: Vec<AddressRange>,
    pub root: u32,
    pub described: u32,
    pub namespaces: Vec<(NodeId, u32)>,
    /// The entries that other units or an index may refer to, with their offsets in the unit.
    pub exports: Vec<(EntryKey, u32)>,
}

/// Where a unit ended up.
pub struct PlacedUnit {
    /// The index of the output unit.
    pub home: u32,
    pub offset: u64,
    pub length: u64,
    pub root: u64,
    /// The offsets in the unit of a type unit's type, and of the namespaces that it opens.
    pub described: u32,
    pub namespaces: Vec<(NodeId, u32)>,
    pub code: Vec<AddressRange>,
}

fn no_entry() -> Error {
    corrupt!("a reference between units leads to no entry")
}

/// The sections that are made of a part for each unit.
#[derive(Clone, Copy)]
enum Part {
    Info,
    Types,
    Loc,
    LocLists,
    Ranges,
    RangeLists,
}

const PART_NAMES: [&str; 6] = [
    ".debug_info",
    ".debug_types",
    ".debug_loc",
    ".debug_loclists",
    ".debug_ranges",
    ".debug_rnglists",
];

/// Where the parts of the unit being linked start in their sections.
struct Starts {
    unit: u64,
    locations: u64,
    ranges: u64,
    abbreviations: u64,
    files: u64,
}

/// What other files refer to in a file whose units are all written. They still add to its strings.
pub struct Exports {
    units: Vec<PlacedUnit>,
    entries: HashMap<EntryKey, u64>,
    pub names: Names,
}

pub struct Linker<'w, 'a> {
    input: &'w Input<'a>,
    plan: &'w Plan,
    parts: [Buffer; 6],
    abbreviations: Vec<u8>,
    lines: Buffer,
    /// The common file has none: gdb would look its paths up in the program's.
    paths: Option<Paths<'a>>,
    pub names: Names,
    pub units: Vec<PlacedUnit>,
    /// The offset in its section of each exported entry.
    pub entries: HashMap<EntryKey, u64>,
    /// References to entries that were not yet linked.
    forward: Vec<(Part, usize, u8, EntryKey)>,
    /// For a program, the common file.
    pub common: Option<&'w mut Exports>,
    pub needs_common: bool,
}

impl<'w, 'a> Linker<'w, 'a> {
    /// Starts the sections of a program or, given none, of the common file.
    pub fn new(
        input: &'w Input<'a>,
        plan: &'w Plan,
        program: Option<&Program<'a>>,
        lines: Buffer,
        names: Names,
    ) -> Self {
        let section = |name| program.map_or(&[][..], |program| program.sections.get(name));
        let units = program.map_or(&[][..], |program| &input.units[program.units.clone()]);
        let mut parts = std::array::from_fn(|_| lines.sibling());
        // Before DWARF 5, a `.dwo` file has offsets into this section.
        if units.iter().any(|unit| unit.is_skeleton() && unit.encoding.version < 5) {
            let ranges: &mut Buffer = &mut parts[Part::Ranges as usize];
            ranges.extend(section(".debug_ranges"));
        }
        Linker {
            input,
            plan,
            parts,
            abbreviations: Vec::new(),
            lines,
            paths: program.map(|_| Paths::new(section(".debug_line_str"))),
            names,
            units: Vec::new(),
            entries: HashMap::new(),
            forward: Vec::new(),
            common: None,
            needs_common: false,
        }
    }

    /// Appends the next units, which share this abbreviation table.
    pub fn append(&mut self, abbreviations: &[u8], units: Vec<FinishedUnit>) -> Result<()> {
        let table = self.abbreviations.len() as u64;
        self.abbreviations.extend_from_slice(abbreviations);
        units.into_iter().try_for_each(|unit| self.append_unit(table, unit))
    }

    fn append_unit(&mut self, abbreviations: u64, unit: FinishedUnit) -> Result<()> {
        let source = &self.input.units[self.plan.units[unit.home as usize].source];
        let body = if source.in_debug_types { Part::Types } else { Part::Info };
        let (locations, ranges) = match source.encoding.version {
            5.. => (Part::LocLists, Part::RangeLists),
            _ => (Part::Loc, Part::Ranges),
        };
        let end_of = |part: Part| self.parts[part as usize].len() as u64;
        let starts = Starts {
            unit: end_of(body),
            locations: end_of(locations),
            ranges: end_of(ranges),
            abbreviations,
            files: self.lines.len() as u64,
        };
        if let Some(files) = &unit.files {
            files.write(self.input, source, &mut self.lines, self.paths.as_mut())?;
        }
        let in_section = |offset: u32| starts.unit + u64::from(offset);
        self.entries.extend(unit.exports.iter().map(|&(key, offset)| (key, in_section(offset))));
        let length = unit.body.buffer.len() as u64;
        self.units.push(PlacedUnit {
            home: unit.home,
            offset: starts.unit,
            length,
            root: in_section(unit.root),
            described: unit.described,
            namespaces: unit.namespaces,
            code: unit.code,
        });
        for (part, fragment) in
            [(body, unit.body), (locations, unit.locations), (ranges, unit.ranges)]
        {
            let start = self.parts[part as usize].len();
            self.parts[part as usize].extend(&fragment.buffer.bytes);
            fragment.fixups.iter().try_for_each(|fixup| self.fill(part, start, fixup, &starts))?;
        }
        Ok(())
    }

    #[inline]
    fn fill(&mut self, part: Part, start: usize, fixup: &Fixup, starts: &Starts) -> Result<()> {
        let at = start + fixup.at as usize;
        let value = match fixup.target {
            Target::InUnit(_) | Target::InUnitLeb(_) => return Ok(()),
            Target::Near(offset) => starts.unit + u64::from(offset),
            Target::Far(key) => self.entries.get(&key).copied().unwrap_or_else(|| {
                self.forward.push((part, at, fixup.width, key));
                0
            }),
            Target::Root(unit) => self.units[unit as usize].root,
            Target::String(offset) => self.names.offset(self.input, offset)?,
            Target::CommonEntry(key) => *self.common().entries.get(&key).ok_or_else(no_entry)?,
            Target::CommonRoot(unit) => self.common().units[unit as usize].root,
            Target::CommonString(offset) => {
                let input = self.input;
                self.common().names.offset(input, offset)?
            }
            Target::Locations(offset) => starts.locations + u64::from(offset),
            Target::Ranges(offset) => starts.ranges + u64::from(offset),
            Target::Abbreviations => starts.abbreviations,
            Target::Files => starts.files,
        };
        self.parts[part as usize].patch(at, value, fixup.width)
    }

    fn common(&mut self) -> &mut Exports {
        self.needs_common = true;
        self.common.as_mut().expect("only a program refers to the common file")
    }

    /// Gives all sections but `.debug_str`.
    pub fn finish(mut self) -> Result<(Written, Exports)> {
        for (part, at, width, key) in self.forward {
            let offset = self.entries.get(&key).ok_or_else(no_entry)?;
            self.parts[part as usize].patch(at, *offset, width)?;
        }
        let mut sections: Vec<_> =
            PART_NAMES.into_iter().zip(self.parts.map(|part| part.bytes)).collect();
        sections.extend([
            (".debug_abbrev", self.abbreviations),
            (".debug_line", self.lines.bytes),
            (".debug_line_str", self.paths.map_or_else(Vec::new, |paths| paths.bytes)),
        ]);
        Ok((sections, Exports { units: self.units, entries: self.entries, names: self.names }))
    }
}
