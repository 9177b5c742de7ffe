//! Changes one fact at a time in real compiler output, at seeded places, and expects a report.

use dwindle_dwarf::Sections;
use dwindle_testkit::{Scratch, require};
use dwindle_verify::{Difference, verify_meaning, verify_sections};
use fastrand::Rng;
use gimli::AttributeValue as Value;

use crate::programs::{C, build, bytes_mut, load};
use crate::survey::{Entry, Survey, apply, assert_reported};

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
        assert_reported(&program, &patch, expected);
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

#[test]
fn no_byte_of_an_entry_can_change_unnoticed() {
    require!("gcc", "dwz");
    let scratch = Scratch::new();
    let before = load(&scratch.compile("gcc -g -O2 -gno-variable-location-views", C, "before"));
    scratch.run("dwz before -o after");
    let after = load(&scratch.path("after"));
    let survey = Survey::new(&after);
    // A root also has attributes that no entry of its unit happens to depend on.
    let is_root = |entry: &Entry| {
        [gimli::DW_TAG_compile_unit, gimli::DW_TAG_partial_unit].contains(&entry.tag)
    };
    // DWARF 5 gives the unit's own file two numbers.
    let files: Vec<_> = survey
        .named(&[gimli::DW_AT_decl_file, gimli::DW_AT_call_file])
        .map(|it| it.bytes.start)
        .collect();
    let mut random = Rng::with_seed(3);
    for entry in survey.entries.iter().filter(|entry| !is_root(entry)) {
        for at in entry.bytes.clone().filter(|at| !files.contains(at)) {
            let patch =
                (".debug_info", at, vec![after.get(".debug_info")[at] ^ 1 << random.u8(..8)]);
            let verdict = verify_sections(&before, &apply(&after, &patch));
            assert!(!verdict.is_ok_and(|it| it.is_empty()), "{}: missed {patch:x?}", entry.tag);
        }
    }
}

#[test]
fn field_that_would_mislead_a_reader_is_caught() {
    require!("gcc");
    let program = build("gcc -g -O2");
    let survey = Survey::new(&program);
    let last = program.get(".debug_aranges").len() - 16;
    let patches = [
        (survey.constants(&[gimli::DW_AT_sibling]).remove(0), "DW_AT_sibling"),
        (survey.flip(".debug_rnglists", 4), ".debug_rnglists has a wrong header"),
        (survey.flip(".debug_loclists", 6), ".debug_loclists has a wrong header"),
        (survey.flip(".debug_aranges", last), ".debug_aranges has a wrong header or end"),
        (survey.flip(".debug_line", 18), "misstates the length of an opcode"),
    ];
    for (patch, expected) in patches {
        assert_reported(&program, &patch, expected);
    }
}

#[test]
fn address_written_as_a_sum_is_compared_by_its_value() {
    require!("clang");
    let program = build("clang -g -O2 -mllvm -minimize-addr-in-v5=Expressions");
    assert_eq!(verify_meaning(&program, &program).unwrap(), []);
    let survey = Survey::new(&program);
    let sum = survey.named(&[gimli::DW_AT_low_pc]).find(|it| matches!(it.value, Value::Exprloc(_)));
    // It ends with a constant of four bytes, and a plus.
    assert_reported(
        &program,
        &survey.flip(".debug_info", sum.unwrap().bytes.end - 5),
        "DW_AT_low_pc",
    );
}
