//! The header that opens a compressed section, in the standard and the old GNU form.

use dwindle_codec::Format;
use object::read::elf::CompressionHeader;
use object::{Endianness, elf};

use crate::{ElfFile, Error, Result, Section};

/// `.zdebug` sections start with this, then a big-endian 64-bit size.
const GNU_MAGIC: &[u8] = b"ZLIB";

#[derive(Clone, Copy, Debug)]
pub(crate) struct Compressed {
    pub format: Format,
    /// The size once decompressed.
    pub size: u64,
    pub header_size: usize,
}

impl Compressed {
    /// `None` when the section is not compressed.
    pub fn parse(file: &ElfFile, section: &Section) -> Result<Option<Self>> {
        if !section.has_bytes() {
            Ok(None)
        } else if section.has(elf::SHF_COMPRESSED) && file.is_64() {
            Self::parse_standard::<elf::CompressionHeader64<Endianness>>(file, section).map(Some)
        } else if section.has(elf::SHF_COMPRESSED) {
            Self::parse_standard::<elf::CompressionHeader32<Endianness>>(file, section).map(Some)
        } else if section.name.starts_with(".zdebug_") {
            let size = file.raw_bytes(section).strip_prefix(GNU_MAGIC).and_then(<[_]>::first_chunk);
            Ok(size.map(|size| Self {
                format: Format::Zlib,
                size: u64::from_be_bytes(*size),
                header_size: GNU_MAGIC.len() + size.len(),
            }))
        } else {
            Ok(None)
        }
    }

    fn parse_standard<Header: CompressionHeader<Endian = Endianness>>(
        file: &ElfFile,
        section: &Section,
    ) -> Result<Self> {
        let name = &section.name;
        let (header, _) = object::from_bytes::<Header>(file.raw_bytes(section))
            .map_err(|()| Error::Corrupt(format!("{name} ends inside its compression header")))?;
        let format = match header.ch_type(file.endian) {
            elf::ELFCOMPRESS_ZLIB => Format::Zlib,
            elf::ELFCOMPRESS_ZSTD => Format::Zstd,
            other => {
                return Err(Error::Corrupt(format!("{name} has compression type {}", other.0)));
            }
        };
        Ok(Self {
            format,
            size: header.ch_size(file.endian).into(),
            header_size: size_of::<Header>(),
        })
    }

    pub fn decompress(&self, file: &ElfFile, section: &Section) -> Result<Vec<u8>> {
        let stream = &file.raw_bytes(section)[self.header_size..];
        dwindle_codec::decompress(stream, self.format, self.size)
            .map_err(|error| Error::Corrupt(format!("{}: {error}", section.name)))
    }
}
