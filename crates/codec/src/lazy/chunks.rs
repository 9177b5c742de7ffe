//! One long buffer that is filled piece by piece, while the filled parts are lent out.
//!
//! A chunk is what a decoder gives at once. It is kept, or not, in 64 pages.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use memmap2::{Advice, MmapOptions, MmapRaw};

use crate::{Error, Result, memory};

const PAGES: usize = u64::BITS as usize;

pub struct Chunks {
    /// Takes no memory until it is written.
    bytes: MmapRaw,
    states: Vec<State>,
    pub chunk_size: usize,
}

#[derive(Default)]
struct State {
    /// A bit for each page. A page is written under the lock before its bit is set, and never after.
    filled: AtomicU64,
    lock: Mutex<()>,
}

/// The right to decode and write a chunk.
pub struct Claim<'a> {
    chunks: &'a Chunks,
    pub index: usize,
    _lock: MutexGuard<'a, ()>,
}

impl Claim<'_> {
    pub fn is_untouched(&self) -> bool {
        self.chunks.filled(self.index) == 0
    }

    /// Takes the whole chunk's bytes, and keeps the pages that hold part of `range`.
    pub fn keep(&mut self, bytes: &[u8], range: &Range<usize>) {
        let Claim { chunks, index, .. } = *self;
        let (span, page_size) = (chunks.span(index), chunks.chunk_size / PAGES);
        assert_eq!(bytes.len(), span.len());
        let pages = chunks.pages(index, range) & !chunks.filled(index);
        if pages.count_ones() > 2 {
            let (start, end) = (pages.trailing_zeros() as usize, pages.ilog2() as usize + 1);
            let len = span.len().min(end * page_size) - start * page_size;
            // One call is cheaper than a fault for each page. Old kernels refuse it.
            let _ = chunks.bytes.advise_range(
                Advice::PopulateWrite,
                span.start + start * page_size,
                len,
            );
        }
        for (page, bytes) in bytes.chunks(page_size).enumerate() {
            if pages >> page & 1 == 1 {
                // SAFETY: the page is inside the mapping. The lock keeps other writers out, and
                // nobody reads a page that is not filled.
                unsafe {
                    let target = chunks.bytes.as_mut_ptr().add(span.start + page * page_size);
                    target.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
                }
            }
        }
        chunks.states[index].filled.fetch_or(pages, Ordering::Release);
    }
}

impl Chunks {
    pub fn new(size: u64, chunk_size: usize) -> Result<Self> {
        assert!(chunk_size.is_power_of_two() && chunk_size >= PAGES);
        let map = |len| MmapOptions::new().len(len).no_reserve_swap().map_anon().ok();
        let bytes = usize::try_from(size).ok().and_then(map).ok_or(Error::OutOfMemory { size })?;
        let states = (0..bytes.len().div_ceil(chunk_size)).map(|_| State::default()).collect();
        Ok(Chunks { bytes: bytes.into(), states, chunk_size })
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn count(&self) -> usize {
        self.states.len()
    }

    /// The bytes of one chunk.
    pub fn span(&self, index: usize) -> Range<usize> {
        let start = index * self.chunk_size;
        start..start + self.chunk_size.min(self.len() - start)
    }

    /// The chunks that hold part of `range`.
    pub fn covering(&self, range: &Range<usize>) -> Range<usize> {
        let end = if range.is_empty() { 0 } else { range.end.div_ceil(self.chunk_size) };
        range.start / self.chunk_size..end
    }

    /// Whether a chunk holds part of `range` and that part is not all filled.
    pub fn lacks(&self, index: usize, range: &Range<usize>) -> bool {
        self.pages(index, range) & !self.filled(index) != 0
    }

    /// Where the filled pages from `offset` on end, within its chunk.
    pub fn filled_end(&self, offset: usize) -> usize {
        let (index, page_size) = (offset / self.chunk_size, self.chunk_size / PAGES);
        let pages = (self.filled(index) >> (offset / page_size % PAGES)).trailing_ones() as usize;
        ((offset / page_size + pages) * page_size).clamp(offset, self.len())
    }

    /// `None` unless all of `range` is filled.
    pub fn get(&self, range: Range<usize>) -> Option<&[u8]> {
        let is_filled = range.start <= range.end
            && range.end <= self.len()
            && !self.covering(&range).any(|index| self.lacks(index, &range));
        // SAFETY: the range is inside the mapping, and a filled page is never written again.
        is_filled.then(|| unsafe {
            std::slice::from_raw_parts(self.bytes.as_ptr().add(range.start), range.len())
        })
    }

    /// Waits for any other claim of the chunk. Take several in rising order.
    pub fn claim(&self, index: usize) -> Claim<'_> {
        let _lock = self.states[index].lock.lock().unwrap_or_else(PoisonError::into_inner);
        Claim { chunks: self, index, _lock }
    }

    /// If another thread is decoding a chunk that it will keep, maps the chunk's pages for it.
    pub fn assist(&self, index: usize) {
        if self.states[index].lock.try_lock().is_err() {
            let span = self.span(index);
            memory::populate(self.bytes.as_mut_ptr().wrapping_add(span.start), span.len());
        }
    }

    /// Says that all of `range` will be filled.
    pub fn expect_all_of(&self, range: Range<usize>) {
        memory::expect_all_of(self.bytes.as_mut_ptr().wrapping_add(range.start), range.len());
    }

    fn filled(&self, index: usize) -> u64 {
        self.states[index].filled.load(Ordering::Acquire)
    }

    /// The pages of a chunk that hold part of `range`.
    fn pages(&self, index: usize, range: &Range<usize>) -> u64 {
        let span = self.span(index);
        let (start, end) = (range.start.max(span.start), range.end.min(span.end));
        let page = |offset: usize| (offset - span.start) >> (self.chunk_size / PAGES).ilog2();
        if start < end {
            u64::MAX << page(start) & u64::MAX >> (PAGES - 1 - page(end - 1))
        } else {
            0
        }
    }
}
