//! Compares the units of two files.
//!
//! Each unit of the original is checked on its own, in parallel: everything that it sees must have
//! a counterpart in what the same unit sees afterwards. That shows that nothing is missing. Each
//! entry that serves as a counterpart is marked, and an entry left unmarked at the end was made
//! up. The rules that need the whole file (one copy of duplicate code stays, a name keeps its
//! meaning) are judged last, from what the units report.

mod batches;
mod catalog;
mod coverage;
mod elsewhere;
mod explain;
mod graph;
mod indexed;
mod matcher;
mod meanings;
mod members;
mod proofs;
mod rules;
mod sight;
mod unit_check;
mod view;
mod witness;

use std::ops::Deref;
use std::sync::OnceLock;

use foldhash::{HashMap, HashSet};
use gimli::Range;
use rayon::prelude::*;

pub use self::catalog::Catalog;
use self::elsewhere::{Elsewhere, Importers};
use self::meanings::Census;
use self::proofs::Proofs;
use self::sight::Import;
use self::unit_check::{Outcome, Workspaces};
use self::witness::{Mark, Witnesses};
use crate::error::Result;
use crate::indexes::Indexes;
use crate::read::{Entry, Flags, Position, Program};
use crate::split::TableStarts;
use crate::{Difference, MAX_DIFFERENCES};

const BORROWED: &str = "the original only declared it, and this definition is another file's";

/// What all unit checks share.
struct Comparison<'a> {
    before: &'a Program<'a>,
    after: &'a Program<'a>,
    elsewhere: Elsewhere<'a>,
    ledger: &'a Ledger<'a>,
}

impl<'a> Deref for Comparison<'a> {
    type Target = Ledger<'a>;

    fn deref(&self) -> &Ledger<'a> {
        self.ledger
    }
}

/// The part that borrows no tree, and so lasts when trees are freed.
struct Ledger<'a> {
    /// The items of the rewritten file's partial units, and of its common file.
    shared: Catalog,
    common: Option<&'a Catalog>,
    importers: Importers,
    witnesses: Witnesses,
    proofs: Proofs,
    /// By unit of the original.
    imports: Vec<OnceLock<Import>>,
    /// Before and after.
    indexes: [Indexes<'a>; 2],
    table_starts: TableStarts,
    workspaces: Workspaces,
}

