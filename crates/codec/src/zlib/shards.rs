//! Finds the shards of a zlib stream without a table, and inflates one on its own.
//!
//! A sync flush ends in `00 00 FF FF`. Those bytes can also occur by chance, and a flush does not
//! promise that the data after it never refers back. So the markers are only a guess. A shard counts
//! once it has inflated with an empty window to the expected length and stopped between two blocks.

use memchr::memmem;
use rayon::prelude::*;
use zlib_rs::{Inflate, InflateFlush, Status, adler32::adler32};

use super::{EMPTY_SUM, HEADER_LEN};
use crate::deflate::MARKER;
use crate::inflate::{self, Ending};

/// Outside these sizes, shards are not worth their bookkeeping or their memory.
const SHARD_SIZES: std::ops::RangeInclusive<usize> = 4 << 10..=16 << 20;
const SCAN_CHUNK: usize = 1 << 20;

pub(super) struct Shards<'a> {
    stream: &'a [u8],
    /// Where each shard starts in `stream`.
    starts: Vec<usize>,
    pub shard_size: usize,
}

/// Shards that inflated as expected.
pub(super) struct Inflated {
    pub sum: u32,
    pub len: usize,
    /// The offset in the stream of the byte after them.
    pub end: usize,
}

impl<'a> Shards<'a> {
    /// Guesses the layout of a stream of `size` bytes, or gives `None` if it is not in equal shards.
    pub fn find(stream: &'a [u8], size: u64) -> Option<Self> {
        let head = stream.get(HEADER_LEN..stream.len().min(*SHARD_SIZES.end()))?;
        let first = &head[..memmem::find(head, MARKER)? + MARKER.len()];
        let shard_size = inflated_len(first).filter(|len| SHARD_SIZES.contains(len))?;
        let count = size.div_ceil(shard_size as u64) as usize;
        let mut starts = vec![HEADER_LEN];
        starts.par_extend((0..stream.len()).into_par_iter().step_by(SCAN_CHUNK).flat_map_iter(
            |from| {
                let chunk = &stream[from..stream.len().min(from + SCAN_CHUNK + MARKER.len() - 1)];
                memmem::find_iter(chunk, MARKER).map(move |at| from + at + MARKER.len())
            },
        ));
        // mold flushes after the last shard too.
        if count < 2 || !(count..=count + 1).contains(&starts.len()) {
            return None;
        }
        starts.truncate(count);
        Some(Shards { stream, starts, shard_size })
    }

    pub fn count(&self) -> usize {
        self.starts.len()
    }

    /// How many bytes are best inflated in one call: as many shards as keep a core busy, while
    /// every thread still gets some.
    pub fn batch_size(&self) -> usize {
        let shards = self.count().div_ceil(rayon::current_num_threads());
        shards.min(inflate::LANES).min(*SHARD_SIZES.end() / self.shard_size) * self.shard_size
    }

    /// Fills `output` with the whole shards from `offset` on, or gives `None` if the guess was wrong.
    pub fn inflate(&self, offset: u64, output: &mut [u8]) -> Option<Inflated> {
        let first = (offset / self.shard_size as u64) as usize;
        let bound = |index: usize| self.starts.get(index).copied().unwrap_or(self.stream.len());
        let inputs = (first..).map(|index| &self.stream[bound(index)..bound(index + 1)]);
        let outputs = output.chunks_mut(self.shard_size);
        let endings = inflate::inflate(outputs.zip(inputs).map(|(output, input)| (input, output)));
        let mut end = bound(first);
        for (index, ending) in (first..).zip(endings) {
            end = match (ending?, index + 1 == self.count()) {
                (Ending::Flushed, false) => bound(index + 1),
                (Ending::Final(len), true) => end + len,
                _ => return None,
            };
        }
        Some(Inflated { sum: adler32(EMPTY_SUM, output), len: output.len(), end })
    }
}

fn inflated_len(input: &[u8]) -> Option<usize> {
    let mut inflate = Inflate::new(false, 15);
    let mut discard = vec![0; 64 << 10];
    loop {
        let before = inflate.total_out();
        let rest = &input[inflate.total_in() as usize..];
        let status = inflate.decompress(rest, &mut discard, InflateFlush::NoFlush).ok()?;
        let len = inflate.total_out() as usize;
        if status == Status::StreamEnd || len > *SHARD_SIZES.end() {
            return None;
        }
        if inflate.total_out() == before {
            return Some(len);
        }
    }
}
