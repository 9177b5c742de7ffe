//! Encodes the section table, and the header fields that a new layout changes.

use object::elf;
use object::write::elf::{Encoder, SectionHeader};

use crate::{ElfFile, Section};

/// A new section table, for a file of the same class and byte order as `file`.
#[derive(Clone, Copy)]
pub(super) struct SectionTable<'a> {
    pub file: &'a ElfFile,
    pub sections: &'a [Section],
    pub names_index: usize,
}

/// Fields of a program header, each one word long.
#[derive(Clone, Copy)]
pub(super) enum SegmentField {
    Offset,
    FileSize,
    Alignment,
}

impl SectionTable<'_> {
    pub fn encode(self) -> Vec<u8> {
        let if_extended = |number: usize| if is_extended(number) { number as u32 } else { 0 };
        let null = Section {
            size: if_extended(self.sections.len()).into(),
            link: if_extended(self.names_index),
            ..self.sections[0].clone()
        };
        let mut table = Vec::new();
        for section in [&null].into_iter().chain(&self.sections[1..]) {
            let header = SectionHeader {
                sh_name: section.name_offset,
                sh_type: section.kind,
                sh_flags: section.flags,
                sh_addr: section.address,
                sh_offset: section.offset,
                sh_size: section.size,
                sh_link: section.link,
                sh_info: section.info,
                sh_addralign: section.alignment,
                sh_entsize: section.entry_size,
            };
            encoder(self.file).section_header(&mut table, &header);
        }
        table
    }

    /// Sets `e_shoff`, `e_shnum` and `e_shstrndx` in the ELF header with which `head` starts.
    pub fn enter(self, offset: u64, head: &mut [u8]) {
        let (file, count) = (self.file, self.sections.len());
        let (size, word) = (encoder(file).file_header_size() as usize, file.word_size() as usize);
        let count = if is_extended(count) { 0 } else { count };
        let names_index = if is_extended(self.names_index) { 0xffff } else { self.names_index };
        file.write_number(&mut head[24 + 2 * word..][..word], offset);
        file.write_number(&mut head[size - 4..][..2], count as u64);
        file.write_number(&mut head[size - 2..size], names_index as u64);
    }
}

impl SegmentField {
    /// This field of one segment, in a copy of the start of `file`.
    pub fn of<'a>(self, file: &ElfFile, index: usize, head: &'a mut [u8]) -> &'a mut [u8] {
        let (size, word) = (encoder(file).program_header_size(), file.word_size());
        let entry = file.headers_end - (file.segments().len() - index) as u64 * size;
        let offset = match self {
            Self::Offset => word,
            Self::FileSize => 4 * word,
            Self::Alignment => size - word,
        };
        &mut head[(entry + offset) as usize..][..word as usize]
    }
}

/// Whether a count or an index is too large for the ELF header, and goes into section 0.
fn is_extended(number: usize) -> bool {
    number >= elf::SHN_LORESERVE.into()
}

pub(super) fn encoder(file: &ElfFile) -> Encoder<object::Endianness> {
    Encoder::new(file.endian, file.is_64(), file.machine())
}
