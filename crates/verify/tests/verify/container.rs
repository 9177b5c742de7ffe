//! Outside the debug sections, only the layout of the file may change.

use std::assert_matches;

use dwindle_dwarf::Sections;
use dwindle_elf::ElfFile;
use dwindle_testkit::{Scratch, require};
use dwindle_verify::{
    CommonFile, CommonFiles, Error, Input, Side, verify, verify_meaning, verify_with_common,
};

use crate::programs::{C, bytes_mut, load};

fn report(scratch: &Scratch, before: &str, after: &str) -> String {
    let [old, new] = [before, after].map(|name| ElfFile::open(scratch.path(name)).unwrap());
    let [old_sections, new_sections] = [&old, &new].map(|file| Sections::load(file).unwrap());
    let before = Input { elf: &old, sections: &old_sections };
    let differences = verify(&before, &Input { elf: &new, sections: &new_sections }).unwrap();
    differences.iter().map(|difference| format!("{difference}\n")).collect()
}

#[test]
fn compression_is_no_difference() {
    require!("gcc", "eu-elfcompress");
    let scratch = Scratch::new();
    scratch.compile("gcc -g", C, "program");
    scratch.run("gcc -g -c main.c -o object");
    for file in ["program", "object"] {
        scratch.run(&format!("eu-elfcompress -t zlib {file} -o compressed"));
        assert_ne!(scratch.read(file), scratch.read("compressed"));
        assert_eq!(report(&scratch, file, "compressed"), "");
    }
}

#[test]
fn change_to_any_other_section_or_header_is_caught() {
    require!("gcc");
    let scratch = Scratch::new();
    let path = scratch.compile("gcc -g -Wl,--build-id", C, "program");
    let file = ElfFile::open(path).unwrap();
    let sections = file
        .sections()
        .iter()
        .filter(|it| it.has_bytes() && !it.is_debug() && it.name != ".shstrtab");
    let last_bytes = sections.map(|it| (it.offset + it.size - 1, it.name.as_str()));
    let symbol_section = file.section(".symtab").unwrap().offset + 24 + 6;
    let others = [(24, "ELF header"), (64 + 48, "program headers"), (symbol_section, ".symtab")];
    for (at, expected) in last_bytes.chain(others) {
        let mut bytes = scratch.read("program");
        bytes[at as usize] ^= 1;
        scratch.write("changed", bytes);
        let report = report(&scratch, "program", "changed");
        assert!(report.contains(expected), "{expected}: {report}");
    }
}

#[test]
fn lost_section_and_lost_payload_are_caught() {
    require!("gcc", "objcopy");
    let scratch = Scratch::new();
    scratch.compile("gcc -g", C, "program");
    scratch.run("objcopy -R .comment program without; cat program main.c > appended");
    assert!(report(&scratch, "program", "without").contains("\".comment\" is gone"));
    assert!(report(&scratch, "without", "program").contains("\".comment\" was added"));
    assert!(report(&scratch, "appended", "program").contains("bytes appended"));
}

#[test]
fn relocations_of_a_rewritten_section_must_go() {
    require!("gcc");
    let scratch = Scratch::new();
    let path = scratch.compile("gcc -g -Wl,--emit-relocs", C, "program");
    let mut bytes = scratch.read("program");
    // Padding in the header of an address range table, which means nothing.
    bytes[ElfFile::open(path).unwrap().section(".debug_aranges").unwrap().offset as usize + 12] = 1;
    scratch.write("changed", bytes);
    let expected = "section \".rela.debug_aranges\" still names offsets in the old section\n";
    assert_eq!(report(&scratch, "program", "changed"), expected);
}

#[test]
fn link_to_a_new_common_file_is_followed() {
    require!("gcc", "dwz");
    let scratch = Scratch::new();
    scratch.compile("gcc -g3 -O2", C, "before");
    scratch.run("gcc -g3 -O1 shapes.c main.c -o other; cp before after; dwz -m common after other");
    let [old, new] = ["before", "after"].map(|name| ElfFile::open(scratch.path(name)).unwrap());
    let [old_sections, new_sections] = [&old, &new].map(|file| Sections::load(file).unwrap());
    let before = Input { elf: &old, sections: &old_sections };
    let after = Input { elf: &new, sections: &new_sections };
    assert_matches!(verify(&before, &after), Err(Error::NeedsCommonFile { side: Side::After }));
    assert_eq!(verify_meaning(&new_sections, &new_sections).unwrap(), []);

    let lost = |common: &Sections| {
        let common = CommonFile::new(common).unwrap();
        let common = CommonFiles { before: None, after: Some(&common) };
        verify_with_common(&before, &after, common).unwrap()
    };
    let intact = load(&scratch.path("common"));
    assert_eq!(lost(&intact), []);
    for text in [&b"corners"[..], b"SCALE("] {
        let mut changed = intact.clone();
        let strings = bytes_mut(&mut changed, ".debug_str");
        let at = strings.windows(text.len()).position(|other| other == text).unwrap();
        strings[at] ^= 1;
        assert_ne!(lost(&changed), []);
    }
}

#[test]
fn only_a_few_segments_may_follow_their_section() {
    require!("gcc");
    let scratch = Scratch::new();
    let file = ElfFile::open(scratch.compile("gcc", C, "program")).unwrap();
    let comment = file.section(".comment").unwrap();
    let mut start = [file.bytes(), file.raw_bytes(comment)].concat();
    let table = start.len().next_multiple_of(8);
    start.resize(table, 0);
    start[32..40].copy_from_slice(&(table as u64).to_le_bytes());
    for (count, is_change) in [(3u16, false), (1000, true)] {
        start[56..58].copy_from_slice(&count.to_le_bytes());
        for (name, offset) in [("old", comment.offset), ("new", file.bytes().len() as u64)] {
            let note = [4, offset, 0, 0, comment.size, 0, 1].map(u64::to_le_bytes).concat();
            scratch.write(name, [&start[..], &note.repeat(count.into())].concat());
        }
        assert_eq!(report(&scratch, "old", "new").contains("program headers"), is_change);
    }
}
