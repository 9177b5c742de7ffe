//! One debug section, opened at its first use and decompressed only where it is read.

use std::io;
use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use dwindle_elf::{Cache, ElfFile, LazyBytes, Section};
pub use gimli::SectionId;

use super::cursor::Cursor;
use super::overlap::Allowance;
use super::{Damage, Error, Result};

/// A smaller section inflates about as quickly as its checkpoints load.
const MIN_CACHED_SIZE: u64 = 256 << 10;

/// Several shards inflate twice as quickly as one. That is worth their memory if a range is this long.
const LONG_RANGE: u64 = 2 << 20;
const LONG_RANGE_STEP: usize = 600 << 10;

pub struct LazySection {
    name: &'static str,
    elf: Arc<ElfFile>,
    index: Option<usize>,
    cache: Option<Cache>,
    store: OnceLock<Result<Store>>,
    expects_many: AtomicBool,
    checkpoints_saved: AtomicUsize,
    pub(super) allowance: Allowance,
}

enum Store {
    Mapped(Range<usize>),
    /// Relocated, or joined from several sections.
    Copied(Vec<u8>),
    Compressed(LazyBytes<'static>),
}

/// The stored sections of one name, with their indexes.
fn named<'e>(elf: &'e ElfFile, name: &str) -> impl Iterator<Item = (usize, &'e Section)> {
    elf.sections()
        .iter()
        .enumerate()
        .filter(move |(_, it)| it.has_bytes() && it.plain_name() == name)
}

impl LazySection {
    pub(super) fn new(elf: &Arc<ElfFile>, name: &'static str, cache: Option<&Cache>) -> Self {
        // In an object, each type unit has a section of this name too, in a group of its own.
        let index = named(elf, name).min_by_key(|(_, it)| it.is_in_group()).map(|(index, _)| index);
        let is_large = index.is_some_and(|index| elf.sections()[index].size >= MIN_CACHED_SIZE);
        let cache = cache.filter(|_| is_large).cloned();
        let (store, expects_many, checkpoints_saved, allowance) = Default::default();
        Self {
            name,
            elf: elf.clone(),
            index,
            cache,
            store,
            expects_many,
            checkpoints_saved,
            allowance,
        }
    }

    fn header(&self) -> Option<&Section> {
        self.index.map(|index| &self.elf.sections()[index])
    }

    #[inline]
    fn store(&self) -> Result<&Store> {
        self.store.get_or_init(|| self.open()).as_ref().map_err(Error::clone)
    }

    fn open(&self) -> Result<Store> {
        let Some((index, header)) = self.index.zip(self.header()) else {
            return Ok(Store::Mapped(0..0));
        };
        if let Some(bytes) = self.elf.relocated_bytes(index)? {
            return Ok(Store::Copied(bytes));
        }
        // GCC leaves those sections apart in a `.dwo` file, which no linker sees.
        if self.name.ends_with(".dwo") && named(&self.elf, self.name).count() > 1 {
            let parts = named(&self.elf, self.name).map(|(_, part)| self.elf.section_bytes(part));
            return Ok(Store::Copied(parts.collect::<Result<Vec<_>, _>>()?.concat()));
        }
        let Some(bytes) = self.elf.lazy_bytes(header)? else {
            let start = if header.size == 0 { 0 } else { header.offset as usize };
            return Ok(Store::Mapped(start..start + header.size as usize));
        };
        let saved = self.cache_entry("checkpoints").and_then(|(cache, name)| cache.read(&name));
        Ok(Store::Compressed(match saved {
            Some(saved) => bytes.with_checkpoints(saved),
            None => bytes,
        }))
    }

    /// Where to keep something about this section, if that is worth it.
    pub(super) fn cache_entry(&self, kind: &str) -> Option<(&Cache, String)> {
        let (cache, header) = (self.cache.as_ref()?, self.header()?);
        self.elf.compression(header).ok()??;
        Some((cache, Cache::name_for(&self.elf, header, kind).ok()?))
    }

    pub(super) fn save_checkpoints(&self) -> io::Result<()> {
        if let Some(Ok(Store::Compressed(bytes))) = self.store.get()
            && let count = bytes.new_checkpoint_count()
            && self.checkpoints_saved.swap(count, Ordering::Relaxed) != count
            && let Some((cache, name)) = self.cache_entry("checkpoints")
        {
            cache.write(&name, |file| bytes.write_checkpoints(file))?;
        }
        Ok(())
    }

    pub fn size(&self) -> Result<u64> {
        Ok(match self.store()? {
            Store::Mapped(range) => range.len(),
            Store::Copied(bytes) => bytes.len(),
            Store::Compressed(bytes) => bytes.len(),
        } as u64)
    }

    /// Most of this section is about to be read, so keep whatever gets decompressed.
    pub fn expect_many(&self) {
        self.expects_many.store(true, Ordering::Relaxed);
        if let Ok(Store::Compressed(bytes)) = self.store() {
            bytes.keep_all();
        }
    }

    /// Decompresses from the start on while `goes_on`, if most of this section is about to be read.
    pub fn read_ahead(&self, goes_on: impl Fn() -> bool) {
        if let (Ok(Store::Compressed(bytes)), true) =
            (self.store(), self.expects_many.load(Ordering::Relaxed))
        {
            let mut starts =
                (0..bytes.len()).step_by(LONG_RANGE as usize).take_while(|_| goes_on());
            // A fault comes up again for whoever needs those bytes.
            let _ = starts.try_for_each(|start| {
                bytes.get(start..bytes.len().min(start + LONG_RANGE as usize)).map(drop)
            });
        }
    }

