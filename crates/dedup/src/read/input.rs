//! The units of the files being rewritten.

use std::sync::Arc;

use dwindle_dwarf::Sections;
use gimli::Endianity;
use gimli::constants::*;
use hashbrown::HashMap;
use rayon::prelude::*;

use super::abbrev::Abbreviations;
use super::program::PROGRAM_SPAN;
use super::strings::{Strings, flag_common_strings};
use super::{
    Allowance, Attribute, CodeMap, Cursor, Entry, Family, Kind, LineTable, Program, Role, Unit,
};
use crate::Link;
use crate::error::{Result, corrupt, unsupported};

/// A *position* names an entry anywhere in the input. Counted from its program's origin, it is the
/// entry's offset in `.debug_info`, or its offset in `.debug_types` plus the size of `.debug_info`.
pub struct Input<'a> {
    pub programs: Vec<Program<'a>>,
    pub big_endian: bool,
    /// How the programs will point into their common file, if they get one.
    pub link: Link,
    pub units: Vec<Unit<'a>>,
    /// Where each unit ends, packed for searching.
    unit_ends: Vec<u64>,
    pub line_tables: Vec<LineTable<'a>>,
}

impl<'a> Input<'a> {
    /// The files must have one byte order.
    pub fn read(files: &[&'a Sections<'a>], link: Link) -> Result<Self> {
        if files.len() as u64 > u64::MAX / PROGRAM_SPAN {
            return Err(unsupported!("there are too many files"));
        }
        let read_file = |(index, &sections)| {
            let allowance = Allowance::new(sections);
            let mut units = Unit::read_headers(sections, index, &allowance)?;
            let (strings, roots) = rayon::join(
                || Strings::new(sections),
                || read_roots(sections, &allowance, &mut units),
            );
            roots.map(|()| (units, strings, allowance))
        };
        let read: Vec<_> = files.par_iter().enumerate().map(read_file).collect();
        let (mut programs, mut units) = (Vec::new(), Vec::new());
        for (&sections, file) in files.iter().zip(read) {
            let ((own_units, strings, allowance), first) = (file?, units.len());
            units.extend(own_units);
            programs.push(Program {
                sections,
                code: CodeMap::new(&sections.regions),
                strings,
                allowance,
                units: first..units.len(),
                origin: programs.len() as u64 * PROGRAM_SPAN,
            });
        }
        let big_endian = files[0].endian.is_big_endian();
        let unit_ends = units.iter().map(|unit| unit.end).collect();
        let mut input =
            Input { programs, big_endian, link, units, unit_ends, line_tables: Vec::new() };
        if input.is_package() {
            flag_common_strings(input.programs.iter_mut().map(|it| &mut it.strings).collect());
        }
        input.read_line_tables()?;
        input.inherit_languages()?;
        Ok(input)
    }

    pub fn release_pages(&self) {
        self.programs.iter().for_each(|program| program.sections.release_pages());
    }

    /// Fails if [`Self::text_identity`] may have given up on some strings.
    pub fn check_allowances(&self) -> Result<()> {
        self.programs.iter().try_for_each(|program| program.allowance.check())
    }

    /// Whether there are several programs, which may share a common file.
    #[inline]
    pub fn is_package(&self) -> bool {
        self.programs.len() > 1
    }

