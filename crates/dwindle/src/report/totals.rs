//! Sums over the reports of a run.

use dwindle_shrink::{Outcome, Report, Sizes};

#[derive(Default)]
pub struct Totals {
    pub rewritten: usize,
    pub verified: usize,
    pub created: usize,
    pub unchanged: usize,
    pub skipped: usize,
    pub passed_over: usize,
    pub failed: usize,
    /// Of the files that were rewritten, created or unchanged.
    pub before: Sizes,
    pub after: Sizes,
}

impl Totals {
    pub fn of(reports: &[Report]) -> Self {
        let mut totals = Self::default();
        for report in reports {
            match report.outcome {
                _ if is_passed_over(report) => totals.passed_over += 1,
                Outcome::Rewritten { verified, .. } => {
                    totals.rewritten += 1;
                    totals.verified += usize::from(verified);
                }
                Outcome::Created(_) => totals.created += 1,
                Outcome::Unchanged(_) => totals.unchanged += 1,
                Outcome::Skipped(_) => totals.skipped += 1,
                Outcome::Failed(_) => totals.failed += 1,
            }
            let (before, after) = sizes(report).unwrap_or_default();
            for (total, sizes) in [(&mut totals.before, before), (&mut totals.after, after)] {
                total.file += sizes.file;
                total.debug += sizes.debug;
            }
        }
        totals
    }
}

/// Files in a folder that are not ELF or have no debug info are only counted.
pub fn is_passed_over(report: &Report) -> bool {
    !report.is_named && matches!(&report.outcome, Outcome::Skipped(skip) if skip.is_routine())
}

/// The sizes before and after.
pub fn sizes(report: &Report) -> Option<(Sizes, Sizes)> {
    match report.outcome {
        Outcome::Rewritten { before, after, .. } => Some((before, after)),
        Outcome::Created(sizes) => Some((Sizes::default(), sizes)),
        Outcome::Unchanged(sizes) => Some((sizes, sizes)),
        Outcome::Skipped(_) | Outcome::Failed(_) => None,
    }
}
