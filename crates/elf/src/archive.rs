//! Static libraries: `.a` and `.rlib`.
//!
//! A rewrite keeps the order, names and dates of the members. Only sizes change, and with them the
//! offsets in the symbol index.

use std::io::{Cursor, Write};
use std::ops::Range;

use object::read::archive::{ArchiveFile, ArchiveKind};
use rayon::prelude::*;

use crate::rewrite::Output;
use crate::source::Source;
use crate::{Edit, ElfFile, Encoding, Error, Result, Written};

const MAGIC_SIZE: u64 = 8;
const HEADER_SIZE: u64 = 60;
/// Where a member's header gives its size, in decimal.
pub(crate) const SIZE_FIELD: Range<usize> = 48..58;
/// Members are rewritten in parallel, in memory, this many plain bytes at a time. A larger one is
/// streamed on its own.
const BATCH_SIZE: u64 = 4 << 20;

#[derive(Debug)]
struct Member {
    name: String,
    bytes: Range<u64>,
    /// The room that its debug sections take: none when it is not ELF.
    debug_size: u64,
    /// Its size with the debug sections decompressed, or a little more.
    plain_size: u64,
}

/// An `ar` archive in the System V format that GNU, LLVM and Rust tools write on Linux.
#[derive(Debug)]
pub struct Archive {
    source: Source,
    members: Vec<Member>,
    /// The size of an offset in the symbol index, if there is one.
    index_width: Option<usize>,
}

impl Archive {
    pub(crate) fn parse(source: Source) -> Result<Self> {
        let parsed = ArchiveFile::parse(source.bytes())?;
        if parsed.is_thin() {
            return Err(Error::Unsupported(match parsed.members().all(|it| it.is_ok()) {
                true => "a thin archive, which only lists its objects".into(),
                false => "a thin archive over other archives: make it again if they change".into(),
            }));
        }
        let index_width = match (parsed.kind(), &source.bytes()[MAGIC_SIZE as usize..]) {
            (ArchiveKind::Gnu, [b'/', b' ', ..]) => Some(4),
            (ArchiveKind::Gnu64, _) => Some(8),
            (ArchiveKind::Gnu | ArchiveKind::Unknown, _) => None,
            _ => return Err(Error::Unsupported("not a System V archive".into())),
        };
        let mut members = Vec::new();
        let mut released = 0;
        for member in parsed.members() {
            let member = member?;
            let (start, size) = member.file_range();
            let name =
                String::from_utf8_lossy(&member.name()[..member.name().len().min(256)]).into();
            if start + size > source.len() {
                return Err(Error::Corrupt(format!("the archive ends inside {name}")));
            } else if member.header().is_some_and(|header| header.name.starts_with(b"#1/")) {
                return Err(Error::Unsupported("not a System V archive".into()));
            }
            members.push(Member::measure(&source, name, start..start + size)?);
            if start + size - released > BATCH_SIZE {
                source.release(released..start + size);
                released = start + size;
            }
        }
        Ok(Self { source, members, index_width })
    }

    /// The room that the members' debug sections take.
    pub fn debug_size(&self) -> u64 {
        self.members.iter().map(|member| member.debug_size).sum()
    }

    /// The name and the bytes of each member.
    pub fn members(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.members.iter().map(|Member { name, bytes, .. }| {
            (name.as_str(), &self.source.bytes()[bytes.start as usize..bytes.end as usize])
        })
    }

    /// The member at this place in [`members`](Self::members), as an ELF file.
    pub fn open_member(&self, index: usize) -> Result<ElfFile> {
        ElfFile::parse(self.source.part(self.members[index].bytes.clone()))
    }

    /// Whether storing the debug sections in this encoding may change any member.
    pub fn would_change(&self, encoding: Encoding) -> Result<bool> {
        for member in &self.members {
            let edit = Edit { encoding, ..Edit::default() };
            if member.with_elf(&self.source, |elf| Ok(elf.plan(edit)?.is_some()))? == Some(true) {
                return Ok(true);
            }
            self.source.release(member.bytes.clone());
        }
        Ok(false)
    }

    pub(crate) fn write(&self, encoding: Encoding, output: &mut Output) -> Result<Written> {
        let first_header = self.members.first().map_or(self.source.len(), Member::header_offset);
        output.copy(&self.source, 0..first_header)?;
        let mut total = Written::default();
        let mut new_offsets = Vec::new();
        let mut rest = &self.members[..];
        while !rest.is_empty() {
            let mut room = BATCH_SIZE;
            let fits = |member: &&Member| {
                room.checked_sub(member.plain_size).map(|left| room = left).is_some()
            };
            let batch;
            (batch, rest) = rest.split_at(rest.iter().take_while(fits).count().max(1));
            let mut record = |offset, written: Written| {
                new_offsets.push(offset);
                total.changed |= written.changed;
                total.debug_size += written.debug_size;
            };
            if let [member] = batch {
                record(output.position(), member.write(&self.source, encoding, output)?);
            } else {
                let rewritten: Vec<_> = batch
                    .par_iter()
                    .map(|member| member.to_bytes(&self.source, encoding))
                    .collect();
                for result in rewritten {
                    let (bytes, written) = result?;
                    record(output.position(), written);
                    output.write_all(&bytes)?;
                }
            }
            self.source.release(0..self.source.len());
        }
        self.update_index(&new_offsets, output)?;
        Ok(Written { file_size: output.position(), ..total })
    }

