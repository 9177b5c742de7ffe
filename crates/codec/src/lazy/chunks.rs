//! One long buffer that is filled a chunk at a time, while the filled parts are lent out.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::Result;

pub struct Chunks {
    /// A large zeroed allocation takes no memory until it is written.
    bytes: Box<[UnsafeCell<u8>]>,
    states: Vec<State>,
    pub chunk_size: usize,
}

#[derive(Default)]
struct State {
    filled: AtomicBool,
    writer: Mutex<()>,
}

// SAFETY: a chunk is written only by the holder of its lock, before `filled` is set, and read only after.
unsafe impl Sync for Chunks {}

/// The right to write a chunk. Dropping it leaves the chunk unfilled.
pub struct Claim<'a> {
    cells: &'a [UnsafeCell<u8>],
    filled: &'a AtomicBool,
    _writer: MutexGuard<'a, ()>,
}

impl Claim<'_> {
    pub fn bytes(&mut self) -> &mut [u8] {
        let start = UnsafeCell::raw_get(self.cells.as_ptr());
        // SAFETY: the lock keeps other writers out, and nobody reads a chunk that is not filled.
        unsafe { std::slice::from_raw_parts_mut(start, self.cells.len()) }
    }

    pub fn publish(self) {
        self.filled.store(true, Ordering::Release);
    }
}

impl Chunks {
    pub fn new(size: u64, chunk_size: usize) -> Result<Self> {
        let bytes = Box::into_raw(crate::zeroed(size)?.into_boxed_slice());
        // SAFETY: `UnsafeCell<u8>` is laid out like `u8`.
        let bytes = unsafe { Box::from_raw(bytes as *mut [UnsafeCell<u8>]) };
        let states = (0..bytes.len().div_ceil(chunk_size)).map(|_| State::default()).collect();
        Ok(Chunks { bytes, states, chunk_size })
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

    /// The chunks that hold part of `range` and are not filled.
    pub fn missing(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        let end = if range.is_empty() { 0 } else { range.end.div_ceil(self.chunk_size) };
        (range.start / self.chunk_size..end)
            .filter(|&index| !self.states[index].filled.load(Ordering::Acquire))
    }

    /// `None` unless all of `range` is filled.
    pub fn get(&self, range: Range<usize>) -> Option<&[u8]> {
        let cells = self.bytes.get(range.clone())?;
        if self.missing(range).next().is_some() {
            return None;
        }
        // SAFETY: a filled chunk is never written again.
        Some(unsafe { std::slice::from_raw_parts(cells.as_ptr().cast(), cells.len()) })
    }

    /// Waits for any other claim, and gives `None` if the chunk is filled. Take several in rising order.
    pub fn claim(&self, index: usize) -> Option<Claim<'_>> {
        let State { filled, writer } = &self.states[index];
        let _writer = writer.lock().unwrap_or_else(PoisonError::into_inner);
        let cells = &self.bytes[self.span(index)];
        (!filled.load(Ordering::Acquire)).then_some(Claim { cells, filled, _writer })
    }
}
