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

use super::chunks::Chunks;
use super::streamed::stated_sum;
use crate::inflate::LANES;
use crate::source::Source;
use crate::zlib::{EMPTY_SUM, shards::Shards};

pub struct Sharded {
    shards: Shards,
    /// Known once the first and the last shard have proved good.
    stated_sum: OnceLock<u32>,
    sum_fits: OnceLock<bool>,
    refuted: AtomicBool,
}

impl Sharded {
    pub fn new(shards: Shards) -> Self {
        let (stated_sum, sum_fits, refuted) = Default::default();
        Sharded { shards, stated_sum, sum_fits, refuted }
    }

    /// Returns `false` if the stream is not what it seemed. `wanted` is sorted and not empty.
    pub fn fill(&self, stream: Source, chunks: &Chunks, mut wanted: &[usize]) -> io::Result<bool> {
        let batch = |batch: &[usize]| self.fill_batch(stream, chunks, batch);
        if self.stated_sum.get().is_none() {
            // In lanes, these two come almost free with a third.
            let mut first = vec![0, wanted[0], chunks.count() - 1];
            first.dedup();
            batch(&first)?;
            wanted = &wanted[1..];
        }
        if wanted.len() <= LANES {
            batch(wanted)?;
        } else {
            wanted.par_chunks(self.shards.batch_len(wanted.len())).try_for_each(batch)?;
        }
        Ok(!self.refuted.load(Ordering::Relaxed))
    }

    fn fill_batch(&self, stream: Source, chunks: &Chunks, batch: &[usize]) -> io::Result<()> {
        let mut claims: Vec<_> =
            batch.iter().filter_map(|&index| Some((index, chunks.claim(index)?))).collect();
        if self.refuted.load(Ordering::Relaxed) {
            return Ok(());
        }
        let mut buffers = vec![Vec::new(); claims.len()];
        let mut shards = Vec::new();
        for ((index, claim), buffer) in claims.iter_mut().zip(&mut buffers) {
            let span = self.shards.span(*index);
            // No encoder doubles a shard, and a longer one will fail.
            let len = (span.end - span.start).min(2 * chunks.chunk_size as u64) as usize;
            shards.push((*index, stream.read(span.start, len, buffer)?, claim.bytes()));
        }
        let mut is_good = true;
        match (self.shards.inflate(shards.into_iter()), claims.last()) {
            (None, _) => is_good = false,
            (Some(end), Some((index, _))) if index + 1 == chunks.count() => {
                is_good = stated_sum(stream, end)?.map(|sum| self.stated_sum.set(sum)).is_some();
            }
            _ => {}
        }
        if is_good {
            claims.into_iter().for_each(|(_, claim)| claim.publish());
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
