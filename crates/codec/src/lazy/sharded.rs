//! Fills chunks from the shards of the same size.
//!
//! A shard's place is known only by counting markers. So nothing is lent before the first and the last
//! shard have inflated to their lengths too: one marker too many or too few, anywhere, spoils the last.
//! After one bad shard, no other is believed.

use std::io;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use rayon::prelude::*;
use zlib_rs::adler32::adler32;

use super::request::Request;
use super::streamed::stated_sum;
use crate::inflate::LANES;
use crate::zlib::{EMPTY_SUM, shards::Shards};

pub struct Sharded {
    shards: Shards,
    /// Known once the first and the last shard have proved good.
    stated_sum: OnceLock<u32>,
    sum_fits: OnceLock<bool>,
    refuted: AtomicBool,
}

/// An input and an output for each lane.
type Scratch = [(Vec<u8>, Vec<u8>); LANES];

impl Sharded {
    pub fn new(shards: Shards) -> Self {
        let (stated_sum, sum_fits, refuted) = Default::default();
        Sharded { shards, stated_sum, sum_fits, refuted }
    }

    /// Returns `false` if the stream is not what it seemed.
    pub fn fill(&self, request: &Request) -> io::Result<bool> {
        let (mut wanted, mut scratch) = (request.wanted, Scratch::default());
        if self.stated_sum.get().is_none() {
            // In lanes, these two come cheap with a third.
            let mut first = vec![0, wanted[0], self.shards.count() - 1];
            first.dedup();
            self.fill_batch(request, &first, &mut scratch)?;
            wanted = &wanted[1..];
        }
        let fill = |scratch: &mut Scratch, batch| self.fill_batch(request, batch, scratch);
        if request.may_use_pool && wanted.len() > LANES {
            let batches = wanted.par_chunks(self.shards.batch_len(wanted.len()));
            batches.try_for_each_init(Scratch::default, fill)?;
        } else {
            wanted.chunks(LANES).try_for_each(|batch| fill(&mut scratch, batch))?;
        }
        Ok(!self.refuted.load(Ordering::Relaxed))
    }

    fn fill_batch(
        &self,
        request: &Request,
        batch: &[usize],
        scratch: &mut Scratch,
    ) -> io::Result<()> {
        let mut claims: Vec<_> = batch.iter().map(|&index| request.chunks.claim(index)).collect();
        if self.refuted.load(Ordering::Relaxed) {
            return Ok(());
        }
        let is_proven = self.stated_sum.get().is_some();
        claims.retain(|claim| !is_proven || request.needs(claim));
        let mut shards = Vec::new();
        for (claim, (input, output)) in claims.iter().zip(scratch.iter_mut()) {
            let span = self.shards.span(claim.index);
            // No encoder doubles a shard, and a longer one will fail.
            let len = (span.end - span.start).min(2 * self.shards.shard_size as u64) as usize;
            output.resize(request.chunks.span(claim.index).len(), 0);
            shards.push((
                claim.index,
                request.stream.read(span.start, len, input)?,
                &mut output[..],
            ));
        }
        let is_good = match self.shards.inflate(shards.into_iter()) {
            Some(end) if !is_proven => {
                stated_sum(request.stream, end)?.map(|sum| self.stated_sum.set(sum)).is_some()
            }
            end => end.is_some(),
        };
        if is_good {
            for (claim, (_, output)) in claims.iter_mut().zip(scratch) {
                request.deliver(claim, output);
            }
        } else {
            self.refuted.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    /// Whether `whole` has the checksum that follows the last shard, if shards were used at all.
    pub fn sum_fits(&self, whole: &[u8]) -> bool {
        let fits = |&sum| *self.sum_fits.get_or_init(|| adler32(EMPTY_SUM, whole) == sum);
        self.stated_sum.get().is_none_or(fits)
    }
}
