//! The indexes: they must still be there, and point at units and entries that exist.

use dwindle_dwarf::Reader;
use foldhash::HashMap;
use gimli::{Format, NameTypeUnit, Range, Reader as _};

use crate::Difference;
use crate::error::{Error, Fault, Result};
use crate::read::{Position, Program};

pub const NAMES: [&str; 7] = [
    ".debug_aranges",
    ".debug_names",
    ".gdb_index",
    ".debug_pubnames",
    ".debug_pubtypes",
    ".debug_gnu_pubnames",
    ".debug_gnu_pubtypes",
];

/// The live code that `.debug_aranges` gives to each unit, by the unit's position.
pub fn address_ranges(program: &Program) -> Result<HashMap<Position, Vec<Range>>> {
    let read = || -> gimli::Result<_> {
        let mut units: HashMap<_, Vec<_>> = HashMap::default();
        for header in program.main.dwarf.debug_aranges.headers() {
            let header = header?;
            let ranges = units.entry(header.debug_info_offset().0 as u64).or_default();
            let address_size = header.encoding().address_size;
            for entry in header.entries() {
                let range = entry?.range();
                ranges.extend(program.liveness.is_code(range.begin, address_size).then_some(range));
            }
        }
        Ok(units)
    };
    read().map_err(|cause| Error::Section {
        side: program.side,
        section: NAMES[0],
        cause: cause.into(),
    })
}

/// `is_entry` says whether an entry of the rewritten file starts at a position.
pub fn compare(
    before: &Program,
    after: &Program,
    is_entry: impl Fn(Position) -> bool,
) -> Result<Vec<Difference>> {
    let mut differences = Vec::new();
    for section in NAMES {
        let bytes = after.main.sections.get(section);
        // Address ranges are compared unit by unit, and go when all the code is dead.
        if bytes.is_empty() && section != NAMES[0] && !before.main.sections.get(section).is_empty()
        {
            differences.push(Difference::new(format!("{section} is gone")));
        }
        let checker = Checker { program: after, is_entry: &is_entry };
        let valid = match section {
            _ if bytes.is_empty() => Ok(true),
            ".debug_aranges" => {
                Ok(address_ranges(after)?.keys().all(|&unit| checker.is_unit(unit)))
            }
            ".debug_names" => checker.debug_names(),
            ".gdb_index" => checker.gdb_index(bytes),
            _ => checker.public_names(bytes, section.starts_with(".debug_gnu")),
        };
        if !valid.map_err(|cause| Error::Section { side: after.side, section, cause })? {
            differences
                .push(Difference::new(format!("{section} points where no unit or entry is")));
        }
    }
    Ok(differences)
}

struct Checker<'a, F> {
    program: &'a Program<'a>,
    is_entry: F,
}

impl<F: Fn(Position) -> bool> Checker<'_, F> {
    fn is_unit(&self, position: Position) -> bool {
        self.program.unit_starting_at(position).is_some()
    }

    /// The entries of a skeleton's names are in its `.dwo` file, out of sight.
    fn is_skeleton(&self, position: Position) -> bool {
        let unit = self.program.unit_starting_at(position).map(|unit| self.program.open(unit));
        unit.is_some_and(|unit| unit.is_ok_and(|unit| unit.inner.dwo_id.is_some()))
    }

    fn debug_names(&self) -> Result<bool, Fault> {
        let mut skeletons = HashMap::default();
        for header in self.program.main.dwarf.debug_names.headers() {
            let index = header?.index()?;
            for unit in 0..index.compile_unit_count() {
                if !self.is_unit(index.compile_unit(unit)?.0 as u64) {
                    return Ok(false);
                }
            }
            for name in index.names() {
                index.name_string(name, &self.program.main.dwarf.debug_str)?;
                let mut entries = index.name_entries(name)?;
                while let Some(entry) = entries.next()? {
                    let unit = match entry.type_unit(&index)? {
                        Some(NameTypeUnit::Local(unit)) => Some(unit),
                        Some(NameTypeUnit::Foreign(_)) => continue,
                        None => entry.compile_unit(&index)?.or(index.default_compile_unit()?),
                    };
                    let (Some(unit), Some(offset)) = (unit, entry.die_offset()?) else { continue };
                    let unit = unit.0 as u64;
                    if !(self.is_entry)(unit.saturating_add(offset.0 as u64))
                        && !*skeletons.entry(unit).or_insert_with(|| self.is_skeleton(unit))
                    {
                        return Ok(false);
                    }
                }
            }
        }
        Ok(true)
    }

    /// Both flavours by hand: they differ by one byte, but gimli gives them unrelated types.
    fn public_names(&self, bytes: &[u8], has_kind: bool) -> Result<bool, Fault> {
        let mut rest = Reader::new(bytes, self.program.main.sections.endian);
        while !rest.is_empty() {
            let (length, format): (usize, Format) = rest.read_initial_length()?;
            let mut set = rest.split(length)?;
            let _version = set.read_u16()?;
            let unit = set.read_word(format)? as u64;
            let _unit_length = set.read_word(format)?;
            if !self.is_unit(unit) {
                return Ok(false);
            }
            if self.is_skeleton(unit) {
                continue;
            }
            while let offset @ 1.. = set.read_word(format)? {
                set.skip(has_kind.into())?;
                set.read_null_terminated_slice()?;
                if !(self.is_entry)(unit.saturating_add(offset as u64)) {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    fn gdb_index(&self, bytes: &[u8]) -> Result<bool, Fault> {
        const CUT: Fault = Fault::Invalid("a table lies outside the section");
        let reader = |bytes| gimli::EndianSlice::new(bytes, gimli::LittleEndian);
        let mut header = reader(bytes);
        let version = header.read_u32()?;
        let bound_count = if version >= 9 { 6 } else { 5 };
        let bounds = (0..bound_count).map(|_| Ok(header.read_u32()? as usize));
        let bounds = bounds.collect::<gimli::Result<Vec<_>>>()?;
        let table = |index: usize| bytes.get(bounds[index]..bounds[index + 1]).ok_or(CUT);
        let (units, type_units) = (table(0)?, table(1)?);
        let unit_count = units.len() / 16 + type_units.len() / 24;
        let mut valid = true;
        for record in units.chunks_exact(16) {
            let mut record = reader(record);
            let (unit, length) =
                (self.program.unit_starting_at(record.read_u64()?), record.read_u64()?);
            valid &= unit
                .is_some_and(|it| self.program.header(it).length_including_self() as u64 == length);
        }
        for record in table(2)?.chunks_exact(20) {
            valid &= (reader(&record[16..]).read_u32()? as usize) < unit_count;
        }
        let pool = bytes.get(bounds[bound_count - 1]..).ok_or(CUT)?;
        let mut lists = foldhash::HashSet::default();
        for slot in table(3)?.chunks_exact(8).filter(|slot| slot != &[0; 8]) {
            let offset = reader(&slot[4..]).read_u32()?;
            let mut list = reader(pool.get(offset as usize..).ok_or(CUT)?);
            for _ in 0..list.read_u32()? * u32::from(lists.insert(offset)) {
                valid &= (list.read_u32()? as usize & 0xff_ffff) < unit_count;
            }
        }
        Ok(valid)
    }
}
