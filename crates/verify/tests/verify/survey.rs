//! A map of a file's DWARF, and the ways to change one fact in it.

use std::ops::Range;

use dwindle_dwarf::{Reader, Sections};
use gimli::{AttributeValue as Value, DwAt, DwTag, LineInstruction};

use crate::programs::bytes_mut;

/// Where an attribute's value lies in `.debug_info`.
pub struct Field<'a> {
    pub bytes: Range<usize>,
    pub name: DwAt,
    pub value: Value<Reader<'a>>,
    pub entry: usize,
}

pub struct Entry {
    pub bytes: Range<usize>,
    pub tag: DwTag,
    pub name: Option<Vec<u8>>,
    pub has_children: bool,
    pub unit: usize,
}

pub struct Survey<'a> {
    pub sections: &'a Sections<'a>,
    pub dwarf: gimli::Dwarf<Reader<'a>>,
    pub units: Vec<gimli::Unit<Reader<'a>>>,
    pub entries: Vec<Entry>,
    pub fields: Vec<Field<'a>>,
}

/// New bytes for a place in a section.
pub type Patch = (&'static str, usize, Vec<u8>);

impl<'a> Survey<'a> {
    pub fn new(sections: &'a Sections<'a>) -> Self {
        let dwarf = sections.dwarf();
        let units: Vec<_> = dwarf.units().map(|it| dwarf.unit(it.unwrap()).unwrap()).collect();
        let (mut entries, mut fields) = (Vec::new(), Vec::new());
        for (index, unit) in units.iter().enumerate() {
            let base = unit.offset().0;
            let mut raw = unit.entries_raw(None).unwrap();
            while !raw.is_empty() {
                let start = base + raw.next_offset().0;
                let Some(abbreviation) = raw.read_abbreviation().unwrap() else { continue };
                let mut name = None;
                for &spec in abbreviation.attributes() {
                    let from = base + raw.next_offset().0;
                    let value = raw.read_attribute(spec).unwrap().value();
                    let bytes = from..base + raw.next_offset().0;
                    if spec.name() == gimli::DW_AT_name {
                        name = Some(dwarf.attr_string(unit, value).unwrap().to_vec());
                    }
                    fields.push(Field { bytes, name: spec.name(), value, entry: entries.len() });
                }
                let (tag, has_children) = (abbreviation.tag(), abbreviation.has_children());
                let bytes = start..base + raw.next_offset().0;
                entries.push(Entry { bytes, tag, name, has_children, unit: index });
            }
        }
        Self { sections, dwarf, units, entries, fields }
    }

    pub fn unit_of(&self, field: &Field) -> &gimli::Unit<Reader<'a>> {
        &self.units[self.entries[field.entry].unit]
    }

    pub fn named(&self, names: &[DwAt]) -> impl Iterator<Item = &Field<'a>> {
        self.fields.iter().filter(|field| names.contains(&field.name) && !field.bytes.is_empty())
    }

    pub fn flip(&self, section: &'static str, at: usize) -> Patch {
        (section, at, vec![self.sections.get(section)[at] ^ 1])
    }

    pub fn offset_in(&self, section: &str, bytes: Reader) -> usize {
        bytes.as_ptr() as usize - self.sections.get(section).as_ptr() as usize
    }

    pub fn constants(&self, names: &[DwAt]) -> Vec<Patch> {
        let flip = |field: &Field| match field.value {
            Value::Exprloc(_) => self.flip(".debug_info", field.bytes.end - 1),
            _ => self.flip(".debug_info", field.bytes.start),
        };
        self.named(names).map(flip).collect()
    }

    pub fn names(&self) -> Vec<Patch> {
        let flip = |field: &Field<'a>| {
            let text = self.dwarf.attr_string(self.unit_of(field), field.value).unwrap();
            let section = match field.value {
                Value::String(_) => ".debug_info",
                Value::DebugLineStrRef(_) => ".debug_line_str",
                _ => ".debug_str",
            };
            self.flip(section, self.offset_in(section, text))
        };
        self.named(&[gimli::DW_AT_name, gimli::DW_AT_linkage_name]).map(flip).collect()
    }

    pub fn target(&self, field: &Field) -> Option<usize> {
        match field.value {
            Value::UnitRef(offset) => Some(self.unit_of(field).offset().0 + offset.0),
            Value::DebugInfoRef(offset) => Some(offset.0),
            _ => None,
        }
    }

    /// Gives a variable or member a base type of its unit in place of the one that it had.
    pub fn types(&self) -> Vec<Patch> {
        let retype = |field: &Field| {
            let unit = self.entries[field.entry].unit;
            let old = self.entries.iter().find(|it| Some(it.bytes.start) == self.target(field))?;
            let is_other = |it: &&Entry| it.tag == gimli::DW_TAG_base_type && it.name != old.name;
            let new = self.entries.iter().filter(|it| it.unit == unit).find(is_other)?;
            let is_local = matches!(field.value, Value::UnitRef(_));
            let offset = new.bytes.start - if is_local { self.units[unit].offset().0 } else { 0 };
            let has_fixed_width = field.bytes.len() >= 4;
            let bytes = offset.to_le_bytes()[..field.bytes.len()].to_vec();
            has_fixed_width.then_some((".debug_info", field.bytes.start, bytes))
        };
        self.named(&[gimli::DW_AT_type]).filter_map(retype).collect()
    }

    /// Moves the end of a range by one byte. Which bytes of a list do that is found by trying.
    pub fn range_lists(&self) -> Vec<Patch> {
        let mut patches = Vec::new();
        for field in self.named(&[gimli::DW_AT_ranges]) {
            let unit = self.unit_of(field);
            let section = if unit.version() >= 5 { ".debug_rnglists" } else { ".debug_ranges" };
            let start = self.dwarf.attr_ranges_offset(unit, field.value).unwrap().unwrap();
            let read = |sections: &Sections| {
                let ranges = sections.dwarf().ranges(unit, start).ok()?;
                ranges.collect::<Result<Vec<_>, _>>().ok()
            };
            let old = read(self.sections).unwrap();
            let end = (start.0 + 24).min(self.sections.get(section).len());
            let is_resized = |patch: &Patch| {
                let new = read(&apply(self.sections, patch)).unwrap_or_default();
                new.len() == old.len()
                    && old.iter().zip(new).any(|(old, new)| old.end == new.end ^ 1)
            };
            patches.extend((start.0..end).map(|at| self.flip(section, at)).filter(is_resized));
        }
        patches
    }

    /// Moves a variable to another register or stack slot, in an entry or in a list.
    pub fn locations(&self, in_lists: bool) -> Vec<Patch> {
        let mut patches = Vec::new();
        let mut note = |section, expression: gimli::Expression<Reader>| {
            let at = self.offset_in(section, expression.0);
            match expression.0.first().map(|&opcode| gimli::DwOp(opcode)) {
                Some(gimli::DW_OP_fbreg | gimli::DW_OP_addr) => {
                    patches.push(self.flip(section, at + 1))
                }
                Some(gimli::DwOp(0x50..=0x8f)) => patches.push(self.flip(section, at)),
                _ => {}
            }
        };
        for field in self.named(&[gimli::DW_AT_location]) {
            let unit = self.unit_of(field);
            let section = if unit.version() >= 5 { ".debug_loclists" } else { ".debug_loc" };
            match (field.value, self.dwarf.attr_locations(unit, field.value).unwrap()) {
                (Value::Exprloc(expression), _) if !in_lists => note(".debug_info", expression),
                (_, Some(list)) if in_lists => list.for_each(|it| note(section, it.unwrap().data)),
                _ => {}
            }
        }
        patches
    }

    /// Changes a special opcode, and with it the line of a row.
    pub fn line_rows(&self) -> Vec<Patch> {
        let mut patches = Vec::new();
        for header in
            self.units.iter().filter_map(|unit| Some(unit.line_program.as_ref()?.header()))
        {
            let mut instructions = header.instructions();
            let program = header.raw_program_buf();
            let mut special = Vec::new();
            while let Some(instruction) = instructions.next_instruction(header).unwrap() {
                special.extend(
                    matches!(instruction, LineInstruction::Special(_)).then_some(instruction),
                );
            }
            // The same byte may be an operand elsewhere: take those that occur only as opcodes.
            for (at, &byte) in program.iter().enumerate() {
                let as_opcode = special.iter().filter(|&&it| it == LineInstruction::Special(byte));
                if byte ^ 1 >= header.opcode_base()
                    && as_opcode.count() == program.iter().filter(|&&other| other == byte).count()
                {
                    patches.push(
                        self.flip(".debug_line", self.offset_in(".debug_line", program) + at),
                    );
                }
            }
        }
        patches
    }

    /// Cuts an entry out of the last unit, and mends the references and the unit's length.
    pub fn without(&self, entry: &Entry) -> Sections<'a> {
        let mut sections = self.sections.clone();
        let info = bytes_mut(&mut sections, ".debug_info");
        let mut shorten = |at: usize| {
            let number = u32::from_le_bytes(info[at..at + 4].try_into().unwrap());
            info[at..at + 4].copy_from_slice(&(number - entry.bytes.len() as u32).to_le_bytes());
        };
        shorten(self.units[entry.unit].offset().0);
        for field in self.fields.iter().filter(|it| self.target(it) > Some(entry.bytes.start)) {
            shorten(field.bytes.start);
        }
        info.drain(entry.bytes.clone());
        sections
    }
}

pub fn apply<'a>(sections: &Sections<'a>, (section, at, bytes): &Patch) -> Sections<'a> {
    let mut sections = sections.clone();
    bytes_mut(&mut sections, section)[*at..][..bytes.len()].copy_from_slice(bytes);
    sections
}

#[track_caller]
pub fn assert_reported(sections: &Sections, patch: &Patch, expected: &str) {
    let differences = dwindle_verify::verify_sections(sections, &apply(sections, patch)).unwrap();
    assert!(differences.iter().any(|it| it.what.contains(expected)), "{expected}: {differences:?}");
}
