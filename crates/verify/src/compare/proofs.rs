//! What is proved about entries that several units of the original reach, so that it is done once.

use std::sync::{Mutex, MutexGuard, PoisonError};

use foldhash::HashSet;

use super::graph::Claim;

/// By unit of the original.
pub struct Proofs(Vec<Mutex<HashSet<Claim>>>);

impl Proofs {
    pub fn new(unit_count: u32) -> Self {
        Self((0..unit_count).map(|_| Mutex::default()).collect())
    }

    fn about(&self, unit: u32) -> MutexGuard<'_, HashSet<Claim>> {
        self.0[unit as usize].lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn has(&self, claim: Claim) -> bool {
        self.about(claim.before.unit()).contains(&claim)
    }

    pub fn add(&self, claim: Claim) {
        self.about(claim.before.unit()).insert(claim);
    }

    pub fn forget(&self, unit: u32) {
        *self.about(unit) = HashSet::default();
    }
}
