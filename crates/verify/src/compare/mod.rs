//! Compares the units of two files.
//!
//! Each unit of the original is checked on its own, in parallel: everything that it sees must have
//! a counterpart in what the same unit sees afterwards. That shows that nothing is missing. Each
//! entry that serves as a counterpart is marked, and an entry left unmarked at the end was made
//! up. The rules that need the whole file (one copy of duplicate code stays, a name keeps its
//! meaning) are judged last, from what the units report.

mod catalog;
mod coverage;
mod explain;
mod graph;
mod meanings;
mod rules;
mod unit_check;
mod view;
mod witness;

use foldhash::{HashMap, HashSet};
use gimli::Range;
use rayon::prelude::*;

use self::catalog::Catalog;
use self::meanings::Census;
use self::unit_check::Outcome;
use self::witness::Witnesses;
use crate::error::Result;
use crate::read::{Entry, Position, Program};
use crate::split::TableStarts;
use crate::{Difference, MAX_DIFFERENCES, indexes};

/// What all unit checks share.
struct Comparison<'a> {
    before: &'a Program<'a>,
    after: &'a Program<'a>,
    /// The items of the rewritten file's partial units.
    shared: Catalog,
    witnesses: Witnesses,
    /// `.debug_aranges`, before and after.
    address_ranges: [HashMap<Position, Vec<Range>>; 2],
    table_starts: TableStarts,
}

/// A difference, before it is put in words.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Finding {
    before: Option<Position>,
    after: Option<Position>,
    problem: Problem,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Problem {
    Missing,
    Attributes,
    Stated(&'static str),
    At(&'static str, Range),
}

impl Finding {
    fn missing(before: Position) -> Self {
        Self { before: Some(before), after: None, problem: Problem::Missing }
    }

    fn between(before: Entry, after: Entry, problem: Problem) -> Self {
        Self { before: Some(before.position()), after: Some(after.position()), problem }
    }

    fn about_after(after: Position, what: &'static str) -> Self {
        Self { before: None, after: Some(after), problem: Problem::Stated(what) }
    }

    fn about_unit(problem: Problem) -> Self {
        Self { before: None, after: None, problem }
    }
}

pub fn programs<'a>(before: &'a Program<'a>, after: &'a Program<'a>) -> Result<Vec<Difference>> {
    let (old_units, new_units) = (before.full_units(), after.full_units());
    if old_units.len() != new_units.len() {
        let (old, new) = (old_units.len(), new_units.len());
        return Ok(vec![Difference::new(format!("there were {old} units, and there are {new}"))]);
    }
    let comparison = Comparison {
        before,
        after,
        shared: Catalog::of_partial_units(after)?,
        witnesses: Witnesses::new(after.end()),
        address_ranges: [indexes::address_ranges(before)?, indexes::address_ranges(after)?],
        table_starts: TableStarts::find(before)?,
    };
    let units: Vec<_> = old_units.into_iter().zip(new_units).collect();
    let mut outcomes = in_parallel(&units, |&(old, new)| comparison.check_unit(old, new))?;
    let unseen = unimported_partial_units(before, &outcomes);
    outcomes.extend(in_parallel(&unseen, |&unit| comparison.check_unimported_unit(unit))?);

    let mut findings = Vec::new();
    for (index, outcome) in outcomes.iter().enumerate() {
        findings.extend(outcome.findings.iter().map(|it| (units.get(index).copied(), it.clone())));
    }
    let whole_file = comparison.judge_whole_file(&outcomes)?;
    findings.extend(whole_file.into_iter().map(|(index, it)| (units.get(index).copied(), it)));
    let mut reported = HashSet::default();
    findings.retain(|(unit, finding)| {
        reported.insert((finding.before.or(finding.after).ok_or(*unit), finding.problem.clone()))
    });
    findings.truncate(MAX_DIFFERENCES);

    let mut differences =
        in_parallel(&findings, |(unit, finding)| comparison.explain(*unit, finding))?;
    differences.extend(indexes::compare(before, after, |at| comparison.witnesses.is_entry(at))?);
    Ok(differences)
}

impl Comparison<'_> {
    /// Each finding comes with the index of the outcome that it concerns, or one past them all.
    fn judge_whole_file(&self, outcomes: &[Outcome]) -> Result<Vec<(usize, Finding)>> {
        let mut findings = Vec::new();
        let kept: HashSet<u64> = outcomes.iter().flat_map(|it| &it.kept_code).copied().collect();
        for (index, outcome) in outcomes.iter().enumerate() {
            let lost = outcome.dropped_code.iter().filter(|(copy, _)| !kept.contains(copy));
            findings.extend(lost.map(|&(_, function)| (index, Finding::missing(function))));
        }
        let partial_units = self.after.partial_units();
        let surveys = in_parallel(&partial_units, |&unit| {
            let root = Entry::root(self.after, self.after.tree(unit)?);
            // A common file also holds the entries of files that this check does not see.
            let is_common = self.after.is_in_common_file(unit);
            let suspects = if is_common { Vec::new() } else { self.witnesses.suspects(root)? };
            Ok((suspects, Census::of(root)?))
        })?;
        // One lost entry leaves all that refer to it unmarked, which would only bury the cause.
        if !findings.is_empty() || outcomes.iter().any(|outcome| !outcome.findings.is_empty()) {
            return Ok(findings);
        }
        let namespaces: HashSet<u64> =
            outcomes.iter().flat_map(|it| &it.namespaces).copied().collect();
        let suspects = outcomes.iter().map(|it| &it.suspects).chain(surveys.iter().map(|it| &it.0));
        for (index, suspects) in suspects.enumerate() {
            let made_up = suspects.iter().filter_map(|it| self.witnesses.convict(it, &namespaces));
            findings.extend(made_up.map(|finding| (index, finding)));
        }
        let shared = partial_units.into_iter().zip(surveys.iter().map(|it| &it.1)).collect();
        findings.extend(meanings::judge(outcomes, &shared, &self.witnesses));
        Ok(findings)
    }
}

fn unimported_partial_units(before: &Program, outcomes: &[Outcome]) -> Vec<u32> {
    let mut imported = vec![false; before.unit_count()];
    for &unit in outcomes.iter().flat_map(|outcome| &outcome.old_view) {
        imported[unit as usize] = true;
    }
    let own = before.partial_units().into_iter().filter(|&unit| !before.is_in_common_file(unit));
    own.filter(|&unit| !imported[unit as usize]).collect()
}

/// The error is that of the first job that fails, whichever thread gets there first.
fn in_parallel<Job: Sync, Output: Send>(
    jobs: &[Job],
    work: impl Fn(&Job) -> Result<Output> + Sync + Send,
) -> Result<Vec<Output>> {
    jobs.par_iter().with_max_len(1).map(work).collect::<Vec<_>>().into_iter().collect()
}
