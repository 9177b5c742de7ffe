//! Damaged headers give an error or a sound file, never a panic.

mod rewrite_any;

use dwindle_testkit::{Scratch, require};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use rewrite_any::rewrite_in_every_way;

/// The ELF header, the program headers and an archive's index lie this near the start of the
/// samples, and their section tables this near the end.
const HEADER_REACH: usize = 1500;

#[test]
fn damaged_headers_are_refused_or_rewritten_soundly() {
    require!("gcc", "ar");
    let scratch = Scratch::new();
    scratch.sample("gcc -g -Wl,--emit-relocs", "program");
    scratch.run("gcc -m32 -g -gz -c unit_0.c; gcc -g -gz=zlib-gnu -c unit_1.c; ar rc lib.a *.o");
    for name in ["program", "unit_0.o", "unit_1.o", "lib.a"] {
        assert_eq!(rewrite_in_every_way(&scratch.path(name)), 3, "{name}");
        let sound = scratch.read(name);
        let place = prop_oneof![0..HEADER_REACH, sound.len() - HEADER_REACH..sound.len()];
        let value = prop_oneof![0..40u8, any::<u8>()];
        let config = Config {
            cases: 300,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        };
        let damages = prop::collection::vec((place, value), 1..6);
        let result = TestRunner::new(config).run(&damages, |damages| {
            let mut bytes = sound.clone();
            damages.into_iter().for_each(|(place, value)| bytes[place] = value);
            rewrite_in_every_way(&scratch.write("damaged", bytes));
            Ok(())
        });
        result.unwrap_or_else(|failure| panic!("{name}: {failure}"));
    }
}

#[test]
fn file_without_a_section_table_gets_no_new_sections() {
    require!("gcc");
    let scratch = Scratch::new();
    scratch.sample("gcc -g", "program");
    let mut bytes = scratch.read("program");
    bytes[40..48].fill(0);
    assert_eq!(rewrite_in_every_way(&scratch.write("bare", bytes)), 2);
}

#[test]
fn table_of_names_is_never_taken_for_debug_info() {
    require!("gcc");
    let scratch = Scratch::new();
    scratch.sample("gcc -g", "program");
    for table in [".shstrtab", ".strtab"] {
        let mut bytes = scratch.read("program");
        let at = bytes.windows(table.len()).rposition(|name| name == table.as_bytes()).unwrap();
        bytes[at..at + 7].copy_from_slice(b".debug_");
        assert_eq!(rewrite_in_every_way(&scratch.write("renamed", bytes)), 0, "{table}");
    }
}

#[test]
fn first_section_must_be_the_null_one() {
    require!("gcc");
    let scratch = Scratch::new();
    scratch.sample("gcc -g", "program");
    let mut bytes = scratch.read("program");
    let table = u64::from_le_bytes(bytes[40..48].try_into().unwrap());
    bytes[table as usize + 4] = 1;
    assert_eq!(rewrite_in_every_way(&scratch.write("typed", bytes)), 0);
}

#[test]
fn no_section_may_hold_the_header_that_a_rewrite_changes() {
    require!("gcc");
    let scratch = Scratch::new();
    let program = dwindle_elf::ElfFile::open(scratch.sample("gcc -g", "program")).unwrap();
    let index = program.sections().iter().position(|it| it.name == ".comment").unwrap();
    let mut bytes = scratch.read("program");
    let table = u64::from_le_bytes(bytes[40..48].try_into().unwrap()) as usize;
    bytes[table + 64 * index + 24..][..8].copy_from_slice(&40u64.to_le_bytes());
    assert_eq!(rewrite_in_every_way(&scratch.write("moved", bytes)), 0);
}
