//! Loads the debug sections of an ELF file.

use dwindle_elf::{ElfFile, Error, Section};
use gimli::RunTimeEndian;
use rayon::prelude::*;

use crate::{Region, Sections};

/// The sections that go with debug info but are not named `.debug_*`.
const COMPANIONS: [&str; 2] = [".gdb_index", ".gnu_debugaltlink"];

impl<'data> Sections<'data> {
    /// Borrows the sections that are stored plain, and decompresses the others in parallel.
    pub fn load(file: &'data ElfFile) -> Result<Self, Error> {
        let wanted: Vec<_> = file.sections().iter().filter(|section| is_wanted(section)).collect();
        let named: Vec<_> = wanted
            .into_par_iter()
            .with_max_len(1)
            .map(|section| Ok((section.plain_name().into_owned(), file.section_bytes(section)?)))
            .collect();
        let regions = file.sections().iter().filter(|section| section.is_allocated());
        let regions = regions.map(|section| Region {
            address: section.address,
            size: section.size,
            executable: section.is_executable(),
        });
        Ok(Self {
            endian: if file.is_little_endian() {
                RunTimeEndian::Little
            } else {
                RunTimeEndian::Big
            },
            machine: file.machine().0,
            regions: regions.collect(),
            file: Some(file),
            // Collected in order, so that the error does not depend on which thread came first.
            named: named.into_iter().collect::<Result<_, Error>>()?,
        })
    }
}

fn is_wanted(section: &Section) -> bool {
    let is_stored = section.has_bytes() && !section.is_allocated();
    section.is_debug() || (is_stored && COMPANIONS.contains(&section.name.as_str()))
}
