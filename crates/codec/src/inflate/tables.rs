//! Decoding tables for the Huffman codes of one block.

use crate::deflate::alphabet::{
    END_OF_BLOCK, LITLEN_SYMBOLS, distance_base, distance_extra_bits, length_base,
    length_extra_bits,
};
use crate::deflate::header::CodeLengths;
use crate::deflate::huffman::MAX_BITS;

pub const LITLEN_BITS: u32 = 11;
pub const DISTANCE_BITS: u32 = 8;
/// The longest match that a quick step copies.
pub const QUICK_LEN: usize = 32;

/// A complete canonical code. It reads any symbol without a table, in a few dozen cycles.
pub struct Code {
    /// By length, and then by value.
    symbols: [u16; LITLEN_SYMBOLS],
    /// Where the symbols of each length start.
    starts: [u16; MAX_BITS + 2],
    /// The first code of each length, with its first bit at the top of `MAX_BITS`.
    firsts: [u16; MAX_BITS + 1],
}

impl Code {
    const EMPTY: Self = Code { symbols: [0; _], starts: [0; _], firsts: [0; _] };

    /// `None` unless every string of bits starts with exactly one code.
    #[inline(always)]
    pub fn new(lengths: &[u8]) -> Option<Self> {
        let mut code = Self::EMPTY;
        let mut counts = [0u16; MAX_BITS + 1];
        for &length in lengths {
            counts[usize::from(length) % 16] += 1;
        }
        let mut space = 0;
        for (length, &count) in counts.iter().enumerate().skip(1) {
            code.firsts[length] = space as u16;
            code.starts[length + 1] = code.starts[length] + count;
            space += u32::from(count) << (MAX_BITS - length);
        }
        let mut next = code.starts;
        next[0] = code.starts[MAX_BITS + 1];
        for (symbol, &length) in lengths.iter().enumerate() {
            let next = &mut next[usize::from(length) % 16];
            code.symbols[usize::from(*next)] = symbol as u16;
            *next += 1;
        }
        (space == 1 << MAX_BITS).then_some(code)
    }

    /// The symbol that `bits` start with, and its length.
    #[inline(always)]
    pub fn read(&self, bits: u64) -> (u32, u32) {
        let code = (bits as u16).reverse_bits() >> 1;
        let length = self.firsts.iter().map(|&first| u16::from(first <= code)).sum::<u16>() - 1;
        let length = usize::from(length) % 16;
        let index = self.starts[length] + ((code - self.firsts[length]) >> (MAX_BITS - length));
        (self.symbols[usize::from(index)].into(), length as u32)
    }

    /// Fills a table that is indexed by the next bits. Longer codes get `otherwise`.
    ///
    /// The table for one more bit is the last one twice over, plus the codes of that length.
    #[inline(always)]
    pub fn fill<T: Copy, const N: usize>(
        &self,
        table: &mut [T; N],
        otherwise: T,
        mut entry: impl FnMut(u32, u32, usize) -> T,
    ) {
        table[0] = otherwise;
        for length in 1..=N.ilog2() as usize {
            table.copy_within(..1 << (length - 1), 1 << (length - 1));
            let symbols = &self.symbols[self.starts[length].into()..self.starts[length + 1].into()];
            for (rank, &symbol) in symbols.iter().enumerate() {
                let code = usize::from(self.firsts[length]) + (rank << (MAX_BITS - length));
                let index = usize::from(
                    REVERSED[(code >> (MAX_BITS - LITLEN_BITS as usize)) % REVERSED.len()],
                ) % N;
                table[index] = entry(symbol.into(), length as u32, index);
            }
        }
    }
}

/// x86 has no instruction that reverses bits.
static REVERSED: [u16; 1 << LITLEN_BITS] = {
    let mut table = [0; _];
    let mut index = 0;
    while index < table.len() {
        table[index] = (index as u16).reverse_bits() >> (16 - LITLEN_BITS);
        index += 1;
    }
    table
};

