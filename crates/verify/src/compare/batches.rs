//! Checks the units in file order, and pauses now and then to free those that others pointed into.
//!
//! After ThinLTO most units are pointed into, but only by their neighbours. A file without
//! references between compile units is one batch.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use super::unit_check::Outcome;
use super::{Comparison, Effort, Job, Ledger};
use crate::error::Result;
use crate::read::Program;

/// A pause idles the threads, so a batch keeps at least this share of the original's units.
const BATCHES: u64 = 24;

pub fn check_all(
    before: &mut Program,
    after: &mut Program,
    ledger: &Ledger,
    jobs: &[Job],
) -> Result<Vec<Outcome>> {
    let budget = before.end() / BATCHES;
    let mut outcomes = Vec::with_capacity(jobs.len());
    while outcomes.len() < jobs.len() {
        let comparison = Comparison::new(before, after, ledger);
        let (next, limit) = (AtomicUsize::new(outcomes.len()), before.bytes_ever_kept() + budget);
        let check_next = || {
            let index = (before.bytes_ever_kept() <= limit).then(|| next.fetch_add(1, Relaxed))?;
            Some((index, comparison.check(*jobs.get(index)?, Effort::Quick)))
        };
        let threads = (0..rayon::current_num_threads()).into_par_iter().with_max_len(1);
        let mut batch: Vec<_> = threads.flat_map_iter(|_| std::iter::from_fn(check_next)).collect();
        batch.sort_unstable_by_key(|(index, _)| *index);
        for (_, outcome) in batch {
            outcomes.push(outcome?);
        }
        for job in &jobs[..outcomes.len()] {
            if before.release(job.old) {
                ledger.proofs.forget(job.old);
            }
            if let Some(new) = job.new {
                after.release(new);
            }
        }
    }
    Ok(outcomes)
}
