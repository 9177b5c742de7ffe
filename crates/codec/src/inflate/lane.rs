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

/// How a shard ended, with its output full.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    /// Between two blocks, with the last bit of its input.
    Flushed,
    /// With a final block, after this many bytes of its input.
    Final(usize),
}

pub struct Lane<'a> {
    pub input: &'a [u8],
    pub output: &'a mut [u8],
    pub bits_read: usize,
    pub written: usize,
    in_block: bool,
    in_final_block: bool,
    pub tables: Tables,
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
            in_block: false,
            in_final_block: false,
            tables: Tables::EMPTY,
        }
    }

    /// Reads one token of any kind. If that ends a block, goes on into the next that has codes.
    #[inline(always)]
    pub fn careful_step(&mut self) -> ControlFlow<Option<Ending>> {
        let or_stop =
            |step: Option<()>| step.map_or(ControlFlow::Break(None), ControlFlow::Continue);
        if self.in_block {
            or_stop(self.read_token())?;
        }
        loop {
            let (read, available) = (self.bits_read, 8 * self.input.len());
            let is_full = self.written == self.output.len();
            if read > available {
                return ControlFlow::Break(None);
            } else if self.in_block {
                return ControlFlow::Continue(());
            } else if self.in_final_block {
                return ControlFlow::Break(is_full.then_some(Ending::Final(read.div_ceil(8))));
            } else if read == available {
                return ControlFlow::Break(is_full.then_some(Ending::Flushed));
            }
            or_stop(self.open_block())?;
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
            self.in_block = false;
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
        self.in_final_block = self.take(1) == 1;
        let lengths = match self.take(2) as u64 {
            STORED => return self.copy_stored(),
            FIXED => CodeLengths::fixed(),
            DYNAMIC => self.read_code_lengths()?,
            _ => return None,
        };
        self.in_block = true;
        self.tables.load(&lengths)
    }

    fn copy_stored(&mut self) -> Option<()> {
        self.bits_read = self.bits_read.next_multiple_of(8);
        let len = self.take(16);
        if self.take(16) != len ^ 0xffff {
            return None;
        }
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
        Some(lengths)
    }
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
