//! Keeps time and memory linear where many lists or tables run into each other, as they do when
//! damage wipes out their terminators.
//!
//! A long record is counted once for each of its users, so no number of questions uses the allowance
//! up. Once it is gone, each byte goes to one more user only, which still serves the sound records.

use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::cursor::Cursor;
use super::{LazySection, Result};

const READS_PER_BYTE: u64 = 8;
const SPARE_BYTES: u64 = 4 << 20;
/// Nearly all lists are shorter, so threads seldom meet at the ledger.
const LONGEST_UNCOUNTED: u64 = 256;

#[derive(Default)]
pub(super) struct Allowance {
    is_gone: AtomicBool,
    ledger: Mutex<Ledger>,
}

#[derive(Default)]
struct Ledger {
    spent: u64,
    /// Pairs of a record's offset and its user.
    counted: HashSet<(u64, u64)>,
    /// From end to start, what has been read since the allowance ran out.
    taken: BTreeMap<u64, u64>,
}

impl LazySection {
    /// Like [`Self::parse`], for a record that runs up to a terminator. `user` tells apart those
    /// who each read it for themselves.
    #[inline]
    pub(super) fn parse_terminated<'s>(
        &'s self,
        offset: u64,
        user: u64,
        mut parse: impl FnMut(&mut Cursor<'s>) -> Result<()>,
    ) -> Result<()> {
        let is_gone = self.allowance.is_gone.load(Relaxed);
        if is_gone && !self.ledger().counted.contains(&(offset, user)) {
            return self.parse_untaken(offset, user, &mut parse);
        }
        let mut length = 0;
        let outcome = self.parse(offset, |cursor| {
            let outcome = parse(cursor);
            length = cursor.position() as u64;
            outcome
        });
        if length > LONGEST_UNCOUNTED {
            self.count(offset, user, length)?;
        }
        outcome
    }

    fn count(&self, offset: u64, user: u64, length: u64) -> Result<()> {
        let (size, mut ledger) = (self.size()?, self.ledger());
        if ledger.counted.insert((offset, user)) {
            ledger.spent += length.min(size - offset);
            if ledger.spent > size.saturating_mul(READS_PER_BYTE).saturating_add(SPARE_BYTES) {
                self.allowance.is_gone.store(true, Relaxed);
            }
        }
        Ok(())
    }

    #[cold]
    fn parse_untaken<'s>(
        &'s self,
        offset: u64,
        user: u64,
        parse: &mut dyn FnMut(&mut Cursor<'s>) -> Result<()>,
    ) -> Result<()> {
        let (size, mut ledger) = (self.size()?, self.ledger());
        let next = ledger.taken.range(offset.saturating_add(1)..).next();
        let limit = next.map_or(size, |(_, &start)| start);
        let limit = limit.max(offset.saturating_add(LONGEST_UNCOUNTED)).min(size);
        let mut cursor = self.cursor(self.bytes(offset..limit)?);
        let outcome = parse(&mut cursor);
        let end = limit.min(offset.saturating_add(cursor.position() as u64));
        if end - offset > LONGEST_UNCOUNTED {
            ledger.taken.insert(end, offset);
            ledger.counted.extend((!cursor.overran()).then_some((offset, user)));
        }
        match cursor.overran() {
            true => Err(self.damaged(offset, "too many of its lists or tables overlap")),
            false => outcome,
        }
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.allowance.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
