//! Input that would take quadratic time or memory is refused.

use dwindle_dedup::{Error, Link, deduplicate, deduplicate_together};
use dwindle_dwarf::Sections;
use gimli::constants::*;

const COUNT: u32 = 20_000;
const STRIDE: u32 = 32;
const ROOT: [u8; 5] = [1, DW_TAG_compile_unit.0 as u8, 1, 0, 0];

fn unit(abbreviations: u32, entries: &[u8]) -> Vec<u8> {
    let length = entries.len() as u32 + 7;
    [&length.to_le_bytes()[..], &[4, 0], &abbreviations.to_le_bytes(), &[8], entries].concat()
}

fn file(info: Vec<u8>, abbreviations: Vec<u8>, other: (&str, Vec<u8>)) -> Sections<'static> {
    let named = [(".debug_info", info), (".debug_abbrev", abbreviations), other];
    Sections {
        endian: gimli::RunTimeEndian::Little,
        machine: 62,
        regions: Vec::new(),
        named: named.map(|(name, bytes)| (name.into(), bytes.into())).into(),
        file: None,
    }
}

fn refusal(info: Vec<u8>, abbreviations: Vec<u8>, other: (&str, Vec<u8>)) -> Option<String> {
    match deduplicate(&file(info, abbreviations, other), &Default::default()) {
        Ok(_) => None,
        Err(Error::Unsupported(reason)) => Some(reason),
        Err(error) => panic!("{error}"),
    }
}

#[test]
fn lists_and_strings_without_their_terminators_are_refused() {
    for (name, form, section) in [
        (DW_AT_ranges, DW_FORM_sec_offset, ".debug_ranges"),
        (DW_AT_location, DW_FORM_sec_offset, ".debug_loc"),
        (DW_AT_name, DW_FORM_strp, ".debug_str"),
    ] {
        let variable = [2, DW_TAG_variable.0 as u8, 0, name.0 as u8, form.0 as u8, 0, 0, 0];
        let mut entries = vec![1];
        for index in 0..COUNT {
            entries.push(2);
            entries.extend((index * STRIDE).to_le_bytes());
        }
        let refusal = |record: &[u8]| {
            let bytes = [record.repeat(COUNT as usize), vec![0; 16]].concat();
            refusal(unit(0, &entries), [&ROOT[..], &variable].concat(), (section, bytes))
        };
        assert_eq!(refusal(&[[0xff; 16], [0; 16]].concat()), None, "{section}");
        assert!(refusal(&[0xff; STRIDE as usize]).unwrap().contains("overlap"), "{section}");
    }
}

#[test]
fn abbreviation_tables_without_their_terminators_are_refused() {
    let units = (0..COUNT).flat_map(|index| unit(index * ROOT.len() as u32, &[1, 0]));
    let refusal = refusal(units.collect(), ROOT.repeat(COUNT as usize), (".debug_str", vec![]));
    assert!(refusal.unwrap().contains("overlap"));
}

#[test]
fn entry_with_too_many_attributes_is_refused() {
    let flags = [DW_AT_external.0 as u8, DW_FORM_flag_present.0 as u8].repeat(257);
    let abbreviations = [&ROOT[..3], &flags, &[0; 3]].concat();
    let refusal = refusal(unit(0, &[1, 0]), abbreviations, (".debug_str", vec![]));
    assert!(refusal.unwrap().contains("more than 256 attributes"));
}

#[test]
fn files_whose_strings_lack_terminators_get_no_common_file() {
    for (form, section) in [(DW_FORM_strp, ".debug_str"), (DW_FORM_line_strp, ".debug_line_str")] {
        let typedef = [2, DW_TAG_typedef.0 as u8, 0, DW_AT_name.0 as u8, form.0 as u8, 0, 0, 0];
        let entries =
            (0..COUNT).flat_map(|index| [&[2][..], &(index * STRIDE).to_le_bytes()].concat());
        let info = unit(0, &[1].into_iter().chain(entries).collect::<Vec<_>>());
        let strings = [vec![0xff; (COUNT * STRIDE) as usize], vec![0]].concat();
        let file = file(info, [&ROOT[..], &typedef].concat(), (section, strings));
        assert!(deduplicate_together(&[&file, &file], Link::Gnu).common.is_none(), "{section}");
    }
}

#[test]
fn long_chain_of_imports_behind_many_units_is_refused() {
    const LENGTH: u32 = 5000;
    let partial = [2, DW_TAG_partial_unit.0 as u8, 1, 0, 0];
    let import =
        [3, DW_TAG_imported_unit.0 as u8, 0, DW_AT_import.0 as u8, DW_FORM_ref_addr.0 as u8];
    // Each of these units has 18 bytes, and its root at 11.
    let importer =
        |root, of: u32| unit(0, &[&[root, 3][..], &(18 * of + 11).to_le_bytes(), &[0]].concat());
    let chain = (0..LENGTH).flat_map(|index| importer(2, index.saturating_sub(1)));
    let info = chain.chain(importer(1, LENGTH - 1).repeat(LENGTH as usize)).collect();
    let refusal =
        refusal(info, [&ROOT[..], &partial, &import, &[0; 3]].concat(), (".debug_str", vec![]));
    assert!(refusal.unwrap().contains("imports"));
}
