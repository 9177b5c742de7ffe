//! Fills chunks of any zlib stream, by inflating from the nearest checkpoint.

use std::io;

use rayon::prelude::*;
use zlib_rs::adler32::adler32;

use super::checkpoint::{Checkpoint, Checkpoints};
use super::chunks::Chunks;
use super::request::Request;
use crate::deflate::alphabet::{MAX_DISTANCE, MAX_MATCH};
use crate::inflate::{self, Ending, Lane};
use crate::source::Source;
use crate::zlib::{self, EMPTY_SUM, HEADER_LEN};
use crate::{Error, Result};

/// Holds any block header: 316 code lengths of 14 bits, and less than 80 bits before them.
const BLOCK_HEADER: usize = 600;

pub struct Streamed<'a> {
    pub checkpoints: Checkpoints<'a>,
}

#[derive(Default)]
struct Scratch {
    header: Vec<u8>,
    input: Vec<u8>,
    output: Vec<u8>,
}

/// The four bytes at `offset`, if there are four.
pub fn stated_sum(stream: Source, offset: u64) -> io::Result<Option<u32>> {
    Ok(stream.read(offset, 4, &mut Vec::new())?.first_chunk().copied().map(u32::from_be_bytes))
}

impl Streamed<'_> {
    pub fn new(stream: Source, chunks: &Chunks) -> Result<Self> {
        let header = stream.read(0, HEADER_LEN, &mut Vec::new())?.first_chunk().copied();
        if !zlib::is_header(header.ok_or(Error::Truncated)?) {
            return Err(Error::Corrupt("no zlib header"));
        }
        let sum = stated_sum(stream, stream.len().saturating_sub(4))?.unwrap_or(0);
        let identity = [stream.len(), sum.into(), chunks.len() as u64, chunks.chunk_size as u64];
        let checkpoints = Checkpoints::new(chunks.count(), &identity);
        Ok(Streamed { checkpoints })
    }

    /// Returns `false` if it met something unusual.
    pub fn fill(&self, request: &Request) -> io::Result<bool> {
        let is_near = |index: usize| index == 0 || self.checkpoints.get(index).is_some();
        // An error without a cause is the unusual.
        let inflate =
            |scratch: &mut Scratch, index| self.inflate_chunk(request, index, scratch)?.ok_or(None);
        let (near, rest): (Vec<_>, Vec<_>) =
            request.wanted.iter().partition(|&&index| request.may_use_pool && is_near(index));
        let mut scratch = Scratch::default();
        let outcome = match near[..] {
            [] => Ok(()),
            [index] => inflate(&mut scratch, index),
            _ => near.into_par_iter().try_for_each_init(Scratch::default, inflate),
        };
        let outcome = outcome.and_then(|()| {
            rest.into_iter().try_for_each(|index| {
                let from = (0..=index).rfind(|&index| is_near(index)).unwrap_or(0);
                (from..=index).try_for_each(|index| inflate(&mut scratch, index))
            })
        });
        outcome.map_or_else(|error: Option<io::Error>| error.map_or(Ok(false), Err), |()| Ok(true))
    }

    /// A fault comes up again for whoever needs those bytes.
    pub fn scout(&self, request: &Request, goes_on: impl Fn() -> bool) {
        let (is_new, mut scratch) =
            ((*self.checkpoints.saved).as_ref().is_empty(), Scratch::default());
        let mut chunks =
            (0..request.chunks.count().saturating_sub(1)).take_while(|_| is_new && goes_on());
        chunks.try_for_each(|index| self.inflate_chunk(request, index, &mut scratch).ok()?);
    }

    /// Inflates a chunk whose checkpoint is known, and adds the next one's.
    fn inflate_chunk(
        &self,
        request: &Request,
        index: usize,
        scratch: &mut Scratch,
    ) -> io::Result<Option<()>> {
        let Request { stream, chunks, .. } = *request;
        if request.keeps_all {
            chunks.assist(index);
        }
        let mut claim = chunks.claim(index);
        let is_last = index + 1 == chunks.count();
        if !request.needs(&claim) && (is_last || self.checkpoints.get(index + 1).is_some()) {
            return Ok(Some(()));
        }
        let resumed = self.checkpoints.get(index);
        let (token, sum, overshoot, window) = match resumed {
            Some(at) => (at.token, at.sum, usize::from(at.overshoot), &at.window[..]),
            None if index == 0 => (8 * HEADER_LEN as u64, EMPTY_SUM, 0, &[][..]),
            None => return Ok(None),
        };
        let span = chunks.span(index);
        let Some(start) = window.len().checked_sub(overshoot) else { return Ok(None) };
        let end = start + span.len();
        scratch.output.resize(end + MAX_MATCH.min(chunks.len() - span.end), 0);
        let Some(history) = scratch.output.get_mut(..window.len()) else { return Ok(None) };
        history.copy_from_slice(window);

        // Where the chunk's input ends is not known. The first guess covers nearly all DWARF.
        for input_len in [chunks.chunk_size / 8 * 5, chunks.chunk_size * 2] {
            let input = stream.read(token / 8, input_len, &mut scratch.input)?;
            let mut lane = Lane::new(input, &mut scratch.output);
            (lane.bits_read, lane.written) = ((token % 8) as usize, window.len());
            lane.pause_at = if is_last { usize::MAX } else { end };
            let mut block = 0;
            if let Some(at) = resumed {
                block = at.block;
                let header = stream.read(block / 8, BLOCK_HEADER, &mut scratch.header)?;
                if lane
                    .enter_block(header, (block % 8) as usize, token.wrapping_sub(block))
                    .is_none()
                {
                    break;
                }
            }
            let ending = inflate::run(std::slice::from_mut(&mut lane))[0];
            let (bytes, base) = (&lane.output[start..end], token / 8 * 8);
            let sum = adler32(sum, bytes);
            match ending {
                Some(Ending::Paused) => self.checkpoints.add(index + 1, || Checkpoint {
                    block: lane.block_start.map_or(block, |start| base + start as u64),
                    token: base + lane.bits_read as u64,
                    sum,
                    overshoot: (lane.written - end) as u16,
                    window: *lane.output[..lane.written]
                        .last_chunk::<MAX_DISTANCE>()
                        .expect("a chunk is longer than a window"),
                }),
                Some(Ending::Final(len))
                    if is_last && stated_sum(stream, token / 8 + len as u64)? == Some(sum) => {}
                _ => continue,
            }
            request.deliver(&mut claim, bytes);
            return Ok(Some(()));
        }
        Ok(None)
    }
}
