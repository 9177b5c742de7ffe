//! The Huffman codes of a block, and the header that sends them (RFC 1951, 3.2.6 and 3.2.7).

use super::alphabet::{DISTANCE_SYMBOLS, END_OF_BLOCK, Histogram, LITLEN_SYMBOLS};
use super::bits::Bits;
use super::huffman::{self, MAX_BITS, weighted_length};

pub const RUN_SYMBOLS: usize = 19;
pub const RUN_ORDER: [usize; RUN_SYMBOLS] =
    [16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15];
pub const RUN_EXTRA_BITS: [u8; RUN_SYMBOLS] =
    [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2, 3, 7];
pub const REPEAT: u8 = 16;
pub const FEW_ZEROS: u8 = 17;
pub const MANY_ZEROS: u8 = 18;

#[derive(Clone)]
pub struct CodeLengths {
    pub litlen: [u8; LITLEN_SYMBOLS],
    pub distance: [u8; DISTANCE_SYMBOLS],
}

impl CodeLengths {
    pub fn fixed() -> Self {
        let mut litlen = [8; LITLEN_SYMBOLS];
        litlen[144..256].fill(9);
        litlen[256..280].fill(7);
        CodeLengths { litlen, distance: [5; _] }
    }

    pub fn fitted_to(histogram: &Histogram) -> Self {
        let mut litlen = histogram.litlen;
        litlen[END_OF_BLOCK] = 1;
        CodeLengths {
            litlen: huffman::code_lengths(&litlen, MAX_BITS),
            distance: huffman::code_lengths(&histogram.distance, MAX_BITS),
        }
    }

    /// The bits of a block's symbols, its end included.
    pub fn symbol_bits(&self, histogram: &Histogram) -> u32 {
        weighted_length(&histogram.litlen, &self.litlen)
            + weighted_length(&histogram.distance, &self.distance)
            + u32::from(self.litlen[END_OF_BLOCK])
    }
}

/// Code lengths, run-length coded and then Huffman coded themselves.
pub struct Header {
    litlen_count: usize,
    distance_count: usize,
    /// A symbol and the value of its extra bits.
    runs: Vec<(u8, u8)>,
    run_lengths: [u8; RUN_SYMBOLS],
    run_length_count: usize,
    pub bits: u32,
}

impl Header {
    pub fn new(lengths: &CodeLengths) -> Self {
        let litlen_count = count_to_last_used(lengths.litlen.iter().copied());
        let distance_count = count_to_last_used(lengths.distance.iter().copied());
        let runs =
            runs(&[&lengths.litlen[..litlen_count], &lengths.distance[..distance_count]].concat());
        let mut counts = [0; RUN_SYMBOLS];
        for &(symbol, _) in &runs {
            counts[usize::from(symbol)] += 1;
        }
        let run_lengths = huffman::code_lengths(&counts, 7);
        let run_length_count =
            count_to_last_used(RUN_ORDER.iter().map(|&symbol| run_lengths[symbol])).max(4);
        let bits = 14
            + 3 * run_length_count as u32
            + weighted_length(&counts, &run_lengths)
            + weighted_length(&counts, &RUN_EXTRA_BITS);
        Header { litlen_count, distance_count, runs, run_lengths, run_length_count, bits }
    }

    pub fn write(&self, bits: &mut Bits) {
        bits.put(self.litlen_count as u64 - 257, 5);
        bits.put(self.distance_count as u64 - 1, 5);
        bits.put(self.run_length_count as u64 - 4, 4);
        bits.put_all(&RUN_ORDER[..self.run_length_count], |&symbol| {
            (self.run_lengths[symbol].into(), 3)
        });
        let codes = huffman::codes(&self.run_lengths);
        bits.put_all(&self.runs, |&(symbol, extra)| {
            let symbol = usize::from(symbol);
            let length = self.run_lengths[symbol];
            (
                u64::from(codes[symbol]) | u64::from(extra) << length,
                u32::from(length + RUN_EXTRA_BITS[symbol]),
            )
        });
    }
}

fn count_to_last_used(
    mut lengths: impl DoubleEndedIterator<Item = u8> + ExactSizeIterator,
) -> usize {
    lengths.rposition(|length| length != 0).map_or(0, |last| last + 1)
}

fn runs(lengths: &[u8]) -> Vec<(u8, u8)> {
    let mut runs = Vec::with_capacity(lengths.len());
    for run in lengths.chunk_by(|a, b| a == b) {
        let (length, mut left) = (run[0], run.len());
        if length != 0 {
            runs.push((length, 0));
            left -= 1;
        }
        while left > 0 {
            let (symbol, least, most) = match (length, left) {
                (_, ..3) => (length, 1, 1),
                (0, ..11) => (FEW_ZEROS, 3, 10),
                (0, _) => (MANY_ZEROS, 11, 138),
                // Leave three for another repeat.
                (_, 7 | 8) => (REPEAT, 3, 4),
                _ => (REPEAT, 3, 6),
            };
            runs.push((symbol, (left.min(most) - least) as u8));
            left -= left.min(most);
        }
    }
    runs
}
