//! Finds the shards of a zlib stream without a table, and inflates one on its own.
//!
//! A sync flush ends in `00 00 FF FF`. Those bytes can also occur by chance, and a flush does not
//! promise that the data after it never refers back. So the markers are only a guess. A shard counts
//! once it has inflated with an empty window to the expected length and stopped between two blocks.

use std::io;
use std::ops::Range;

use memchr::memmem;
use rayon::prelude::*;
use zlib_rs::{Inflate, InflateFlush, Status, adler32::adler32};

use super::{EMPTY_SUM, HEADER_LEN, LARGE_SHARD, SMALL_SHARD};
use crate::deflate::MARKER;
use crate::inflate::{self, Ending};
use crate::source::Source;

/// Outside these sizes, shards are not worth their bookkeeping or their memory.
const SHARD_SIZES: std::ops::RangeInclusive<usize> = 4 << 10..=16 << 20;
/// Small enough to be searched while it is still in the CPU's cache.
const SCAN_PIECE: usize = 128 << 10;
/// Fewer pieces are not worth another thread.
const SCAN_JOB: usize = 16;

pub struct Shards {
    /// Where each shard starts in the stream, and where the stream ends.
    bounds: Vec<u64>,
    pub shard_size: usize,
}

/// Shards that inflated as expected.
pub struct Inflated {
    pub(super) sum: u32,
    /// The offset in the stream of the byte after them.
    pub(super) end: u64,
}

impl Inflated {
    pub fn new(bytes: &[u8], end: u64) -> Self {
        Self { sum: adler32(EMPTY_SUM, bytes), end }
    }
}

impl Shards {
    /// Guesses the layout of a stream of `size` bytes, or gives `None` if it is not in equal shards.
    /// A short stream is one shard. Uses the rayon pool.
    pub fn find(stream: Source, size: u64) -> io::Result<Option<Self>> {
        if size <= SMALL_SHARD as u64 {
            let bounds = vec![HEADER_LEN as u64, stream.len()];
            let is_usable = size > 0 && bounds.is_sorted();
            return Ok(is_usable.then_some(Shards { bounds, shard_size: SMALL_SHARD }));
        }
        let Some(first_end) = first_marker_end(stream, *SHARD_SIZES.end())? else {
            return Ok(None);
        };
        let pieces = (0..stream.piece_count(SCAN_PIECE)).into_par_iter().with_min_len(SCAN_JOB);
        let ends = pieces.map_init(Vec::new, |buffer, piece| scan(stream, piece, buffer));
        let ends = ends.collect::<io::Result<Vec<_>>>()?.concat();
        if let Some(shards) = Self::of_known_size(&ends, stream.len(), size) {
            return Ok(Some(shards));
        }
        let mut buffer = Vec::new();
        let first = stream.read(0, first_end as usize, &mut buffer)?;
        let shard_size = inflated_len(&first[HEADER_LEN..]).filter(|len| SHARD_SIZES.contains(len));
        Ok(shard_size.and_then(|shard_size| Self::new(&ends, stream.len(), size, shard_size)))
    }

    /// Like `find`, but on this thread, and only for two or more shards of dwindle, lld or mold.
    pub fn recognize(stream: Source, size: u64) -> io::Result<Option<Self>> {
        // Even noise grows by less than a quarter.
        if size <= SMALL_SHARD as u64 || first_marker_end(stream, LARGE_SHARD * 5 / 4)?.is_none() {
            return Ok(None);
        }
        let (mut buffer, mut ends) = (Vec::new(), Vec::new());
        for piece in 0..stream.piece_count(SCAN_PIECE) {
            ends.extend(scan(stream, piece, &mut buffer)?);
        }
        Ok(Self::of_known_size(&ends, stream.len(), size))
    }

    fn of_known_size(marker_ends: &[u64], stream_len: u64, size: u64) -> Option<Self> {
        let layout = |shard_size| Self::new(marker_ends, stream_len, size, shard_size);
        layout(SMALL_SHARD).or_else(|| layout(LARGE_SHARD))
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

    /// Takes the index, input and output of some shards. Returns where in the stream the last of
    /// them ended, or `None` if the guess was wrong.
    pub fn inflate<'a>(
        &self,
        shards: impl Iterator<Item = (usize, &'a [u8], &'a mut [u8])>,
    ) -> Option<u64> {
        let (indices, buffers): (Vec<_>, Vec<_>) =
            shards.map(|(index, input, output)| (index, (input, output))).unzip();
        let mut endings = indices.into_iter().zip(inflate::inflate(buffers.into_iter()));
        endings.try_fold(0, |_, (index, ending)| self.end_of(index, ending))
    }

    /// Where in the stream a shard ended, or `None` if it did not end as it should.
    pub fn end_of(&self, index: usize, ending: Option<Ending>) -> Option<u64> {
        match (ending?, index + 1 == self.count()) {
            (Ending::Flushed, false) => Some(self.span(index).end),
            (Ending::Final(len), true) => Some(self.span(index).start + len as u64),
            _ => None,
        }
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
        Some(Inflated::new(output, end))
    }
}

fn first_marker_end(stream: Source, within: usize) -> io::Result<Option<u64>> {
    let mut buffer = Vec::new();
    for piece in 0..stream.piece_count(SCAN_PIECE).min(within / SCAN_PIECE) {
        if let Some(&end) = scan(stream, piece, &mut buffer)?.first() {
            return Ok(Some(end));
        }
    }
    Ok(None)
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
