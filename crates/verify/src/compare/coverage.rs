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
        gdb_code: &mut [Intervals; 2],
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
        let gone = dropped.without(&kept);
        let required = old.without(&gone);
        report("its ranges no longer cover the code", required.first_outside(&new));
        report("its ranges gained code", new.first_outside(&old));

        if let [Some(old_index), Some(new_index)] = self.indexes.each_ref().map(|it| &it.gdb) {
            let old_listed: Intervals = old_index.addresses.of(old_unit.index).collect();
            let new_listed: Intervals = new_index.addresses.of(new_unit.index).collect();
            *gdb_code = [old.within(&old_listed), new.without(&gone).within(&new_listed)];
            let gained = new_listed.without(&old_listed).without(&kept).first_outside(&new);
            report(".gdb_index gives it code that is not its own", gained);
        }
        let [old_table, new_table] = self.indexes.each_ref().map(|it| &it.address_ranges);
        let old_listed: Intervals = old_table.of(old_unit.index).collect();
        let new_listed: Intervals = new_table.of(new_unit.index).collect();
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
