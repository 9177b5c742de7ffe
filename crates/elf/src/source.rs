//! The bytes of an open file, or of one archive member. All mapping happens here.
//!
//! Headers and sections to be parsed are read through the mapping. Bytes that only pass through
//! are read into small buffers, because every page touched in a mapping counts as memory in use.

#![allow(unsafe_code)]

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use memmap2::{Mmap, UncheckedAdvice};
use rustix::fs::{MemfdFlags, Mode, OFlags, SeekFrom};
use rustix::io::Errno;

/// How much is read at a time: small enough to stay in the cache.
pub(crate) const CHUNK_SIZE: u64 = 256 << 10;

#[derive(Debug)]
struct Mapped {
    file: File,
    map: Mmap,
}

/// A window on a mapped file.
#[derive(Clone, Debug)]
pub(crate) struct Source {
    mapped: Arc<Mapped>,
    window: Range<usize>,
}

impl Source {
    pub fn open(path: &Path) -> io::Result<Self> {
        let require_file = |about: Metadata| match about.is_file() {
            true => Ok(()),
            false => Err(io::Error::other("not a regular file")),
        };
        // Paths also come out of files, and merely opening a pipe or a device has effects.
        require_file(path.metadata()?)?;
        // One may have taken the file's place since.
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
        require_file(file.metadata()?)?;
        Self::new(file)
    }

    /// A file that is only in memory.
    pub fn in_memory(mut contents: impl Read) -> io::Result<Self> {
        let mut file = File::from(rustix::fs::memfd_create("dwindle", MemfdFlags::CLOEXEC)?);
        io::copy(&mut contents, &mut file)?;
        Self::new(file)
    }

    pub fn new(file: File) -> io::Result<Self> {
        // SAFETY: we only read the mapping, and never write to a file that we have mapped. Like
        // any linker or debugger, we cannot stop another process from doing so.
        let map = unsafe { Mmap::map(&file) }?;
        Ok(Self { window: 0..map.len(), mapped: Arc::new(Mapped { file, map }) })
    }

    /// A part of this window, which must lie inside it.
    pub fn part(&self, range: Range<u64>) -> Self {
        assert!(range.start <= range.end && range.end <= self.len());
        let start = self.window.start;
        let window = start + range.start as usize..start + range.end as usize;
        Self { mapped: self.mapped.clone(), window }
    }

    pub fn file(&self) -> &File {
        &self.mapped.file
    }

    pub fn len(&self) -> u64 {
        self.window.len() as u64
    }

    pub fn bytes(&self) -> &[u8] {
        &self.mapped.map[self.window.clone()]
    }

    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.mapped.file.read_exact_at(buffer, self.window.start as u64 + offset)
    }

    /// Passes a range to `consume`, a chunk at a time.
    pub fn stream(
        &self,
        range: Range<u64>,
        mut consume: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut buffer = vec![0; range.end.saturating_sub(range.start).min(CHUNK_SIZE) as usize];
        range.clone().step_by(CHUNK_SIZE as usize).try_for_each(|offset| {
            let chunk = &mut buffer[..(range.end - offset).min(CHUNK_SIZE) as usize];
            self.read_at(offset, chunk)?;
            consume(chunk)
        })
    }

    /// The next stretch of a whole file that is no hole. It is empty at the end.
    pub fn next_data(&self, from: u64) -> Range<u64> {
        let seek = |to| match rustix::fs::seek(self.file(), to) {
            Err(Errno::NXIO) => Some(self.len()),
            found => found.ok().map(|offset| offset.min(self.len())),
        };
        let data = seek(SeekFrom::Data(from)).and_then(|at| Some(at..seek(SeekFrom::Hole(at))?));
        // A file system need not know of holes.
        let is_sound =
            |data: &Range<u64>| (from..=data.end).contains(&data.start) && data.end > from;
        data.filter(is_sound).unwrap_or(from..self.len())
    }

    /// Takes a range out of this process's memory. It stays readable.
    pub fn release(&self, range: Range<u64>) {
        let Range { start, end } = self.part(range).window;
        // SAFETY: the pages of a shared file mapping come back with the same contents.
        let _ = unsafe {
            self.mapped.map.unchecked_advise_range(UncheckedAdvice::DontNeed, start, end - start)
        };
    }
}
