//! One shard on its way through the decoder.

use std::ops::ControlFlow;

use super::tables::{Code, Tables};
use crate::deflate::alphabet::{
    DISTANCE_SYMBOLS, END_OF_BLOCK, LITLEN_SYMBOLS, distance_base, distance_extra_bits,
    length_base, length_extra_bits,
};
use crate::deflate::block::{DYNAMIC, FIXED, STORED};
use crate::deflate::header::{
    CodeLengths, FEW_ZEROS, MANY_ZEROS, REPEAT, RUN_EXTRA_BITS, RUN_ORDER, RUN_SYMBOLS,
};

/// How a lane stopped.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    /// With its output full, between two blocks, at the last bit of its input.
    Flushed,
    /// With its output full and a final block, after this many bytes of its input.
    Final(usize),
    /// Inside a block, at the first token that does not start before `pause_at`.
    Paused,
}

pub struct Lane<'a> {
    pub input: &'a [u8],
    pub output: &'a mut [u8],
    pub bits_read: usize,
    pub written: usize,
    pub pause_at: usize,
    /// The bit at which the latest block that this lane opened starts.
    pub block_start: Option<usize>,
    block: Block,
    in_final_block: bool,
    pub tables: Tables,
}

#[derive(Clone, Copy, PartialEq)]
enum Block {
    Ended,
    Coded,
    /// With this many bytes left.
    Stored(usize),
}

#[inline(always)]
pub fn low(bits: u64, count: u32) -> usize {
    (bits & !u64::MAX.wrapping_shl(count)) as usize
}

impl<'a> Lane<'a> {
    pub fn new(input: &'a [u8], output: &'a mut [u8]) -> Self {
        Lane {
            input,
            output,
            bits_read: 0,
            written: 0,
            pause_at: usize::MAX,
            block_start: None,
            block: Block::Ended,
            in_final_block: false,
            tables: Tables::EMPTY,
        }
    }

    /// Puts a new lane inside a block: `header` holds the block's start at bit `start`, and the next
    /// token is `depth` bits after that.
    pub fn enter_block(&mut self, header: &'a [u8], start: usize, depth: u64) -> Option<()> {
        let input = std::mem::replace(&mut self.input, header);
        let bits_read = std::mem::replace(&mut self.bits_read, start);
        self.open_block()?;
        let past_header = depth.checked_sub((self.bits_read - start) as u64)?;
        if let Block::Stored(left) = &mut self.block {
            *left = left.checked_sub(usize::try_from(past_header / 8).ok()?)?;
        }
        (self.input, self.bits_read, self.block_start) = (input, bits_read, None);
        Some(())
    }

    /// Reads one token of any kind. If that ends a block, goes on into the next that has codes.
    #[inline(always)]
    pub fn careful_step(&mut self) -> ControlFlow<Option<Ending>> {
        let or_stop =
            |step: Option<()>| step.map_or(ControlFlow::Break(None), ControlFlow::Continue);
        if self.block == Block::Coded && self.written < self.pause_at {
            or_stop(self.read_token())?;
        }
        loop {
            let (read, available) = (self.bits_read, 8 * self.input.len());
            let is_full = self.written == self.output.len();
            let ending = match self.block {
                _ if read > available => None,
                Block::Coded | Block::Stored(_) if self.written >= self.pause_at => {
                    Some(Ending::Paused)
                }
                Block::Coded => return ControlFlow::Continue(()),
                Block::Stored(left) => {
                    or_stop(self.copy_stored(left))?;
                    continue;
                }
                Block::Ended if self.in_final_block => {
                    is_full.then_some(Ending::Final(read.div_ceil(8)))
                }
                Block::Ended if read == available => is_full.then_some(Ending::Flushed),
                Block::Ended => {
                    or_stop(self.open_block())?;
                    continue;
                }
            };
            return ControlFlow::Break(ending);
        }
    }

