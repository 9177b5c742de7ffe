//! Files and paths that are out of the ordinary.

use dwindle_elf::{Contents, Draft, Edit, ElfFile, Encoding, Format, Level};
use dwindle_testkit::{Scratch, require};

#[test]
fn compressing_only_strings_stores_the_other_sections_plain() {
    require!("gcc");
    let scratch = Scratch::new();
    let path = scratch.sample("gcc -g -gz", "program");
    let old = ElfFile::open(&path).unwrap();
    let encoding = Encoding::CompressedStrings(Format::Zlib, Level::Fast);
    let mut draft = Draft::replacing(&path).unwrap();
    draft.write_elf(old.plan(Edit { encoding, ..Edit::default() }).unwrap().unwrap()).unwrap();
    let Contents::Elf(new) = draft.read_back().unwrap() else { panic!("not ELF") };
    for (before, after) in old.debug_sections().zip(new.debug_sections()) {
        assert_eq!(new.compression(after).unwrap().is_some(), after.name == ".debug_str");
        assert_eq!(old.section_bytes(before).unwrap(), new.section_bytes(after).unwrap());
    }
}

#[test]
fn many_sections_over_the_same_bytes_are_refused() {
    require!("gcc");
    const HEADER_SIZE: usize = 64;
    const COPIES: usize = 100;
    let scratch = Scratch::new();
    let file = ElfFile::open(scratch.sample("gcc -g", "program")).unwrap();
    let count = file.sections().len();
    let info = file.sections().iter().position(|it| it.name == ".debug_info").unwrap();
    // The section table ends the file.
    let mut bytes = file.bytes().to_vec();
    let header = &file.bytes()[bytes.len() - (count - info) * HEADER_SIZE..][..HEADER_SIZE];
    bytes.extend(header.repeat(COPIES));
    bytes[60..62].copy_from_slice(&((count + COPIES) as u16).to_le_bytes());
    let error = ElfFile::from_bytes(&bytes).unwrap_err();
    assert!(error.to_string().contains("its sections overlap"), "{error}");
}

#[test]
fn pipe_is_refused_without_waking_its_writer() {
    let scratch = Scratch::new();
    scratch.run("mkfifo pipe");
    let mut writer = scratch.command("echo unread > pipe").spawn().unwrap();
    // Gives the writer time to wait for a reader.
    scratch.run("sleep 0.2");
    let error = ElfFile::open(scratch.path("pipe")).unwrap_err();
    assert_eq!(error.to_string(), "not a regular file");
    assert_eq!(scratch.run("timeout 20 cat pipe"), "unread\n");
    assert!(writer.wait().unwrap().success());
}

#[test]
fn build_id_is_not_sought_in_thousands_of_segments() {
    require!("gcc");
    const HEADER_SIZE: usize = 56;
    let scratch = Scratch::new();
    let file = ElfFile::open(scratch.sample("gcc -Wl,--build-id", "program")).unwrap();
    let headers = &file.bytes()[64..][..file.segments().len() * HEADER_SIZE];
    let mut empty_notes = [0; HEADER_SIZE];
    empty_notes[0] = 4;
    for (count, expected) in [(10, file.build_id()), (5000, None)] {
        let mut bytes = file.bytes().to_vec();
        let table = bytes.len().next_multiple_of(8);
        bytes.resize(table, 0);
        bytes.extend([&empty_notes.repeat(count), headers].concat());
        // The new table of segments, and none of sections.
        bytes[32..48].copy_from_slice(&(table as u128).to_le_bytes());
        bytes[56..58].copy_from_slice(&((file.segments().len() + count) as u16).to_le_bytes());
        assert_eq!(ElfFile::from_bytes(&bytes).unwrap().build_id(), expected);
    }
}
