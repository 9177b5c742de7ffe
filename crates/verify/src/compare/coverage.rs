//! Compares what a unit says about addresses: line rows, its ranges, and `.debug_aranges`.

use foldhash::HashSet;
use gimli::{Range, UnitType};

use super::{Comparison, Problem};
use crate::error::Result;
use crate::intervals::Intervals;
use crate::read::{Entry, Sequence, Unit};

/// The code of a unit's live functions.
#[derive(Default)]
pub struct Coverage {
    pub kept: Vec<Range>,
    /// Of those that are left to a copy in another unit.
    pub dropped: Vec<Range>,
}

impl Comparison<'_> {
    pub(super) fn compare_coverage(
        &self,
        coverage: &Coverage,
        (old_unit, old_root): (&Unit, Entry),
        (new_unit, new_root): (&Unit, Entry),
    ) -> Result<Vec<Problem>> {
        let mut problems = Vec::new();
        let mut report =
            |what, range: Option<Range>| problems.extend(range.map(|it| Problem::At(what, it)));
        let kept: Intervals = coverage.kept.iter().copied().collect();
        let dropped: Intervals = coverage.dropped.iter().copied().collect();

        // A type unit borrows the line table of a compile unit for its file names.
        if !matches!(old_unit.inner.type_(), UnitType::Type { .. }) {
            let sequences = |unit: &Unit| unit.line_sequences().map_err(|cause| unit.error(cause));
            let (old, new) = (sequences(old_unit)?, sequences(new_unit)?);
            let remaining: HashSet<_> = new.iter().map(|sequence| sequence.range).collect();
            let may_go = |range| {
                dropped.covers(range) && (!kept.overlaps(range) || remaining.contains(&range))
            };
            let lost = absent_from(&old, &new).find(|&range| !may_go(range));
            report("its line rows changed or are gone", lost);
            report(
                "it gained line rows",
                absent_from(&new, &old).next().filter(|&it| Some(it) != lost),
            );
        }

        let (old, new): (Intervals, Intervals) =
            (old_root.code().collect(), new_root.code().collect());
        let required = old.without(&dropped.without(&kept));
        report("its ranges no longer cover the code", required.first_outside(&new));
        report("its ranges gained code", new.first_outside(&old));

        let [old_table, new_table] = &self.address_ranges;
        let listed = |ranges: Option<&Vec<Range>>| {
            ranges.into_iter().flatten().copied().collect::<Intervals>()
        };
        let old_listed = listed(old_table.get(&old_unit.start));
        let new_listed = listed(new_table.get(&new_unit.start));
        // A reader that finds the table trusts it, so a new one must be complete.
        let unlisted = if old_table.is_empty() && !new_table.is_empty() {
            Intervals::default()
        } else {
            required.without(&old_listed)
        };
        report(
            ".debug_aranges lacks its code",
            required.without(&unlisted).first_outside(&new_listed),
        );
        let functions = coverage.kept.iter().copied();
        let allowed = old_listed.iter().chain(new.iter()).chain(functions).collect();
        report(
            ".debug_aranges gives it code that is not its own",
            new_listed.first_outside(&allowed),
        );
        Ok(problems)
    }
}

/// The ranges of the sequences that a sorted list lacks.
fn absent_from(sequences: &[Sequence], list: &[Sequence]) -> impl Iterator<Item = Range> {
    sequences.iter().filter(|it| list.binary_search(it).is_err()).map(|it| it.range)
}
