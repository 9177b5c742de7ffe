//! Until a linker joins them, each type unit has a section of its own, and all have one name.

use std::path::Path;

use dwindle_dwarf::read::{DebugFile, Entry};
use dwindle_elf::ElfFile;
use dwindle_testkit::{Scratch, require};

const SOURCE: &str = "struct One { char a[3]; } one; struct Two { char b[5]; } two; int main() {}";

fn open(path: &Path) -> DebugFile {
    DebugFile::new(path, ElfFile::open(path).unwrap().into(), path, Default::default())
}

fn variables(file: &DebugFile) -> Vec<Entry<'_>> {
    let root = file.unit(0).unwrap().full().unwrap().root().unwrap();
    let mut entries = root.children().unwrap();
    entries.retain(|entry| entry.tag() == gimli::DW_TAG_variable);
    entries
}

#[test]
fn split_file_gives_its_unit_and_all_its_types() {
    require!("g++");
    for version in [4, 5] {
        let scratch = Scratch::new();
        let compiler = format!("g++ -gdwarf-{version} -gsplit-dwarf -fdebug-types-section");
        let file = open(&scratch.compile(&compiler, &[("main.cc", SOURCE)], "program"));
        let size = |variable: Entry| variable.type_size().unwrap();
        let sizes: Vec<_> = variables(&file).into_iter().map(size).collect();
        assert_eq!(sizes, [Some(3), Some(5)], "DWARF {version}");
    }
}

#[test]
fn object_gives_its_compile_unit() {
    require!("g++", "clang++");
    for compiler in ["g++", "clang++"] {
        let scratch = Scratch::new();
        let compiler = format!("{compiler} -c -gdwarf-5 -fdebug-types-section");
        let file = open(&scratch.compile(&compiler, &[("main.cc", SOURCE)], "main.o"));
        let names: Vec<_> = variables(&file).iter().map(|it| it.name().unwrap().unwrap()).collect();
        assert_eq!(names, [b"one", b"two"], "{compiler}");
    }
}
