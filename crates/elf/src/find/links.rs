//! What a file says about where its debug info is.

use std::ffi::{CStr, OsStr};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::read::elf::NoteIterator;
use object::{Endianness, elf};

use crate::source::Source;
use crate::{ElfFile, Error, Result};

/// MiniDebugInfo is a symbol table. The largest real ones are a few dozen megabytes.
const MAX_MINI_DEBUG_INFO: u64 = 1 << 30;

/// Linkers write a few. Each could span the whole file.
const MAX_NOTE_SEGMENTS: usize = 64;

/// `.gnu_debuglink`.
pub(super) struct DebugLink<'a> {
    pub name: &'a Path,
    pub crc: u32,
}

/// `.gnu_debugaltlink` or `.debug_sup`: a common file, and the ID that it must have.
pub struct SupplementLink {
    pub path: PathBuf,
    pub id: Vec<u8>,
}

impl ElfFile {
    pub fn build_id(&self) -> Option<&[u8]> {
        let sections = self.sections().iter().filter(|section| section.kind == elf::SHT_NOTE);
        let sections = sections.map(|section| (self.raw_bytes(section), section.alignment));
        let segments = self.segments().iter().filter(|segment| segment.kind == elf::PT_NOTE);
        let segments = segments.take(MAX_NOTE_SEGMENTS).filter_map(|segment| {
            Some((
                self.bytes().get(segment.offset as usize..)?.get(..segment.file_size as usize)?,
                4,
            ))
        });
        sections.chain(segments).find_map(|(bytes, alignment)| {
            // Notes look the same in both classes.
            let notes =
                NoteIterator::<elf::FileHeader64<Endianness>>::new(self.endian, alignment, bytes);
            let note = notes.ok()?.map_while(|note| note.ok()).find(|note| {
                note.name() == elf::ELF_NOTE_GNU && note.n_type(self.endian) == elf::NT_GNU_BUILD_ID
            })?;
            Some(note.desc()).filter(|id| !id.is_empty())
        })
    }

    /// Whether this file holds DWARF entries of its own.
    pub fn has_debug_info(&self) -> bool {
        self.section(".debug_info").is_some_and(|info| info.has_bytes() && info.size > 0)
    }

    /// The symbols that some distributions pack into `.gnu_debugdata`, as a file of their own.
    pub fn mini_debug_info(&self) -> Result<Option<ElfFile>> {
        let Some(section) = self.section(".gnu_debugdata") else { return Ok(None) };
        let unpack = || {
            let packed = lzma_rust2::XzReader::new(self.raw_bytes(section), false);
            ElfFile::parse(Source::in_memory(packed.take(MAX_MINI_DEBUG_INFO))?)
        };
        unpack().map(Some).map_err(|error| Error::Corrupt(format!(".gnu_debugdata: {error}")))
    }

    pub(super) fn debug_link(&self) -> Option<DebugLink<'_>> {
        let bytes = self.raw_bytes(self.section(".gnu_debuglink")?);
        let (name, rest) = split_path(bytes)?;
        let crc = bytes.get((bytes.len() - rest.len()).next_multiple_of(4)..)?.get(..4)?;
        Some(DebugLink { name, crc: self.read_number(crc) as u32 })
    }

    pub fn supplement_link(&self) -> Option<SupplementLink> {
        if let Some(section) = self.section(".gnu_debugaltlink") {
            let bytes = self.section_bytes(section).ok()?;
            let (path, id) = split_path(&bytes)?;
            return Some(SupplementLink { path: path.into(), id: id.into() });
        }
        let bytes = self.section_bytes(self.section(".debug_sup")?).ok()?;
        // A version and a flag come first. The checksum's length is a LEB128 number.
        let (path, rest) = split_path(bytes.get(3..)?)?;
        let id = &rest[rest.iter().position(|byte| byte & 0x80 == 0)? + 1..];
        Some(SupplementLink { path: path.into(), id: id.into() })
    }
}

fn split_path(bytes: &[u8]) -> Option<(&Path, &[u8])> {
    let path = CStr::from_bytes_until_nul(bytes).ok()?.to_bytes();
    Some((Path::new(OsStr::from_bytes(path)), &bytes[path.len() + 1..]))
}
