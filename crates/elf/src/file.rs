//! An open ELF file: its headers parsed and checked, its sections lent on demand.

use std::borrow::Cow;
use std::path::Path;

use dwindle_codec::{Format, LazyBytes};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::{Endian, Endianness, elf};

use crate::compressed::Compressed;
use crate::source::Source;
use crate::{Error, Result, Section};

/// Sections share names and suffixes, so names can outweigh the file, but not by this much.
const MAX_NAME_BYTES_PER_FILE_BYTE: usize = 16;
/// Sections do not overlap, but one may have a damaged size. Past this, reading each of them once
/// would take time and memory out of all proportion.
const MAX_SECTION_BYTES_PER_FILE_BYTE: u64 = 2;

/// A program header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment {
    pub kind: elf::ProgramType,
    pub flags: elf::ProgramFlags,
    pub offset: u64,
    pub address: u64,
    pub file_size: u64,
    pub memory_size: u64,
}

/// An ELF file of either class and byte order.
#[derive(Debug)]
pub struct ElfFile {
    pub(crate) source: Source,
    pub(crate) endian: Endianness,
    is_64: bool,
    file_type: elf::FileType,
    machine: elf::Machine,
    sections: Vec<Section>,
    segments: Vec<Segment>,
    /// The index of the section that holds the section names.
    pub(crate) names_index: usize,
    /// Where the ELF header and the program headers end.
    pub(crate) headers_end: u64,
    pub(crate) section_table_end: u64,
}

impl ElfFile {
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::parse(Source::open(path.as_ref())?)
    }

    /// An image that is in no file, such as the vDSO.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::parse(Source::in_memory(bytes)?)
    }

    pub(crate) fn parse(source: Source) -> Result<Self> {
        match source.bytes().strip_prefix(&elf::ELFMAG) {
            None => Err(Error::NotElf),
            Some([1, ..]) => Self::parse_class::<elf::FileHeader32<Endianness>>(&source),
            Some(_) => Self::parse_class::<elf::FileHeader64<Endianness>>(&source),
        }
    }

    fn parse_class<Header: FileHeader<Endian = Endianness>>(source: &Source) -> Result<Self> {
        let data = source.bytes();
        let header = Header::parse(data)?;
        let endian = header.endian()?;
        let (sections, names_index) = parse_sections(header, endian, data)?;
        let program_headers = header.program_headers(endian, data)?;
        let table_end = |start: u64, size: usize| if size == 0 { 0 } else { start + size as u64 };
        let headers_end = table_end(header.e_phoff(endian).into(), size_of_val(program_headers));
        let section_table_size = sections.len() * size_of::<Header::SectionHeader>();
        let segments = program_headers.iter().map(|segment| Segment {
            kind: segment.p_type(endian),
            flags: segment.p_flags(endian),
            offset: segment.p_offset(endian).into(),
            address: segment.p_vaddr(endian).into(),
            file_size: segment.p_filesz(endian).into(),
            memory_size: segment.p_memsz(endian).into(),
        });
        Ok(Self {
            source: source.clone(),
            endian,
            is_64: header.is_class_64(),
            file_type: header.e_type(endian),
            machine: header.e_machine(endian),
            sections,
            segments: segments.collect(),
            names_index,
            headers_end: headers_end.max(size_of::<Header>() as u64),
            section_table_end: table_end(header.e_shoff(endian).into(), section_table_size),
        })
    }

    pub fn is_64(&self) -> bool {
        self.is_64
    }

    pub fn is_little_endian(&self) -> bool {
        self.endian.is_little_endian()
    }

    pub fn file_type(&self) -> elf::FileType {
        self.file_type
    }

    pub fn machine(&self) -> elf::Machine {
        self.machine
    }

    /// All section headers by index, the null section included.
    pub fn sections(&self) -> &[Section] {
        &self.sections
    }

    /// The first section with this name. `.debug_x` also finds `.zdebug_x`.
    pub fn section(&self, name: &str) -> Option<&Section> {
        self.sections.iter().find(|section| section.plain_name() == name)
    }

    pub fn debug_sections(&self) -> impl Iterator<Item = &Section> {
        self.sections.iter().filter(|section| section.is_debug())
    }

    pub fn segments(&self) -> &[Segment] {
        &self.segments
    }

    /// The whole file.
    pub fn bytes(&self) -> &[u8] {
        self.source.bytes()
    }

    /// A section of this file as it is stored: empty for `SHT_NOBITS`.
    pub fn raw_bytes(&self, section: &Section) -> &[u8] {
        let range = section.file_range();
        &self.bytes()[range.start as usize..range.end as usize]
    }

    /// The size of the debug sections once decompressed, as their headers state it.
    pub fn plain_debug_size(&self) -> Result<u64> {
        self.debug_sections().try_fold(0u64, |total, section| {
            let compressed = Compressed::parse(self, section)?;
            Ok(total.saturating_add(compressed.map_or(section.size, |compressed| compressed.size)))
        })
    }

    /// How a section of this file is compressed, if it is.
    pub fn compression(&self, section: &Section) -> Result<Option<Format>> {
        Ok(Compressed::parse(self, section)?.map(|compressed| compressed.format))
    }

    /// The room that the debug sections take in the file.
    pub fn debug_size(&self) -> u64 {
        self.debug_sections().map(|section| section.size).sum()
    }

    /// A section of this file, decompressed if need be.
    pub fn section_bytes(&self, section: &Section) -> Result<Cow<'_, [u8]>> {
        match Compressed::parse(self, section)? {
            Some(compressed) => Ok(compressed.decompress(self, section)?.into()),
            None => Ok(self.raw_bytes(section).into()),
        }
    }

    /// A compressed section of this file, to be decompressed piece by piece. `None` for a plain one.
    pub fn lazy_bytes(&self, section: &Section) -> Result<Option<LazyBytes<'static>>> {
        Compressed::parse(self, section)?.map(|it| it.lazy_bytes(self, section)).transpose()
    }

    /// Takes the pages that have been read out of this process's memory. They stay readable.
    pub fn release_pages(&self) {
        self.source.release(0..self.source.len());
    }

    /// Decodes a field of up to eight bytes in this file's byte order.
    pub(crate) fn read_number(&self, field: &[u8]) -> u64 {
        let append = |number: u64, byte: &u8| number << 8 | u64::from(*byte);
        match self.endian {
            Endianness::Little => field.iter().rfold(0, append),
            Endianness::Big => field.iter().fold(0, append),
        }
    }

    /// Encodes a field of up to eight bytes in this file's byte order.
    pub(crate) fn write_number(&self, field: &mut [u8], number: u64) {
        field.copy_from_slice(&number.to_le_bytes()[..field.len()]);
        if self.endian.is_big_endian() {
            field.reverse();
        }
    }

    pub(crate) fn word_size(&self) -> u64 {
        if self.is_64 { 8 } else { 4 }
    }
}

