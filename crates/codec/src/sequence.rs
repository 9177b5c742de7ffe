//! Decompresses the streams of a file one after another, in memory that does not grow with them.
//!
//! Most sections have too few shards to keep all cores busy. So the shards of all streams form one
//! queue, which the pool inflates a little ahead of the reader.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use crate::inflate::{self, LANES};
use crate::source::{ReadAt, Source};
use crate::zlib::shards::{Inflated, Shards};
use crate::{Error, Format, Result, memory, ordered, zlib, zstandard};

/// A job takes shards until it has this many bytes and a shard for each lane, or this many shards.
const JOB_SIZE: usize = 512 << 10;
const MAX_JOB_LEN: usize = 16;

/// Compressed bytes that are not in memory.
pub struct Stream<'a> {
    /// The compressed size.
    pub len: u64,
    /// `read_at(offset, buffer)` must fill the whole buffer. It is called from several threads, and
    /// must not wait for the rayon pool.
    pub read_at: Box<ReadAt<'a>>,
    pub format: Format,
    /// The size that it must have once decompressed.
    pub size: u64,
}

impl Stream<'_> {
    fn source(&self) -> Source<'_> {
        Source::Reader { len: self.len, read_at: &*self.read_at }
    }
}

/// The streams that have not been decompressed yet.
pub struct Sequence<'a, 'memory> {
    streams: &'a [Planned<'a>],
    next_job: &'a mut dyn FnMut(&mut &'memory mut [u8]) -> Vec<Option<Inflated>>,
    /// What is left of the last job: the fate of each shard, and where the next one's bytes start.
    results: std::vec::IntoIter<Option<Inflated>>,
    bytes: &'memory mut [u8],
    offset: usize,
}

struct Planned<'a> {
    stream: &'a Stream<'a>,
    shards: Option<Shards>,
    /// Once a shard has failed, those after it are not worth inflating.
    is_refuted: AtomicBool,
}

#[derive(Clone, Copy)]
struct Shard<'a> {
    of: &'a Planned<'a>,
    layout: &'a Shards,
    index: usize,
}

/// Starts to decompress `streams`, and lets `read` take them in their order.
pub fn decompress_in_turn<T>(streams: &[Stream], read: impl FnOnce(&mut Sequence) -> T) -> T {
    let streams: Vec<_> = streams.iter().map(Planned::new).collect();
    let shards: Vec<_> = streams.iter().flat_map(Planned::shards).collect();
    let jobs = cut_into_jobs(&shards);
    let room = |job: &&[Shard]| job.iter().map(|shard| shard.size() + shard.input_len()).sum();
    let buffer_size = jobs.iter().map(room).max().unwrap_or(0);
    let mut block = Vec::new();
    let spare =
        Mutex::new(memory::buffers(&mut block, ordered::max_buffers(jobs.len()), buffer_size));
    ordered::with_results(
        jobs.len(),
        |(), index, buffer: &mut &mut [u8]| {
            if buffer.is_empty() {
                let mut spare = spare.lock().unwrap_or_else(PoisonError::into_inner);
                *buffer = spare.next().expect("there is a buffer for each job in flight");
            }
            inflate_job(jobs[index], buffer)
        },
        |next_job| {
            let (results, bytes, offset) = Default::default();
            read(&mut Sequence { streams: &streams, next_job, results, bytes, offset })
        },
    )
}

impl<'a> Planned<'a> {
    fn new(stream: &'a Stream<'a>) -> Self {
        // If the stream cannot be read, that comes up again in its turn.
        let find = || Shards::find(stream.source(), stream.size).ok().flatten();
        let is_possible = stream.size <= stream.format.capacity(stream.len);
        let shards = (stream.format == Format::Zlib && is_possible).then(find).flatten();
        Self { stream, shards, is_refuted: false.into() }
    }

