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

/// By a count of bytes, the mask of that many.
const LOW_BYTES: [u64; 16] = {
    let (mut masks, mut count) = ([u64::MAX; 16], 0);
    while count < 8 {
        masks[count] = (1 << (8 * count)) - 1;
        count += 1;
    }
    masks
};

impl<'a> Cursor<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8], big_endian: bool) -> Self {
        Self { bytes, position: 0, big_endian }
    }

    #[inline]
    pub fn at(bytes: &'a [u8], position: u64, big_endian: bool) -> Self {
        Self { bytes, position: position.min(LOST as u64) as usize, big_endian }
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

    /// The bytes that are still to be read.
    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.bytes.get(self.position..).unwrap_or_default()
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

    /// An unsigned number of up to eight bytes, with no branch on their count to mispredict.
    #[inline(always)]
    pub fn uint(&mut self, size: u8) -> u64 {
        let (start, size) = (self.position, usize::from(size));
        let word = match self.bytes.get(start..start + 8).and_then(<[u8]>::first_chunk) {
            Some(&word) => {
                self.position += size;
                word
            }
            None => {
                self.skip(size as u64);
                padded(self.since(start))
            }
        };
        let used = u64::from_le_bytes(word) & LOW_BYTES[size % LOW_BYTES.len()];
        if self.big_endian { used.swap_bytes().rotate_left(8 * size as u32) } else { used }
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
        let rest = self.rest();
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

    /// Moves past a unit or table. Gives a cursor that ends with it, and the size of its offsets.
    pub fn table(&mut self) -> Option<(Self, u8)> {
        let (length, offset_size) = self.initial_length();
        let position = self.position;
        self.skip(length);
        Some((Self { bytes: self.bytes.get(..self.position)?, position, ..*self }, offset_size))
    }
}

#[cold]
fn padded(rest: &[u8]) -> [u8; 8] {
    std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0))
}
