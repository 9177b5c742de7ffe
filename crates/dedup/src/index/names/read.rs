//! Decodes the tables of `.debug_names`.

use gimli::constants::*;
use hashbrown::HashMap;

use super::{Entry, Name, Parent, Table, fixed_width};
use crate::error::{Error, Result, corrupt, unsupported};
use crate::read::{Cursor, Input, Program};

/// By code, a tag and attributes.
type Abbreviations = HashMap<u64, (DwTag, Vec<(DwIdx, DwForm)>)>;

/// Producers use half a dozen.
const MOST_ATTRIBUTES: usize = 32;

pub fn read<'a>(input: &Input<'a>, program: &Program<'a>) -> Result<Vec<Table<'a>>> {
    let (mut section, mut tables) = (program.cursor(".debug_names", 0), Vec::new());
    while !section.is_done() {
        let (table, offset_size) = section.table().ok_or_else(malformed)?;
        if !table.is_done() {
            tables.push(read_table(input, program, table, offset_size)?);
        }
    }
    Ok(tables)
}

fn malformed() -> Error {
    corrupt!(".debug_names is malformed")
}

fn read_table<'a>(
    input: &Input<'a>,
    program: &Program,
    mut cursor: Cursor<'a>,
    width: u8,
) -> Result<Table<'a>> {
    let (version, _padding) = (cursor.uint(2), cursor.uint(2));
    if version != 5 {
        return Err(unsupported!(".debug_names has version {version}"));
    }
    let [compile_count, type_count, foreign_count, buckets, names, abbreviation_bytes, length] =
        std::array::from_fn(|_| cursor.uint(4));
    let augmentation = cursor.take(length.next_multiple_of(4));
    if augmentation == b"GDB2" {
        return Err(unsupported!(".debug_names is in the format of gdb 15"));
    }
    let mut array = |count: u64, width: u8| cursor.take(count * u64::from(width));
    let (compile_units, type_units) = (array(compile_count, width), array(type_count, width));
    let (foreign_types, _buckets) = (array(foreign_count, 8), array(buckets, 4));
    let hashes = array(if buckets == 0 { 0 } else { names }, 4);
    let (strings, lists) = (array(names, width), array(names, width));
    let abbreviations = array(abbreviation_bytes, 1);
    if cursor.overran() {
        return Err(malformed());
    }
    let over = |bytes| Cursor::new(bytes, input.big_endian);
    let units = |list: &'a [u8], are_types: bool| {
        let offsets = list.chunks_exact(width.into()).map(|offset| over(offset).uint(width));
        let units = offsets.map(|offset| input.listed_unit(program, offset, are_types));
        units.collect::<Option<Vec<_>>>().ok_or_else(malformed)
    };
    let mut reader = PoolReader {
        input,
        table: Table {
            offset_size: width,
            augmentation,
            compile_units: units(compile_units, false)?,
            type_units: units(type_units, true)?,
            foreign_types,
            entries: Vec::new(),
            details: Vec::new(),
        },
        abbreviations: read_abbreviations(over(abbreviations))?,
        known_details: HashMap::new(),
        indexes: HashMap::new(),
    };
    let (mut hashes, mut strings, mut lists) = (over(hashes), over(strings), over(lists));
    let pool = cursor.rest();
    for _ in 0..names {
        let hash = (buckets != 0).then(|| hashes.uint(4) as u32);
        let name = Name { hash, string: program.strings.first_copy(strings.uint(width)) };
        reader.read_list(name, Cursor::at(pool, lists.uint(width), input.big_endian))?;
    }
    let PoolReader { mut table, indexes, .. } = reader;
    for entry in &mut table.entries {
        if let Parent::Entry(offset, form) = entry.parent {
            let index = indexes.get(&offset);
            entry.parent = index.map_or(Parent::Unknown, |&index| Parent::Entry(index, form));
        }
    }
    Ok(table)
}

fn read_abbreviations(mut cursor: Cursor) -> Result<Abbreviations> {
    let mut abbreviations = Abbreviations::new();
    while let code @ 1.. = cursor.uleb() {
        let (tag, mut attributes) = (DwTag(cursor.uleb() as u16), Vec::new());
        while let (name @ 1.., form) = (cursor.uleb(), DwForm(cursor.uleb() as u16)) {
            if fixed_width(form, 4).is_none() && !matches!(form, DW_FORM_udata | DW_FORM_ref_udata)
            {
                return Err(unsupported!(".debug_names holds a {form}"));
            }
            attributes.push((DwIdx(name as u16), form));
        }
        if attributes.len() > MOST_ATTRIBUTES {
            return Err(malformed());
        }
        abbreviations.insert(code, (tag, attributes));
    }
    Ok(abbreviations)
}

struct PoolReader<'r, 'a> {
    input: &'r Input<'a>,
    table: Table<'a>,
    abbreviations: Abbreviations,
    known_details: HashMap<Vec<(DwIdx, DwForm, u64)>, usize>,
    /// From an entry's offset in the pool to its index.
    indexes: HashMap<usize, usize>,
}

impl PoolReader<'_, '_> {
    fn read_list(&mut self, name: Name, mut cursor: Cursor) -> Result<()> {
        while let (start, code @ 1..) = (cursor.position(), cursor.uleb()) {
            if self.indexes.insert(start, self.table.entries.len()).is_some() {
                return Err(unsupported!("two names in .debug_names share their entries"));
            }
            let entry = self.read_entry(name, code, &mut cursor).ok_or_else(malformed)?;
            self.table.entries.push(entry);
        }
        if cursor.overran() { Err(malformed()) } else { Ok(()) }
    }

    fn read_entry(&mut self, name: Name, code: u64, cursor: &mut Cursor) -> Option<Entry> {
        let (table, (tag, attributes)) = (&mut self.table, self.abbreviations.get(&code)?);
        let mut unit =
            table.compile_units.first().copied().filter(|_| table.compile_units.len() == 1);
        let (mut type_unit, mut foreign_type) = (None, None);
        let (mut offset, mut is_in_section) = (None, false);
        let (mut parent, mut details) = (Parent::Unknown, Vec::new());
        for &(attribute, form) in attributes {
            let value = match fixed_width(form, table.offset_size) {
                Some(0) => 1,
                Some(width) => cursor.uint(width),
                None => cursor.uleb(),
            };
            match attribute {
                DW_IDX_compile_unit => unit = Some(*table.compile_units.get(value as usize)?),
                DW_IDX_type_unit => {
                    type_unit = table.type_units.get(value as usize).copied();
                    foreign_type = value.checked_sub(table.type_units.len() as u64);
                }
                DW_IDX_die_offset => {
                    (offset, is_in_section) = (Some(value), form == DW_FORM_ref_addr)
                }
                DW_IDX_parent if form == DW_FORM_flag_present => parent = Parent::NotIndexed,
                DW_IDX_parent => parent = Parent::Entry(value as usize, form),
                _ => details.push((attribute, form, value)),
            }
        }
        let unit = type_unit.or(unit);
        if is_in_section {
            let unit = &self.input.units[unit?];
            if !unit.is_skeleton() {
                offset = Some(offset?.checked_sub(unit.offset())?);
            }
        }
        let details = *self.known_details.entry(details).or_insert_with_key(|details| {
            table.details.push(details.clone());
            table.details.len() - 1
        });
        Some(Entry { name, tag: *tag, unit, foreign_type, offset, is_in_section, parent, details })
    }
}
