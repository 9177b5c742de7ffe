//! The input's string sections.

use std::ops::Range;

use dwindle_dwarf::Sections;
use hashbrown::HashMap;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::Cursor;
use crate::error::{Error, Result, corrupt};

pub struct Strings<'a> {
    names: &'a [u8],
    paths: &'a [u8],
    /// Linkers merge equal strings, so this is nearly always empty.
    first_copies: HashMap<u64, u64>,
    /// A bit for each byte of `names`: whether it is zero. These fit the cache, and `names` does not.
    ends: Vec<u64>,
    /// A bit for each byte of `names`: whether another program has the string that it is in.
    common: Vec<u64>,
}

impl<'a> Strings<'a> {
    pub fn new(sections: &'a Sections<'a>) -> Self {
        let names = sections.get(".debug_str");
        let (mut seen, mut first_copies) = (HashMap::new(), HashMap::new());
        let mut ends = vec![0; names.len().div_ceil(64)];
        for (string, digest) in whole_strings(names) {
            ends[(string.end - 1) / 64] |= 1 << ((string.end - 1) % 64);
            let first = *seen.entry(digest).or_insert(string.start);
            if first != string.start && names[first..].starts_with(&names[string.clone()]) {
                first_copies.insert(string.start as u64, first as u64);
            }
        }
        let paths = sections.get(".debug_line_str");
        Strings { names, paths, first_copies, ends, common: Vec::new() }
    }

    /// Whether another program has the string too.
    #[inline]
    pub fn is_common(&self, offset: u64) -> bool {
        self.common.get((offset / 64) as usize).is_some_and(|bits| bits >> (offset % 64) & 1 == 1)
    }

    /// The offset of the first string in `.debug_str` that equals the one at `offset`.
    #[inline]
    pub fn first_copy(&self, offset: u64) -> u64 {
        self.first_copies.get(&offset).copied().unwrap_or(offset)
    }

    pub fn get(&self, offset: u64) -> Result<&'a [u8]> {
        let end = self.end_after(offset).ok_or_else(|| unterminated(".debug_str", offset))?;
        Ok(&self.names[offset as usize..end])
    }

    #[inline]
    fn end_after(&self, offset: u64) -> Option<usize> {
        let word = usize::try_from(offset / 64).ok()?;
        let first = self.ends.get(word)? & u64::MAX << (offset % 64);
        let words = std::iter::once(&first).chain(&self.ends[word + 1..]);
        let (&bits, word) = words.zip(word..).find(|&(&bits, _)| bits != 0)?;
        Some(word * 64 + bits.trailing_zeros() as usize)
    }

    /// The longest string whose tail starts at `offset`, and how many bytes it has before that.
    pub fn whole(&self, offset: u64) -> Result<(&'a [u8], u64)> {
        let (end, word) = (self.get(offset)?.len() + offset as usize, offset as usize / 64);
        let last = self.ends[word] & !(u64::MAX << (offset % 64));
        let words = std::iter::once(&last).chain(self.ends[..word].iter().rev());
        let previous = words.zip((0..=word).rev()).find(|&(&bits, _)| bits != 0);
        let start = previous.map_or(0, |(bits, word)| word * 64 + bits.ilog2() as usize + 1);
        Ok((&self.names[start..end], offset - start as u64))
    }

    pub fn get_path(&self, offset: u64) -> Result<&'a [u8]> {
        let mut cursor = Cursor::at(self.paths, offset, false);
        let path = cursor.text();
        if cursor.overran() { Err(unterminated(".debug_line_str", offset)) } else { Ok(path) }
    }

    /// The string at `offset`, if it has fewer than `limit` bytes, which is at most 64.
    #[inline]
    pub fn shorter_than(&self, offset: u64, limit: usize) -> Option<&'a [u8]> {
        let word = usize::try_from(offset / 64).ok()?;
        let next = self.ends.get(word + 1).copied().unwrap_or(0);
        let ends = (u128::from(next) << 64 | u128::from(*self.ends.get(word)?)) >> (offset % 64);
        let length = ends.trailing_zeros() as usize;
        (length < limit).then(|| &self.names[offset as usize..][..length])
    }
}

/// Notes which strings several programs have.
pub fn flag_common_strings(mut programs: Vec<&mut Strings>) {
    let mut only_holders = HashMap::new();
    for (index, strings) in (0u32..).zip(&programs) {
        for (_, digest) in whole_strings(strings.names) {
            let only = only_holders.entry(digest).or_insert(Some(index));
            *only = only.filter(|&holder| holder == index);
        }
    }
    programs.par_iter_mut().for_each(|strings| {
        strings.common = vec![0; strings.names.len().div_ceil(64)];
        let common = whole_strings(strings.names).filter(|it| only_holders[&it.1].is_none());
        // Linkers let a string share the tail of a longer one, so every byte can start one.
        common.flat_map(|it| it.0).for_each(|at| strings.common[at / 64] |= 1 << (at % 64));
    });
}

/// Where each string is, with its terminator, and its digest.
fn whole_strings(section: &[u8]) -> impl Iterator<Item = (Range<usize>, u64)> {
    memchr::memchr_iter(0, section).scan(0, |start, end| {
        let string = std::mem::replace(start, end + 1)..end + 1;
        Some((string.clone(), xxh3_64(&section[string])))
    })
}

fn unterminated(section: &str, offset: u64) -> Error {
    corrupt!("{section} ends before the string at {offset:#x} does")
}