    fn shards(&'a self) -> impl Iterator<Item = Shard<'a>> {
        let all = move |layout: &'a Shards| {
            (0..layout.count()).map(move |index| Shard { of: self, layout, index })
        };
        self.shards.iter().flat_map(all)
    }
}

impl Shard<'_> {
    fn size(&self) -> usize {
        let shard_size = self.layout.shard_size as u64;
        shard_size.min(self.of.stream.size - self.index as u64 * shard_size) as usize
    }

    /// None, which fails to inflate, if the shard is hopeless. No encoder doubles its input.
    fn input_len(&self) -> usize {
        let span = self.layout.span(self.index);
        let is_hopeless = self.of.is_refuted.load(Ordering::Relaxed)
            || span.end - span.start > 2 * self.layout.shard_size as u64;
        if is_hopeless { 0 } else { (span.end - span.start) as usize }
    }
}

fn cut_into_jobs<'a>(mut shards: &'a [Shard<'a>]) -> Vec<&'a [Shard<'a>]> {
    let mut jobs = Vec::new();
    while !shards.is_empty() {
        let (mut len, mut size) = (0, 0);
        while len < shards.len().min(MAX_JOB_LEN) && (len < LANES || size < JOB_SIZE) {
            size += shards[len].size();
            len += 1;
        }
        jobs.extend(shards.split_off(..len));
    }
    jobs
}

/// The shards' bytes go to the start of the buffer.
fn inflate_job(job: &[Shard], buffer: &mut [u8]) -> Vec<Option<Inflated>> {
    let (mut outputs, mut inputs) = buffer.split_at_mut(job.iter().map(Shard::size).sum());
    let buffers = job.iter().map(|shard| {
        let input = inputs.split_off_mut(..shard.input_len()).unwrap_or_default();
        let is_read =
            (shard.of.stream.read_at)(shard.layout.span(shard.index).start, input).is_ok();
        let output = outputs.split_off_mut(..shard.size()).unwrap_or_default();
        (if is_read { &*input } else { &[] }, output)
    });
    let endings = inflate::inflate(buffers);
    let mut outputs = &*buffer;
    let results = job.iter().zip(endings).map(|(shard, ending)| {
        let bytes = outputs.split_off(..shard.size())?;
        Some(Inflated::new(bytes, shard.layout.end_of(shard.index, ending)?))
    });
    results.collect()
}

impl Sequence<'_, '_> {
    /// Decompresses the next stream, and checks its size and its checksum.
    ///
    /// The sink never gets more than the stated size. After an error, what it got must be thrown away.
    ///
    /// # Panics
    /// If no stream is left.
    pub fn write_next(&mut self, sink: &mut dyn Write) -> Result<()> {
        let planned = self.streams.split_off_first().expect("a stream is left");
        let Stream { len, format, size, .. } = *planned.stream;
        let mut reader = match format {
            _ if size > format.capacity(len) => {
                Err(Error::ImpossibleSize { stated: size, compressed: len })
            }
            Format::Zlib => zlib::Reader::new(planned.stream.source(), size),
            Format::Zstd => return zstandard::decompress_to(planned.stream.source(), size, sink),
        };
        // Even after an error, all of this stream's shards must leave the queue.
        let mut is_good = true;
        for shard in planned.shards() {
            let (inflated, bytes) = self.next_shard(shard.size());
            match (&mut reader, inflated) {
                (Ok(open), Some(inflated)) if is_good => {
                    open.pass(&inflated, bytes);
                    reader = sink.write_all(bytes).map_err(io::Error::into).and(reader);
                }
                _ => is_good = false,
            }
            planned.is_refuted.store(!is_good, Ordering::Relaxed);
        }
        reader?.finish(sink)
    }

    fn next_shard(&mut self, size: usize) -> (Option<Inflated>, &[u8]) {
        if self.results.len() == 0 {
            (self.results, self.offset) = ((self.next_job)(&mut self.bytes).into_iter(), 0);
        }
        self.offset += size;
        (self.results.next().flatten(), &self.bytes[self.offset - size..self.offset])
    }
}
