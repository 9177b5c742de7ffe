//! Random access into a compressed stream.
//!
//! There are three ways into a zlib stream, and each hands over to the next when it meets something
//! that it does not expect: shards, checkpoints, and inflating everything with zlib-rs, which names faults.

mod checkpoint;
mod chunks;
mod sharded;
mod streamed;

use std::io::{self, Write};
use std::ops::Range;
use std::sync::{Mutex, OnceLock, PoisonError};

use crate::source::Source;
use crate::zlib::{self, shards::Shards};
use crate::{Error, Format, Result, zstandard};
use chunks::Chunks;
use sharded::Sharded;
use streamed::Streamed;

/// For a stream without shards. The checkpoints of a whole one take a sixteenth of its size.
const CHUNK_SIZE: usize = 512 << 10;

/// The bytes of a compressed stream, decompressed as they are asked for, and then kept.
///
/// A stream's checksum covers all of it, so only a request for all of it is sure to notice damage.
pub struct LazyBytes<'a> {
    stream_len: u64,
    read_at: Box<SharedReadAt<'a>>,
    chunks: Chunks,
    decoder: Decoder<'a>,
}

type SharedReadAt<'a> = dyn Fn(u64, &mut [u8]) -> io::Result<()> + Send + Sync + 'a;

enum Decoder<'a> {
    Zlib { sharded: Option<Sharded>, streamed: Streamed<'a>, whole: OnceLock<Result<Vec<u8>>> },
    Zstd(Mutex<Result<zstandard::Decoder>>),
}

impl<'a> LazyBytes<'a> {
    /// Opens `stream_len` compressed bytes that stand for `size` bytes.
    ///
    /// `read_at(offset, buffer)` must fill the whole buffer. It is called from several threads, and must
    /// not wait for the rayon pool. A sharded stream is read through once, to find its shards.
    pub fn open(
        stream_len: u64,
        read_at: impl Fn(u64, &mut [u8]) -> io::Result<()> + Send + Sync + 'a,
        format: Format,
        size: u64,
    ) -> Result<Self> {
        let capacity = match format {
            Format::Zlib => zlib::capacity(stream_len),
            Format::Zstd => stream_len.saturating_mul(zstandard::MAX_RATIO),
        };
        if size > capacity {
            return Err(Error::ImpossibleSize { stated: size, compressed: stream_len });
        }
        let stream = Source::Reader { len: stream_len, read_at: &read_at };
        let shards = if format == Format::Zlib { Shards::recognize(stream, size)? } else { None };
        let chunks =
            Chunks::new(size, shards.as_ref().map_or(CHUNK_SIZE, |shards| shards.shard_size))?;
        let decoder = match format {
            Format::Zlib => Decoder::Zlib {
                sharded: shards.map(Sharded::new),
                streamed: Streamed::new(stream, &chunks)?,
                whole: OnceLock::new(),
            },
            Format::Zstd => Decoder::Zstd(Mutex::new(zstandard::Decoder::new(size))),
        };
        Ok(LazyBytes { stream_len, read_at: Box::new(read_at), chunks, decoder })
    }

    /// Resumes from what [`write_checkpoints`](Self::write_checkpoints) wrote for this stream. Only the
    /// parts that are used are read, and those that are damaged or of another stream are ignored.
    #[must_use]
    pub fn with_checkpoints(mut self, saved: impl AsRef<[u8]> + Send + Sync + 'a) -> Self {
        if let Decoder::Zlib { streamed, .. } = &mut self.decoder {
            streamed.checkpoints.saved = Box::new(saved);
        }
        self
    }

    /// Whether reading has made checkpoints beyond those that were given.
    pub fn has_new_checkpoints(&self) -> bool {
        matches!(&self.decoder, Decoder::Zlib { streamed, .. } if streamed.checkpoints.has_new())
    }

    /// Writes all known checkpoints, the given ones too.
    pub fn write_checkpoints(&self, sink: &mut dyn Write) -> io::Result<()> {
        match &self.decoder {
            Decoder::Zlib { streamed, .. } => streamed.checkpoints.write(sink),
            Decoder::Zstd(_) => Ok(()),
        }
    }

