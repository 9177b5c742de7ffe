//! Keeps time and memory linear where many offsets lead into the same bytes.
//!
//! Lists, tables and strings run up to a terminator. When damage wipes out a stretch of those, every
//! offset into the stretch is read to its far end.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use dwindle_dwarf::Sections;

use crate::error::{Result, unsupported};

/// All passes together read a sound file's lists, tables and strings about twice.
const READS_PER_BYTE: u64 = 8;
const SPARE_BYTES: u64 = 16 << 20;
/// Nearly all reads are shorter, so threads seldom meet at the count.
const LONGEST_UNCOUNTED: usize = 256;

/// How many bytes of one program may be read by offset.
pub struct Allowance {
    limit: u64,
    spent: AtomicU64,
}

impl Allowance {
    pub fn new(sections: &Sections) -> Arc<Self> {
        let limit = READS_PER_BYTE * sections.total_size() + SPARE_BYTES;
        Arc::new(Self { limit, spent: AtomicU64::new(0) })
    }

    #[inline]
    pub fn spend(&self, bytes: usize) -> Result<()> {
        if bytes <= LONGEST_UNCOUNTED {
            return Ok(());
        }
        self.spent.fetch_add(bytes as u64, Relaxed);
        self.check()
    }

    /// For jobs that start even after another has failed.
    pub fn check(&self) -> Result<()> {
        match self.spent.load(Relaxed) <= self.limit {
            true => Ok(()),
            false => Err(unsupported!("too many of its lists, tables, strings or imports overlap")),
        }
    }
}
