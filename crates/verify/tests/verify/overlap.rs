//! What many units or entries share is read once, or else gets no verdict.

use dwindle_dwarf::Sections;
use dwindle_verify::verify_meaning;
use gimli::constants::*;

use crate::notation::assemble;

fn with_length(parts: &[&[u8]]) -> Vec<u8> {
    let bytes = parts.concat();
    [&(bytes.len() as u32).to_le_bytes()[..], &bytes].concat()
}

fn unit(abbreviations: u32, entries: &[u8]) -> Vec<u8> {
    with_length(&[&[4, 0], &abbreviations.to_le_bytes(), &[8], entries])
}

fn line_table(file: &str, rows: &[u8]) -> Vec<u8> {
    let fixed = [1, 1, 1, 0xfb, 14, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1, 0];
    with_length(&[&[4, 0], &with_length(&[&fixed, file.as_bytes(), &[0; 5]]), rows])
}

fn file_with<const N: usize>(named: [(&str, Vec<u8>); N]) -> Sections<'static> {
    let named = named.map(|(name, bytes)| (name.into(), bytes.into())).into();
    Sections { named, ..assemble("compile_unit") }
}

/// Each unit is a root with one attribute.
fn roots(
    name: DwAt,
    form: DwForm,
    offsets: impl Iterator<Item = u32>,
    other: (&str, Vec<u8>),
) -> Sections<'static> {
    let units = offsets.flat_map(|offset| unit(0, &[&[1][..], &offset.to_le_bytes()].concat()));
    let root = vec![1, DW_TAG_compile_unit.0 as u8, 0, name.0 as u8, form.0 as u8, 0, 0, 0];
    file_with([(".debug_info", units.collect()), (".debug_abbrev", root), other])
}

#[track_caller]
fn assert_refused(file: &Sections, cause: &str) {
    let error = verify_meaning(file, file).unwrap_err();
    assert!(error.to_string().contains(cause), "{error}");
}

#[test]
fn overlapping_abbreviation_tables_get_no_verdict() {
    let root = [1, DW_TAG_compile_unit.0 as u8, 0, 0, 0];
    let units = (0..5000).flat_map(|index| unit(index * root.len() as u32, &[1]));
    assert_refused(
        &file_with([(".debug_info", units.collect()), (".debug_abbrev", root.repeat(5000))]),
        "overlap",
    );
}

#[test]
fn overlapping_macro_tables_get_no_verdict() {
    let macros = [vec![DW_MACINFO_end_file.0; 20_000], vec![0]].concat();
    assert_refused(
        &roots(DW_AT_macro_info, DW_FORM_sec_offset, 0..1000, (".debug_macinfo", macros)),
        "overlap",
    );
}

#[test]
fn overlapping_paths_get_no_verdict() {
    let paths = [vec![0xff; 1 << 20], vec![0]].concat();
    assert_refused(
        &roots(DW_AT_producer, DW_FORM_line_strp, 0..1000, (".debug_line_str", paths)),
        "overlap",
    );
}

#[test]
fn long_line_table_of_many_compile_units_gets_no_verdict() {
    // An unknown extended opcode of 2^21 bytes.
    let rows = [&[0, 0x80, 0x80, 0x80, 1][..], &vec![0x90; 1 << 21]].concat();
    let file = |count| {
        let table = (".debug_line", line_table("a.c", &rows));
        roots(DW_AT_stmt_list, DW_FORM_sec_offset, std::iter::repeat_n(0, count), table)
    };
    assert_eq!(verify_meaning(&file(4), &file(4)).unwrap(), []);
    assert_refused(&file(100), "overlap");
}

#[test]
fn long_file_table_of_many_compile_units_gets_no_verdict() {
    // An unknown opcode uses up nearly all the patience, and is far quicker to read than files.
    let rows = [&[0, 0x80, 0x83, 1][..], &[0x90; 16_768]].concat();
    let file = |files| {
        let table = (".debug_line", line_table(&("a.h\0\0\0\0".repeat(files) + "a.c"), &rows));
        roots(DW_AT_stmt_list, DW_FORM_sec_offset, std::iter::repeat_n(0, 2000), table)
    };
    assert_eq!(verify_meaning(&file(0), &file(0)).unwrap(), []);
    assert_refused(&file(1500), "overlap");
}

#[test]
fn type_units_that_share_a_file_table_are_still_compared_by_it() {
    let abbreviations = [
        [1, DW_TAG_type_unit.0 as u8, 1, DW_AT_stmt_list.0 as u8, DW_FORM_sec_offset.0 as u8, 0, 0],
        [2, DW_TAG_structure_type.0 as u8, 0, DW_AT_decl_file.0 as u8, DW_FORM_data1.0 as u8, 0, 0],
    ];
    let file = |name| {
        let units = (1..200u64).flat_map(|signature| {
            let entries = [1, 0, 0, 0, 0, 2, 1, 0];
            with_length(&[
                &[4, 0, 0, 0, 0, 0, 8],
                &signature.to_le_bytes(),
                &[28, 0, 0, 0],
                &entries,
            ])
        });
        file_with([
            (".debug_types", units.collect()),
            (".debug_abbrev", [abbreviations.as_flattened(), &[0]].concat()),
            (".debug_line", line_table(name, &[])),
        ])
    };
    assert_eq!(verify_meaning(&file("a.h"), &file("a.h")).unwrap(), []);
    assert_ne!(verify_meaning(&file("a.h"), &file("b.h")).unwrap(), []);
}

#[test]
fn many_imports_behind_each_import_get_no_verdict() {
    let inner = " imported_unit import=@inner\n".repeat(20_000);
    let units = "compile_unit\n imported_unit import=@outer\n".repeat(2500);
    assert_refused(
        &assemble(&format!("inner: partial_unit\nouter: partial_unit\n{inner}{units}")),
        "imports",
    );
}

#[test]
fn long_chain_of_specifications_gets_no_verdict() {
    let chain = |length| {
        let links = (0..length).map(|n| format!(" v{}: variable specification=@v{n}\n", n + 1));
        assemble(&format!(
            "compile_unit\n v0: variable name=v declaration\n{}",
            links.collect::<String>()
        ))
    };
    assert_eq!(verify_meaning(&chain(64), &chain(64)).unwrap(), []);
    assert_refused(&chain(100), "over 64 links");
}
