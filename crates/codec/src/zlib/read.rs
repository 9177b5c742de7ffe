//! Inflates a zlib stream: shard by shard in parallel while that works, and serially from there.

use std::io::Write;

use rayon::prelude::*;
use zlib_rs::adler32::{adler32, adler32_combine};
use zlib_rs::{Inflate, InflateFlush, Status};

use super::shards::{Inflated, Shards};
use super::{EMPTY_SUM, HEADER_LEN};
use crate::deflate::alphabet::MAX_DISTANCE as WINDOW;
use crate::source::Source;
use crate::{Error, Result};

const SERIAL_BUFFER: usize = 256 << 10;
/// Two bits can stand for 258 bytes.
pub(crate) const MAX_RATIO: u64 = 258 * 4;

pub(crate) fn is_header(header @ [method, flags]: [u8; HEADER_LEN]) -> bool {
    let wants_dictionary = flags & 0x20 != 0;
    method & 0x8f == 8 && !wants_dictionary && u16::from_be_bytes(header).is_multiple_of(31)
}

/// Never waits for the rayon pool.
pub(crate) fn decompress_serially(stream: Source, mut output: &mut [u8]) -> Result<()> {
    Reader::new(stream, output.len() as u64)?.finish(&mut output)
}

pub(crate) fn decompress(stream: &[u8], output: &mut [u8]) -> Result<()> {
    let mut reader = Reader::new(Source::Memory(stream), output.len() as u64)?;
    if let Some(shards) = Shards::find(reader.stream, reader.size)? {
        let batch = shards.batch_len(shards.count()) * shards.shard_size;
        let inflated: Vec<_> = (output.par_chunks_mut(batch).enumerate())
            .map(|(index, output)| shards.inflate_run(stream, (index * batch) as u64, output))
            .collect();
        for (inflated, bytes) in inflated.iter().map_while(Option::as_ref).zip(output.chunks(batch))
        {
            reader.pass(inflated, bytes);
        }
    }
    let mut rest = &mut output[reader.produced as usize..];
    reader.finish(&mut rest)
}

/// How far a stream has been read.
pub(crate) struct Reader<'a> {
    stream: Source<'a>,
    size: u64,
    consumed: u64,
    produced: u64,
    sum: u32,
    /// The last bytes that were passed, to which those after them may refer.
    window: Vec<u8>,
    /// Whether the final block has been read.
    ended: bool,
}

impl<'a> Reader<'a> {
    pub fn new(stream: Source<'a>, size: u64) -> Result<Self> {
        let (consumed, produced, sum, window, ended) = Default::default();
        let mut reader = Reader { stream, size, consumed, produced, sum, window, ended };
        reader.read_header()?;
        Ok(reader)
    }

    fn take<const N: usize>(&mut self) -> Result<[u8; N]> {
        let bytes = self.stream.read(self.consumed, N, &mut Vec::new())?.first_chunk().copied();
        self.consumed += N as u64;
        bytes.ok_or(Error::Truncated)
    }

    fn read_header(&mut self) -> Result<()> {
        if !is_header(self.take()?) {
            return Err(Error::Corrupt("no zlib header"));
        }
        (self.sum, self.ended) = (EMPTY_SUM, false);
        Ok(())
    }

    /// Steps over shards that were inflated elsewhere, into `bytes`.
    pub fn pass(&mut self, inflated: &Inflated, bytes: &[u8]) {
        self.consumed = inflated.end;
        self.produced += bytes.len() as u64;
        self.sum = adler32_combine(self.sum, inflated.sum, bytes.len() as u64);
        self.ended = self.produced == self.size;
        if !self.ended {
            let kept = WINDOW.saturating_sub(bytes.len());
            self.window.drain(..self.window.len().saturating_sub(kept));
            self.window.extend_from_slice(&bytes[bytes.len().saturating_sub(WINDOW)..]);
        }
    }

    /// Reads what is left. Like binutils, takes several streams in a row and ignores padding after them.
    pub fn finish(mut self, sink: &mut dyn Write) -> Result<()> {
        let mut buffers = Default::default();
        loop {
            if !self.ended {
                self.inflate_to_end(&mut buffers, sink)?;
            }
            if u32::from_be_bytes(self.take()?) != self.sum {
                return Err(Error::Checksum);
            }
            if self.produced == self.size {
                return Ok(());
            }
            self.read_header()
                .map_err(|_| Error::TooShort { stated: self.size, actual: self.produced })?;
            self.window.clear();
        }
    }

    fn inflate_to_end(
        &mut self,
        [input_buffer, output]: &mut [Vec<u8>; 2],
        sink: &mut dyn Write,
    ) -> Result<()> {
        let mut inflate = Inflate::new(false, 15);
        inflate.set_dictionary(&self.window).map_err(|error| Error::Corrupt(error.as_str()))?;
        output.resize((self.size - self.produced + 1).min(SERIAL_BUFFER as u64) as usize, 0);
        let mut input = &[][..];
        while !self.ended {
            if input.is_empty() {
                input = self.stream.read(self.consumed, SERIAL_BUFFER / 2, input_buffer)?;
            }
            let before = (inflate.total_in(), inflate.total_out());
            let status =
                inflate.decompress(input, output, InflateFlush::NoFlush).map_err(|error| {
                    Error::Corrupt(inflate.error_message().unwrap_or(error.as_str()))
                })?;
            let (read, len) = (inflate.total_in() - before.0, inflate.total_out() - before.1);
            input = &input[read as usize..];
            self.consumed += read;
            self.produced += len;
            self.ended = status == Status::StreamEnd;
            if self.produced > self.size {
                return Err(Error::TooLong { stated: self.size });
            } else if !self.ended && read == 0 && len == 0 {
                return Err(Error::Truncated);
            }
            self.sum = adler32(self.sum, &output[..len as usize]);
            sink.write_all(&output[..len as usize])?;
        }
        Ok(())
    }
}
