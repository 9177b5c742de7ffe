//! Reads symbol tables through a small buffer, so that one look-up does not cost their size in memory.

use std::ops::Range;

use object::read::elf::Sym;
use object::{Endianness, Pod, elf};

use crate::{ElfFile, Result, Section};

const BUFFER_SIZE: usize = 48 << 10;
const NAME_STEP: usize = 512;

/// An entry of a symbol table.
#[derive(Clone, Copy, Debug)]
pub struct Symbol {
    /// Where its name starts in the table's strings.
    pub name: u32,
    pub kind: elf::SymbolType,
    pub is_local: bool,
    /// The index of the section that defines it.
    pub section: Option<u32>,
    pub value: u64,
    pub size: u64,
}

impl ElfFile {
    /// The first table of this type, `SHT_SYMTAB` or `SHT_DYNSYM`, that holds a symbol.
    pub fn symbol_table(&self, kind: elf::SectionType) -> Option<&Section> {
        self.sections().iter().find(|table| table.kind == kind && table.size > table.entry_size)
    }

    /// Visits the symbols of a table in order.
    pub fn for_each_symbol(&self, table: &Section, visit: impl FnMut(Symbol)) -> Result<()> {
        if self.is_64() {
            self.visit_symbols::<elf::Sym64<Endianness>>(table, visit)
        } else {
            self.visit_symbols::<elf::Sym32<Endianness>>(table, visit)
        }
    }

    /// The name of a symbol of this table: empty if the table is damaged.
    pub fn symbol_name(&self, table: &Section, name: u32) -> &[u8] {
        let strings = self.sections().get(table.link as usize).map(|it| self.raw_bytes(it));
        let rest = strings.and_then(|strings| strings.get(name as usize..)).unwrap_or_default();
        std::ffi::CStr::from_bytes_until_nul(rest).map_or(&[], |name| name.to_bytes())
    }

    /// Like [`Self::symbol_name`], but not through the mapping, where one byte can bring in megabytes.
    pub fn read_symbol_name(&self, table: &Section, name: u32) -> Vec<u8> {
        let strings = self.sections().get(table.link as usize).map_or(0..0, Section::file_range);
        let mut text = Vec::new();
        for offset in (strings.start + u64::from(name)..strings.end).step_by(NAME_STEP) {
            let chunk = &mut [0; NAME_STEP][..NAME_STEP.min((strings.end - offset) as usize)];
            if self.source.read_at(offset, chunk).is_err() {
                break;
            }
            let end = chunk.iter().position(|&byte| byte == 0);
            text.extend_from_slice(&chunk[..end.unwrap_or(chunk.len())]);
            if end.is_some() {
                return text;
            }
        }
        Vec::new()
    }

    fn visit_symbols<Raw: Sym<Endian = Endianness> + Pod>(
        &self,
        table: &Section,
        mut visit: impl FnMut(Symbol),
    ) -> Result<()> {
        let endian = self.endian;
        // In files with over 65,000 sections, this holds the indexes that a symbol has no room for.
        let long_indexes = self.sections().iter().find(|it| it.kind == elf::SHT_SYMTAB_SHNDX);
        let long_indexes = long_indexes.map_or(&[][..], |section| self.raw_bytes(section));
        let Range { start, end } = table.file_range();
        let mut buffer = vec![0; BUFFER_SIZE.min((end - start) as usize)];
        let mut index = 0;
        for offset in (start..end).step_by(BUFFER_SIZE) {
            let chunk = &mut buffer[..BUFFER_SIZE.min((end - offset) as usize)];
            self.source.read_at(offset, chunk)?;
            let count = chunk.len() / size_of::<Raw>();
            let (symbols, _) = object::slice_from_bytes::<Raw>(chunk, count).unwrap_or_default();
            for raw in symbols {
                let section = match raw.st_shndx(endian) {
                    elf::SHN_XINDEX => (long_indexes.get(4 * index..4 * index + 4))
                        .map(|field| self.read_number(field) as u32),
                    short => (1..0xff00).contains(&short.0).then_some(short.0.into()),
                };
                visit(Symbol {
                    name: raw.st_name(endian),
                    kind: raw.st_type(),
                    is_local: raw.st_bind() == elf::STB_LOCAL,
                    section,
                    value: raw.st_value(endian).into(),
                    size: raw.st_size(endian).into(),
                });
                index += 1;
            }
        }
        Ok(())
    }
}
