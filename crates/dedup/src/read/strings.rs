//! The input's string sections.

use dwindle_dwarf::Sections;
use hashbrown::HashMap;

use super::Cursor;
use crate::error::{Result, corrupt};

pub struct Strings<'a> {
    names: &'a [u8],
    paths: &'a [u8],
    /// Linkers merge equal strings, so this is nearly always empty.
    first_copies: HashMap<u64, u64>,
}

impl<'a> Strings<'a> {
    pub fn new(sections: &'a Sections<'a>) -> Self {
        let names = sections.get(".debug_str");
        let (mut seen, mut first_copies) = (HashMap::new(), HashMap::new());
        let mut start = 0;
        for end in memchr::memchr_iter(0, names) {
            let hash = xxhash_rust::xxh3::xxh3_64(&names[start..end]);
            let first = *seen.entry(hash).or_insert(start);
            if first != start && names[first..].starts_with(&names[start..=end]) {
                first_copies.insert(start as u64, first as u64);
            }
            start = end + 1;
        }
        Strings { names, paths: sections.get(".debug_line_str"), first_copies }
    }

    /// The offset of the first string in `.debug_str` that equals the one at `offset`.
    #[inline]
    pub fn first_copy(&self, offset: u64) -> u64 {
        self.first_copies.get(&offset).copied().unwrap_or(offset)
    }

    pub fn get(&self, offset: u64) -> Result<&'a [u8]> {
        string_at(self.names, offset, ".debug_str")
    }

    pub fn get_path(&self, offset: u64) -> Result<&'a [u8]> {
        string_at(self.paths, offset, ".debug_line_str")
    }

    /// The string at `offset`, if it has fewer than `limit` bytes.
    #[inline]
    pub fn shorter_than(&self, offset: u64, limit: usize) -> Option<&'a [u8]> {
        let rest = self.names.get(usize::try_from(offset).ok()?..)?;
        rest.iter().take(limit).position(|&byte| byte == 0).map(|length| &rest[..length])
    }
}

fn string_at<'a>(section: &'a [u8], offset: u64, name: &str) -> Result<&'a [u8]> {
    let mut cursor = Cursor::new(section, offset, false);
    let string = cursor.string();
    if cursor.overran() {
        return Err(corrupt!("{name} ends before the string at {offset:#x} does"));
    }
    Ok(string)
}
