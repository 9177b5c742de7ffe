//! Bounds how much debug info is being worked on at once.

use std::sync::{Condvar, Mutex, PoisonError};

pub(crate) struct Budget {
    total: u64,
    free: Mutex<u64>,
    returned: Condvar,
}

/// A share of the budget, returned on drop.
pub(crate) struct Share<'budget> {
    budget: &'budget Budget,
    size: u64,
}

impl Budget {
    pub fn new(total: u64) -> Self {
        Self { total, free: Mutex::new(total), returned: Condvar::new() }
    }

    /// Waits for `size` bytes, or for the whole budget if that is less. Never call this on a pool
    /// thread: it may be the one that has to finish the work in progress.
    pub fn take(&self, size: u64) -> Share<'_> {
        let size = size.min(self.total);
        let free = self.free.lock().unwrap_or_else(PoisonError::into_inner);
        let free = self.returned.wait_while(free, |free| *free < size);
        *free.unwrap_or_else(PoisonError::into_inner) -= size;
        Share { budget: self, size }
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        *self.budget.free.lock().unwrap_or_else(PoisonError::into_inner) += self.size;
        self.budget.returned.notify_all();
    }
}
