//! Finds counterparts for the items that a class or a function owns.

use super::graph::{ClaimId, Extent};
use super::matcher::Matcher;
use super::rules::{Examined, Stop, is_hopeless, refute};
use super::{Effort, Finding};
use crate::read::{Flags, Id, Kind, Linked};

/// How many members of a rewritten class are passed over in the search for the next in order.
const LOOKAHEAD: usize = 12;

impl<'a> Matcher<'a> {
    /// Methods, static members and nested types, or the types and statics of a function.
    pub fn examine_members(
        &mut self,
        id: ClaimId,
        before: Linked<'a>,
        after: Linked<'a>,
    ) -> Examined {
        self.spend(before.item().member_count as usize)?;
        if !self.graph.stands(id) {
            return Ok(());
        }
        let mut next = after.id().index() + 1;
        for member in
            before.members().filter(|it| !it.has(Flags::DETACHABLE)).map(|it| before.with(it))
        {
            // Members mostly keep their order.
            let mut nearby = after.members_from(next).take(LOOKAHEAD).map(|it| after.with(it));
            let known = nearby.find(|it| it.key() == member.key() && !it.is(Kind::Nameless));
            let inside = self.examine_member(id, member, after, known.map(|it| it.id()))?;
            next = inside.unwrap_or(next);
        }
        Ok(())
    }

    /// `known` has the member's key. Gives the end of a candidate inside the holder, if there is one.
    #[inline(always)]
    fn examine_member(
        &mut self,
        id: ClaimId,
        member: Linked<'a>,
        holder: Linked<'a>,
        known: Option<Id>,
    ) -> Result<Option<u32>, Stop> {
        let may_stand_in_shell = member.owner().is(Kind::Aggregate)
            && (!member.is(Kind::Variable)
                || member.item().part_count > 0
                || member.owner().has(Flags::DECLARATION));
        // The unit that saw the member must see its shell.
        let elsewhere = &self.comparison.elsewhere;
        let is_ours = self.old_view.contains(member.tree.unit);
        let viewer = if is_ours || !may_stand_in_shell {
            None
        } else {
            elsewhere.viewer(member.tree.unit)?
        };
        let sight = viewer.map(|rank| elsewhere.sight(rank)).transpose()?;
        let mut candidates = std::mem::take(&mut self.candidates);
        candidates.clear();
        self.list_items(member.key(), known, &mut candidates)?;
        let home = holder.tree.unit;
        let home_rank = (!holder.program.is_partial(home)).then(|| holder.program.rank(home));
        let ranks = home_rank.into_iter().chain(viewer.filter(|_| viewer != home_rank));
        let own_rank = self.new_unit.as_ref().map(|new| holder.program.rank(new.root.tree.unit));
        for rank in ranks.filter(|&rank| Some(rank) != own_rank) {
            candidates.extend(elsewhere.sight(rank)?.catalog.find(member.key()));
        }
        self.choices.clear();
        let mut inside = None;
        for &candidate in &candidates {
            let unit = candidate.unit();
            let is_seen = || sight.map_or(!is_ours || self.sees(unit), |it| it.view.contains(unit));
            if unit != home && !(may_stand_in_shell && is_seen()) {
                continue;
            }
            let candidate =
                if unit == home { holder.find(candidate)? } else { self.rewritten(candidate)? };
            let is_inside = candidate.owner().id() == holder.id();
            let is_placed =
                is_inside || (may_stand_in_shell && candidate.owner().is_aggregate_declaration());
            inside = inside.or(is_inside.then_some(candidate.item().end));
            if is_placed
                && !(self.effort == Effort::Quick
                    && is_hopeless(member, candidate, candidates.len()))
            {
                self.choices.push(self.graph.claim(member.id(), candidate.id(), Extent::Whole));
            }
        }
        self.candidates = candidates;
        if self.choices.is_empty() {
            refute(Finding::missing(member.position()))?;
        }
        self.graph.need_any(id, &self.choices);
        Ok(inside)
    }
}
