//! Numbers and strings out of a run of bytes.

/// A read past the end gives zero and is remembered, so a loop checks once a record, not once a field.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    bytes: &'a [u8],
    position: usize,
    big_endian: bool,
}

/// A position past any slice, to which a field's length can still be added.
const LOST: usize = usize::MAX / 2;

impl<'a> Cursor<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8], big_endian: bool) -> Self {
        Self { bytes, position: 0, big_endian }
    }

    #[inline]
    pub fn position(&self) -> usize {
        self.position
    }

    #[inline]
    pub fn is_done(&self) -> bool {
        self.position >= self.bytes.len()
    }

    #[inline]
    pub fn overran(&self) -> bool {
        self.position > self.bytes.len()
    }

    #[inline]
    pub fn seek(&mut self, position: usize) {
        self.position = position.min(LOST);
    }

    #[inline]
    pub fn skip(&mut self, len: u64) {
        self.position = (self.position as u64).saturating_add(len).min(LOST as u64) as usize;
    }

    #[inline]
    pub fn since(&self, start: usize) -> &'a [u8] {
        self.bytes.get(start..self.position).unwrap_or_default()
    }

    #[inline]
    pub fn take(&mut self, len: u64) -> &'a [u8] {
        let start = self.position;
        self.skip(len);
        self.since(start)
    }

    #[inline]
    pub fn byte(&mut self) -> u8 {
        let byte = self.bytes.get(self.position).copied();
        self.position = if byte.is_some() { self.position + 1 } else { LOST };
        byte.unwrap_or(0)
    }

    /// An unsigned number of one to eight bytes.
    #[inline]
    pub fn uint(&mut self, size: u8) -> u64 {
        let unused = 64u32.wrapping_sub(8 * u32::from(size)) & 63;
        let rest = self.bytes.get(self.position..).unwrap_or_default();
        let word = rest.first_chunk().copied().unwrap_or_else(|| padded(rest));
        self.skip(size.into());
        if self.big_endian {
            u64::from_be_bytes(word) >> unused
        } else {
            u64::from_le_bytes(word) << unused >> unused
        }
    }

    #[inline]
    pub fn uleb(&mut self) -> u64 {
        let first = self.byte();
        if first < 0x80 { first.into() } else { self.long_leb(first).0 }
    }

    #[inline]
    pub fn sleb(&mut self) -> i64 {
        let first = self.byte();
        let (value, bits) = if first < 0x80 { (first.into(), 7) } else { self.long_leb(first) };
        let unused = 64u32.saturating_sub(bits);
        (value as i64) << unused >> unused
    }

    #[inline]
    fn long_leb(&mut self, first: u8) -> (u64, u32) {
        let (mut value, mut bits) = (u64::from(first & 0x7f), 7u32);
        loop {
            let byte = self.byte();
            value |= u64::from(byte & 0x7f).unbounded_shl(bits);
            bits = bits.saturating_add(7);
            if byte < 0x80 {
                return (value, bits);
            }
        }
    }

    /// A string that ends in a zero, without it.
    #[inline]
    pub fn text(&mut self) -> &'a [u8] {
        let rest = self.bytes.get(self.position..).unwrap_or_default();
        let len = memchr::memchr(0, rest).unwrap_or(rest.len());
        self.skip(len as u64 + 1);
        &rest[..len]
    }

    /// The field that opens a unit or table: the length that follows, and the size of its offsets.
    pub fn initial_length(&mut self) -> (u64, u8) {
        match self.uint(4) {
            0xffff_ffff => (self.uint(8), 8),
            length => (length, 4),
        }
    }
}

#[cold]
fn padded(rest: &[u8]) -> [u8; 8] {
    std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0))
}
