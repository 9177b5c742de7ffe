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

/// An empty stored block, then a final one: valid only between two blocks.
const PROBE: &[u8] = &[0, 0, 0, 0xff, 0xff, 1, 0, 0, 0xff, 0xff];
/// Outside these sizes, shards are not worth their bookkeeping or their memory.
const SHARD_SIZES: std::ops::RangeInclusive<usize> = 4 << 10..=16 << 20;
const SCAN_CHUNK: usize = 1 << 20;

pub(super) struct Shards<'a> {
    stream: &'a [u8],
    /// Where each shard starts in `stream`.
    starts: Vec<usize>,
    pub shard_size: usize,
    size: u64,
}

/// A shard that inflated as expected.
pub(super) struct Inflated {
    pub sum: u32,
    /// The offset in the stream of the byte after the shard.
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
        Some(Shards { stream, starts, shard_size, size })
    }

    pub fn count(&self) -> usize {
        self.starts.len()
    }

    pub fn len_of(&self, index: usize) -> usize {
        (self.size - index as u64 * self.shard_size as u64).min(self.shard_size as u64) as usize
    }

    /// Fills `output`, which has the shard's length, or gives `None` if the guess was wrong.
    pub fn inflate(&self, index: usize, output: &mut [u8]) -> Option<Inflated> {
        let (start, next) = (self.starts[index], self.starts.get(index + 1).copied());
        let input = &self.stream[start..next.unwrap_or(self.stream.len())];
        let mut inflate = Inflate::new(false, 15);
        let status = inflate.decompress(input, output, InflateFlush::NoFlush).ok()?;
        let end = start + inflate.total_in() as usize;
        let stopped_well = match next {
            None => status == Status::StreamEnd,
            Some(next) => {
                status != Status::StreamEnd && end == next && is_between_blocks(&mut inflate)
            }
        };
        (stopped_well && inflate.total_out() == output.len() as u64)
            .then(|| Inflated { sum: adler32(EMPTY_SUM, output), end })
    }
}

fn is_between_blocks(inflate: &mut Inflate) -> bool {
    let before = inflate.total_in();
    inflate.decompress(PROBE, &mut [0], InflateFlush::NoFlush) == Ok(Status::StreamEnd)
        && inflate.total_in() - before == PROBE.len() as u64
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
