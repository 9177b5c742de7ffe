//! Finds the shards of a zlib stream without a table, and inflates one on its own.
//!
//! A sync flush ends in `00 00 FF FF`. Those bytes can also occur by chance, and a flush does not
//! promise that the data after it never refers back. So the markers are only a guess. A shard counts
//! once it has inflated with an empty window to the expected length and stopped between two blocks.

use std::io;
use std::ops::Range;

use memchr::memmem;
use zlib_rs::{Inflate, InflateFlush, Status, adler32::adler32};

use super::{EMPTY_SUM, HEADER_LEN, LARGE_SHARD, SMALL_SHARD};
use crate::deflate::MARKER;
use crate::inflate::{self, Ending};
use crate::source::Source;

/// Outside these sizes, shards are not worth their bookkeeping or their memory.
const SHARD_SIZES: std::ops::RangeInclusive<usize> = 4 << 10..=16 << 20;
/// Small enough to be searched while it is still in the CPU's cache.
const SCAN_PIECE: usize = 128 << 10;

pub struct Shards {
    /// Where each shard starts in the stream, and where the stream ends.
    bounds: Vec<u64>,
    pub shard_size: usize,
}

/// Shards that inflated as expected.
pub(super) struct Inflated {
    pub sum: u32,
    pub len: usize,
    /// The offset in the stream of the byte after them.
    pub end: usize,
}

impl Shards {
    /// Guesses the layout of a stream of `size` bytes, or gives `None` if it is not in equal shards.
    pub(super) fn find(stream: &[u8], size: u64) -> Option<Self> {
        let head = stream.get(HEADER_LEN..stream.len().min(*SHARD_SIZES.end()))?;
        let first = &head[..memmem::find(head, MARKER)? + MARKER.len()];
        let shard_size = inflated_len(first).filter(|len| SHARD_SIZES.contains(len))?;
        let stream = Source::Memory(stream);
        Self::new(&marker_ends(stream).ok()?, stream.len(), size, shard_size)
    }

    /// Like `find`, but inflates nothing, and knows only the shard sizes of dwindle, lld and mold.
    pub fn recognize(stream: Source, size: u64) -> io::Result<Option<Self>> {
        let mut buffer = Vec::new();
        // Even noise grows by less than a quarter.
        let pieces = if size > SMALL_SHARD as u64 { LARGE_SHARD * 5 / 4 / SCAN_PIECE } else { 0 };
        for piece in 0..pieces.min(stream.piece_count(SCAN_PIECE)) {
            if !scan(stream, piece, &mut buffer)?.is_empty() {
                let ends = marker_ends(stream)?;
                let layout = |shard_size| Self::new(&ends, stream.len(), size, shard_size);
                return Ok(layout(SMALL_SHARD).or_else(|| layout(LARGE_SHARD)));
            }
        }
        Ok(None)
    }

    fn new(marker_ends: &[u64], stream_len: u64, size: u64, shard_size: usize) -> Option<Self> {
        let count = size.div_ceil(shard_size as u64) as usize;
        // mold flushes after the last shard too.
        if count < 2 || !(count - 1..=count).contains(&marker_ends.len()) {
            return None;
        }
        let bounds = [&[HEADER_LEN as u64], &marker_ends[..count - 1], &[stream_len]].concat();
        bounds.is_sorted().then_some(Shards { bounds, shard_size })
    }

    pub fn count(&self) -> usize {
        self.bounds.len() - 1
    }

    /// The compressed bytes of a shard. The last one's run to the end of the stream.
    pub fn span(&self, index: usize) -> Range<u64> {
        self.bounds[index]..self.bounds[index + 1]
    }

    /// How many of `wanted` shards are best inflated in one call: as many as keep a core busy, while
    /// every thread still gets some.
    pub fn batch_len(&self, wanted: usize) -> usize {
        let shards = wanted.div_ceil(rayon::current_num_threads());
        shards.min(inflate::LANES).min(*SHARD_SIZES.end() / self.shard_size)
    }

    pub(super) fn batch_size(&self) -> usize {
        self.batch_len(self.count()) * self.shard_size
    }

    /// Takes the index, input and output of some shards. Returns where in the stream the last of
    /// them ended, or `None` if the guess was wrong.
    pub fn inflate<'a>(
        &self,
        shards: impl Iterator<Item = (usize, &'a [u8], &'a mut [u8])>,
    ) -> Option<u64> {
        let (indices, buffers): (Vec<_>, Vec<_>) =
            shards.map(|(index, input, output)| (index, (input, output))).unzip();
        let mut endings = indices.into_iter().zip(inflate::inflate(buffers.into_iter()));
        endings.try_fold(0, |_, (index, ending)| match (ending?, index + 1 == self.count()) {
            (Ending::Flushed, false) => Some(self.span(index).end),
            (Ending::Final(len), true) => Some(self.span(index).start + len as u64),
            _ => None,
        })
    }

    /// Fills `output` with the whole shards from `offset` on, or gives `None` if the guess was wrong.
    pub(super) fn inflate_run(
        &self,
        stream: &[u8],
        offset: u64,
        output: &mut [u8],
    ) -> Option<Inflated> {
        let indices = (offset / self.shard_size as u64) as usize..;
        let end = self.inflate(output.chunks_mut(self.shard_size).zip(indices).map(
            |(output, index)| {
                let span = self.span(index);
                (index, &stream[span.start as usize..span.end as usize], output)
            },
        ))?;
        Some(Inflated { sum: adler32(EMPTY_SUM, output), len: output.len(), end: end as usize })
    }
}

fn marker_ends(stream: Source) -> io::Result<Vec<u64>> {
    let (mut buffer, mut ends) = (Vec::new(), Vec::new());
    for piece in 0..stream.piece_count(SCAN_PIECE) {
        ends.extend(scan(stream, piece, &mut buffer)?);
    }
    Ok(ends)
}

/// Where the markers that start in one piece end.
fn scan(stream: Source, piece: usize, buffer: &mut Vec<u8>) -> io::Result<Vec<u64>> {
    let from = piece as u64 * SCAN_PIECE as u64;
    let bytes = stream.read(from, SCAN_PIECE + MARKER.len() - 1, buffer)?;
    Ok(memmem::find_iter(bytes, MARKER).map(|at| from + (at + MARKER.len()) as u64).collect())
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
