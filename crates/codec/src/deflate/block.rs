//! Writes deflate blocks, each in its smallest form, and steps around the faults of old readers.

use super::alphabet::{
    DISTANCE_SYMBOLS, END_OF_BLOCK, Histogram, NO_DISTANCE, Token, distance_extra_bits,
    length_extra_bits,
};
use super::bits::Bits;
use super::header::{CodeLengths, Header};
use super::huffman;
use super::kernels::Kernels;

pub const STORED: u64 = 0;
pub const FIXED: u64 = 1;
pub const DYNAMIC: u64 = 2;
const MAX_STORED: usize = u16::MAX as usize;
/// Old libbacktrace skips a byte when the three bits that open a stored block end a byte.
const MISREAD_PHASE: u32 = 5;
/// libbacktrace wants 15 bits in hand before each code, reads 32 at a time, and fails at the end of the
/// section. With the checksum behind it, a last code of this many bits always satisfies it.
const SAFE_LAST_CODE: u8 = 7;

pub struct BlockWriter<'a> {
    pub bits: Bits<'a>,
    pub may_store: bool,
}

impl BlockWriter<'_> {
    /// Writes `tokens`, which stand for `bytes` and whose symbols `histogram` counts.
    pub fn write(
        &mut self,
        kernels: impl Kernels,
        tokens: &[Token],
        histogram: &Histogram,
        bytes: &[u8],
        last: bool,
    ) {
        let (fixed, fitted) = (CodeLengths::fixed(), CodeLengths::fitted_to(histogram));
        let header = Header::new(&fitted);
        let fixed_bits = fixed.symbol_bits(histogram);
        let fitted_bits = fitted.symbol_bits(histogram) + header.bits;
        let stored_bits = 8 * (bytes.len() + 5 * (bytes.len() / MAX_STORED) + 4) as u32 + 5;
        if self.may_store && stored_bits < fixed_bits.min(fitted_bits) + histogram.extra_bits() {
            let count = bytes.len().div_ceil(MAX_STORED);
            for (index, piece) in bytes.chunks(MAX_STORED).enumerate() {
                self.write_stored(piece, last && index + 1 == count);
            }
        } else if fixed_bits <= fitted_bits {
            self.write_fixed(kernels, tokens, last);
        } else {
            let may_end = fitted.litlen[END_OF_BLOCK] >= SAFE_LAST_CODE;
            self.open(DYNAMIC, last && may_end);
            header.write(&mut self.bits);
            self.write_tokens(kernels, tokens, &fitted);
            if last && !may_end {
                self.write_empty(true);
            }
        }
    }

    pub fn write_fixed(&mut self, kernels: impl Kernels, tokens: &[Token], last: bool) {
        self.open(FIXED, last);
        self.write_tokens(kernels, tokens, &CodeLengths::fixed());
    }

    /// Ten bits that stand for nothing.
    pub fn write_empty(&mut self, last: bool) {
        self.open(FIXED, last);
        self.bits.put(0, 7);
    }

    pub fn write_stored(&mut self, bytes: &[u8], last: bool) {
        if self.bits.phase() == MISREAD_PHASE {
            self.write_empty(false);
        }
        self.open(STORED, last);
        let len = bytes.len() as u16;
        self.bits.put_bytes([len.to_le_bytes(), (!len).to_le_bytes()].as_flattened());
        self.bits.put_bytes(bytes);
    }

    fn open(&mut self, kind: u64, last: bool) {
        self.bits.put(kind << 1 | u64::from(last), 3);
    }

    fn write_tokens(&mut self, kernels: impl Kernels, tokens: &[Token], lengths: &CodeLengths) {
        let codes = TokenCodes::new(lengths);
        kernels.write_tokens(tokens, &codes, &mut self.bits);
        self.bits
            .put((codes.litlen[END_OF_BLOCK] as u16).into(), lengths.litlen[END_OF_BLOCK].into());
    }
}

/// For each symbol: its code, its length in the third byte, and its length with extra bits in the top one.
pub struct TokenCodes {
    pub litlen: [u32; Token::SYMBOLS],
    pub distance: [u32; DISTANCE_SYMBOLS],
}

impl TokenCodes {
    fn new(lengths: &CodeLengths) -> Self {
        fn fill<const N: usize>(
            entries: &mut [u32],
            lengths: &[u8; N],
            extra_bits: impl Fn(u32) -> u32,
        ) {
            for (symbol, code) in huffman::codes(lengths).into_iter().enumerate() {
                let length = u32::from(lengths[symbol]);
                entries[symbol] =
                    u32::from(code) | length << 16 | (length + extra_bits(symbol as u32)) << 24;
            }
        }
        let mut codes = TokenCodes { litlen: [0; _], distance: [0; _] };
        fill(&mut codes.litlen, &lengths.litlen, length_extra_bits);
        fill(&mut codes.distance, &lengths.distance, distance_extra_bits);
        codes.distance[NO_DISTANCE] = 0;
        codes
    }

    /// `encode` joins `N` tokens into half as many words, each with its number of bits above
    /// `Bits::MAX_PUT`, and says whether any was too long for that.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    pub fn write_in_pairs<const N: usize, const HALF: usize>(
        &self,
        tokens: &[Token],
        bits: &mut Bits,
        encode: impl Fn(&[Token; N]) -> ([u64; HALF], bool),
    ) {
        const BATCH: usize = 128;
        let mut pairs = [0; BATCH / 2];
        for batch in tokens.chunks(BATCH) {
            let ((groups, mut rest), mut is_any_long) = (batch.as_chunks(), false);
            for (pairs, group) in pairs.as_chunks_mut().0.iter_mut().zip(groups) {
                let is_long;
                (*pairs, is_long) = encode(group);
                is_any_long |= is_long;
            }
            if is_any_long {
                rest = batch;
            } else {
                bits.put_all(
                    &pairs[..groups.len() * HALF],
                    #[inline(always)]
                    |&pair| (pair % (1 << Bits::MAX_PUT), (pair >> Bits::MAX_PUT) as u32),
                );
            }
            bits.put_all(
                rest,
                #[inline(always)]
                |&token| self.encode(token),
            );
        }
    }

    /// The bits of a token, and their number: at most 48.
    #[inline(always)]
    pub fn encode(&self, token: Token) -> (u64, u32) {
        let (head, tail) = (self.litlen[token.symbol()], self.distance[token.distance_symbol()]);
        let with_extra =
            |entry: u32, extra: u32| u64::from(entry & 0xffff | extra.wrapping_shl(entry >> 16));
        let tail_bits = with_extra(tail, token.distance_extra()).wrapping_shl(head >> 24);
        (with_extra(head, token.length_extra()) | tail_bits, (head >> 24) + (tail >> 24))
    }
}
