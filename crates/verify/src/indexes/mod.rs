//! Reads the indexes of one file. `compare/indexed.rs` sets them against the other file's.

mod debug_names;
mod gdb;
mod public_names;

use foldhash::HashMap;
use gimli::Range;

pub use self::gdb::GdbIndex;
use crate::digest::mix_all;
use crate::error::{Error, Fault, Result};
use crate::read::{Position, Program};

pub const ARANGES: &str = ".debug_aranges";
pub const DEBUG_NAMES: &str = ".debug_names";
pub const GDB_INDEX: &str = ".gdb_index";
pub const NAMES: [&str; 7] = [
    ARANGES,
    DEBUG_NAMES,
    GDB_INDEX,
    ".debug_pubnames",
    ".debug_pubtypes",
    ".debug_gnu_pubnames",
    ".debug_gnu_pubtypes",
];

const NO_SUCH_UNIT: &str = "names a unit that does not exist";
/// gdb knows only of the units that are listed, and cannot follow a reference into another.
const UNLISTED_PARTIAL_UNIT: &str = "does not list every partial unit";

/// The live code that a table gives to each unit.
#[derive(Default)]
pub struct AddressTable(HashMap<u32, Vec<Range>>);

impl AddressTable {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn of(&self, unit: u32) -> impl Iterator<Item = Range> {
        self.0.get(&unit).into_iter().flatten().copied()
    }

    fn add(&mut self, program: &Program, unit: u32, range: Range) {
        let is_live = program.liveness.is_code(range.begin, program.header(unit).address_size());
        self.0.entry(unit).or_default().extend(is_live.then_some(range));
    }
}

/// A name in an index, and the entry that it leads to.
#[derive(Clone, Copy)]
pub struct Record {
    pub position: Position,
    /// Of the section, the name, and what else the record says.
    pub digest: u64,
    /// The entry that the index gives as the scope of this one.
    pub parent: Option<Position>,
    pub section: &'static str,
}

#[derive(Default)]
pub struct Indexes<'a> {
    pub address_ranges: AddressTable,
    pub gdb: Option<GdbIndex<'a>>,
    /// Sorted by position.
    records: Vec<Record>,
    /// The sections and digests of the records that name no entry of this file, sorted.
    pub blind_records: Vec<(&'static str, u64)>,
    /// Sections, and what is wrong with them.
    pub flaws: Vec<(&'static str, &'static str)>,
    /// Whether a unit is a skeleton, whose names lead to entries in its `.dwo` file.
    skeletons: HashMap<u32, bool>,
}

impl<'a> Indexes<'a> {
    pub fn read(program: &Program<'a>) -> Result<Self> {
        let mut indexes = Self::default();
        for section in NAMES {
            let bytes = program.sections.get(section);
            let read = match section {
                _ if bytes.is_empty() => Ok(()),
                ARANGES => indexes.read_address_ranges(program),
                DEBUG_NAMES => indexes.read_debug_names(program),
                GDB_INDEX => indexes.read_gdb_index(program, bytes),
                _ => indexes.read_public_names(program, section),
            };
            read.map_err(|cause| Error::Section { side: program.side, section, cause })?;
        }
        indexes.records.sort_unstable_by_key(|record| (record.position, record.digest));
        indexes.blind_records.sort_unstable();
        Ok(indexes)
    }

    /// The records that lead into one unit.
    pub fn records_in(&self, program: &Program, unit: u32) -> &[Record] {
        let first = |position| self.records.partition_point(|it| it.position < position);
        let (start, length) = (program.start(unit), program.header(unit).length_including_self());
        &self.records[first(start)..first(start + length as u64)]
    }

    /// `entry` is an offset from the start of the unit.
    fn add_record(&mut self, program: &Program, unit: u32, entry: Option<u64>, record: Record) {
        let is_skeleton = || program.open(unit).is_ok_and(|unit| unit.inner.dwo_id.is_some());
        let is_skeleton = *self.skeletons.entry(unit).or_insert_with(is_skeleton);
        match entry.map(|offset| program.start(unit).wrapping_add(offset)) {
            Some(position) if !is_skeleton && program.unit_around(position).is_some() => {
                self.records.push(Record { position, ..record });
            }
            Some(_) if !is_skeleton => self.note_flaw(record.section, "points outside the units"),
            _ => {
                let rank = if program.is_partial(unit) { u32::MAX } else { program.rank(unit) };
                let digest = mix_all([record.digest, rank.into(), entry.unwrap_or(0)]);
                self.blind_records.push((record.section, digest));
            }
        }
    }

    fn note_flaw(&mut self, section: &'static str, what: &'static str) {
        if !self.flaws.contains(&(section, what)) {
            self.flaws.push((section, what));
        }
    }

    fn unit_at(&mut self, program: &Program, section: &'static str, offset: u64) -> Option<u32> {
        let unit = program.unit_at_offset(offset);
        if unit.is_none() {
            self.note_flaw(section, NO_SUCH_UNIT);
        }
        unit
    }

    fn read_address_ranges(&mut self, program: &Program) -> Result<(), Fault> {
        for header in program.dwarf.debug_aranges.headers() {
            let header = header?;
            let offset = header.debug_info_offset().0 as u64;
            let Some(unit) = self.unit_at(program, ARANGES, offset) else { continue };
            self.address_ranges.0.entry(unit).or_default();
            for entry in header.entries() {
                self.address_ranges.add(program, unit, entry?.range());
            }
        }
        Ok(())
    }
}
