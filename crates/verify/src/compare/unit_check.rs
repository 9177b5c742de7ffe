//! Checks one unit against its rewritten form.

use std::sync::{Mutex, PoisonError};

use gimli::UnitType;

use super::coverage::Coverage;
use super::graph::Extent;
use super::indexed::Listed;
use super::matcher::Matcher;
use super::meanings::{Census, Seen};
use super::witness::{Completion, Mark, Suspect};
use super::{Comparison, Effort, Finding, Job, Problem};
use crate::MAX_DIFFERENCES;
use crate::error::Result;
use crate::intervals::Intervals;
use crate::read::{Entry, Id, Linked, Links, Position, Tree, Unit};

/// What the check of one unit found, and what it leaves to be judged over the whole file.
#[derive(Default)]
pub struct Outcome {
    pub findings: Vec<Finding>,
    pub old_view: Vec<u32>,
    pub new_view: Vec<u32>,
    /// A digest of the name and addresses of each live function that stayed, or did not.
    pub kept_code: Vec<u64>,
    pub dropped_code: Vec<(u64, Position)>,
    /// The paths of the namespaces that it saw.
    pub namespaces: Vec<u64>,
    /// Without what it saw in `imports`: the partial units whose record is shared.
    pub seen: Seen,
    pub imports: Vec<u32>,
    pub completions: Vec<Completion>,
    /// The types of a common file that stand where this file declared them.
    pub borrowed: Vec<Id>,
    /// Of the rewritten unit's own entries.
    pub census: Census,
    pub suspects: Vec<Suspect>,
    /// What the indexes say of its own entries, before and after.
    pub listed: [Vec<Listed>; 2],
    /// The code for which `.gdb_index` rightly leads to it, before and after.
    pub gdb_code: [Intervals; 2],
}

pub struct UnitCheck<'a> {
    pub matcher: Matcher<'a>,
    pub outcome: Outcome,
    pub coverage: Coverage,
    pub candidates: Vec<Id>,
}

/// The memory of finished checks. Fresh pages would cost more than reading into them.
#[derive(Default)]
pub struct Workspaces(Mutex<Vec<[Workspace; 2]>>);

#[derive(Default)]
struct Workspace {
    tree: Tree,
    links: Links,
}

impl Workspace {
    fn read<'a>(&'a mut self, unit: &Unit<'a>) -> Result<Linked<'a>> {
        if unit.program.is_kept(unit.index) {
            return unit.program.linked_root(unit.index);
        }
        unit.read_into(&mut self.tree)?;
        let root = Entry::root(unit.program, &self.tree);
        self.links.fill(root)?;
        Ok(Linked::new(root, &self.links))
    }
}

impl Comparison<'_> {
    pub(super) fn check(&self, job: Job, effort: Effort) -> Result<Outcome> {
        let Some(new) = job.new else {
            let old = self.before.linked_root(job.old)?;
            let mut check = UnitCheck::new(Matcher::new(self, effort, old, None)?);
            check.view()?;
            return Ok(check.finish());
        };
        let spare = || self.workspaces.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut workspaces = spare().pop().unwrap_or_default();
        let outcome = self.check_pair(job.old, new, effort, &mut workspaces);
        spare().push(workspaces);
        outcome
    }

    fn check_pair(
        &self,
        old: u32,
        new: u32,
        effort: Effort,
        workspaces: &mut [Workspace; 2],
    ) -> Result<Outcome> {
        let (old_unit, new_unit) = (self.before.open(old)?, self.after.open(new)?);
        let [old_space, new_space] = workspaces;
        let (old, new) = (old_space.read(&old_unit)?, new_space.read(&new_unit)?);
        let mut check = UnitCheck::new(Matcher::new(self, effort, old, Some(new))?);
        check.header((&old_unit, old), (&new_unit, new))?;
        check.view()?;
        let mut problems = self.compare_coverage(
            &check.coverage,
            &mut check.outcome.gdb_code,
            (&old_unit, *old),
            (&new_unit, *new),
        )?;
        problems.extend(self.table_starts.compare(&old_unit, &new_unit)?.map(Problem::Stated));
        let macros = |unit: &Unit| unit.macro_digest().map_err(|cause| unit.error(cause));
        if macros(&old_unit)? != macros(&new_unit)? {
            problems.push(Problem::Stated("its macros changed"));
        }
        problems.into_iter().for_each(|problem| check.report(Finding::about_unit(problem)));
        let listed = self.list_indexed(&check.matcher, old, new)?;
        Ok(Outcome {
            census: Census::of(*new)?,
            suspects: self.witnesses.suspects(*new)?,
            listed,
            ..check.finish()
        })
    }
}

impl<'a> UnitCheck<'a> {
    fn new(matcher: Matcher<'a>) -> Self {
        Self {
            matcher,
            outcome: Outcome::default(),
            coverage: Coverage::default(),
            candidates: Vec::new(),
        }
    }

    pub fn report(&mut self, finding: Finding) {
        let findings = &mut self.outcome.findings;
        if findings.len() < MAX_DIFFERENCES && !findings.contains(&finding) {
            findings.push(finding);
        }
    }

    fn require_pair(&mut self, before: Id, after: Id) -> Result<()> {
        let claim = self.matcher.decide(before, after, Extent::Whole)?;
        if let Some(finding) = self.matcher.graph.refutation(claim) {
            self.report(finding.clone());
        }
        Ok(())
    }

    fn header(
        &mut self,
        (old_unit, old): (&Unit, Linked),
        (new_unit, new): (&Unit, Linked),
    ) -> Result<()> {
        let (before, after) = (&old_unit.inner, &new_unit.inner);
        let same_type = match (before.type_(), after.type_()) {
            (
                UnitType::Type { type_signature, type_offset },
                UnitType::Type { type_signature: new_signature, type_offset: new_offset },
            ) => {
                let at = |unit: &Unit, root: Linked, offset: gimli::UnitOffset| {
                    let entry =
                        root.at(unit.position_of(offset.0 as u64)).filter(|it| it.is_item());
                    entry
                        .map(Entry::id)
                        .ok_or_else(|| root.error("its type offset points at no type"))
                };
                self.require_pair(at(old_unit, old, type_offset)?, at(new_unit, new, new_offset)?)?;
                type_signature == new_signature
            }
            (before, after) => before == after,
        };
        if !same_type
            || before.version() != after.version()
            || before.address_size() != after.address_size()
        {
            self.report(Finding::about_unit(Problem::Stated("its header changed")));
        }
        let common_imports =
            self.matcher.new_unit.as_ref().map(|new| &new.sight.view.common_imports);
        if common_imports != Some(&self.matcher.old_view.common_imports) {
            self.report(Finding::about_unit(Problem::Stated(
                "its imports from the common file changed",
            )));
        }
        if let Some(flaw) = Finding::of_flaw(*new).filter(|_| old.tree.flaw.is_none()) {
            self.report(flaw);
        }
        self.require_pair(old.id(), new.id())
    }

    fn finish(mut self) -> Outcome {
        self.outcome.seen.traces.shrink_to_fit();
        let Matcher { mut completions, mut borrowed, old_view, new_unit, comparison, .. } =
            self.matcher;
        completions.retain(|it| !comparison.witnesses.item_has(it.item, Mark::Exact));
        borrowed.retain(|&item| !comparison.witnesses.item_has(item, Mark::Whole));
        let new_view = new_unit.map(|new| new.sight.view.units).unwrap_or_default();
        Outcome { completions, borrowed, old_view: old_view.units, new_view, ..self.outcome }
    }
}