    /// What follows `offset` is about to be read more than once, so decompress it only once.
    pub fn expect_rereading(&self, offset: u64) {
        if let Ok(Store::Compressed(bytes)) = self.store() {
            // A fault comes up again with the first read.
            let _ = bytes.keep_chunk(offset as usize);
        }
    }

    /// The bytes, if they are compressed and can be opened.
    pub(super) fn compressed(&self) -> Option<&LazyBytes<'static>> {
        if let Ok(Store::Compressed(bytes)) = self.store() { Some(bytes) } else { None }
    }

    pub fn bytes(&self, range: Range<u64>) -> Result<&[u8]> {
        if range.start > range.end || range.end > self.size()? {
            return Err(self.damaged(range.start, "it ends too soon"));
        }
        let inside = range.start as usize..range.end as usize;
        match self.store()? {
            Store::Mapped(all) => Ok(&self.elf.bytes()[all.clone()][inside]),
            Store::Copied(bytes) => Ok(&bytes[inside]),
            Store::Compressed(bytes) => bytes.get(inside).map_err(|error| self.unreadable(&error)),
        }
    }

    /// As many bytes from `offset` on as are at hand: at least one.
    #[inline]
    pub(super) fn window(&self, offset: u64) -> Result<&[u8]> {
        let start = usize::try_from(offset).unwrap_or(usize::MAX);
        let rest = match self.store()? {
            Store::Mapped(all) => self.elf.bytes()[all.clone()].get(start..),
            Store::Copied(bytes) => bytes.get(start..),
            Store::Compressed(bytes) if start >= bytes.len() => None,
            Store::Compressed(bytes) => {
                Some(bytes.get_from(start).map_err(|error| self.unreadable(&error))?)
            }
        };
        let rest = rest.filter(|rest| !rest.is_empty());
        rest.ok_or_else(|| self.damaged(offset, "the offset lies past its end"))
    }

    /// A larger window at `offset` than the one of `len` bytes, which ended inside a record.
    #[cold]
    pub(super) fn wider_window(&self, offset: u64, len: usize) -> Result<&[u8]> {
        let (size, end) = (self.size()?, offset + len as u64);
        if end >= size {
            return Err(self.damaged(offset, "it ends inside this record"));
        }
        self.bytes(offset..size.min(end + len.max(1024) as u64))
    }

    /// Parses a record whose length is not known. `parse` runs again if it needs more bytes.
    #[inline]
    pub(super) fn parse<'s, T>(
        &'s self,
        offset: u64,
        mut parse: impl FnMut(&mut Cursor<'s>) -> Result<T>,
    ) -> Result<T> {
        let mut window = self.window(offset)?;
        loop {
            let mut cursor = self.cursor(window);
            let result = parse(&mut cursor);
            if !cursor.overran() {
                return result;
            }
            window = self.wider_window(offset, window.len())?;
        }
    }

    /// Passes a range to `consume` piece by piece, with each piece's offset, and keeps none of it.
    /// `consume` says how many bytes it used, and gets the others again.
    pub(super) fn stream(
        &self,
        Range { mut start, end }: Range<u64>,
        mut consume: impl FnMut(u64, &[u8]) -> Result<ControlFlow<(), usize>>,
    ) -> Result<()> {
        let chunks = match self.store()? {
            Store::Compressed(bytes) if bytes.holds(start as usize..end as usize) => None,
            Store::Compressed(bytes) if !self.expects_many.load(Ordering::Relaxed) => Some(bytes),
            _ => None,
        };
        let mut buffer = Vec::new();
        while start < end {
            let piece = match chunks {
                None => self.bytes(start..end)?,
                Some(chunks) => {
                    // Growing by half keeps a record that never ends from being parsed too often.
                    let step = if end - start > LONG_RANGE { LONG_RANGE_STEP } else { 1 };
                    let step = step.max(buffer.len() / 2);
                    let appended = chunks.append(start as usize + buffer.len(), step, &mut buffer);
                    appended.map_err(|error| self.unreadable(&error))?;
                    &buffer[..buffer.len().min((end - start) as usize)]
                }
            };
            let is_last = start + piece.len() as u64 == end;
            let ControlFlow::Continue(used) = consume(start, piece)? else { break };
            start += used as u64;
            if is_last && start < end {
                return Err(self.damaged(start, "this record is cut short"));
            }
            buffer.drain(..used.min(buffer.len()));
        }
        Ok(())
    }

    #[inline]
    pub(super) fn cursor<'a>(&self, bytes: &'a [u8]) -> Cursor<'a> {
        Cursor::new(bytes, !self.elf.is_little_endian())
    }

    #[inline]
    pub fn text(&self, offset: u64) -> Result<&[u8]> {
        self.parse(offset, |cursor| Ok(cursor.text()))
    }

    /// An element of the table of numbers at `base`.
    #[inline]
    pub(super) fn element(&self, base: u64, index: u64, size: u8) -> Result<u64> {
        let offset = base.saturating_add(index.saturating_mul(size.into()));
        self.parse(offset, |cursor| Ok(cursor.uint(size)))
    }

    #[cold]
    pub fn damaged(&self, offset: u64, what: &'static str) -> Error {
        Error::Damaged(Damage { section: self.name, offset, what }.into())
    }

    #[cold]
    fn unreadable(&self, cause: &dyn std::error::Error) -> Error {
        dwindle_elf::Error::Corrupt(format!("{}: {cause}", self.name)).into()
    }
}
