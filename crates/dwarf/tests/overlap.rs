//! Lists and tables that run into each other are given up, and the sound ones still read.

use std::path::Path;

use dwindle_dwarf::read::{DebugFile, Entry};
use dwindle_elf::ElfFile;
use dwindle_testkit::{Scratch, require};
use gimli::constants::*;

const COUNT: u32 = 3000;
const ROOT: [u8; 5] = [1, DW_TAG_compile_unit.0 as u8, 1, 0, 0];

fn unit(abbreviations: u32, entries: &[u8]) -> Vec<u8> {
    let length = entries.len() as u32 + 7;
    [&length.to_le_bytes()[..], &[4, 0], &abbreviations.to_le_bytes(), &[8], entries].concat()
}

fn file_with(sections: &[(&str, Vec<u8>)]) -> DebugFile {
    let scratch = Scratch::new();
    scratch.compile("gcc -c", &[("empty.c", "")], "file");
    for (name, bytes) in sections {
        scratch.write(name, bytes);
        scratch.run(&format!("objcopy --add-section .debug_{name}={name} file"));
    }
    let (elf, path) = (ElfFile::from_bytes(&scratch.read("file")).unwrap(), Path::new("file"));
    DebugFile::new(path, elf.into(), path, Default::default())
}

#[test]
fn overlapping_range_lists_cost_only_themselves() {
    require!("gcc", "objcopy");
    let list =
        |count| [[1u64, 2].map(u64::to_le_bytes).concat().repeat(count), vec![0; 16]].concat();
    let (sound, wiped) = (list(100), list(COUNT as usize));
    let rising: Vec<_> = (0..COUNT).map(|index| sound.len() as u32 + index * 16).collect();
    let (falling, same) = (rising.iter().copied().rev().collect(), vec![rising[0]; rising.len()]);
    let function =
        [2, DW_TAG_subprogram.0 as u8, 0, DW_AT_ranges.0 as u8, DW_FORM_sec_offset.0 as u8];
    for offsets in [rising, falling, same] {
        let entries =
            offsets.into_iter().chain([0]).map(|it| [&[2][..], &it.to_le_bytes()].concat());
        let file = file_with(&[
            ("info", unit(0, &[1].into_iter().chain(entries.flatten()).collect::<Vec<_>>())),
            ("abbrev", [&ROOT[..], &function, &[0; 3]].concat()),
            ("ranges", [&sound[..], &wiped].concat()),
        ]);
        let functions = file.unit(0).unwrap().root().unwrap().children().unwrap();
        let count = |function: &Entry| {
            let mut ranges = Vec::new();
            function.code_ranges(&mut ranges).map(|()| ranges.len()).map_err(|it| it.to_string())
        };
        let counts: Vec<_> = functions.iter().map(count).collect();
        assert!(counts[COUNT as usize / 2].as_ref().unwrap_err().contains("overlap"));
        // Asking again uses nothing up.
        assert_eq!(count(&functions[100]), counts[100]);
        assert_eq!(counts.last(), Some(&Ok(100)));
        assert_eq!(count(functions.last().unwrap()), Ok(100));
    }
}

#[test]
fn one_long_location_list_is_not_read_for_every_variable() {
    require!("gcc", "objcopy");
    let piece = [&1u64.to_le_bytes()[..], &2u64.to_le_bytes(), &[1, 0, DW_OP_reg0.0]].concat();
    let variable =
        [2, DW_TAG_variable.0 as u8, 0, DW_AT_location.0 as u8, DW_FORM_sec_offset.0 as u8];
    let file = file_with(&[
        ("info", unit(0, &[vec![1], [2, 0, 0, 0, 0].repeat(COUNT as usize)].concat())),
        ("abbrev", [&ROOT[..], &variable, &[0; 3]].concat()),
        ("loc", [piece.repeat(COUNT as usize), vec![0; 16]].concat()),
    ]);
    let variables = file.unit(0).unwrap().root().unwrap().children().unwrap();
    let count = |variable: &Entry| {
        let found = variable.locations(variable.value(DW_AT_location).unwrap());
        found.map(|found| found.len()).map_err(|error| error.to_string())
    };
    let counts: Vec<_> = variables.iter().map(count).collect();
    assert_eq!(counts[0], Ok(COUNT as usize));
    assert!(counts[COUNT as usize / 2].as_ref().unwrap_err().contains("overlap"));
}

#[test]
fn overlapping_abbreviation_tables_are_given_up() {
    require!("gcc", "objcopy");
    let units = (0..COUNT).flat_map(|index| unit(index * ROOT.len() as u32, &[1, 0]));
    let tables = [ROOT.repeat(COUNT as usize), vec![0]].concat();
    let file = file_with(&[("info", units.collect()), ("abbrev", tables)]);
    assert!(file.unlisted_unit_at(1).unwrap_err().to_string().contains("overlap"));
}
