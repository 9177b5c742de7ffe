//! What is proved about entries that several units of the original reach, so that it is done once.

use std::hash::BuildHasher;
use std::sync::{Mutex, MutexGuard, PoisonError};

use foldhash::HashSet;
use foldhash::fast::FixedState;

use super::graph::Claim;

const SHARDS: usize = 64;

pub struct Proofs([Mutex<HashSet<Claim>>; SHARDS]);

impl Default for Proofs {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Mutex::default()))
    }
}

impl Proofs {
    /// Neighbours share a shard, since they are asked for together.
    fn shard(&self, claim: Claim) -> MutexGuard<'_, HashSet<Claim>> {
        let index = FixedState::default().hash_one(claim.before.unit()) as usize % SHARDS;
        self.0[index].lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn has(&self, claim: Claim) -> bool {
        self.shard(claim).contains(&claim)
    }

    pub fn add(&self, claim: Claim) {
        self.shard(claim).insert(claim);
    }
}
