//! The output's string sections.

use std::borrow::Cow;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use crate::error::Result;
use crate::read::Input;

/// `.debug_str`, in order of first use: neighbours then resemble each other, and compress well.
#[derive(Default)]
pub struct Names {
    pub bytes: Vec<u8>,
    moved: HashMap<u64, u64>,
}

impl Names {
    /// The new offset of the string that the input had at `offset`.
    #[inline]
    pub fn offset(&mut self, input: &Input, offset: u64) -> Result<u64> {
        Ok(match self.moved.entry(offset) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) => {
                let start = self.bytes.len() as u64;
                self.bytes.extend_from_slice(input.strings.get(offset)?);
                self.bytes.push(0);
                *new.insert(start)
            }
        })
    }
}

/// `.debug_line_str`. It only grows, because line tables keep their headers as they are.
pub struct Paths<'a> {
    pub bytes: Vec<u8>,
    offsets: HashMap<Cow<'a, [u8]>, u64>,
}

impl<'a> Paths<'a> {
    pub fn new(input: &Input<'a>) -> Self {
        let section = input.sections.get(".debug_line_str");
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
