//! Makes and decides claims on behalf of one unit.

use foldhash::HashSet;

use super::elsewhere::Sight;
use super::graph::{Claim, ClaimId, Extent, Graph};
use super::rules::{Stop, is_completion};
use super::view::View;
use super::witness::{Completion, Mark};
use super::{Comparison, Effort, Ledger};
use crate::error::Result;
use crate::read::{Id, Kind, Linked};

/// Entries that no key tells apart are tried in all pairs. A unit is refused when that takes more
/// steps than these for each byte of the original's `.debug_info`, and the spare ones.
const STEPS_PER_BYTE: u64 = 2;
const SPARE_STEPS: u64 = 1 << 24;

pub struct Matcher<'a> {
    pub graph: Graph<'a>,
    pub effort: Effort,
    pub old_root: Linked<'a>,
    pub old_view: View,
    /// None for a partial unit that nothing imported, whose entries may be anywhere.
    pub new_unit: Option<NewUnit<'a>>,
    pub completions: Vec<Completion>,
    /// The types of a common file that stand where this file declared them.
    pub borrowed: Vec<Id>,
    pub comparison: &'a Comparison<'a>,
    pub choices: Vec<ClaimId>,
    pub candidates: Vec<Id>,
    /// Claims about classes whose members are examined last, if the claims still stand then.
    pub postponed: Vec<(ClaimId, Linked<'a>, Linked<'a>)>,
    proved: Vec<Claim>,
    steps_left: u64,
}

pub struct NewUnit<'a> {
    pub root: Linked<'a>,
    pub sight: Sight,
}

impl<'a> Matcher<'a> {
    pub fn new(
        comparison: &'a Comparison<'a>,
        effort: Effort,
        old: Linked<'a>,
        new: Option<Linked<'a>>,
    ) -> Result<Self> {
        let new_unit = |root: Linked<'a>| Ok(NewUnit { root, sight: Sight::of(root)? });
        Ok(Self {
            graph: Graph::new(*old, (effort == Effort::Quick).then_some(&comparison.proofs)),
            effort,
            old_root: old,
            old_view: View::of(*old)?,
            new_unit: new.map(new_unit).transpose()?,
            completions: Vec::new(),
            borrowed: Vec::new(),
            comparison,
            choices: Vec::new(),
            candidates: Vec::new(),
            postponed: Vec::new(),
            proved: Vec::new(),
            steps_left: comparison.before.end() * STEPS_PER_BYTE + SPARE_STEPS,
        })
    }