    /// The index is the first member: a count, then for each symbol the offset of its member's
    /// header, all big-endian.
    fn update_index(&self, new_offsets: &[u64], output: &mut Output) -> Result<()> {
        let Some(width) = self.index_width else { return Ok(()) };
        let corrupt = || Error::Corrupt("the symbol index does not match the members".into());
        let start = MAGIC_SIZE + HEADER_SIZE;
        let end = self.members.first().map_or(start, Member::header_offset);
        let index = self.source.bytes().get(start as usize..end as usize).ok_or_else(corrupt)?;
        let mut numbers = index
            .chunks_exact(width)
            .map(|field| field.iter().fold(0, |number, &byte| number << 8 | u64::from(byte)));
        let mut offsets = Vec::new();
        for _ in 0..numbers.next().unwrap_or(0) {
            let old = numbers.next().ok_or_else(corrupt)?;
            let member = self.members.binary_search_by_key(&old, Member::header_offset);
            let new = new_offsets[member.map_err(|_| corrupt())?];
            if width == 4 && new > u32::MAX.into() {
                return Err(Error::too_large_for_32_bits());
            }
            offsets.extend(&new.to_be_bytes()[8 - width..]);
        }
        Ok(output.patch(start + width as u64, &offsets)?)
    }
}

impl Member {
    fn measure(source: &Source, name: String, bytes: Range<u64>) -> Result<Self> {
        let size = bytes.end - bytes.start;
        let member = Self { name, bytes, debug_size: 0, plain_size: size };
        let sizes =
            member.with_elf(source, |elf| Ok((elf.debug_size(), elf.plain_debug_size()?)))?;
        let (debug_size, plain_debug_size) = sizes.unwrap_or_default();
        Ok(Self { debug_size, plain_size: size.saturating_add(plain_debug_size), ..member })
    }

    fn header_offset(&self) -> u64 {
        self.bytes.start - HEADER_SIZE
    }

    /// Calls `action` if this member is an ELF file, and names the member in any error.
    fn with_elf<T>(
        &self,
        source: &Source,
        action: impl FnOnce(&ElfFile) -> Result<T>,
    ) -> Result<Option<T>> {
        match ElfFile::parse(source.part(self.bytes.clone())).and_then(|elf| action(&elf)) {
            Ok(value) => Ok(Some(value)),
            Err(Error::NotElf) => Ok(None),
            Err(Error::Corrupt(cause)) => Err(Error::Corrupt(format!("{}: {cause}", self.name))),
            Err(error) => Err(error),
        }
    }

    fn to_bytes(&self, source: &Source, encoding: Encoding) -> Result<(Vec<u8>, Written)> {
        let mut sink = Cursor::new(Vec::new());
        let written = self.write(source, encoding, &mut Output::new(&mut sink))?;
        let size = sink.position() as usize;
        let mut bytes = sink.into_inner();
        bytes.truncate(size);
        Ok((bytes, written))
    }

    /// Writes the header, the contents and the padding.
    fn write(&self, source: &Source, encoding: Encoding, output: &mut Output) -> Result<Written> {
        let header_offset = output.position();
        output.copy(source, self.header_offset()..self.bytes.start)?;
        let rewritten = self.with_elf(source, |elf| {
            let is_fit = elf.signature_start().is_none() && self.debug_size > 0;
            let plan = if is_fit { elf.plan(Edit { encoding, ..Edit::default() })? } else { None };
            plan.map(|plan| output.nest(|output| plan.write(output))).transpose()
        })?;
        let written = match rewritten.flatten() {
            Some(written) => {
                let size = format!("{:<10}", written.file_size);
                if size.len() > SIZE_FIELD.len() {
                    return Err(Error::Unsupported(format!(
                        "{} outgrows the archive format",
                        self.name
                    )));
                }
                output.patch(header_offset + SIZE_FIELD.start as u64, size.as_bytes())?;
                written
            }
            None => {
                output.copy(source, self.bytes.clone())?;
                Written { debug_size: self.debug_size, ..Written::default() }
            }
        };
        if output.position() % 2 == 1 {
            output.write_all(b"\n")?;
        }
        Ok(written)
    }
}
