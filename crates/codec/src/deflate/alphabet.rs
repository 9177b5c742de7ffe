//! Deflate's symbols (RFC 1951, 3.2.5), and the tokens and histograms that stand for them.

pub const MIN_MATCH: usize = 3;
pub const MAX_MATCH: usize = 258;
pub const MAX_DISTANCE: usize = 32 << 10;
/// From this gap on, a shortest match tends to cost more than its literals.
pub const FAR: u32 = 4096;
pub const END_OF_BLOCK: usize = 256;
/// Both alphabets include the two symbols that only the fixed codes define.
pub const LITLEN_SYMBOLS: usize = 288;
pub const DISTANCE_SYMBOLS: usize = 32;
/// The distance symbol of a literal. It gets no bits, so literals need no branch of their own.
pub const NO_DISTANCE: usize = 31;

/// The symbol of a match length. Like a distance's, it is an exponent and the top of a mantissa.
#[inline(always)]
pub fn length_symbol(len: u32) -> u32 {
    let value = len.wrapping_sub(MIN_MATCH as u32);
    let index = if value < 4 {
        value
    } else {
        ((value as i32 as f32).to_bits() >> 21).wrapping_sub(4 * 128)
    };
    index.wrapping_add(257 + u32::from(len == MAX_MATCH as u32))
}

#[inline(always)]
pub fn length_extra_bits(symbol: u32) -> u32 {
    if (261..285).contains(&symbol) { (symbol - 261) / 4 } else { 0 }
}

/// The shortest length of a symbol, if it stands for lengths.
#[inline(always)]
pub fn length_base(symbol: u32) -> Option<u32> {
    let excess = match symbol {
        257..261 => symbol - 257,
        261..285 => (4 + (symbol - 261) % 4) << length_extra_bits(symbol),
        285 => (MAX_MATCH - MIN_MATCH) as u32,
        _ => return None,
    };
    Some(MIN_MATCH as u32 + excess)
}

/// The symbol of the distance `gap + 1`: the exponent and top mantissa bit of `gap` as a float.
#[inline(always)]
pub fn distance_symbol(gap: u32) -> u32 {
    if gap < 2 { gap } else { ((gap as i32 as f32).to_bits() >> 22) - 2 * 127 }
}

#[inline(always)]
pub fn distance_extra_bits(symbol: u32) -> u32 {
    (symbol / 2).max(1) - 1
}

/// The shortest distance of a symbol, if it stands for distances.
#[inline(always)]
pub fn distance_base(symbol: u32) -> Option<u32> {
    let gap = if symbol < 2 { symbol } else { (2 + symbol % 2) << distance_extra_bits(symbol) };
    (gap < MAX_DISTANCE as u32).then_some(gap + 1)
}

/// A literal or a match. From the lowest bit up: a symbol, its extra bits, a distance symbol, its extra bits.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub struct Token(u32);

impl Token {
    /// A table this long can be indexed by `symbol` without a check.
    pub const SYMBOLS: usize = 1 << Self::LENGTH_EXTRA_SHIFT;
    pub const LENGTH_EXTRA_SHIFT: u32 = 9;
    pub const DISTANCE_SHIFT: u32 = 14;
    pub const DISTANCE_EXTRA_SHIFT: u32 = 19;

    #[inline(always)]
    pub fn literal(byte: u8) -> Self {
        Token(u32::from(byte) | (NO_DISTANCE as u32) << Self::DISTANCE_SHIFT)
    }

    /// The literal `value` for a step of one, or else a match at the distance `value + 1`.
    #[inline(always)]
    pub fn new(step: u16, value: u16) -> Self {
        let matched = Token::matched(step.into(), value.into());
        std::hint::select_unpredictable(step == 1, Token::literal(value as u8), matched)
    }

    #[inline(always)]
    pub fn matched(len: u32, gap: u32) -> Self {
        let low_bits = |value: u32, count| value & !u32::MAX.wrapping_shl(count);
        let (length, distance) = (length_symbol(len), distance_symbol(gap));
        Token(
            length
                | low_bits(len.wrapping_sub(MIN_MATCH as u32), length_extra_bits(length))
                    << Self::LENGTH_EXTRA_SHIFT
                | distance << Self::DISTANCE_SHIFT
                | low_bits(gap, distance_extra_bits(distance)) << Self::DISTANCE_EXTRA_SHIFT,
        )
    }

    #[inline(always)]
    pub fn symbol(self) -> usize {
        self.0 as usize % Self::SYMBOLS
    }

    #[inline(always)]
    pub fn length_extra(self) -> u32 {
        (self.0 >> Self::LENGTH_EXTRA_SHIFT) % 32
    }

    #[inline(always)]
    pub fn distance_symbol(self) -> usize {
        (self.0 >> Self::DISTANCE_SHIFT) as usize % DISTANCE_SYMBOLS
    }

    #[inline(always)]
    pub fn distance_extra(self) -> u32 {
        self.0 >> Self::DISTANCE_EXTRA_SHIFT
    }
}

/// How often each symbol occurs.
#[derive(Clone)]
pub struct Histogram {
    pub litlen: [u32; LITLEN_SYMBOLS],
    pub distance: [u32; DISTANCE_SYMBOLS],
}

impl Histogram {
    pub const EMPTY: Self = Histogram { litlen: [0; _], distance: [0; _] };

    #[inline(always)]
    pub fn of(tokens: &[Token]) -> Self {
        // Neighbours count in different tables, so that a run of one symbol does not wait on itself.
        const WAYS: usize = 4;
        let mut litlen = [0u32; Token::SYMBOLS];
        let mut distances = [[0u32; DISTANCE_SYMBOLS]; WAYS];
        let (groups, rest) = tokens.as_chunks::<WAYS>();
        let mut count = |group: &[Token]| {
            for (token, distances) in group.iter().zip(&mut distances) {
                litlen[token.symbol()] += 1;
                distances[token.distance_symbol()] += 1;
            }
        };
        for group in groups {
            count(group);
        }
        count(rest);

        let mut histogram = Self::EMPTY;
        histogram.litlen.copy_from_slice(&litlen[..LITLEN_SYMBOLS]);
        for symbol in 0..NO_DISTANCE {
            histogram.distance[symbol] = distances.iter().map(|way| way[symbol]).sum();
        }
        histogram
    }

    #[inline(always)]
    pub fn combine(&self, other: &Self, combine: impl Fn(u32, u32) -> u32) -> Self {
        let mut result = self.clone();
        for (count, &other) in result.litlen.iter_mut().zip(&other.litlen) {
            *count = combine(*count, other);
        }
        for (count, &other) in result.distance.iter_mut().zip(&other.distance) {
            *count = combine(*count, other);
        }
        result
    }

    #[inline(always)]
    pub fn plus(&self, other: &Self) -> Self {
        self.combine(other, |a, b| a + b)
    }

    /// The bits that follow length and distance symbols, whatever the codes.
    pub fn extra_bits(&self) -> u32 {
        let lengths =
            self.litlen.iter().zip(0..).map(|(count, symbol)| count * length_extra_bits(symbol));
        let distances = self
            .distance
            .iter()
            .zip(0..)
            .map(|(count, symbol)| count * distance_extra_bits(symbol));
        lengths.chain(distances).sum()
    }
}