    /// At least 57 bits. Past the input they are zeros, and the caller notices afterwards.
    #[inline(always)]
    fn peek(&self) -> u64 {
        let rest = self.input.get(self.bits_read / 8..).unwrap_or_default();
        let word = match rest.first_chunk() {
            Some(word) => u64::from_le_bytes(*word),
            None => rest.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        word >> (self.bits_read % 8)
    }

    /// The next 64 bits, of an input that has nine more bytes.
    #[inline(always)]
    pub fn peek_word(&self) -> u64 {
        let top = u64::from(self.input[self.bits_read / 8 + 8]);
        self.peek() | top << 1 << (63 - self.bits_read % 8)
    }

    #[inline(always)]
    fn take(&mut self, count: u32) -> usize {
        let value = low(self.peek(), count);
        self.bits_read += count as usize;
        value
    }

    #[inline(always)]
    fn read_token(&mut self) -> Option<()> {
        let (bits, at) = (self.peek(), self.written);
        let (symbol, mut used) = self.tables.litlen_code.read(bits);
        if let Ok(literal) = u8::try_from(symbol) {
            *self.output.get_mut(at)? = literal;
            self.written += 1;
        } else if symbol == END_OF_BLOCK as u32 {
            self.block = Block::Ended;
        } else {
            let len = length_base(symbol)? as usize + low(bits >> used, length_extra_bits(symbol));
            used += length_extra_bits(symbol);
            let (symbol, code_bits) = self.tables.distance_code.read(bits >> used);
            used += code_bits;
            let base = distance_base(symbol)? as usize;
            let from = at.checked_sub(base + low(bits >> used, distance_extra_bits(symbol)))?;
            used += distance_extra_bits(symbol);
            repeat(self.output.get_mut(from..at + len)?, at - from);
            self.written += len;
        }
        self.bits_read += used as usize;
        Some(())
    }

    #[inline(always)]
    fn open_block(&mut self) -> Option<()> {
        self.block_start = Some(self.bits_read);
        self.in_final_block = self.take(1) == 1;
        let lengths = match self.take(2) as u64 {
            STORED => return self.open_stored(),
            FIXED => CodeLengths::fixed(),
            DYNAMIC => self.read_code_lengths()?,
            _ => return None,
        };
        self.block = Block::Coded;
        self.tables.load(&lengths)
    }

    fn open_stored(&mut self) -> Option<()> {
        self.bits_read = self.bits_read.next_multiple_of(8);
        let len = self.take(16);
        self.block = Block::Stored(len);
        (self.take(16) == len ^ 0xffff).then_some(())
    }

    fn copy_stored(&mut self, left: usize) -> Option<()> {
        let len = left.min(self.pause_at - self.written);
        self.block = if left == 0 { Block::Ended } else { Block::Stored(left - len) };
        let bytes = self.input.get(self.bits_read / 8..)?.get(..len)?;
        self.output[self.written..].get_mut(..len)?.copy_from_slice(bytes);
        self.bits_read += 8 * len;
        self.written += len;
        Some(())
    }

    #[inline(always)]
    fn read_code_lengths(&mut self) -> Option<CodeLengths> {
        let (litlen_count, distance_count) = (257 + self.take(5), 1 + self.take(5));
        if litlen_count > LITLEN_SYMBOLS - 2 || distance_count > DISTANCE_SYMBOLS - 2 {
            return None;
        }
        let mut run_lengths = [0; RUN_SYMBOLS];
        for &symbol in &RUN_ORDER[..4 + self.take(4)] {
            run_lengths[symbol] = self.take(3) as u8;
        }
        let mut runs = [(0, 0); 1 << 7];
        Code::new(&run_lengths)?
            .fill(&mut runs, (0, 0), |symbol, bits, _| (symbol as u8, bits as u8));

        let all = &mut [0; LITLEN_SYMBOLS + DISTANCE_SYMBOLS][..litlen_count + distance_count];
        let mut count = 0;
        while count < all.len() {
            let (symbol, bits) = runs[low(self.peek(), 7)];
            self.bits_read += usize::from(bits);
            let (length, least) = match symbol {
                REPEAT => (all[count.checked_sub(1)?], 3),
                FEW_ZEROS => (0, 3),
                MANY_ZEROS => (0, 11),
                length => {
                    all[count] = length;
                    count += 1;
                    continue;
                }
            };
            let run = least + self.take(RUN_EXTRA_BITS[usize::from(symbol)].into());
            all.get_mut(count..count + run)?.fill(length);
            count += run;
        }
        let mut lengths = CodeLengths { litlen: [0; _], distance: [0; _] };
        lengths.litlen[..litlen_count].copy_from_slice(&all[..litlen_count]);
        lengths.distance[..distance_count].copy_from_slice(&all[litlen_count..]);
        complete_with_spare_symbols(&mut lengths.litlen);
        complete_with_spare_symbols(&mut lengths.distance);
        Some(lengths)
    }
}

/// A code may have one symbol of one bit, or none. The last two of each alphabet are never valid.
#[inline(always)]
fn complete_with_spare_symbols<const N: usize>(lengths: &mut [u8; N]) {
    let total: usize = lengths.iter().map(|&length| usize::from(length)).sum();
    lengths[N - 2 + total.min(2)..].fill(1);
}

/// Fills `bytes` with copies of its first `period`.
#[inline(always)]
fn repeat(bytes: &mut [u8], period: usize) {
    let mut done = period;
    while done < bytes.len() {
        let len = done.min(bytes.len() - done);
        bytes.copy_within(..len, done);
        done += len;
    }
}
