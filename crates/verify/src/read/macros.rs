//! Digests a unit's macros as one sequence, with imports expanded.
//!
//! The digest is a polynomial, so that of a whole follows from those of its pieces, and a table
//! that many units import is read once.

use std::sync::RwLock;

use dwindle_dwarf::Reader;
use foldhash::HashMap;
use gimli::{DebugMacinfoOffset, DebugMacroOffset, MacroEntry, MacroIter, MacroString};

use super::Unit;
use super::paths::Spelling;
use super::unit::Value;
use crate::digest::{mix, mix_all, of_bytes};
use crate::error::Fault;

const STEPS_PER_ENTRY: usize = 4;

/// The tables read so far that mean the same in every unit.
pub type SharedMacros = RwLock<HashMap<Table, Run>>;

/// Whether a table is in the common file, and its offset.
type Table = (bool, usize);

#[derive(Clone, Copy)]
pub struct Run {
    digest: u64,
    scale: u64,
    depends_on_unit: bool,
}

impl Run {
    const EMPTY: Self = Self { digest: 0, scale: 1, depends_on_unit: false };

    fn single(digest: u64, depends_on_unit: bool) -> Self {
        Self { digest, scale: 0x9e37_79b9_7f4a_7c15, depends_on_unit }
    }

    fn append(&mut self, next: Self) {
        self.digest = self.digest.wrapping_mul(next.scale).wrapping_add(next.digest);
        self.scale = self.scale.wrapping_mul(next.scale);
        self.depends_on_unit |= next.depends_on_unit;
    }
}

impl<'a> Unit<'a> {
    /// 0 for a unit without macros.
    pub fn macro_digest(&self) -> Result<u64, Fault> {
        let dwarf = &self.program.dwarf;
        let mut run = Run::EMPTY;
        for attribute in self.root()?.attrs() {
            let value = attribute.raw_value();
            let offset = value.offset_value().or(value.udata_value().map(|it| it as usize));
            let offset = offset.ok_or(Fault::UnknownOffset(attribute.name()));
            let entries = match attribute.name() {
                gimli::DW_AT_macro_info => dwarf.macinfo(DebugMacinfoOffset(offset?))?,
                gimli::DW_AT_macros | gimli::DW_AT_GNU_macros => {
                    self.check_macro_line_table(offset?)?;
                    dwarf.macros(DebugMacroOffset(offset?))?
                }
                _ => continue,
            };
            run.append(self.expand(offset?, entries)?);
        }
        Ok(run.digest)
    }

    /// File numbers are read by the unit's line table, so the macros may not name another.
    fn check_macro_line_table(&self, offset: usize) -> Result<(), Fault> {
        use gimli::{Format, Reader as _};
        let sections = self.program.sections;
        let mut header = Reader::new(sections.get(".debug_macro"), sections.endian);
        header.skip(offset.saturating_add(2))?;
        let flags = header.read_u8()?;
        let format = if flags & 1 == 0 { Format::Dwarf32 } else { Format::Dwarf64 };
        let own = self.lines.as_ref().map(|lines| lines.header().offset().0);
        if flags & 2 != 0 && own != Some(header.read_offset(format)?) {
            return Err(Fault::Invalid("its macros name the line table of another unit"));
        }
        Ok(())
    }

    fn expand(&self, offset: usize, entries: MacroIter<Reader<'a>>) -> Result<Run, Fault> {
        let shared = &self.program.macros;
        // A table that is still open counts as one entry: some linkers leave imports that loop.
        let looped = Run::single(mix(0, 0), true);
        let mut known: HashMap<Table, Run> = [((false, offset), looped)].into_iter().collect();
        let mut importers = Vec::new();
        let (mut table, mut entries, mut run) = ((false, offset), entries, Run::EMPTY);
        let mut steps = 0;
        loop {
            steps += STEPS_PER_ENTRY;
            let imported = match entries.next()? {
                Some(MacroEntry::Import { offset }) => (table.0, offset.0),
                Some(MacroEntry::ImportSup { offset }) if self.program.common.is_some() => {
                    (true, offset.0)
                }
                Some(entry) => {
                    run.append(self.macro_entry(entry, table.0)?);
                    continue;
                }
                None => {
                    self.program.patience.spend(std::mem::take(&mut steps))?;
                    let Some(importer) = importers.pop() else { return Ok(run) };
                    let finished = run;
                    known.insert(table, finished);
                    if !finished.depends_on_unit
                        && let Ok(mut shared) = shared.write()
                    {
                        shared.insert(table, finished);
                    }
                    (table, entries, run) = importer;
                    run.append(finished);
                    continue;
                }
            };
            let everywhere = || shared.read().ok()?.get(&imported).copied();
            if let Some(next) = known.get(&imported).copied().or_else(everywhere) {
                run.append(next);
            } else {
                self.program.patience.spend(std::mem::take(&mut steps))?;
                known.insert(imported, looped);
                importers.push((table, entries, run));
                let file = self.program.common.filter(|_| imported.0).unwrap_or(self.program);
                (table, run) = (imported, Run::EMPTY);
                entries = file.dwarf.macros(DebugMacroOffset(imported.1))?;
            }
        }
    }

    fn macro_entry(&self, entry: MacroEntry<Reader<'a>>, is_common: bool) -> Result<Run, Fault> {
        let with_text = |opcode, line, text: MacroString<Reader<'a>>| {
            let value = match text {
                MacroString::Direct(text) => {
                    self.program.patience.spend_on_text(&text)?;
                    Value::String(text)
                }
                MacroString::StringPointer(offset) if is_common => Value::DebugStrRefSup(offset),
                MacroString::StringPointer(offset) => Value::DebugStrRef(offset),
                MacroString::IndirectStringPointer(index) => Value::DebugStrOffsetsIndex(index),
                MacroString::Supplementary(offset) => Value::DebugStrRefSup(offset),
            };
            let digest = mix_all([opcode, line, self.string_digest(value)?]);
            Ok(Run::single(digest, matches!(value, Value::DebugStrOffsetsIndex(_))))
        };
        match entry {
            MacroEntry::Define { line, text } => with_text(1, line, text),
            MacroEntry::Undef { line, name } => with_text(2, line, name),
            MacroEntry::StartFile { line, file } => {
                Ok(Run::single(mix_all([3, line, self.file_digest(file, Spelling::Exact)?]), true))
            }
            MacroEntry::EndFile => Ok(Run::single(mix(4, 0), false)),
            MacroEntry::Import { offset } | MacroEntry::ImportSup { offset } => {
                Ok(Run::single(mix(5, offset.0 as u64), false))
            }
            MacroEntry::VendorExt { numeric, string } => {
                self.program.patience.spend_on_text(&string)?;
                Ok(Run::single(mix_all([6, numeric, of_bytes(&string)]), false))
            }
        }
    }
}
