//! Frames: files in memory that lack only debug sections. An [`Edit`](super::Edit) adds those.

use std::collections::HashMap;

use object::elf;

use super::headers::{SectionTable, SegmentField, encoder};
use super::store::MAX_ALIGNMENT;
use crate::compressed::Compressed;
use crate::{ElfFile, Result, Section};

/// Notes that end this early keep their offsets, inside the first segment, as tools expect.
const EARLY_NOTES_END: u64 = 16 << 10;
const NOTE_ALIGNMENT: u64 = 8;

impl ElfFile {
    /// The frame of a common file for programs of this class, byte order and machine.
    pub fn frame_of_common_file(&self, build_id: &[u8]) -> Result<ElfFile> {
        const NAMES: &[u8] = b"\0.shstrtab\0.note.gnu.build-id\0";
        let (size, word) = (encoder(self).file_header_size() as usize, self.word_size() as usize);
        let mut bytes = self.bytes()[..size].to_vec();
        self.write_number(&mut bytes[16..18], elf::ET_REL.0.into());
        // The entry point and the place of the program headers; their size and count.
        bytes[24..24 + 2 * word].fill(0);
        bytes[size - 10..size - 6].fill(0);

        let mut note = vec![0; 12];
        let fields = [4, build_id.len() as u64, elf::NT_GNU_BUILD_ID.0.into()];
        note.chunks_mut(4).zip(fields).for_each(|(field, value)| self.write_number(field, value));
        note.extend([b"GNU\0", build_id].concat());
        note.resize(note.len().next_multiple_of(4), 0);
        let header = |kind, name_offset, alignment| Section {
            kind,
            name_offset,
            alignment,
            ..Section::default()
        };
        let sections = [
            Section::default(),
            append(&mut bytes, header(elf::SHT_NOTE, 11, 4), &note),
            append(&mut bytes, header(elf::SHT_STRTAB, 1, 1), NAMES),
        ];
        finish(bytes, SectionTable { file: self, sections: &sections, names_index: 2 })
    }

    /// The frame of this program's separate debug file. Every section keeps its index. Those that
    /// are loaded lose their bytes, notes aside, and so do relocations.
    pub fn frame_of_debug_file(&self) -> Result<ElfFile> {
        self.check_layout()?;
        let mut sections = self.sections().to_vec();
        let mut bytes = self.head_of_debug_file(&mut sections);
        for section in sections.iter_mut().filter(|it| it.has_bytes() && !is_loaded_note(it)) {
            if section.is_allocated() || section.is_relocations() {
                section.kind = elf::SHT_NOBITS;
            } else if section.is_debug() {
                let compressed = Compressed::parse(self, section)?;
                section.alignment = compressed.map_or(section.alignment, |it| it.alignment);
                section.flags.0 &= !elf::SHF_COMPRESSED.0;
                *section = append(&mut bytes, section.clone(), &[]);
            } else {
                *section = append(&mut bytes, section.clone(), self.raw_bytes(section));
            }
        }
        let names_index = self.names_index;
        finish(bytes, SectionTable { file: self, sections: &sections, names_index })
    }

    /// The headers and the loaded notes. Segments keep their addresses, and hold no other bytes.
    fn head_of_debug_file(&self, sections: &mut [Section]) -> Vec<u8> {
        let mut notes: Vec<_> = sections.iter_mut().filter(|it| is_loaded_note(it)).collect();
        notes.sort_by_key(|note| note.offset);
        let ends = notes.iter().map(|note| note.file_range().end);
        let kept = ends.filter(|&end| end <= EARLY_NOTES_END).fold(self.headers_end, u64::max);
        let mut bytes = self.bytes()[..kept as usize].to_vec();
        let mut moved = HashMap::new();
        for note in notes.into_iter().filter(|note| note.file_range().end > kept) {
            // Neighbours stay neighbours, since one segment may cover several.
            let gap = note.offset.wrapping_sub(bytes.len() as u64) % NOTE_ALIGNMENT;
            let offset = bytes.len() as u64 + gap;
            bytes.resize(offset as usize, 0);
            bytes.extend(self.raw_bytes(note));
            moved.insert(std::mem::replace(&mut note.offset, offset), offset);
        }
        for (index, segment) in self.segments().iter().enumerate() {
            let holds_notes = [elf::PT_NOTE, elf::PT_GNU_PROPERTY].contains(&segment.kind);
            let is_kept = holds_notes || [elf::PT_LOAD, elf::PT_PHDR].contains(&segment.kind);
            let alignment = self.read_number(SegmentField::Alignment.of(self, index, &mut bytes));
            let (offset, room) = match moved.get(&segment.offset) {
                Some(&offset) if holds_notes => (offset, bytes.len() as u64 - offset),
                _ if is_kept && segment.offset < kept => (segment.offset, kept - segment.offset),
                _ => (segment.offset % alignment.max(1), 0),
            };
            self.write_number(SegmentField::Offset.of(self, index, &mut bytes), offset);
            let size = segment.file_size.min(room);
            self.write_number(SegmentField::FileSize.of(self, index, &mut bytes), size);
        }
        bytes
    }
}

fn is_loaded_note(section: &Section) -> bool {
    section.kind == elf::SHT_NOTE && section.is_allocated() && section.size > 0
}

fn append(file: &mut Vec<u8>, header: Section, bytes: &[u8]) -> Section {
    let offset = (file.len() as u64).next_multiple_of(header.alignment.clamp(1, MAX_ALIGNMENT));
    file.resize(offset as usize, 0);
    file.extend(bytes);
    Section { offset, size: bytes.len() as u64, ..header }
}

fn finish(mut bytes: Vec<u8>, table: SectionTable) -> Result<ElfFile> {
    let place = Section { alignment: table.file.word_size(), ..Section::default() };
    let offset = append(&mut bytes, place, &table.encode()).offset;
    table.enter(offset, &mut bytes);
    ElfFile::from_bytes(&bytes)
}