/// A unit of the original and its rewritten form. A partial unit that nothing imported has none.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Job {
    old: u32,
    new: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Effort {
    /// Takes over what other units proved, and passes over hopeless candidates. What it accepts is
    /// right, but what it objects to depends on the order of the checks.
    Quick,
    Thorough,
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
    /// Somewhere in an item or its parts: one of the next three.
    Body,
    Attributes,
    References,
    Names,
    Stated(&'static str),
    At(&'static str, Range),
    /// Of the index in this section.
    InIndex(&'static str, &'static str),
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

    fn of_flaw(root: Entry) -> Option<Self> {
        root.tree.flaw.map(|(node, what)| Self::about_after(root.with_node(node).position(), what))
    }

    fn about_unit(problem: Problem) -> Self {
        Self { before: None, after: None, problem }
    }
}

/// A finding, and the index of the job in which it shows if there is one.
type Charged = (Option<usize>, Finding);

/// `common` lists the items of the rewritten file's common file.
pub fn programs<'a>(
    mut before: Program<'a>,
    mut after: Program<'a>,
    common: Option<&'a Catalog>,
) -> Result<Vec<Difference>> {
    let (old_units, new_units) = (before.full_units(), after.full_units());
    if old_units.len() != new_units.len() {
        let (old, new) = (old_units.len(), new_units.len());
        return Ok(vec![Difference::new(format!("there were {old} units, and there are {new}"))]);
    }
    let (shared, indexes) = rayon::join(
        || Catalog::of_partial_units(&after),
        || Ok::<_, crate::Error>([Indexes::read(&before)?, Indexes::read(&after)?]),
    );
    let ledger = Ledger {
        shared: shared?,
        common,
        importers: Importers::new(),
        witnesses: Witnesses::new(after.unit_count()),
        proofs: Proofs::new(before.unit_count()),
        imports: (0..before.unit_count()).map(|_| OnceLock::new()).collect(),
        indexes: indexes?,
        table_starts: TableStarts::find(&before)?,
        workspaces: Workspaces::default(),
    };
    let pairs = old_units.into_iter().zip(new_units);
    let mut jobs: Vec<_> = pairs.map(|(old, new)| Job { old, new: Some(new) }).collect();
    let mut outcomes = batches::check_all(&mut before, &mut after, &ledger, &jobs)?;
    let comparison = Comparison::new(&before, &after, &ledger);
    let unseen = unimported_partial_units(&before, &outcomes);
    outcomes.extend(in_parallel(&unseen, |&job| comparison.check(job, Effort::Quick))?);
    jobs.extend(unseen);

    let mut findings = comparison.confirmed_findings(&jobs, &mut outcomes)?;
    let mut reported = HashSet::default();
    findings.retain(|(job, finding)| {
        reported.insert((finding.before.or(finding.after).ok_or(*job), finding.problem.clone()))
    });
    findings.truncate(MAX_DIFFERENCES);
    let explain = |(job, finding): &Charged| comparison.explain(job.map(|job| jobs[job]), finding);
    let mut differences = in_parallel(&findings, explain)?;
    differences.dedup();
    differences.extend(comparison.compare_index_tables(&outcomes)?);
    Ok(differences)
}

impl<'a> Comparison<'a> {
    fn new(before: &'a Program<'a>, after: &'a Program<'a>, ledger: &'a Ledger<'a>) -> Self {
        Self { before, after, elsewhere: Elsewhere::new(before, after, &ledger.importers), ledger }
    }

    /// Checks thoroughly each unit that a quick check objects to, or all if none is to blame.
    fn confirmed_findings(&self, jobs: &[Job], outcomes: &mut [Outcome]) -> Result<Vec<Charged>> {
        let mut is_thorough = vec![false; jobs.len()];
        loop {
            let findings = self.findings(outcomes)?;
            let mut again: Vec<_> = findings.iter().filter_map(|(job, _)| *job).collect();
            again.sort_unstable();
            again.dedup();
            again.retain(|&job| !is_thorough[job]);
            let is_certain = outcomes.iter().any(|outcome| !outcome.findings.is_empty());
            if again.is_empty() && !findings.is_empty() && !is_certain {
                again = (0..jobs.len()).filter(|&job| !is_thorough[job]).collect();
            }
            if again.is_empty() {
                return Ok(findings);
            }
            let redone = in_parallel(&again, |&job| self.check(jobs[job], Effort::Thorough))?;
            for (job, mut outcome) in again.into_iter().zip(redone) {
                // Other units rely on what the quick check proved, and on what it noted meanwhile.
                outcome.completions.append(&mut outcomes[job].completions);
                outcome.borrowed.append(&mut outcomes[job].borrowed);
                (outcomes[job], is_thorough[job]) = (outcome, true);
            }
        }
    }

    fn findings(&self, outcomes: &[Outcome]) -> Result<Vec<Charged>> {
        let mut findings = Vec::new();
        let kept: HashSet<u64> = outcomes.iter().flat_map(|it| &it.kept_code).copied().collect();
        for (job, outcome) in outcomes.iter().enumerate() {
            findings.extend(outcome.findings.iter().map(|finding| (Some(job), finding.clone())));
            let lost = outcome.dropped_code.iter().filter(|(copy, _)| !kept.contains(copy));
            findings.extend(lost.map(|&(_, function)| (Some(job), Finding::missing(function))));
        }
        // One lost entry leaves all that refer to it unmarked, which would only bury the cause.
        if findings.is_empty() {
            let shared = self.partial_units_in_use(outcomes);
            let (made_up, meanings) = rayon::join(
                || self.made_up_entries(outcomes),
                || self.changed_meanings(outcomes, &shared),
            );
            findings.extend(made_up?.into_iter().chain(meanings?));
            for unit in shared {
                let root = self.after.root(unit)?;
                // A common file has no sections, so the program says which addresses hold code.
                let claims_code =
                    root.code().any(|range| self.after.liveness.is_code(range.end - 1, 8))
                        && !root.tree_items().any(|it| it.has(Flags::HAS_CODE));
                let claim = claims_code.then(|| {
                    Finding::about_after(root.position(), "it claims code, and has no functions")
                });
                findings.extend(Finding::of_flaw(root).or(claim).map(|finding| (None, finding)));
            }
            findings.extend(self.compare_indexed_entries(outcomes)?);
        }
        Ok(findings)
    }

    /// The rewritten file's own, and those of its common file that some unit sees.
    fn partial_units_in_use(&self, outcomes: &[Outcome]) -> Vec<u32> {
        let seen = outcomes.iter().flat_map(|outcome| &outcome.new_view).copied();
        let common: HashSet<_> = seen.filter(|&unit| self.after.is_in_common_file(unit)).collect();
        common.into_iter().chain(self.after.partial_units()).collect()
    }

    /// A common file also holds the entries of other files, so it is not searched for them.
    fn made_up_entries(&self, outcomes: &[Outcome]) -> Result<Vec<Charged>> {
        let namespaces: HashSet<u64> =
            outcomes.iter().flat_map(|it| &it.namespaces).copied().collect();
        let suspects = |&unit: &u32| self.witnesses.suspects(self.after.root(unit)?);
        let shared = in_parallel(&self.after.partial_units(), suspects)?;
        let own = outcomes.iter().enumerate().map(|(job, outcome)| (Some(job), &outcome.suspects));
        let mut findings = Vec::new();
        for (job, suspects) in own.chain(shared.iter().map(|suspects| (None, suspects))) {
            let made_up = suspects.iter().filter_map(|it| self.witnesses.convict(it, &namespaces));
            findings.extend(made_up.map(|finding| (job, finding)));
        }
        let borrowed = outcomes.iter().flat_map(|outcome| &outcome.borrowed).copied();
        let mut borrowed: Vec<_> =
            borrowed.filter(|&it| !self.witnesses.item_has(it, Mark::Whole)).collect();
        borrowed.sort_unstable();
        for item in borrowed {
            let position = self.after.root(item.unit())?.with_item(item.index()).position();
            findings.push((None, Finding::about_after(position, BORROWED)));
        }
        Ok(findings)
    }

    fn changed_meanings(&self, outcomes: &[Outcome], shared: &[u32]) -> Result<Vec<Charged>> {
        let census = |&unit: &u32| Ok((unit, Census::of(self.after.root(unit)?)?));
        let censuses: HashMap<_, _> = in_parallel(shared, census)?.into_iter().collect();
        let imports =
            (0..).zip(&self.imports).filter_map(|(unit, it)| Some((unit, &it.get()?.seen)));
        Ok(meanings::judge(outcomes, &imports.collect(), &censuses, &self.witnesses))
    }
}

fn unimported_partial_units(before: &Program, outcomes: &[Outcome]) -> Vec<Job> {
    let mut imported = vec![false; before.unit_count() as usize];
    for &unit in outcomes.iter().flat_map(|outcome| &outcome.old_view) {
        imported[unit as usize] = true;
    }
    let units = before.partial_units().into_iter().filter(|&unit| !imported[unit as usize]);
    units.map(|old| Job { old, new: None }).collect()
}

/// The error is that of the first job that fails, whichever thread gets there first.
fn in_parallel<'a, Job: Sync, Output: Send>(
    jobs: &'a [Job],
    work: impl Fn(&'a Job) -> Result<Output> + Sync + Send,
) -> Result<Vec<Output>> {
    jobs.par_iter().with_max_len(1).map(work).collect::<Vec<_>>().into_iter().collect()
}