    /// The decompressed size.
    pub fn len(&self) -> usize {
        self.chunks.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Lends a range, decompressing what it needs.
    pub fn get(&self, range: Range<usize>) -> Result<&[u8]> {
        if let Some(bytes) = self.lend(range.clone()) {
            return self.checked(bytes);
        }
        self.prefetch([range.clone()])?;
        self.checked(self.lend(range).expect("the range was just decompressed"))
    }

    /// Lends the bytes from `offset` to the end of its chunk: at least one.
    pub fn get_from(&self, offset: usize) -> Result<&[u8]> {
        if offset >= self.len() {
            return Err(self.out_of_range(offset));
        }
        self.get(offset..self.chunks.span(offset / self.chunks.chunk_size).end)
    }

    /// Decompresses many ranges together, which is quicker than one by one.
    pub fn prefetch(&self, ranges: impl IntoIterator<Item = Range<usize>>) -> Result<()> {
        let mut wanted = Vec::new();
        for range in ranges {
            if range.start > range.end || range.end > self.len() {
                return Err(self.out_of_range(range.start.max(range.end)));
            }
            wanted.extend(self.chunks.missing(range));
        }
        wanted.sort_unstable();
        wanted.dedup();
        wanted.last().map_or(Ok(()), |&last| self.fill(&wanted, last))
    }

    fn fill(&self, wanted: &[usize], last: usize) -> Result<()> {
        let (stream, chunks) = (self.stream(), &self.chunks);
        match &self.decoder {
            Decoder::Zlib { sharded, streamed, whole } => {
                if let Some(Ok(_)) = whole.get() {
                    return Ok(());
                }
                if let Some(sharded) = sharded
                    && sharded.fill(stream, chunks, wanted)?
                {
                    return Ok(());
                }
                if streamed.fill(stream, chunks, wanted)? {
                    return Ok(());
                }
                let whole = whole.get_or_init(|| self.inflate_whole());
                whole.as_ref().map(drop).map_err(Error::clone)
            }
            Decoder::Zstd(state) => {
                let mut state = state.lock().unwrap_or_else(PoisonError::into_inner);
                for index in chunks.missing(0..chunks.span(last).end) {
                    let decoder = state.as_mut().map_err(|error| error.clone())?;
                    let mut claim = chunks.claim(index).expect("only this loop fills chunks");
                    match decoder.fill(stream, claim.bytes()) {
                        Ok(()) => claim.publish(),
                        Err(error) => {
                            *state = Err(error.clone());
                            return Err(error);
                        }
                    }
                }
                Ok(())
            }
        }
    }

    fn inflate_whole(&self) -> Result<Vec<u8>> {
        let mut stream = crate::zeroed(self.stream_len)?;
        (self.read_at)(0, &mut stream)?;
        let mut output = crate::zeroed(self.len() as u64)?;
        zlib::decompress_serially(&stream, &mut output)?;
        Ok(output)
    }

    fn lend(&self, range: Range<usize>) -> Option<&[u8]> {
        match &self.decoder {
            Decoder::Zlib { whole, .. } if let Some(Ok(whole)) = whole.get() => whole.get(range),
            _ => self.chunks.get(range),
        }
    }

    /// Only shards can add up to the whole without the checksum having been checked on the way.
    fn checked<'b>(&self, bytes: &'b [u8]) -> Result<&'b [u8]> {
        match &self.decoder {
            Decoder::Zlib { sharded: Some(sharded), whole, .. }
                if bytes.len() == self.len()
                    && !matches!(whole.get(), Some(Ok(_)))
                    && !sharded.sum_fits(bytes) =>
            {
                Err(Error::Checksum)
            }
            _ => Ok(bytes),
        }
    }

    fn stream(&self) -> Source<'_> {
        Source::Reader { len: self.stream_len, read_at: &*self.read_at }
    }

    fn out_of_range(&self, offset: usize) -> Error {
        Error::OutOfRange { offset: offset as u64, size: self.len() as u64 }
    }
}
