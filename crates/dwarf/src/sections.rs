//! The uncompressed debug sections of one file, and the address ranges that they describe.

use std::borrow::Cow;
use std::convert::Infallible;

use dwindle_elf::ElfFile;
use gimli::{EndianSlice, RunTimeEndian};

/// The gimli reader over loaded sections.
pub type Reader<'data> = EndianSlice<'data, RunTimeEndian>;

/// An allocated section of the program. A separate debug file lists them too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    pub address: u64,
    pub size: u64,
    pub executable: bool,
}

/// The debug sections of one file, uncompressed.
#[derive(Clone, Debug)]
pub struct Sections<'data> {
    pub endian: RunTimeEndian,
    /// The ELF header's `e_machine`.
    pub machine: u16,
    pub regions: Vec<Region>,
    /// Every `.debug_*` section, `.gdb_index` and `.gnu_debugaltlink`, in file order.
    pub named: Vec<(String, Cow<'data, [u8]>)>,
    /// The file that lends those that are borrowed.
    pub file: Option<&'data ElfFile>,
}

impl Sections<'_> {
    /// The bytes of the section with this name: empty when there is none.
    pub fn get(&self, name: &str) -> &[u8] {
        self.named.iter().find(|(other, _)| other == name).map_or(&[], |(_, bytes)| bytes)
    }

    /// Other sections for the same program.
    pub fn with<'new>(&self, named: Vec<(String, Cow<'new, [u8]>)>) -> Sections<'new> {
        Sections {
            endian: self.endian,
            machine: self.machine,
            regions: self.regions.clone(),
            named,
            file: None,
        }
    }

    /// Takes the borrowed bytes out of this process's memory. They stay readable.
    pub fn release_pages(&self) {
        self.file.into_iter().for_each(ElfFile::release_pages);
    }

    /// The size of all sections together.
    pub fn total_size(&self) -> u64 {
        self.named.iter().map(|(_, bytes)| bytes.len() as u64).sum()
    }

    /// These sections as gimli reads them.
    pub fn dwarf(&self) -> gimli::Dwarf<Reader<'_>> {
        let Ok(dwarf) = gimli::Dwarf::load(|id| {
            Ok::<_, Infallible>(Reader::new(self.get(id.name()), self.endian))
        });
        dwarf
    }
}
