//! Numbers and strings into a section.

use crate::error::{Result, unsupported};

#[derive(Clone)]
pub struct Buffer {
    pub bytes: Vec<u8>,
    big_endian: bool,
}

/// Where a table's length goes, once it is known.
pub struct OpenTable {
    length_at: usize,
    offset_size: u8,
}

#[inline]
pub fn uleb_size(value: u64) -> u8 {
    (value | 1).ilog2() as u8 / 7 + 1
}

impl Buffer {
    pub fn new(big_endian: bool) -> Self {
        Buffer { bytes: Vec::new(), big_endian }
    }

    /// An empty buffer with the same byte order.
    pub fn sibling(&self) -> Self {
        Buffer::new(self.big_endian)
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    #[inline]
    pub fn u8(&mut self, value: u8) {
        self.bytes.push(value);
    }

    #[inline]
    pub fn extend(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    pub fn string(&mut self, text: &[u8]) {
        self.extend(text);
        self.u8(0);
    }

    #[inline]
    fn encode(&self, value: u64, width: u8) -> [u8; 8] {
        if self.big_endian {
            (value << (64 - 8 * width)).to_be_bytes()
        } else {
            value.to_le_bytes()
        }
    }

    /// The low `width` bytes of `value`.
    #[inline]
    pub fn uint(&mut self, value: u64, width: u8) {
        // Writing a whole word and taking some back is quicker than a copy of varying length.
        let end = self.len() + usize::from(width);
        self.extend(&self.encode(value, width));
        self.bytes.truncate(end);
    }

    /// Writes an offset into a section, or fails if it does not fit.
    pub fn offset(&mut self, value: u64, width: u8) -> Result<()> {
        self.uint(0, width);
        self.patch(self.len() - usize::from(width), value, width)
    }

    #[inline]
    pub fn patch(&mut self, at: usize, value: u64, width: u8) -> Result<()> {
        if width < 8 && value >> (8 * width) != 0 {
            return Err(unsupported!("an offset of {value:#x} would not fit in {width} bytes"));
        }
        let encoded = self.encode(value, width);
        match width {
            4 => self.bytes[at..at + 4].copy_from_slice(&encoded[..4]),
            _ => self.bytes[at..][..width.into()].copy_from_slice(&encoded[..width.into()]),
        }
        Ok(())
    }

    /// Overwrites `width` bytes with an LEB128 number padded to that length.
    pub fn patch_uleb(&mut self, at: usize, value: u64, width: u8) -> Result<()> {
        if uleb_size(value) > width {
            return Err(unsupported!("an offset of {value:#x} would not fit in {width} bytes"));
        }
        for index in 0..width {
            let more = if index + 1 < width { 0x80 } else { 0 };
            self.bytes[at + usize::from(index)] = (value >> (7 * index)) as u8 & 0x7f | more;
        }
        Ok(())
    }

    #[inline]
    pub fn uleb(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.u8(value as u8 | 0x80);
            value >>= 7;
        }
        self.u8(value as u8);
    }

    pub fn sleb(&mut self, mut value: i64) {
        while !(-0x40..0x40).contains(&value) {
            self.u8(value as u8 | 0x80);
            value >>= 7;
        }
        self.u8(value as u8 & 0x7f);
    }

    pub fn open_table(&mut self, offset_size: u8) -> OpenTable {
        if offset_size == 8 {
            self.uint(0xffff_ffff, 4);
        }
        self.open_length(offset_size)
    }

    /// Like [`Buffer::open_table`], for a length inside a table.
    pub fn open_length(&mut self, offset_size: u8) -> OpenTable {
        let length_at = self.len();
        self.uint(0, offset_size);
        OpenTable { length_at, offset_size }
    }

    pub fn close_table(&mut self, table: &OpenTable) -> Result<()> {
        let length = self.len() - table.length_at - usize::from(table.offset_size);
        self.patch(table.length_at, length as u64, table.offset_size)
    }
}
