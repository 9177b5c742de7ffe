//! The sections and units of the file being rewritten.

use std::sync::Arc;

use dwindle_dwarf::Sections;
use gimli::Endianity;
use gimli::constants::*;
use hashbrown::HashMap;
use rayon::prelude::*;

use super::abbrev::Abbreviations;
use super::strings::Strings;
use super::{Attribute, CodeMap, Cursor, Entry, Family, Kind, LineTable, Role, Unit};
use crate::error::{Result, corrupt, unsupported};

/// A *position* names an entry anywhere in the file: its offset in `.debug_info`, or its offset in
/// `.debug_types` plus the size of `.debug_info`.
pub struct Input<'a> {
    pub sections: &'a Sections<'a>,
    pub big_endian: bool,
    pub code: CodeMap,
    pub strings: Strings<'a>,
    pub units: Vec<Unit<'a>>,
    pub line_tables: Vec<LineTable<'a>>,
}

impl<'a> Input<'a> {
    pub fn read(sections: &'a Sections<'a>) -> Result<Self> {
        let big_endian = sections.endian.is_big_endian();
        let mut units = Unit::read_headers(sections)?;
        let (strings, roots) =
            rayon::join(|| Strings::new(sections), || read_roots(sections, &mut units));
        roots?;
        let code = CodeMap::new(&sections.regions);
        let mut input = Input { sections, big_endian, code, strings, units, line_tables: vec![] };
        input.read_line_tables()?;
        input.inherit_languages()?;
        Ok(input)
    }

    pub fn cursor(&self, section: &str, offset: u64) -> Cursor<'a> {
        Cursor::new(self.sections.get(section), offset, self.big_endian)
    }

    /// Whether some entries and strings are in a file that dwz made for several programs.
    pub fn has_common_file(&self) -> bool {
        [".gnu_debugaltlink", ".debug_sup"].iter().any(|name| !self.sections.get(name).is_empty())
    }

    /// The index of the unit whose entries span `position`.
    pub fn unit_at(&self, position: u64) -> Result<usize> {
        let index = self.units.partition_point(|unit| unit.end <= position);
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
    pub fn listed_unit(&self, offset: u64, is_type_unit: bool) -> Option<usize> {
        let in_debug_types = offset.saturating_add(self.sections.get(".debug_info").len() as u64);
        let mut units =
            [offset, in_debug_types].into_iter().filter_map(|at| self.unit_starting_at(at));
        units.find(|&unit| matches!(self.units[unit].role, Role::Type { .. }) == is_type_unit)
    }

    pub fn line_table(&self, unit: &Unit) -> Option<&LineTable<'a>> {
        unit.line_table.map(|index| &self.line_tables[index])
    }

    /// Equal for equal strings, and quick: most strings need not be read.
    #[inline]
    pub fn text_identity(&self, unit: &Unit, text: &Attribute) -> u64 {
        match text.form {
            DW_FORM_string => xxhash_rust::xxh3::xxh3_64(unit.bytes(text)) | 1 << 63,
            DW_FORM_strp => self.strings.first_copy(text.value),
            other => text.value | u64::from(other.0) << 48,
        }
    }

    /// The string's bytes, unless they are in a common file.
    pub fn text(&self, unit: &Unit<'a>, text: &Attribute) -> Result<Option<&'a [u8]>> {
        match text.form {
            DW_FORM_string => Ok(Some(unit.bytes(text))),
            DW_FORM_strp => self.strings.get(text.value).map(Some),
            DW_FORM_line_strp => self.strings.get_path(text.value).map(Some),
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
            let table = *known.entry((lines.value, directory)).or_insert_with(|| {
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
        while !entries.at_end() && entries.next(&mut entry)? && entry.tag == DW_TAG_imported_unit {
            if let Some(import) = entry.find(DW_AT_import).filter(|at| at.kind == Kind::Reference) {
                imports.push(self.unit_at(import.value)?);
            }
        }
        Ok(imports)
    }
}

fn read_roots<'a>(sections: &'a Sections<'a>, units: &mut [Unit<'a>]) -> Result<()> {
    let key = |unit: &Unit| (unit.abbreviations_offset, unit.encoding.version);
    let mut keys: Vec<_> = units.iter().map(key).collect();
    keys.sort_unstable();
    keys.dedup();
    let (section, big_endian) = (sections.get(".debug_abbrev"), sections.endian.is_big_endian());
    if keys.last().is_some_and(|&(offset, _)| offset >= section.len() as u64) {
        return Err(corrupt!("a unit's abbreviations lie past the end of .debug_abbrev"));
    }
    let tables: Vec<_> = keys
        .par_iter()
        .map(|&(offset, version)| {
            Abbreviations::parse(Cursor::new(section, offset, big_endian), version).map(Arc::new)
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
