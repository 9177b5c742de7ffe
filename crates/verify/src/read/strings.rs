//! Digests the strings of `.debug_str`, the long ones once.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::patience::Patience;
use crate::digest::of_bytes;
use crate::error::Fault;

/// Of the strings that start in a block of this size, only one and its tails can be as long.
const BLOCK: usize = 32;
const PLACE_IN_BLOCK: u64 = BLOCK as u64 - 1;

pub struct Strings<'a> {
    bytes: &'a [u8],
    /// For each block, 0 or a long string's digest, with where it starts in the low bits.
    known: Vec<AtomicU64>,
    patience: Patience,
}

/// The digest of any string, wherever it is stored.
#[inline]
pub fn of_text(text: &[u8]) -> u64 {
    of_bytes(text) | PLACE_IN_BLOCK
}

impl<'a> Strings<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        let known = (0..bytes.len() / BLOCK).map(|_| AtomicU64::new(0)).collect();
        Self { bytes, known, patience: Patience::for_size(bytes.len() as u64) }
    }

    /// Looks at one word, and does not branch on it: many of these wait for memory together.
    #[inline]
    pub fn known_digest(&self, offset: usize) -> Option<u64> {
        let known = self.known.get(offset / BLOCK).map_or(0, |known| known.load(Relaxed));
        let is_known = (known != 0) & (known & PLACE_IN_BLOCK == offset as u64 & PLACE_IN_BLOCK);
        is_known.then_some(known | PLACE_IN_BLOCK)
    }

    /// Reading this brings the start of a string into the cache.
    #[inline]
    pub fn first_byte(&self, offset: usize) -> u8 {
        self.bytes.get(offset).copied().unwrap_or(0)
    }

    #[inline]
    pub fn digest(&self, offset: usize) -> Result<u64, Fault> {
        const UNENDED: Fault = Fault::Invalid("a string runs past the end of .debug_str");
        if let Some(digest) = self.known_digest(offset) {
            return Ok(digest);
        }
        let rest = self.bytes.get(offset..).ok_or(UNENDED)?;
        let length = memchr::memchr(0, rest).ok_or(UNENDED)?;
        let digest = of_text(&rest[..length]);
        if length >= BLOCK {
            self.patience.spend(length / BLOCK)?;
            let known = digest & !PLACE_IN_BLOCK | offset as u64 & PLACE_IN_BLOCK;
            self.known[offset / BLOCK].store(known, Relaxed);
        }
        Ok(digest)
    }
}
