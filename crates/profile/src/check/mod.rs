//! Accounts for every count of a profile: used as it is, carried over, or lost, and why.

mod cured;
mod stock;

use std::cmp::Reverse;
use std::collections::BTreeSet;

use dwindle_flow::{Record, Records};

pub use cured::with_plugin;
pub use stock::{Stock, Variant};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    DifferingCopies,
    ChangedSource,
    ChangedSettings,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Loss {
    /// Its name in the profile.
    pub function: String,
    pub counts: u64,
    pub lost: u64,
    pub cause: Cause,
}

/// Counts are sums of counters.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    pub counts: u64,
    /// Applied to another copy or version of the function that they were counted in.
    pub carried: u64,
    /// The hottest first.
    pub losses: Vec<Loss>,
    /// Functions of the build for which the profile has no counts.
    pub never_run: BTreeSet<String>,
    /// Flags that only the training build had, as far as known, and those that only this one has.
    pub training_flags: BTreeSet<String>,
    pub new_flags: BTreeSet<String>,
}

impl Report {
    fn new(records: &Records) -> Self {
        Self {
            counts: records.values().map(Record::total).fold(0, u64::saturating_add),
            ..Self::default()
        }
    }

    pub fn lost(&self) -> u64 {
        self.losses.iter().map(|loss| loss.lost).fold(0, u64::saturating_add)
    }

    pub fn percent(&self, counts: u64) -> f64 {
        100.0 * counts as f64 / self.counts.max(1) as f64
    }

    fn lose(&mut self, function: &str, counts: u64, lost: u64, cause: Cause) {
        if lost > 0 {
            self.losses.push(Loss { function: function.into(), counts, lost, cause });
        }
    }

    fn sorted(mut self) -> Self {
        self.losses.sort_by_key(|loss| Reverse(loss.lost));
        self
    }
}
