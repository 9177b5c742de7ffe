//! Program headers and notes of images that have no section table to hand: a core, or the first page
//! of a mapped file.

use dwindle_elf::Segment;
use object::read::elf::{FileHeader, Note, NoteIterator, ProgramHeader};
use object::{LittleEndian, elf};

pub type Header = elf::FileHeader64<LittleEndian>;
pub type RawSegment = elf::ProgramHeader64<LittleEndian>;

/// How much of a mapped file cores keep, so that it can be identified.
pub const FIRST_PAGE: usize = 4096;

/// What a process's own memory says of a file that it has mapped.
pub struct Identity {
    pub segments: Vec<Segment>,
    pub build_id: Option<Vec<u8>>,
    /// Where the section table is, which nearly any change to the file moves.
    pub section_table: Option<u64>,
}

impl Identity {
    pub fn parse(page: &[u8]) -> Option<Self> {
        let header = Header::parse(page).ok()?;
        let raw = header.program_headers(header.endian().ok()?, page).ok()?;
        let segments: Vec<_> = raw.iter().map(segment).collect();
        let build_id = segments.iter().filter(|it| it.kind == elf::PT_NOTE).find_map(|it| {
            let bytes = page.get(it.offset as usize..)?.get(..it.file_size as usize)?;
            let id = notes(bytes).find(|note| {
                note.name() == elf::ELF_NOTE_GNU
                    && note.n_type(LittleEndian) == elf::NT_GNU_BUILD_ID
            });
            Some(id?.desc().to_vec())
        });
        Some(Self { segments, build_id, section_table: section_table(page) })
    }
}

pub fn section_table(file: &[u8]) -> Option<u64> {
    field(file, 40, 8)
}

pub fn segment(raw: &RawSegment) -> Segment {
    Segment {
        kind: raw.p_type(LittleEndian),
        flags: raw.p_flags(LittleEndian),
        offset: raw.p_offset(LittleEndian),
        address: raw.p_vaddr(LittleEndian),
        file_size: raw.p_filesz(LittleEndian),
        memory_size: raw.p_memsz(LittleEndian),
    }
}

pub fn loaded(segments: &[Segment]) -> impl Iterator<Item = &Segment> {
    segments.iter().filter(|segment| segment.kind == elf::PT_LOAD)
}

pub fn has_flag(segment: &Segment, flag: elf::ProgramFlags) -> bool {
    segment.flags.0 & flag.0 != 0
}

/// The notes before the first damaged one.
pub fn notes(bytes: &[u8]) -> impl Iterator<Item = Note<'_, Header>> {
    NoteIterator::new(LittleEndian, 4, bytes).into_iter().flatten().map_while(Result::ok)
}

/// A little-endian field of up to eight bytes.
pub fn field(bytes: &[u8], offset: usize, size: usize) -> Option<u64> {
    let bytes = bytes.get(offset..)?.get(..size)?;
    Some(bytes.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte)))
}
