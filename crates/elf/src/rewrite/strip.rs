//! What a program loses and gains when its debug info moves to a file of its own.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use object::elf;

use crate::{ElfFile, Result, Section, crc};

impl ElfFile {
    /// The symbol table and the sections that serve it alone. None, if relocations or groups that
    /// stay need it.
    pub fn removable_symbols(&self) -> Vec<&Section> {
        let sections = self.sections();
        let is_table = |section: &Section| section.kind == elf::SHT_SYMTAB;
        let Some(index) = sections.iter().position(is_table) else { return Vec::new() };
        let users =
            self.users_of(index).filter(|it| !it.is_allocated() && !self.relocates_debug(it));
        let mut removable: Vec<_> = users.collect();
        let is_own = |user: &&Section| user.kind == elf::SHT_SYMTAB_SHNDX;
        if sections[index].is_allocated() || !removable.iter().all(is_own) {
            return Vec::new();
        }
        let strings = sections[index].link as usize;
        let is_shared = strings == self.names_index || self.users_of(strings).count() > 1;
        removable.push(&sections[index]);
        removable.extend(sections.get(strings).filter(|it| !is_shared && !it.is_allocated()));
        removable
    }

    /// Whether this section holds relocations of a debug section, as `--emit-relocs` leaves them.
    pub fn relocates_debug(&self, section: &Section) -> bool {
        let target = self.sections().get(section.info as usize);
        section.is_relocations() && target.is_some_and(Section::is_debug)
    }

    /// The contents of a `.gnu_debuglink` that leads to this file under this name.
    pub fn debuglink_as(&self, name: &OsStr) -> Result<Vec<u8>> {
        let sum = crc::of_range(&self.source, 0..self.source.len())?.finalize();
        let mut link = name.as_bytes().to_vec();
        let end = (link.len() + 1).next_multiple_of(4);
        link.resize(end + 4, 0);
        self.write_number(&mut link[end..], sum.into());
        Ok(link)
    }

    fn users_of(&self, index: usize) -> impl Iterator<Item = &Section> {
        self.sections().iter().skip(1).filter(move |section| section.link as usize == index)
    }
}