fn parse_sections<Header: FileHeader<Endian = Endianness>>(
    header: &Header,
    endian: Endianness,
    data: &[u8],
) -> Result<(Vec<Section>, usize)> {
    if header.e_shoff(endian).into() > data.len() as u64 {
        return Err(Error::Corrupt("the file ends before its section table".into()));
    }
    let table = header.section_headers(endian, data)?;
    let (names, names_index) = if table.is_empty() || header.e_shstrndx(endian) == elf::SHN_UNDEF {
        (None, 0)
    } else {
        (Some(header.section_strings(endian, data, table)?), header.shstrndx(endian, data)?)
    };
    let mut name_budget = data.len().saturating_mul(MAX_NAME_BYTES_PER_FILE_BYTE);
    let parse = |raw: &Header::SectionHeader| {
        let name = names.map_or(Ok(&[][..]), |names| raw.name(endian, names))?;
        name_budget = name_budget.checked_sub(name.len()).ok_or_else(|| {
            Error::Corrupt("the section names are far longer than the file".into())
        })?;
        let section = Section {
            name: String::from_utf8_lossy(name).into_owned(),
            kind: raw.sh_type(endian),
            flags: raw.sh_flags(endian),
            address: raw.sh_addr(endian).into(),
            offset: raw.sh_offset(endian).into(),
            size: raw.sh_size(endian).into(),
            link: raw.sh_link(endian),
            info: raw.sh_info(endian),
            alignment: raw.sh_addralign(endian).into(),
            entry_size: raw.sh_entsize(endian).into(),
            name_offset: raw.sh_name(endian),
        };
        if section.file_range().end > data.len() as u64 {
            return Err(Error::Corrupt(format!("the file ends inside {}", section.name)));
        }
        Ok(section)
    };
    let sections: Vec<_> = table.iter().map(parse).collect::<Result<_>>()?;
    let stored = sections.iter().filter(|section| section.has_bytes()).map(|section| section.size);
    if stored.fold(0, u64::saturating_add) > MAX_SECTION_BYTES_PER_FILE_BYTE * data.len() as u64 {
        return Err(Error::Corrupt("its sections overlap".into()));
    }
    Ok((sections, names_index as usize))
}
