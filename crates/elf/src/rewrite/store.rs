//! Writes the bytes of one section: copied, plain or compressed.

use std::io::{self, Write};

use dwindle_codec::{Format, Level, Sequence};
use object::elf;

use super::plan::{Content, Entry};
use super::{Encoding, Output};
use crate::compressed::{self, Compressed};
use crate::{ElfFile, Error, Result, Section};

/// No reader needs a section's place in the file to be more aligned than this.
pub(super) const MAX_ALIGNMENT: u64 = 4096;

/// The uncompressed contents of a section.
#[derive(Clone, Copy)]
enum Plain<'a> {
    InMemory(&'a [u8]),
    InOldFile(&'a Section),
}

pub(super) struct Store<'a, 'sink, 'streams, 'memory> {
    pub file: &'a ElfFile,
    pub encoding: Encoding,
    pub output: &'a mut Output<'sink>,
    /// The compressed sections that are to be stored plain, and are still to come.
    pub streams: &'a mut Sequence<'streams, 'memory>,
    /// Whether a section has come out in another encoding than it had.
    pub changed: bool,
}

impl Store<'_, '_, '_, '_> {
    /// Returns the section's new header.
    pub fn section(&mut self, Entry { header, content }: Entry) -> Result<Section> {
        match content {
            Content::New(bytes) => self.encode(&header, header.alignment, Plain::InMemory(&bytes)),
            Content::Recoded(Some(compressed)) => self.recode(&header, compressed),
            Content::Recoded(None) => {
                let new = self.encode(&header, header.alignment, Plain::InOldFile(&header))?;
                self.changed |= new.has(elf::SHF_COMPRESSED);
                Ok(new)
            }
            Content::Kept | Content::Removed => self.copy(&header),
        }
    }

    fn copy(&mut self, old: &Section) -> Result<Section> {
        if old.file_range().is_empty() {
            return Ok(Section { offset: self.output.position(), ..old.clone() });
        }
        let file = self.file;
        let stored = place(self.output, old, old.alignment, |output| {
            Ok(output.copy(&file.source, old.file_range())?)
        })?;
        Ok(Section { flags: old.flags, ..stored })
    }

    fn recode(&mut self, old: &Section, compressed: Compressed) -> Result<Section> {
        let file = self.file;
        let Some((format, _)) = self.encoding.of(old) else {
            self.changed = true;
            return place(self.output, old, compressed.alignment, |output| {
                self.streams.write_next(output).map_err(|error| compressed::blame(old, error))
            });
        };
        let bytes = compressed.decompress(file, old)?;
        let start = self.output.mark();
        let new = self.encode(old, compressed.alignment, Plain::InMemory(&bytes))?;
        if new.size >= old.size && compressed.format == format && old.has(elf::SHF_COMPRESSED) {
            self.output.rewind(start)?;
            return self.copy(old);
        }
        self.changed = true;
        Ok(new)
    }

    fn encode(&mut self, old: &Section, alignment: u64, plain: Plain) -> Result<Section> {
        let file = self.file;
        if let Some((format, level)) = self.encoding.of(old) {
            let header = compressed::encode_header(file, format, plain.len(), alignment);
            let start = self.output.mark();
            let stored = place(self.output, old, file.word_size(), |output| {
                output.write_all(&header)?;
                Ok(plain.compress(file, format, level, output)?)
            })?;
            if !file.is_64() && plain.len() > u32::MAX.into() {
                return Err(Error::too_large_for_32_bits());
            } else if stored.size < plain.len() {
                let flags = elf::SectionFlags(stored.flags.0 | elf::SHF_COMPRESSED.0);
                return Ok(Section { flags, ..stored });
            }
            self.output.rewind(start)?;
        }
        place(self.output, old, alignment, |output| match plain {
            Plain::InMemory(bytes) => Ok(output.write_all(bytes)?),
            Plain::InOldFile(section) => Ok(output.copy(&file.source, section.file_range())?),
        })
    }
}

/// Aligns the output, lets `write` fill the section, and describes it as a plain one.
fn place(
    output: &mut Output,
    old: &Section,
    alignment: u64,
    write: impl FnOnce(&mut Output) -> Result<()>,
) -> Result<Section> {
    output.align(alignment.min(MAX_ALIGNMENT))?;
    let offset = output.position();
    write(output)?;
    let flags = elf::SectionFlags(old.flags.0 & !elf::SHF_COMPRESSED.0);
    Ok(Section { offset, size: output.position() - offset, alignment, flags, ..old.clone() })
}

impl Plain<'_> {
    fn len(self) -> u64 {
        match self {
            Self::InMemory(bytes) => bytes.len() as u64,
            Self::InOldFile(section) => section.size,
        }
    }

    fn compress(
        self,
        file: &ElfFile,
        format: Format,
        level: Level,
        output: &mut Output,
    ) -> io::Result<()> {
        match self {
            Self::InMemory(bytes) => dwindle_codec::compress(bytes, format, level, output)?,
            Self::InOldFile(section) => {
                let read_at = |offset, buffer: &mut [u8]| {
                    file.source.read_at(section.offset + offset, buffer)
                };
                dwindle_codec::compress_from(section.size, read_at, format, level, output)?
            }
        };
        Ok(())
    }
}