    #[inline]
    pub fn program(&self, unit: &Unit) -> &Program<'a> {
        &self.programs[unit.program]
    }

    /// Given an offset in a `.debug_str` plus its program's origin: the string that holds it, and how
    /// far into that it is.
    pub fn whole_string(&self, position: u64) -> Result<(&'a [u8], u64)> {
        let last = self.programs.len() - 1;
        let program = &self.programs[last.min((position / PROGRAM_SPAN) as usize)];
        let (string, skipped) = program.strings.whole(position - program.origin)?;
        program.allowance.spend(string.len())?;
        Ok((string, skipped))
    }

    /// The index of the unit whose entries span `position`.
    pub fn unit_at(&self, position: u64) -> Result<usize> {
        let index = self.unit_ends.partition_point(|&end| end <= position);
        match self.units.get(index) {
            Some(unit) if unit.root <= position => Ok(index),
            _ => Err(corrupt!("a reference to {position:#x} leads outside every unit")),
        }
    }

    /// The index of the unit whose header is at `position`.
    pub fn unit_starting_at(&self, position: u64) -> Option<usize> {
        self.units.binary_search_by_key(&position, |unit| unit.start).ok()
    }

    /// The unit that an index lists at `offset`. Before DWARF 5, type units had their own section.
    pub fn listed_unit(&self, program: &Program, offset: u64, is_type_unit: bool) -> Option<usize> {
        let offset = offset.saturating_add(program.origin);
        let in_debug_types =
            offset.saturating_add(program.sections.get(".debug_info").len() as u64);
        let mut units =
            [offset, in_debug_types].into_iter().filter_map(|at| self.unit_starting_at(at));
        units.find(|&unit| matches!(self.units[unit].role, Role::Type { .. }) == is_type_unit)
    }

    pub fn line_table(&self, unit: &Unit) -> Option<&LineTable<'a>> {
        unit.line_table.map(|index| &self.line_tables[index])
    }

    /// Equal for equal strings. Within one program, most strings need not be read for that.
    #[inline]
    pub fn text_identity(&self, unit: &Unit<'a>, text: &Attribute) -> u64 {
        let digest = |bytes| xxhash_rust::xxh3::xxh3_64(bytes) | 1 << 63;
        match text.form {
            DW_FORM_string => digest(unit.bytes(text)),
            _ if self.is_package() => self.text(unit, text).ok().flatten().map_or(0, digest),
            DW_FORM_strp => self.programs[0].strings.first_copy(text.value),
            other => text.value | u64::from(other.0) << 48,
        }
    }

    /// The string's bytes, unless they are in a common file.
    pub fn text(&self, unit: &Unit<'a>, text: &Attribute) -> Result<Option<&'a [u8]>> {
        match text.form {
            DW_FORM_string => Ok(Some(unit.bytes(text))),
            DW_FORM_strp => self.program(unit).name(text.value).map(Some),
            DW_FORM_line_strp => self.program(unit).path(text.value).map(Some),
            _ => Ok(None),
        }
    }

    /// Decodes each line table once, however many units share it.
    fn read_line_tables(&mut self) -> Result<()> {
        let mut first_users = Vec::new();
        let mut known = HashMap::new();
        for index in 0..self.units.len() {
            let unit = &self.units[index];
            let Some(lines) = unit.attribute(DW_AT_stmt_list) else { continue };
            let directory = unit.attribute(DW_AT_comp_dir).map(|dir| self.text_identity(unit, dir));
            let table = *known.entry((unit.program, lines.value, directory)).or_insert_with(|| {
                first_users.push((index, lines.value));
                first_users.len() - 1
            });
            self.units[index].line_table = Some(table);
        }
        let tables: Vec<_> = first_users
            .par_iter()
            .map(|&(index, offset)| LineTable::read(self, &self.units[index], offset))
            .collect();
        self.line_tables = tables.into_iter().collect::<Result<_>>()?;
        Ok(())
    }

    /// dwz gives its partial units no language: readers take that of the importing unit. It lists
    /// a unit's imports first.
    fn inherit_languages(&mut self) -> Result<()> {
        let lacks_language = |unit: &Unit| unit.role == Role::Partial && unit.language.is_none();
        let heirs: Vec<bool> = self.units.iter().map(lacks_language).collect();
        if !heirs.contains(&true) {
            return Ok(());
        }
        let mut mixed = vec![false; heirs.len()];
        let mut pending: Vec<usize> = (0..heirs.len()).rev().filter(|&unit| !heirs[unit]).collect();
        while let Some(importer) = pending.pop() {
            let language = self.units[importer].language;
            for imported in self.leading_imports(importer)? {
                let unit = &mut self.units[imported];
                let agrees = unit.language.map(Family::of) == language.map(Family::of);
                if !heirs[imported] || mixed[imported] || (agrees && !mixed[importer]) {
                    continue;
                }
                mixed[imported] = mixed[importer] || unit.language.is_some();
                unit.language = language.filter(|_| !mixed[imported]);
                pending.push(imported);
            }
        }
        Ok(())
    }

    fn leading_imports(&self, index: usize) -> Result<Vec<usize>> {
        let unit = &self.units[index];
        let (mut entries, mut entry) = (unit.entries(unit.root), Entry::default());
        let mut imports = Vec::new();
        entries.next(&mut entry)?;
        while !entries.is_done() && entries.next(&mut entry)? && entry.tag == DW_TAG_imported_unit {
            if let Some(import) = entry.find(DW_AT_import).filter(|at| at.kind == Kind::Reference) {
                imports.push(self.unit_at(import.value)?);
            }
        }
        Ok(imports)
    }
}

fn read_roots<'a>(
    sections: &'a Sections<'a>,
    allowance: &Allowance,
    units: &mut [Unit<'a>],
) -> Result<()> {
    let key = |unit: &Unit| (unit.abbreviations_offset, unit.encoding);
    let mut keys: Vec<_> = units.iter().map(key).collect();
    keys.sort_unstable();
    keys.dedup();
    let (section, big_endian) = (sections.get(".debug_abbrev"), sections.endian.is_big_endian());
    if keys.last().is_some_and(|&(offset, _)| offset >= section.len() as u64) {
        return Err(corrupt!("a unit's abbreviations lie past the end of .debug_abbrev"));
    }
    let tables: Vec<_> = keys
        .par_iter()
        .map(|&(offset, encoding)| {
            allowance.check()?;
            let mut cursor = Cursor::at(section, offset, big_endian);
            let table = Abbreviations::parse(&mut cursor, encoding);
            let spent = allowance.spend(cursor.position().min(section.len()) - offset as usize);
            table.and_then(|table| spent.map(|()| Arc::new(table)))
        })
        .collect();
    let tables = tables.into_iter().collect::<Result<Vec<_>>>()?;
    for unit in units {
        if unit.end - unit.start > u32::MAX.into() {
            return Err(unsupported!("{unit} is larger than 4 GiB"));
        }
        let table = keys.partition_point(|&other| other < key(unit));
        unit.read_root(tables[table].clone())?;
    }
    Ok(())
}
