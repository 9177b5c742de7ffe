//! Changes one fact at a time in real compiler output, at seeded places, and expects a report.

use std::ops::Range;

use dwindle_dwarf::{Reader, Sections};
use dwindle_testkit::{Scratch, require};
use dwindle_verify::{Difference, verify_meaning, verify_sections};
use fastrand::Rng;
use gimli::{AttributeValue as Value, DwAt, DwTag, LineInstruction};

use crate::programs::{C, build, bytes_mut, load};

const TRIES_PER_KIND: usize = 25;

const COMPILERS: [&str; 7] = [
    "gcc -g3 -O2",
    "gcc -gdwarf-2 -O1",
    "gcc -g -gdwarf64 -O2",
    "g++ -gdwarf-4 -O2",
    "g++ -g -O2 -flto",
    "clang -gdwarf-4 -O2",
    "clang++ -g -O2",
];

/// Where an attribute's value lies in `.debug_info`.
struct Field<'a> {
    bytes: Range<usize>,
    name: DwAt,
    value: Value<Reader<'a>>,
    entry: usize,
}

struct Entry {
    bytes: Range<usize>,
    tag: DwTag,
    name: Option<Vec<u8>>,
    has_children: bool,
    unit: usize,
}

/// A map of a file's DWARF.
struct Survey<'a> {
    sections: &'a Sections<'a>,
    dwarf: gimli::Dwarf<Reader<'a>>,
    units: Vec<gimli::Unit<Reader<'a>>>,
    entries: Vec<Entry>,
    fields: Vec<Field<'a>>,
}

