//! The header that opens a compressed section, in the standard and the old GNU form.

use std::io;

use dwindle_codec::{Format, LazyBytes, Stream};
use object::read::elf::CompressionHeader;
use object::{Endianness, U32, U64, elf};

use crate::source::Source;
use crate::{ElfFile, Error, Result, Section};

/// `.zdebug` sections start with this, then a big-endian 64-bit size.
const GNU_MAGIC: &[u8] = b"ZLIB";

#[derive(Clone, Copy, Debug)]
pub(crate) struct Compressed {
    pub format: Format,
    /// The size once decompressed.
    pub size: u64,
    /// The alignment once decompressed.
    pub alignment: u64,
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
            let head = read_head(file, section)?;
            let size = head.strip_prefix(GNU_MAGIC).and_then(<[_]>::first_chunk);
            Ok(size.map(|size| Self {
                format: Format::Zlib,
                size: u64::from_be_bytes(*size),
                alignment: section.alignment,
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
        let head = read_head(file, section)?;
        let (header, _) = object::from_bytes::<Header>(&head)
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
            alignment: header.ch_addralign(file.endian).into(),
            header_size: size_of::<Header>(),
        })
    }

    pub fn decompress(&self, file: &ElfFile, section: &Section) -> Result<Vec<u8>> {
        let stream = &file.raw_bytes(section)[self.header_size..];
        let result = dwindle_codec::decompress(stream, self.format, self.size);
        file.source.release(section.file_range());
        result.map_err(|error| blame(section, error))
    }

    pub fn lazy_bytes(&self, file: &ElfFile, section: &Section) -> Result<LazyBytes<'static>> {
        let source = self.source(file, section);
        let len = source.len();
        let read_at = move |offset, buffer: &mut [u8]| source.read_at(offset, buffer);
        LazyBytes::open(len, read_at, self.format, self.size).map_err(|error| blame(section, error))
    }

    /// The bytes after the header.
    fn source(&self, file: &ElfFile, section: &Section) -> Source {
        let range = section.file_range();
        file.source.part(range.start + self.header_size as u64..range.end)
    }

    pub fn stream(&self, file: &ElfFile, section: &Section) -> Stream<'static> {
        let source = self.source(file, section);
        let len = source.len();
        let read_at = Box::new(move |offset, buffer: &mut [u8]| source.read_at(offset, buffer));
        Stream { len, read_at, format: self.format, size: self.size }
    }
}

pub(crate) fn blame(section: &Section, error: dwindle_codec::Error) -> Error {
    match error {
        dwindle_codec::Error::Io(error) => Error::Io(error),
        dwindle_codec::Error::OutOfMemory { .. } => {
            io::Error::new(io::ErrorKind::OutOfMemory, error).into()
        }
        _ => Error::Corrupt(format!("{}: {error}", section.name)),
    }
}

/// As much of a section as any header takes. Through the mapping, this could bring in megabytes.
fn read_head(file: &ElfFile, section: &Section) -> io::Result<Vec<u8>> {
    let most = size_of::<elf::CompressionHeader64<Endianness>>() as u64;
    let mut head = vec![0; section.size.min(most) as usize];
    file.source.read_at(section.file_range().start, &mut head)?;
    Ok(head)
}

/// The standard compression header for a section of this plain size and alignment.
pub(crate) fn encode_header(file: &ElfFile, format: Format, size: u64, alignment: u64) -> Vec<u8> {
    let endian = file.endian;
    let kind = match format {
        Format::Zlib => elf::ELFCOMPRESS_ZLIB,
        Format::Zstd => elf::ELFCOMPRESS_ZSTD,
    };
    if file.is_64() {
        let header = elf::CompressionHeader64 {
            ch_type: U32::new(endian, kind),
            ch_reserved: U32::new(endian, 0),
            ch_size: U64::new(endian, size),
            ch_addralign: U64::new(endian, alignment),
        };
        object::bytes_of(&header).to_vec()
    } else {
        let header = elf::CompressionHeader32 {
            ch_type: U32::new(endian, kind),
            ch_size: U32::new(endian, size as u32),
            ch_addralign: U32::new(endian, alignment as u32),
        };
        object::bytes_of(&header).to_vec()
    }
}