    #[inline]
    pub fn old(&self, id: Id) -> Result<Linked<'a>> {
        self.old_root.find(id)
    }

    #[inline]
    pub fn rewritten(&self, id: Id) -> Result<Linked<'a>> {
        match &self.new_unit {
            Some(new) => new.root.find(id),
            None => self.comparison.after.linked_root(id.unit())?.find(id),
        }
    }

    #[inline]
    pub fn sees(&self, unit: u32) -> bool {
        self.new_unit.as_ref().is_none_or(|new| new.sight.view.contains(unit))
    }

    /// Whether a unit that saw `old_unit` now sees `new_unit`.
    pub fn importer_sees(&self, old_unit: u32, new_unit: u32) -> Result<bool> {
        if self.old_view.contains(old_unit) {
            return Ok(self.sees(new_unit));
        }
        let elsewhere = &self.comparison.elsewhere;
        let sight = elsewhere.viewer(old_unit)?.map(|rank| elsewhere.sight(rank)).transpose()?;
        Ok(sight.is_none_or(|sight| sight.view.contains(new_unit)))
    }

    /// The rewritten unit's own items with this key.
    #[inline]
    pub fn own_items(&self, key: u64) -> &[Id] {
        self.new_unit.as_ref().map_or(&[], |new| new.sight.catalog.find(key))
    }

    /// Appends those, and the items with this key in all partial units. `known` is one of them.
    #[inline]
    pub fn list_items(&mut self, key: u64, known: Option<Id>, into: &mut Vec<Id>) -> Result<()> {
        let (after, Ledger { shared, common, .. }) =
            (self.comparison.after, self.comparison.ledger);
        if let Some(new) = &self.new_unit {
            new.sight.catalog.list(key, known.filter(|it| it.unit() == new.root.tree.unit), into);
        }
        let known = known.filter(|it| after.is_partial(it.unit()));
        let is_common = known.is_some_and(|it| after.is_in_common_file(it.unit()));
        shared.list(key, known.filter(|_| !is_common), into);
        if let Some(common) = common {
            common.list(key, known.filter(|_| is_common), into);
        }
        self.spend(into.len())
    }

    pub fn sees_key(&self, key: u64) -> bool {
        let mut catalogs = self.comparison.common.into_iter().chain([&self.comparison.shared]);
        !self.own_items(key).is_empty()
            || catalogs.any(|catalog| catalog.find(key).iter().any(|id| self.sees(id.unit())))
    }

    #[inline]
    pub fn spend(&mut self, steps: usize) -> Result<()> {
        let left = self.steps_left.checked_sub(steps as u64);
        self.steps_left =
            left.ok_or_else(|| self.old_root.error("too many of its entries look alike"))?;
        Ok(())
    }

    /// Makes a claim, and examines all that it depends on.
    pub fn decide(&mut self, before: Id, after: Id, extent: Extent) -> Result<ClaimId> {
        let decided = self.graph.claim(before, after, extent);
        let mut is_new = false;
        loop {
            let (id, examined) = if let Some((id, claim)) = self.graph.next_to_examine() {
                (id, self.examine(id, claim))
            } else if let Some((id, before, after)) = self.postponed.pop() {
                (id, self.examine_members(id, before, after))
            } else {
                break;
            };
            is_new = true;
            match examined {
                Ok(()) => {}
                Err(Stop::Refuted(finding)) => self.graph.refute(id, *finding),
                Err(Stop::Failed(error)) => return Err(error),
            }
        }
        if is_new {
            let mut proved = std::mem::take(&mut self.proved);
            self.graph.settle(&mut proved);
            proved.iter().try_for_each(|&claim| self.record(claim))?;
            self.proved = proved;
        }
        Ok(decided)
    }

    /// Marks the rewritten side of a claim that is true.
    #[inline]
    fn record(&mut self, claim: Claim) -> Result<()> {
        let witnesses = &self.comparison.witnesses;
        if claim.before.unit() != self.old_root.tree.unit {
            self.comparison.proofs.add(claim);
        }
        if claim.extent == Extent::Whole && witnesses.item_has(claim.after, Mark::Exact) {
            return Ok(());
        }
        let (before, after) = self.entries(claim)?;
        match claim.extent {
            Extent::Whole if is_completion(*before, *after) => {
                let is_borrowed = after.program.is_in_common_file(after.tree.unit);
                self.borrowed.extend(is_borrowed.then_some(claim.after));
            }
            Extent::Whole if before.is(Kind::Nameless) => witnesses.set(*after, Mark::Exact),
            Extent::Whole => {
                let types = self.completed_types(before, after)?;
                witnesses.set(*after, if types.is_empty() { Mark::Exact } else { Mark::Whole });
                if !types.is_empty() {
                    let position = after.position();
                    self.completions.push(Completion { item: claim.after, position, types });
                }
            }
            // Nothing was compared of a shell or a stub but its name.
            Extent::Head if before.is(Kind::Aggregate) => {}
            Extent::Stub if !after.is_plain_declaration() => {}
            Extent::Head | Extent::Part | Extent::Stub => witnesses.set(*after, Mark::Head),
        }
        Ok(())
    }

    /// The two entries that a claim is about.
    #[inline(always)]
    pub fn entries(&self, claim: Claim) -> Result<(Linked<'a>, Linked<'a>)> {
        if claim.extent != Extent::Part {
            return Ok((self.old(claim.before)?, self.rewritten(claim.after)?));
        }
        let old = self.old(Id::new(claim.before.unit(), 0))?;
        let new = self.rewritten(Id::new(claim.after.unit(), 0))?;
        Ok((
            old.with(old.with_node(claim.before.index())),
            new.with(new.with_node(claim.after.index())),
        ))
    }

    /// The paths of the definitions that an item leads to where its original led to declarations.
    fn completed_types(&mut self, before: Linked<'a>, after: Linked<'a>) -> Result<Vec<u64>> {
        let (mut types, mut waiting, mut visited) = (Vec::new(), Vec::new(), None);
        let mut next = Some((before, after));
        while let Some((before, after)) = next {
            let edges = before.edges().iter().zip(after.edges());
            for (old, new) in edges.filter(|(old, _)| old.may_reach_declaration) {
                self.spend(1)?;
                let (old, new) = (self.old(old.item)?, self.rewritten(new.item)?);
                if is_completion(*old, *new) {
                    types.push(new.key());
                } else if old.is(Kind::Nameless)
                    && old.edges().iter().any(|edge| edge.may_reach_declaration)
                    && visited.get_or_insert_with(HashSet::default).insert((old.id(), new.id()))
                {
                    waiting.push((old, new));
                }
            }
            next = waiting.pop();
        }
        Ok(types)
    }
}
