//! A search of an index must find what it found before.

use dwindle_dwarf::Sections;
use dwindle_testkit::{Scratch, require};
use dwindle_verify::{verify_meaning, verify_sections};

use crate::programs::{C, build, bytes_mut, load};
use crate::survey::{Survey, apply, assert_reported};

fn word(bytes: &[u8], at: usize) -> usize {
    u32::from_le_bytes(bytes[at..at + 4].try_into().unwrap()) as usize
}

/// A program before and after dwz, which rewrites the index too.
fn indexed_by_gdb() -> [Sections<'static>; 2] {
    let scratch = Scratch::new();
    scratch.compile("gcc -g -O2", C, "before");
    scratch.run("gdb-add-index before; dwz before -o after");
    ["before", "after"].map(|name| load(&scratch.path(name)))
}

#[test]
fn gdb_index_keeps_its_units_addresses_and_names() {
    require!("gcc", "gdb", "dwz");
    let [before, after] = indexed_by_gdb();
    assert_eq!(verify_meaning(&before, &after).unwrap(), []);

    let (survey, index) = (Survey::new(&after), after.get(".gdb_index"));
    let [units, addresses, slots] = [4, 12, 16].map(|at| word(index, at));
    let pool = word(index, if word(index, 0) >= 9 { 24 } else { 20 });
    let slot = (slots..pool).step_by(8).find(|&at| index[at..at + 8] != [0; 8]).unwrap();
    let (name, list) = (pool + word(index, slot), pool + word(index, slot + 4));
    let flips = [
        (units + 8, "does not list every partial unit"),
        (addresses + 9, ".gdb_index"),
        (addresses + 16, "no longer leads to the code"),
        (name, "no longer leads from"),
        (list + 4, "to the same units"),
        (list + 7, "to the same units"),
    ];
    for (at, expected) in flips {
        assert_reported(&after, &survey.flip(".gdb_index", at), expected);
    }
}

#[test]
fn record_must_lead_to_the_same_entry() {
    require!("gcc");
    let program = build("gcc -g -gpubnames");
    let names = program.get(".debug_pubtypes");
    // The first record's offset goes to the second record too.
    let second = 18 + names[18..].iter().position(|&byte| byte == 0).unwrap() + 1;
    let patch = (".debug_pubtypes", second, names[14..18].to_vec());
    assert_reported(&program, &patch, "by a record that the original lacks");

    let mut emptied = program.clone();
    bytes_mut(&mut emptied, ".debug_pubtypes").clear();
    let differences = verify_sections(&program, &emptied).unwrap();
    let expected = ".debug_pubtypes no longer leads to it";
    assert!(differences.iter().any(|it| it.what == expected), "{differences:?}");
}

#[test]
fn change_to_the_hashes_or_records_of_debug_names_is_caught() {
    require!("clang");
    let program = build("clang -g -gpubnames");
    let (survey, table) = (Survey::new(&program), program.get(".debug_names"));
    let [buckets, names, abbreviations, augmentation] = [20, 24, 28, 32].map(|at| word(table, at));
    let hashes = 36 + augmentation + 4 + 4 * buckets;
    assert_reported(&program, &survey.flip(".debug_names", hashes + 3), "its hash table");

    let pool = hashes + 12 * names + abbreviations;
    for name in 0..names {
        // After a record's code comes the offset of its entry.
        let at = pool + word(table, hashes + 8 * names + 4 * name) + 1;
        let changed = apply(&program, &survey.flip(".debug_names", at));
        assert_ne!(verify_sections(&program, &changed).unwrap(), []);
    }
}
