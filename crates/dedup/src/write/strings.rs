//! The output's string sections.

use std::borrow::Cow;

use hashbrown::HashMap;

use xxhash_rust::xxh3::xxh3_128;

use crate::error::Result;
use crate::read::Input;

/// `.debug_str`, in order of first use: neighbours then resemble each other, and compress well.
#[derive(Default)]
pub struct Names {
    /// Where each string is in the input. They are copied last, when most memory is free again.
    positions: Vec<u64>,
    size: u64,
    moved: HashMap<u64, u64>,
    /// For the common file, which takes one string from several programs: offsets by digest.
    by_content: Option<HashMap<u128, u64>>,
}

impl Names {
    pub fn for_common_file() -> Self {
        Names { by_content: Some(HashMap::new()), ..Names::default() }
    }

    /// The new offset of the string that starts at `position`, as [`Input::whole_string`] counts.
    #[inline]
    pub fn offset(&mut self, input: &Input, position: u64) -> Result<u64> {
        self.moved.get(&position).copied().map_or_else(|| self.add(input, position), Ok)
    }

    /// A string that was the tail of a longer one stays so.
    fn add(&mut self, input: &Input, position: u64) -> Result<u64> {
        let (string, skipped) = input.whole_string(position)?;
        let start = *self.moved.entry(position - skipped).or_insert_with(|| {
            let (end, known) = (self.size, self.by_content.as_mut());
            let start = known.map_or(end, |known| *known.entry(xxh3_128(string)).or_insert(end));
            if start == end {
                self.positions.push(position);
                self.size += string.len() as u64 + 1;
            }
            start
        });
        if skipped != 0 {
            self.moved.insert(position, start + skipped);
        }
        Ok(start + skipped)
    }

    pub fn finish(self, input: &Input) -> Result<(&'static str, Vec<u8>)> {
        drop((self.moved, self.by_content));
        let mut bytes = Vec::with_capacity(self.size as usize);
        for position in self.positions {
            bytes.extend_from_slice(input.whole_string(position)?.0);
            bytes.push(0);
        }
        Ok((".debug_str", bytes))
    }
}

/// `.debug_line_str`. It only grows, because line tables keep their headers as they are.
pub struct Paths<'a> {
    pub bytes: Vec<u8>,
    offsets: HashMap<Cow<'a, [u8]>, u64>,
}

impl<'a> Paths<'a> {
    pub fn new(section: &'a [u8]) -> Self {
        let mut offsets = HashMap::new();
        let mut start = 0;
        for end in memchr::memchr_iter(0, section) {
            offsets.entry(section[start..end].into()).or_insert(start as u64);
            start = end + 1;
        }
        Paths { bytes: section.to_vec(), offsets }
    }

    pub fn offset(&mut self, path: Cow<'a, [u8]>) -> u64 {
        *self.offsets.entry(path).or_insert_with_key(|path| {
            let start = self.bytes.len() as u64;
            self.bytes.extend_from_slice(path);
            self.bytes.push(0);
            start
        })
    }
}