/// A literal's entry describes an empty match, and a match's entry no literal. So both can be acted on.
#[derive(Clone, Copy)]
#[repr(C, align(4))]
pub struct Litlen {
    /// The bits that the literal takes, plus `ONE_LITERAL`. One addition sums both, and shifts ignore the latter.
    pub literal_step: u8,
    pub literal: u8,
    pub match_len: u8,
    /// With the extra bits.
    pub match_bits: u8,
}

impl Litlen {
    pub const ONE_LITERAL: u32 = 64;
    /// Too long for a quick step.
    const RARE: Self = Self::matched(u8::MAX as u32, 0);

    const fn matched(len: u32, bits: u32) -> Self {
        Litlen { literal_step: 0, literal: 0, match_len: len as u8, match_bits: bits as u8 }
    }
}

#[derive(Clone, Copy)]
#[repr(C, align(4))]
pub struct Distance {
    /// Covers the code and its extra bits.
    pub mask: u32,
    pub total_bits: u8,
    pub code_bits: u8,
    pub base: u16,
}

impl Distance {
    /// Too near for a quick step.
    const RARE: Self = Distance { mask: 0, total_bits: 0, code_bits: 0, base: 0 };
    /// For an empty match: far enough back that its copy does not wait for the latest stores.
    const NONE: Self = Distance { base: 256, ..Self::RARE };
    pub const NONE_INDEX: usize = 1 << DISTANCE_BITS;
}

pub struct Tables {
    pub litlen: [Litlen; 1 << LITLEN_BITS],
    pub distance: [Distance; Distance::NONE_INDEX + 1],
    pub litlen_code: Code,
    pub distance_code: Code,
}

impl Tables {
    /// No quick step gets past these.
    pub const EMPTY: Self = Tables {
        litlen: [Litlen::RARE; _],
        distance: [Distance::NONE; _],
        litlen_code: Code::EMPTY,
        distance_code: Code::EMPTY,
    };

    #[inline(always)]
    pub fn load(&mut self, lengths: &CodeLengths) -> Option<()> {
        self.litlen_code = Code::new(&lengths.litlen)?;
        self.distance_code = Code::new(&lengths.distance)?;

        let mut length_codes = [None; LITLEN_SYMBOLS - END_OF_BLOCK];
        self.litlen_code.fill(&mut self.litlen, Litlen::RARE, |symbol, bits, index| {
            if let Ok(literal) = u8::try_from(symbol) {
                let literal_step = (Litlen::ONE_LITERAL + bits) as u8;
                return Litlen { literal_step, literal, match_len: 0, match_bits: 0 };
            }
            length_codes[symbol as usize - END_OF_BLOCK] = Some((index, bits));
            Litlen::RARE
        });
        for (symbol, code) in (END_OF_BLOCK as u32..).zip(length_codes) {
            if let (Some((index, bits)), Some(base)) = (code, length_base(symbol)) {
                self.add_lengths(index, bits, base, length_extra_bits(symbol));
            }
        }

        let distances = self.distance.first_chunk_mut::<{ 1 << DISTANCE_BITS }>()?;
        self.distance_code.fill(distances, Distance::RARE, |symbol, bits, _| {
            distance_base(symbol).map_or(Distance::RARE, |base| Distance {
                mask: !(u32::MAX << (bits + distance_extra_bits(symbol))),
                total_bits: (bits + distance_extra_bits(symbol)) as u8,
                code_bits: bits as u8,
                base: base as u16,
            })
        });
        Some(())
    }

    /// Extra bits are looked up along with their code, where both fit.
    #[inline(always)]
    fn add_lengths(&mut self, code: usize, code_bits: u32, base: u32, extra_bits: u32) {
        if code_bits + extra_bits <= LITLEN_BITS && base <= QUICK_LEN as u32 {
            for rest in 0..1 << (LITLEN_BITS - code_bits) {
                self.litlen[(code | (rest as usize) << code_bits) % (1 << LITLEN_BITS)] =
                    Litlen::matched(base + rest % (1 << extra_bits), code_bits + extra_bits);
            }
        }
    }
}
