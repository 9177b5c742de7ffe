//! Reads `.debug_names`, as LLVM and each generation of gdb write it.
//!
//! gimli reads the tables. The records are read here, because it refuses the forms that gdb uses.

use dwindle_dwarf::Reader;
use foldhash::{HashMap, HashSet};
use gimli::{
    AttributeSpecification, AttributeValue, Encoding, EntriesRaw, NameIndex, NameIndexHeader,
    NameTableIndex, NameTypeUnit, Reader as _, UnitOffset,
};

use super::{DEBUG_NAMES, Indexes, Record};
use crate::digest::{add, mix, mix_all, of_bytes};
use crate::error::Fault;
use crate::read::Program;

/// One record, as written.
#[derive(Clone, Copy, Default)]
struct Raw {
    /// Of the name, and of the tag with the attributes that are not listed here.
    name: u64,
    rest: u64,
    /// An offset in `.debug_info`: none for a type unit in a `.dwo` file.
    unit: Option<u64>,
    /// Counted from the unit. Before version 14, gdb names no entry.
    entry: Option<u64>,
    parent: Option<u64>,
}

struct Table<'a> {
    index: NameIndex<Reader<'a>>,
    encoding: Encoding,
    /// For each name, where its records start in the pool.
    starts: Reader<'a>,
    pool: Reader<'a>,
}

impl<'a> Table<'a> {
    fn new(header: NameIndexHeader<Reader<'a>>, section: Reader<'a>) -> Result<Self, Fault> {
        let (format, names) = (header.format(), header.name_count() as usize);
        let word = usize::from(format.word_size());
        let mut rest = section.range_from(header.offset().0..);
        rest.read_initial_length()?;
        let mut rest = rest.split(header.length())?;
        rest.skip(28)?;
        let augmentation = (rest.read_u32()? as usize).next_multiple_of(4);
        let units = header.compile_unit_count() as usize + header.local_type_unit_count() as usize;
        let buckets = header.bucket_count() as usize;
        rest.skip(augmentation + units * word + header.foreign_type_unit_count() as usize * 8)?;
        rest.skip(if buckets == 0 { 0 } else { 4 * (buckets + names) } + names * word)?;
        let starts = rest.split(names * word)?;
        rest.skip(header.abbrev_table_size() as usize)?;
        let encoding = Encoding { format, version: 5, address_size: 8 };
        Ok(Self { index: header.index()?, encoding, starts, pool: rest })
    }

    /// None at the end of a name's records.
    fn record(&self, rest: &mut Reader<'a>, name: u64) -> Result<Option<Raw>, Fault> {
        let code @ 1.. = rest.read_uleb128()? else { return Ok(None) };
        let abbreviation = self.index.abbreviations().get(code);
        let abbreviation = abbreviation.ok_or(gimli::Error::InvalidAbbreviationCode(code))?;
        let mut raw = Raw { name, rest: abbreviation.tag().0.into(), ..Raw::default() };
        let (mut unit, mut type_unit, mut is_absolute) = (0, None, false);
        let unused = gimli::Abbreviations::default();
        let mut values = EntriesRaw::new(*rest, self.encoding, &unused, UnitOffset(0));
        for attribute in abbreviation.attributes() {
            if attribute.form() == gimli::DW_FORM_implicit_const {
                return Err(gimli::Error::UnknownForm(attribute.form()).into());
            }
            let form = AttributeSpecification::new(gimli::DW_AT_null, attribute.form(), None);
            let number = match values.read_attribute(form)?.raw_value() {
                AttributeValue::UnitRef(offset) => Some(offset.0 as u64),
                AttributeValue::DebugInfoRef(offset) => Some(offset.0 as u64),
                AttributeValue::DebugTypesRef(signature) => Some(signature.0),
                value => value.udata_value(),
            };
            let small = number.and_then(|it| u32::try_from(it).ok()).unwrap_or(u32::MAX);
            match attribute.name() {
                gimli::DW_IDX_compile_unit => unit = small,
                gimli::DW_IDX_type_unit => type_unit = Some(small),
                gimli::DW_IDX_parent => raw.parent = number,
                gimli::DW_IDX_die_offset => {
                    (raw.entry, is_absolute) =
                        (number, attribute.form() == gimli::DW_FORM_ref_addr);
                }
                other => add(&mut raw.rest, mix(other.0.into(), number.unwrap_or(1))),
            }
        }
        rest.skip(values.next_offset().0)?;
        match type_unit.map(|number| self.index.type_unit(number)).transpose()? {
            Some(NameTypeUnit::Foreign(signature)) => add(&mut raw.rest, signature.0),
            Some(NameTypeUnit::Local(offset)) => raw.unit = Some(offset.0 as u64),
            None => raw.unit = Some(self.index.compile_unit(unit)?.0 as u64),
        }
        if is_absolute {
            raw.entry = raw.entry.map(|offset| offset.wrapping_sub(raw.unit.unwrap_or(0)));
        }
        Ok(Some(raw))
    }

