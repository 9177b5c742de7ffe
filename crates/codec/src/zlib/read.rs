//! Inflates a zlib stream: shard by shard in parallel while that works, and serially from there.

use std::io::Write;

use rayon::prelude::*;
use zlib_rs::adler32::{adler32, adler32_combine};
use zlib_rs::{Inflate, InflateFlush, Status};

use super::shards::{Inflated, Shards};
use super::{EMPTY_SUM, HEADER_LEN};
use crate::deflate::alphabet::MAX_DISTANCE as WINDOW;
use crate::{Error, Result, ordered};

const SERIAL_BUFFER: usize = 256 << 10;

/// The most that a stream this long can hold: two bits can stand for 258 bytes.
pub(crate) fn capacity(stream_len: u64) -> u64 {
    stream_len.saturating_mul(258 * 4)
}

pub(crate) fn is_header(header @ [method, flags]: [u8; HEADER_LEN]) -> bool {
    let wants_dictionary = flags & 0x20 != 0;
    method & 0x8f == 8 && !wants_dictionary && u16::from_be_bytes(header).is_multiple_of(31)
}

/// Never waits for the rayon pool.
pub(crate) fn decompress_serially(stream: &[u8], mut output: &mut [u8]) -> Result<()> {
    Reader::new(stream, output.len() as u64)?.finish(&[], &mut output)
}

pub(crate) fn decompress(stream: &[u8], output: &mut [u8]) -> Result<()> {
    let mut reader = Reader::new(stream, output.len() as u64)?;
    if let Some(shards) = Shards::find(stream, reader.size) {
        let batch = shards.batch_size();
        let inflated: Vec<_> = (output.par_chunks_mut(batch).enumerate())
            .map(|(index, output)| shards.inflate_run(stream, (index * batch) as u64, output))
            .collect();
        inflated.iter().map_while(Option::as_ref).for_each(|inflated| reader.pass(inflated));
    }
    let (done, mut rest) = output.split_at_mut(reader.produced as usize);
    reader.finish(last_window(done), &mut rest)
}

pub(crate) fn decompress_to(stream: &[u8], size: u64, sink: &mut dyn Write) -> Result<()> {
    let mut reader = Reader::new(stream, size)?;
    let mut window = Vec::new();
    if let Some(shards) = Shards::find(stream, size) {
        let batch = shards.batch_size() as u64;
        let outcome = ordered::for_each(
            size.div_ceil(batch) as usize,
            |(), index, output| {
                let offset = index as u64 * batch;
                output.resize(batch.min(size - offset) as usize, 0);
                shards.inflate_run(stream, offset, output)
            },
            // An error without a cause only means that the shards were a wrong guess.
            |inflated, output| {
                reader.pass(&inflated.ok_or(None)?);
                window.drain(..window.len().saturating_sub(WINDOW.saturating_sub(output.len())));
                window.extend_from_slice(last_window(output));
                sink.write_all(output).map_err(Some)
            },
        );
        if let Err(Some(error)) = outcome {
            return Err(error.into());
        }
    }
    reader.finish(&window, sink)
}

fn last_window(output: &[u8]) -> &[u8] {
    &output[output.len().saturating_sub(WINDOW)..]
}

/// How far a stream has been read.
struct Reader<'a> {
    stream: &'a [u8],
    size: u64,
    consumed: usize,
    produced: u64,
    sum: u32,
    /// Whether the final block has been read.
    ended: bool,
}

impl<'a> Reader<'a> {
    fn new(stream: &'a [u8], size: u64) -> Result<Self> {
        let mut reader =
            Reader { stream, size, consumed: 0, produced: 0, sum: EMPTY_SUM, ended: false };
        reader.read_header()?;
        Ok(reader)
    }

    fn take<const N: usize>(&mut self) -> Result<[u8; N]> {
        let bytes = self.stream[self.consumed..].first_chunk().ok_or(Error::Truncated)?;
        self.consumed += N;
        Ok(*bytes)
    }

    fn read_header(&mut self) -> Result<()> {
        if !is_header(self.take()?) {
            return Err(Error::Corrupt("no zlib header"));
        }
        (self.sum, self.ended) = (EMPTY_SUM, false);
        Ok(())
    }

    fn pass(&mut self, inflated: &Inflated) {
        self.consumed = inflated.end;
        self.produced += inflated.len as u64;
        self.sum = adler32_combine(self.sum, inflated.sum, inflated.len as u64);
        self.ended = self.produced == self.size;
    }

    /// Reads what is left. Like binutils, takes several streams in a row and ignores padding after them.
    fn finish(mut self, mut window: &[u8], sink: &mut dyn Write) -> Result<()> {
        let mut inflate = Inflate::new(false, 15);
        let mut buffer =
            vec![0; (self.size - self.produced + 1).min(SERIAL_BUFFER as u64) as usize];
        loop {
            inflate.set_dictionary(window).map_err(|error| Error::Corrupt(error.as_str()))?;
            while !self.ended {
                let len = self.inflate_some(&mut inflate, &mut buffer)?;
                sink.write_all(&buffer[..len])?;
            }
            if u32::from_be_bytes(self.take()?) != self.sum {
                return Err(Error::Checksum);
            }
            if self.produced == self.size {
                return Ok(());
            }
            self.read_header()
                .map_err(|_| Error::TooShort { stated: self.size, actual: self.produced })?;
            inflate.reset(false);
            window = &[];
        }
    }

    fn inflate_some(&mut self, inflate: &mut Inflate, buffer: &mut [u8]) -> Result<usize> {
        let before = (inflate.total_in(), inflate.total_out());
        let status = inflate
            .decompress(&self.stream[self.consumed..], buffer, InflateFlush::NoFlush)
            .map_err(|error| Error::Corrupt(inflate.error_message().unwrap_or(error.as_str())))?;
        let (read, len) =
            ((inflate.total_in() - before.0) as usize, (inflate.total_out() - before.1) as usize);
        self.consumed += read;
        self.produced += len as u64;
        self.sum = adler32(self.sum, &buffer[..len]);
        self.ended = status == Status::StreamEnd;
        if self.produced > self.size {
            Err(Error::TooLong { stated: self.size })
        } else if !self.ended && read == 0 && len == 0 {
            Err(Error::Truncated)
        } else {
            Ok(len)
        }
    }
}
