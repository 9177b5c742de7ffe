//! Numbers and strings out of a section.

/// Reads past the end give zeros and set [`Cursor::overran`], so that hot loops check once per
/// record instead of once per field. Zero ends every DWARF list, so no loop spins.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    data: &'a [u8],
    position: usize,
    big_endian: bool,
}

const PAST_END: usize = usize::MAX / 2;

impl<'a> Cursor<'a> {
    pub fn new(data: &'a [u8], position: u64, big_endian: bool) -> Self {
        Cursor { data, position: position.min(PAST_END as u64) as usize, big_endian }
    }

    pub fn position(&self) -> usize {
        self.position
    }

    pub fn seek(&mut self, position: usize) {
        self.position = position.min(PAST_END);
    }

    pub fn at_end(&self) -> bool {
        self.position >= self.data.len()
    }

    pub fn overran(&self) -> bool {
        self.position > self.data.len()
    }

    /// The bytes that are still to be read.
    pub fn rest(&self) -> &'a [u8] {
        self.data.get(self.position..).unwrap_or_default()
    }

    /// The bytes read since `start`.
    pub fn since(&self, start: usize) -> &'a [u8] {
        self.data.get(start..self.position).unwrap_or_default()
    }

    #[inline(always)]
    pub fn bytes(&mut self, length: u64) -> &'a [u8] {
        let end = self.position + length.min(PAST_END as u64) as usize;
        let bytes = self.data.get(self.position..end);
        self.position = if bytes.is_some() { end } else { PAST_END };
        bytes.unwrap_or_default()
    }

    #[inline(always)]
    fn fixed<const N: usize>(&mut self) -> u64 {
        let Ok(bytes) = <&[u8; N]>::try_from(self.bytes(N as u64)) else { return 0 };
        let mut word = [0; 8];
        word[..N].copy_from_slice(bytes);
        let value = u64::from_le_bytes(word);
        if self.big_endian { value.swap_bytes() >> (64 - 8 * N) } else { value }
    }

    #[inline(always)]
    pub fn u8(&mut self) -> u8 {
        self.fixed::<1>() as u8
    }

    /// An unsigned number of 1, 2, 3, 4 or 8 bytes.
    #[inline(always)]
    pub fn uint(&mut self, width: u8) -> u64 {
        match width {
            1 => self.fixed::<1>(),
            2 => self.fixed::<2>(),
            3 => self.fixed::<3>(),
            4 => self.fixed::<4>(),
            _ => self.fixed::<8>(),
        }
    }

    /// Like [`Cursor::uint`] for 0 to 8 bytes, but with no branch on the width to mispredict.
    #[inline(always)]
    pub fn any_uint(&mut self, width: u8) -> u64 {
        const MASKS: [u64; 16] = {
            let (mut masks, mut width) = ([u64::MAX; 16], 0);
            while width < 8 {
                masks[width] = (1 << (8 * width)) - 1;
                width += 1;
            }
            masks
        };
        match self.data.get(self.position..self.position + 8).and_then(<[u8]>::first_chunk) {
            Some(&word) if !self.big_endian => {
                self.position += usize::from(width);
                u64::from_le_bytes(word) & MASKS[usize::from(width) % 16]
            }
            _ if width == 0 => 0,
            _ => self.uint(width),
        }
    }

    #[inline(always)]
    pub fn uleb(&mut self) -> u64 {
        let first = self.u8();
        if first < 0x80 { first.into() } else { self.leb_from(first).0 }
    }

    pub fn sleb(&mut self) -> i64 {
        let first = self.u8();
        let (value, bits) = self.leb_from(first);
        let unused = 64u32.saturating_sub(bits);
        (value << unused) as i64 >> unused
    }

    #[inline]
    fn leb_from(&mut self, mut byte: u8) -> (u64, u32) {
        let (mut value, mut bits) = (u64::from(byte & 0x7f), 7u32);
        while byte >= 0x80 {
            byte = self.u8();
            value |= u64::from(byte & 0x7f).checked_shl(bits).unwrap_or(0);
            bits = bits.saturating_add(7);
        }
        (value, bits)
    }

    /// A string, without the zero that ends it.
    pub fn string(&mut self) -> &'a [u8] {
        let rest = self.rest();
        let length = memchr::memchr(0, rest).unwrap_or(rest.len());
        self.bytes(length as u64 + 1);
        &rest[..length]
    }

    /// Reads the length that opens a table. Gives a cursor that ends with the table, and the size
    /// of the table's offsets; `self` moves past the table.
    pub fn table(&mut self) -> Option<(Cursor<'a>, u8)> {
        let (length, offset_size) = match self.uint(4) {
            0xffff_ffff => (self.uint(8), 8),
            length => (length, 4),
        };
        let position = self.position;
        self.bytes(length);
        let data = self.data.get(..self.position)?;
        Some((Cursor { data, position, ..*self }, offset_size))
    }
}