    /// The digest of each name, and the records by their offset in the pool.
    fn records(&self, program: &Program) -> Result<(Vec<u64>, HashMap<u64, Raw>), Fault> {
        let (mut names, mut records, mut starts) = (Vec::new(), HashMap::default(), self.starts);
        for name in self.index.names() {
            let name = of_bytes(&self.index.name_string(name, &program.dwarf.debug_str)?);
            names.push(name);
            let mut rest = self.pool;
            rest.skip(starts.read_offset(self.encoding.format)?)?;
            loop {
                let offset = (self.pool.len() - rest.len()) as u64;
                let Some(raw) = self.record(&mut rest, name)? else { break };
                if records.insert(offset, raw).is_some() {
                    return Err(Fault::Invalid("two names share a record"));
                }
            }
        }
        Ok((names, records))
    }

    fn hashes_lead_to_all_names(&self, program: &Program) -> Result<bool, Fault> {
        let mut found = HashSet::default();
        for bucket in 0..self.index.bucket_count() {
            let Some(mut names) = self.index.find_by_bucket(bucket)? else { continue };
            while let Some((NameTableIndex(name), hash)) = names.next()? {
                found.insert((name, hash));
            }
        }
        for name in self.index.names().filter(|_| self.index.has_hash_table()) {
            let text = self.index.name_string(name, &program.dwarf.debug_str)?;
            let hash = str::from_utf8(&text).map(gimli::case_folding_djb_hash);
            if hash.is_ok_and(|hash| !found.contains(&(name.0, hash))) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Indexes<'_> {
    pub(super) fn read_debug_names(&mut self, program: &Program) -> Result<(), Fault> {
        let section = DEBUG_NAMES;
        let bytes = Reader::new(program.sections.get(section), program.sections.endian);
        for header in program.dwarf.debug_names.headers() {
            let header = header?;
            let producer = header.augmentation_string().map_or(&[][..], |text| text.slice());
            let table = Table::new(header, bytes)?;
            let mut listed = HashSet::default();
            for unit in 0..table.index.compile_unit_count() {
                listed.extend(self.unit_at(
                    program,
                    section,
                    table.index.compile_unit(unit)?.0 as u64,
                ));
            }
            if producer.starts_with(b"GDB")
                && program.partial_units().iter().any(|it| !listed.contains(it))
            {
                self.note_flaw(section, super::UNLISTED_PARTIAL_UNIT);
            }
            if !table.hashes_lead_to_all_names(program)? {
                self.note_flaw(section, "has a name that its hash table does not lead to");
            }
            let (names, records) = table.records(program)?;
            for raw in records.values() {
                let mut record =
                    Record { position: 0, digest: mix(raw.name, raw.rest), parent: None, section };
                let parent = raw.parent.and_then(|offset| records.get(&offset));
                // gdb builds qualified names from the parents. Its first such table numbered them by name.
                let scope = match raw.parent {
                    Some(number) if producer == b"GDB2" => {
                        names.get((number as usize).wrapping_sub(1)).copied()
                    }
                    Some(_) if producer.starts_with(b"GDB") => parent.map(|it| it.name),
                    Some(_) => {
                        let offset = parent.and_then(|it| it.unit?.checked_add(it.entry?));
                        record.parent = Some(program.position_of(offset.unwrap_or(u64::MAX)));
                        None
                    }
                    None => None,
                };
                record.digest ^= scope.unwrap_or(0).rotate_left(1);
                match raw.unit.map(|offset| self.unit_at(program, section, offset)) {
                    Some(Some(unit)) => self.add_record(program, unit, raw.entry, record),
                    Some(None) => {}
                    None => self
                        .blind_records
                        .push((section, mix_all([record.digest, raw.entry.unwrap_or(0)]))),
                }
            }
        }
        Ok(())
    }
}
