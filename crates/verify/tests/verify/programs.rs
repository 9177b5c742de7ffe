//! Small programs of ours, built in several ways.

use std::borrow::Cow;
use std::path::Path;

use dwindle_dwarf::Sections;
use dwindle_elf::ElfFile;
use dwindle_testkit::Scratch;

pub const C: &[(&str, &str)] = &[
    ("shapes.h", include_str!("programs/shapes.h")),
    ("shapes.c", include_str!("programs/shapes.c")),
    ("main.c", include_str!("programs/main.c")),
];

pub const CPP: &[(&str, &str)] = &[
    ("stack.h", include_str!("programs/stack.h")),
    ("stack.cc", include_str!("programs/stack.cc")),
    ("main.cc", include_str!("programs/main.cc")),
];

/// Builds the C++ program with a C++ compiler, and the C program with any other.
pub fn build(compiler: &str) -> Sections<'static> {
    let sources = if compiler.contains("++") { CPP } else { C };
    load(&Scratch::new().compile(compiler, sources, "program"))
}

pub fn load(path: &Path) -> Sections<'static> {
    let file = ElfFile::open(path).unwrap();
    let Sections { endian, machine, regions, named, .. } = Sections::load(&file).unwrap();
    let named = named.into_iter().map(|(name, bytes)| (name, Cow::Owned(bytes.into_owned())));
    Sections { endian, machine, regions, named: named.collect(), file: None }
}

pub fn bytes_mut<'a>(sections: &'a mut Sections, name: &str) -> &'a mut Vec<u8> {
    let (_, bytes) = sections.named.iter_mut().find(|(other, _)| other == name).expect(name);
    bytes.to_mut()
}