/// New bytes for a place in a section.
type Patch = (&'static str, usize, Vec<u8>);

impl<'a> Survey<'a> {
    fn new(sections: &'a Sections<'a>) -> Self {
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

    fn unit_of(&self, field: &Field) -> &gimli::Unit<Reader<'a>> {
        &self.units[self.entries[field.entry].unit]
    }

    fn named(&self, names: &[DwAt]) -> impl Iterator<Item = &Field<'a>> {
        self.fields.iter().filter(|field| names.contains(&field.name) && !field.bytes.is_empty())
    }

    fn flip(&self, section: &'static str, at: usize) -> Patch {
        (section, at, vec![self.sections.get(section)[at] ^ 1])
    }

    fn offset_in(&self, section: &str, bytes: Reader) -> usize {
        bytes.as_ptr() as usize - self.sections.get(section).as_ptr() as usize
    }

    fn constants(&self, names: &[DwAt]) -> Vec<Patch> {
        let flip = |field: &Field| match field.value {
            Value::Exprloc(_) => self.flip(".debug_info", field.bytes.end - 1),
            _ => self.flip(".debug_info", field.bytes.start),
        };
        self.named(names).map(flip).collect()
    }

    fn names(&self) -> Vec<Patch> {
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

    fn target(&self, field: &Field) -> Option<usize> {
        match field.value {
            Value::UnitRef(offset) => Some(self.unit_of(field).offset().0 + offset.0),
            Value::DebugInfoRef(offset) => Some(offset.0),
            _ => None,
        }
    }

    /// Gives a variable or member a base type of its unit in place of the one that it had.
    fn types(&self) -> Vec<Patch> {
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
    fn range_lists(&self) -> Vec<Patch> {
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
    fn locations(&self, in_lists: bool) -> Vec<Patch> {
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
    fn line_rows(&self) -> Vec<Patch> {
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
    fn without(&self, entry: &Entry) -> Sections<'a> {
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

fn apply<'a>(sections: &Sections<'a>, (section, at, bytes): &Patch) -> Sections<'a> {
    let mut sections = sections.clone();
    bytes_mut(&mut sections, section)[*at..][..bytes.len()].copy_from_slice(bytes);
    sections
}

fn report(before: &Sections, after: &Sections) -> Vec<Difference> {
    verify_sections(before, after).unwrap()
}

/// `after` is a right rewrite of `before`. No mutation of it may pass.
fn catches_every_kind(what: &str, before: &Sections, after: &Sections) {
    assert_eq!(verify_meaning(before, after).unwrap(), [], "{what}");
    let survey = Survey::new(after);
    let kinds = [
        ("declaration line", survey.constants(&[gimli::DW_AT_decl_line, gimli::DW_AT_decl_column])),
        ("call line", survey.constants(&[gimli::DW_AT_call_line])),
        ("line row", survey.line_rows()),
        ("name", survey.names()),
        ("type", survey.types()),
        ("offset", survey.constants(&[gimli::DW_AT_data_member_location])),
        ("size", survey.constants(&[gimli::DW_AT_byte_size, gimli::DW_AT_upper_bound])),
        ("range", [survey.constants(&[gimli::DW_AT_high_pc]), survey.range_lists()].concat()),
        ("location", survey.locations(false)),
        ("location list", survey.locations(true)),
    ];
    let mut random = Rng::with_seed(2);
    for (kind, patches) in kinds {
        assert!(!patches.is_empty(), "{what}: no {kind} to change");
        for patch in random.choose_multiple(patches.iter(), TRIES_PER_KIND) {
            let differences = report(before, &apply(after, patch));
            assert_ne!(differences, [], "{what}: missed a changed {kind}: {patch:x?}");
        }
    }
}

#[test]
fn changed_line_name_type_offset_range_and_location_are_caught() {
    require!("gcc", "g++", "clang", "clang++");
    for compiler in COMPILERS {
        let program = build(compiler);
        catches_every_kind(compiler, &program, &program);
    }
}

#[test]
fn changes_to_the_output_of_another_deduplicator_are_caught() {
    require!("gcc", "dwz");
    let scratch = Scratch::new();
    let before = load(&scratch.compile("gcc -g -O2", C, "before"));
    scratch.run("dwz before -o after");
    let after = load(&scratch.path("after"));
    assert!(Survey::new(&after).entries.iter().any(|it| it.tag == gimli::DW_TAG_partial_unit));
    catches_every_kind("dwz", &before, &after);
    assert_eq!(report(&after, &before), [], "undoing the sharing loses nothing either");
}

#[test]
fn deleted_entry_is_caught() {
    require!("gcc", "g++", "clang++");
    for compiler in ["gcc -g", "g++ -g", "clang++ -g"] {
        let program = build(compiler);
        let survey = Survey::new(&program);
        let is_referenced = |entry: &Entry| {
            let mut references = survey.fields.iter().filter(|it| it.name != gimli::DW_AT_sibling);
            references.any(|field| survey.target(field) == Some(entry.bytes.start))
        };
        let leaves = survey.entries.iter().filter(|entry| {
            entry.unit == survey.units.len() - 1 && !entry.has_children && !is_referenced(entry)
        });
        let leaves: Vec<_> = leaves.filter(|entry| entry.name.is_some()).collect();
        assert!(leaves.len() > 10);
        let nothing =
            Entry { bytes: leaves[0].bytes.start..leaves[0].bytes.start, name: None, ..*leaves[0] };
        assert_eq!(verify_meaning(&program, &survey.without(&nothing)).unwrap(), []);
        for leaf in leaves {
            let differences = report(&program, &survey.without(leaf));
            assert_ne!(differences, [], "{compiler}: missed the loss of {:x?}", leaf.bytes);
        }
    }
}

#[test]
fn wrong_merge_is_caught() {
    require!("gcc");
    let program = build("gcc -g");
    let survey = Survey::new(&program);
    let is_node = |entry: &&Entry| entry.name.as_deref() == Some(b"node");
    let [first, second] = survey.entries.iter().filter(is_node).collect::<Vec<_>>()[..] else {
        panic!("each unit has a struct node");
    };
    // First let the second unit's types be anywhere in the section, which changes nothing.
    let mut merged = program.clone();
    let second_unit = survey.units[1].offset().0 as u32;
    let table = survey.units[1].debug_abbrev_offset().0;
    let abbreviations = &mut bytes_mut(&mut merged, ".debug_abbrev")[table..];
    for at in 1..abbreviations.len() {
        if abbreviations[at - 1..=at] == [gimli::DW_AT_type.0 as u8, gimli::DW_FORM_ref4.0 as u8] {
            abbreviations[at] = gimli::DW_FORM_ref_addr.0 as u8;
        }
    }
    let fields = survey.named(&[gimli::DW_AT_type]).filter(|it| survey.entries[it.entry].unit == 1);
    let mut to_node = Vec::new();
    for field in fields {
        let Value::UnitRef(offset) = field.value else { panic!("GCC refers within the unit") };
        let bytes = (second_unit + offset.0 as u32).to_le_bytes().into();
        merged = apply(&merged, &(".debug_info", field.bytes.start, bytes));
        to_node.extend((survey.target(field) == Some(second.bytes.start)).then_some(field));
    }
    assert_eq!(report(&program, &merged), []);
    assert!(!to_node.is_empty());
    for field in to_node {
        let patch =
            (".debug_info", field.bytes.start, (first.bytes.start as u32).to_le_bytes().into());
        assert_ne!(report(&program, &apply(&merged, &patch)), []);
    }
}

#[test]
fn changed_macro_view_index_and_frame_are_caught() {
    require!("gcc");
    let program = build("gcc -g3 -O2 -gpubnames -fno-asynchronous-unwind-tables");
    let survey = Survey::new(&program);
    let strings = program.get(".debug_str");
    let scale = strings.windows(6).position(|text| text == b"SCALE(").unwrap();
    let views = survey.named(&[gimli::DW_AT_GNU_locviews]).next().unwrap();
    let patches = [
        (survey.flip(".debug_str", scale), "its macros changed"),
        (survey.flip(".debug_loclists", views.value.offset_value().unwrap()), "DW_AT_location"),
        (survey.flip(".debug_aranges", 24), ".debug_aranges"),
        (survey.flip(".debug_pubnames", 14), ".debug_pubnames points where"),
        (survey.flip(".debug_frame", 8), "\".debug_frame\" changed"),
    ];
    for (patch, expected) in patches {
        let differences = report(&program, &apply(&program, &patch));
        assert!(
            differences.iter().any(|it| it.what.contains(expected)),
            "{expected}: {differences:?}"
        );
    }
}

#[test]
fn changed_table_of_a_split_unit_is_caught() {
    require!("gcc");
    for compiler in ["gcc -gdwarf-4 -gsplit-dwarf -O2", "gcc -gdwarf-5 -gsplit-dwarf -O2"] {
        let program = build(compiler);
        assert_eq!(verify_meaning(&program, &program).unwrap(), []);
        let last = program.get(".debug_addr").len() - 8;
        let differences =
            report(&program, &apply(&program, &Survey::new(&program).flip(".debug_addr", last)));
        assert!(differences.iter().any(|it| it.what.contains(".dwo")), "{differences:?}");
    }
}
