//! Our deflate encoder (RFC 1951). It writes one shard at a time, each with an empty window.

pub(crate) mod alphabet;
mod bits;
pub(crate) mod block;
mod costs;
mod effort;
mod exhaustive;
mod finder;
mod greedy;
pub(crate) mod header;
pub(crate) mod huffman;
pub(crate) mod kernels;
mod longest;
mod parse;
mod parser;
mod stretch;
#[cfg(test)]
mod tests;

use std::cell::RefCell;

use memchr::memmem;

use crate::Level;
use alphabet::{Histogram, Token};
use bits::Bits;
use block::BlockWriter;
use costs::estimate_block_bits;
use effort::Effort;
use kernels::{Kernels, compiled_for};
use parser::Parser;

/// How a sync flush ends. Readers find shards by it, so it occurs nowhere else in what we write.
pub(crate) const MARKER: &[u8] = &[0, 0, 0xff, 0xff];
/// How many positions are worked on at a time.
const CHUNK: usize = 8 << 10;
/// The most positions that a kernel takes at once. Work is padded to a multiple of it.
const LANES: usize = 64;
/// A value for each position of a chunk, and room for a kernel to run over.
type PerPosition<T> = [T; CHUNK + LANES];
/// A block ends once it holds this many tokens, which keeps them in the cache.
const BLOCK_TOKENS: usize = 48 << 10;

/// Replaces the contents of `output` with the deflated shard. Unless it is the `last`, it ends in a sync flush.
pub(crate) fn deflate(shard: &[u8], level: Level, last: bool, output: &mut Vec<u8>) {
    // Kept for the life of the thread, so that a small section does not pay for the tables.
    thread_local!(static ENCODERS: RefCell<[Option<Encoder>; 3]> = const { RefCell::new([None, None, None]) });
    ENCODERS.with_borrow_mut(|encoders| {
        let encoder = encoders[level as usize].get_or_insert_with(|| Encoder::new(level));
        #[cfg(target_arch = "x86_64")]
        if let Some(kernels) = kernels::Avx512::detect() {
            return encoder.deflate(kernels, shard, last, output);
        } else if let Some(kernels) = kernels::Avx2::detect() {
            return encoder.deflate(kernels, shard, last, output);
        }
        encoder.deflate(kernels::Portable, shard, last, output);
    });
}

/// Ways to write a shard, to be tried in turn until one holds no false marker.
#[derive(Clone, Copy)]
enum Attempt {
    Plain,
    /// After this many empty blocks, which move every later bit, and with no stored block.
    Shifted(usize),
    /// The fixed codes of literals never hold sixteen zeros in a row.
    FixedLiterals,
}

struct Encoder {
    effort: Effort,
    parser: Parser,
    tokens: Box<[Token; BLOCK_TOKENS + CHUNK + LANES]>,
}

impl Encoder {
    fn new(level: Level) -> Self {
        let effort = Effort::of(level);
        Encoder { effort, parser: Parser::new(effort), tokens: bytemuck::zeroed_box() }
    }

    fn deflate(&mut self, kernels: impl Kernels, shard: &[u8], last: bool, output: &mut Vec<u8>) {
        use Attempt::*;
        for attempt in [Plain, Shifted(1), Shifted(2), Shifted(3), FixedLiterals] {
            self.attempt(kernels, attempt, shard, last, output);
            if memmem::find(output, MARKER)
                .is_none_or(|at| !last && at + MARKER.len() == output.len())
            {
                break;
            }
        }
    }

    fn attempt(
        &mut self,
        kernels: impl Kernels,
        attempt: Attempt,
        shard: &[u8],
        last: bool,
        output: &mut Vec<u8>,
    ) {
        // No block is larger than under the fixed codes, where a far match of three bytes takes 25 bits
        // and a literal nine.
        let bits = Bits::new(output, shard.len() + shard.len() / 7 + 64);
        let mut writer = BlockWriter { bits, may_store: matches!(attempt, Attempt::Plain) };
        match attempt {
            Attempt::Plain => self.write_blocks(kernels, shard, last, &mut writer),
            Attempt::Shifted(count) => {
                (0..count).for_each(|_| writer.write_empty(false));
                self.write_blocks(kernels, shard, last, &mut writer);
            }
            Attempt::FixedLiterals => {
                let literals: Vec<_> = shard.iter().copied().map(Token::literal).collect();
                writer.write_fixed(kernels, &literals, last);
            }
        }
        if !last {
            writer.write_stored(&[], false);
        }
        let len = writer.bits.finish();
        output.truncate(len);
    }

    /// Each chunk joins the open block, unless the two are smaller with codes of their own.
    fn write_blocks(
        &mut self,
        kernels: impl Kernels,
        shard: &[u8],
        last: bool,
        writer: &mut BlockWriter,
    ) {
        self.parser.start_shard(shard);
        let (mut block, mut block_bits) = (Histogram::EMPTY, 0);
        let (mut block_start, mut position, mut count) = (0, 0, 0);
        while position < shard.len() {
            let path = self.tokens[count..]
                .first_chunk_mut()
                .expect("an open block leaves room for a chunk");
            let parsed = self.parser.parse_chunk(kernels, shard, position, path);
            let joined = block.plus(&parsed.histogram);
            let (own_bits, joined_bits) = compiled_for!(
                kernels,
                (estimate_block_bits(&parsed.histogram), estimate_block_bits(&joined))
            );
            if count > 0
                && (joined_bits > block_bits + own_bits + self.effort.least_saving
                    || count + parsed.count > BLOCK_TOKENS)
            {
                writer.write(
                    kernels,
                    &self.tokens[..count],
                    &block,
                    &shard[block_start..position],
                    false,
                );
                self.tokens.copy_within(count..count + parsed.count, 0);
                (block, block_bits, block_start, count) =
                    (parsed.histogram, own_bits, position, parsed.count);
            } else {
                (block, block_bits, count) = (joined, joined_bits, count + parsed.count);
            }
            position = parsed.end;
        }
        writer.write(kernels, &self.tokens[..count], &block, &shard[block_start..], last);
    }
}
