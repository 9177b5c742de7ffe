//! Packs bits into bytes, lowest bit first.

/// Every write stores a whole word, so the buffer must reach this far past the last byte.
const SLACK: usize = 8;

/// Writes into a buffer that is known to be large enough.
pub struct Bits<'a> {
    buffer: &'a mut [u8],
    len: usize,
    pending: u64,
    /// Below eight between writes.
    pending_count: u32,
}

impl<'a> Bits<'a> {
    pub const MAX_PUT: u32 = 56;

    /// Makes room in `buffer` for `capacity` bytes, which replace what it holds.
    pub fn new(buffer: &'a mut Vec<u8>, capacity: usize) -> Self {
        buffer.resize(capacity + SLACK, 0);
        Bits { buffer, len: 0, pending: 0, pending_count: 0 }
    }

    /// Writes `count` bits, at most `MAX_PUT`.
    #[inline(always)]
    pub fn put(&mut self, value: u64, count: u32) {
        debug_assert!(count <= Self::MAX_PUT);
        self.pending |= value << self.pending_count;
        self.pending_count += count;
        self.buffer[self.len..self.len + SLACK].copy_from_slice(&self.pending.to_le_bytes());
        self.len += self.pending_count as usize / 8;
        self.pending >>= self.pending_count & 56;
        self.pending_count %= 8;
    }

    /// Writes the bits that `encode` gives for each item, with the state in registers.
    #[inline(always)]
    pub fn put_all<T>(&mut self, items: &[T], encode: impl Fn(&T) -> (u64, u32)) {
        let mut local = Bits { buffer: &mut *self.buffer, ..*self };
        for item in items {
            let (value, count) = encode(item);
            local.put(value, count);
        }
        (self.len, self.pending, self.pending_count) =
            (local.len, local.pending, local.pending_count);
    }

    /// Pads to a whole byte, then writes `bytes`.
    pub fn put_bytes(&mut self, bytes: &[u8]) {
        self.put(0, self.pending_count.wrapping_neg() % 8);
        self.buffer[self.len..][..bytes.len()].copy_from_slice(bytes);
        self.len += bytes.len();
    }

    /// Which bit of its byte is written next.
    pub fn phase(&self) -> u32 {
        self.pending_count
    }

    /// The number of bytes written, a partial one included.
    pub fn finish(self) -> usize {
        self.len + usize::from(self.pending_count > 0)
    }
}
