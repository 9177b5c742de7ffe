//! Gives up on a file in which many offsets lead into the same long list, table or string. A
//! stretch of damage does that, and reading on would take quadratic time.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use crate::error::Fault;

const STEPS_PER_BYTE: u64 = 8;
const SPARE_STEPS: u64 = 1 << 25;
/// Most reads take fewer steps, and must not make threads wait for each other.
const FREE_STEPS: usize = 64;
const TEXT_BYTES_PER_STEP: usize = 16;

/// The steps that are left. One takes about as long as an entry of a list.
pub struct Patience(AtomicI64);

impl Patience {
    pub fn for_size(bytes: u64) -> Self {
        Self(AtomicI64::new((STEPS_PER_BYTE * bytes + SPARE_STEPS) as i64))
    }

    #[inline]
    pub fn spend(&self, steps: usize) -> Result<(), Fault> {
        if steps <= FREE_STEPS {
            return Ok(());
        }
        self.0.fetch_sub(steps as i64, Relaxed);
        self.check()
    }

    #[inline]
    pub fn spend_on_text(&self, text: &[u8]) -> Result<(), Fault> {
        self.spend(text.len() / TEXT_BYTES_PER_STEP)
    }

    /// For jobs that start even after another has failed.
    pub fn check(&self) -> Result<(), Fault> {
        match self.0.load(Relaxed) < 0 {
            true => {
                Err(Fault::Invalid("too many of its lists, tables, strings or imports overlap"))
            }
            false => Ok(()),
        }
    }
}
