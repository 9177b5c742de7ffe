//! Random access into a compressed stream.
//!
//! There are three ways into a zlib stream, and each hands over to the next when it meets something
//! that it does not expect: shards, checkpoints, and inflating everything with zlib-rs, which names faults.

mod checkpoint;
mod chunks;
mod request;
mod sharded;
mod streamed;

use std::io::{self, Write};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use crate::source::Source;
use crate::zlib::{self, shards::Shards};
use crate::{Error, Format, Result, memory, zstandard};
use chunks::Chunks;
use request::{EVERYTHING, Request};
use sharded::Sharded;
use streamed::Streamed;

/// For a stream without shards. The checkpoints of a whole one take a sixteenth of its size.
const CHUNK_SIZE: usize = 512 << 10;
/// How much is kept for a read of unknown length.
const READ_AHEAD: usize = 4 << 10;

/// The bytes of a compressed stream, decompressed as they are asked for.
///
/// Only prefetching uses the rayon pool, so the rest is safe to call under a lock.
/// A stream's checksum covers all of it, so only a request for all of it is sure to notice damage.
pub struct LazyBytes<'a> {
    stream_len: u64,
    read_at: Box<SharedReadAt<'a>>,
    chunks: Chunks,
    decoder: Decoder<'a>,
    keeps_all: AtomicBool,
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
        if size > format.capacity(stream_len) {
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
        Ok(LazyBytes {
            stream_len,
            read_at: Box::new(read_at),
            chunks,
            decoder,
            keeps_all: false.into(),
        })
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
        self.new_checkpoint_count() > 0
    }

    /// How many checkpoints have been made since this was opened.
    pub fn new_checkpoint_count(&self) -> usize {
        match &self.decoder {
            Decoder::Zlib { streamed, .. } => streamed.checkpoints.new_count(),
            Decoder::Zstd(_) => 0,
        }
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

    /// Says that most of the bytes will be read. From now on, whatever is decoded is kept.
    pub fn keep_all(&self) {
        // Not in huge pages: where a host must back them first, they took twice the system time.
        self.keeps_all.store(true, Ordering::Relaxed);
    }

    /// Lends a range. Keeps little more than that, unless the same chunk had to be decoded before.
    pub fn get(&self, range: Range<usize>) -> Result<&[u8]> {
        if let Some(bytes) = self.lend(range.clone()) {
            return self.checked(bytes);
        }
        let wanted = self.lacking(&range)?;
        self.fill(&Request { range: range.clone(), ..self.request(&wanted) })?;
        self.checked(self.lend(range).expect("the range was just decompressed"))
    }

    /// Lends some bytes from `offset` on: at least one.
    pub fn get_from(&self, offset: usize) -> Result<&[u8]> {
        self.check(&(offset..offset.saturating_add(1)))?;
        let chunk_end = self.chunks.span(offset / self.chunks.chunk_size).end;
        let end = self.chunks.filled_end(offset);
        self.get(offset..if end > offset { end } else { chunk_end.min(offset + READ_AHEAD) })
    }

    /// Appends `at_least` bytes from `offset` on, or all that there are, and then the rest of their
    /// last chunk. Keeps nothing, so that a long range can be scanned in little memory.
    pub fn append(&self, offset: usize, at_least: usize, output: &mut Vec<u8>) -> Result<()> {
        self.check(&(offset..offset))?;
        let end = offset + at_least.min(self.len() - offset);
        let wanted: Vec<_> = self.chunks.covering(&(offset..end)).collect();
        let range = offset..wanted.last().map_or(offset, |&last| self.chunks.span(last).end);
        let start = output.len();
        if self.lend(range.clone()).is_none() {
            output.resize(start + range.len(), 0);
            let copy = Some(Mutex::new(&mut output[start..]));
            let outcome =
                self.fill(&Request { range: range.clone(), copy, ..self.request(&wanted) });
            outcome.inspect_err(|_| output.truncate(start))?;
        }
        // The decoders of last resort keep everything, and copy nothing.
        if let Some(bytes) = self.lend(range) {
            output.truncate(start);
            output.extend_from_slice(bytes);
        }
        Ok(())
    }

    /// Decompresses the chunks of many ranges together, in parallel where the stream allows.
    pub fn prefetch(&self, ranges: impl IntoIterator<Item = Range<usize>>) -> Result<()> {
        let wanted = self.all_lacking(&Vec::from_iter(ranges))?;
        for run in wanted.chunk_by(|before, after| before + 1 == *after) {
            let (first, last) = (self.chunks.span(run[0]), self.chunks.span(run[run.len() - 1]));
            self.chunks.expect_all_of(first.start..last.end);
        }
        self.fill(&Request { may_use_pool: true, ..self.request(&wanted) })
    }

    /// Like [`prefetch`](Self::prefetch), but keeps only the ranges, and not the rest of their chunks.
    pub fn prefetch_parts(&self, parts: &[Range<usize>]) -> Result<()> {
        self.fill(&Request { parts, may_use_pool: true, ..self.request(&self.all_lacking(parts)?) })
    }

    /// Whether all of a range has been decompressed and kept.
    pub fn holds(&self, range: Range<usize>) -> bool {
        self.lend(range).is_some()
    }

    /// The bytes that are decompressed together with the one at `offset`.
    pub fn chunk_around(&self, offset: usize) -> Range<usize> {
        self.chunks.span(offset.min(self.len()) / self.chunks.chunk_size)
    }

    /// Makes checkpoints while `goes_on`, if this stream needs them and was given none. Keeps nothing.
    pub fn scout(&self, goes_on: impl Fn() -> bool) {
        if let Decoder::Zlib { sharded: None, streamed, .. } = &self.decoder {
            streamed.scout(&self.request(&[]), goes_on);
        }
    }

    /// Unless the byte at `offset` is at hand, decompresses its chunk and keeps all of it, on this thread.
    pub fn keep_chunk(&self, offset: usize) -> Result<()> {
        if self.lacking(&(offset..offset.saturating_add(1)))?.is_empty() {
            return Ok(());
        }
        let wanted = self.lacking(&self.chunks.span(offset / self.chunks.chunk_size))?;
        self.fill(&self.request(&wanted))
    }

    fn all_lacking(&self, ranges: &[Range<usize>]) -> Result<Vec<usize>> {
        let mut wanted = Vec::new();
        for range in ranges {
            wanted.extend(self.lacking(range)?);
        }
        wanted.sort_unstable();
        wanted.dedup();
        Ok(wanted)
    }

    fn lacking(&self, range: &Range<usize>) -> Result<Vec<usize>> {
        self.check(range)?;
        Ok(self.chunks.covering(range).filter(|&index| self.chunks.lacks(index, range)).collect())
    }

    fn request<'b>(&'b self, wanted: &'b [usize]) -> Request<'b> {
        Request {
            stream: Source::Reader { len: self.stream_len, read_at: &*self.read_at },
            chunks: &self.chunks,
            wanted,
            range: EVERYTHING,
            parts: &[],
            copy: None,
            keeps_all: self.keeps_all.load(Ordering::Relaxed),
            may_use_pool: false,
        }
    }

    fn fill(&self, request: &Request) -> Result<()> {
        let Some(&last) = request.wanted.last() else { return Ok(()) };
        match &self.decoder {
            Decoder::Zlib { sharded, streamed, whole } => {
                let is_done = matches!(whole.get(), Some(Ok(_)))
                    || sharded.as_ref().map_or(Ok(false), |sharded| sharded.fill(request))?
                    || streamed.fill(request)?;
                if !is_done {
                    whole.get_or_init(|| self.inflate_whole()).as_ref().map_err(Error::clone)?;
                }
                Ok(())
            }
            Decoder::Zstd(state) => {
                let mut state = state.lock().unwrap_or_else(PoisonError::into_inner);
                let mut bytes = Vec::new();
                for index in (0..=last).filter(|&index| self.chunks.lacks(index, &EVERYTHING)) {
                    bytes.resize(self.chunks.span(index).len(), 0);
                    let decoder = state.as_mut().map_err(|error| error.clone())?;
                    let outcome = decoder.fill(request.stream, &mut bytes);
                    outcome.inspect_err(|error| *state = Err(error.clone()))?;
                    self.chunks.claim(index).keep(&bytes, &EVERYTHING);
                }
                Ok(())
            }
        }
    }

    fn inflate_whole(&self) -> Result<Vec<u8>> {
        let stream = Source::Reader { len: self.stream_len, read_at: &*self.read_at };
        let mut output = memory::zeroed(self.len() as u64)?;
        zlib::decompress_serially(stream, &mut output)?;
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

    fn check(&self, range: &Range<usize>) -> Result<()> {
        if range.start > range.end || range.end > self.len() {
            let offset = range.start.max(range.end.saturating_sub(1)) as u64;
            return Err(Error::OutOfRange { offset, size: self.len() as u64 });
        }
        Ok(())
    }
}
