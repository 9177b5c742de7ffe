//! When one entry is the counterpart of another.

use std::collections::hash_map::Entry as Slot;

use foldhash::HashMap;

use super::catalog::Catalog;
use super::graph::{Claim, ClaimId, Extent, Graph};
use super::view::View;
use super::{Comparison, Finding, Problem};
use crate::error::{Error, Result};
use crate::read::{Entry, Flags, Kind, Reference};

/// Entries that no key tells apart are tried in all pairs. A unit whose graph outgrows the
/// original's `.debug_info` by this much is refused.
const SPARE_GRAPH_SIZE: usize = 1 << 22;

/// Why the examination of a claim ended early.
enum Stop {
    Refuted(Finding),
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

type Examined = Result<(), Stop>;

#[inline]
fn require(condition: bool, before: Entry, after: Entry, problem: Problem) -> Examined {
    if condition { Ok(()) } else { Err(Stop::Refuted(Finding::between(before, after, problem))) }
}

/// Matches entries on behalf of one unit.
pub struct Matcher<'a> {
    pub graph: Graph<'a>,
    pub old_view: View,
    /// None for a partial unit that nothing imported, whose entries may be anywhere.
    pub new_unit: Option<NewUnit<'a>>,
    comparison: &'a Comparison<'a>,
    max_graph_size: usize,
    /// For classes that link-time optimization left in other compile units.
    other_catalogs: HashMap<u32, Catalog>,
    candidates: Vec<Entry<'a>>,
    choices: Vec<ClaimId>,
}

pub struct NewUnit<'a> {
    pub root: Entry<'a>,
    pub view: View,
    catalog: Catalog,
}

impl<'a> Matcher<'a> {
    pub fn new(comparison: &'a Comparison, old: Entry<'a>, new: Option<Entry<'a>>) -> Result<Self> {
        let new_unit =
            |root| Ok(NewUnit { root, view: View::of(root)?, catalog: Catalog::of_tree(root)? });
        Ok(Self {
            graph: Graph::new(old),
            max_graph_size: (comparison.before.end() as usize + SPARE_GRAPH_SIZE).min(1 << 30),
            old_view: View::of(old)?,
            new_unit: new.map(new_unit).transpose()?,
            comparison,
            other_catalogs: HashMap::default(),
            candidates: Vec::new(),
            choices: Vec::new(),
        })
    }

    pub fn sees(&self, unit: u32) -> bool {
        self.new_unit.as_ref().is_none_or(|new| new.view.contains(unit))
    }

    /// The rewritten unit's own items with this key.
    pub fn own_items(&self, key: u64) -> impl Iterator<Item = Entry<'a>> {
        self.new_unit.iter().flat_map(move |new| {
            new.catalog.find(key).map(move |listing| new.root.with_index(listing.node))
        })
    }

    pub fn sees_key(&self, key: u64) -> bool {
        self.own_items(key).next().is_some()
            || self.comparison.shared.find(key).any(|listing| self.sees(listing.unit))
    }

    /// Appends the items with this key in those partial units that pass a filter.
    pub fn shared_items(
        &self,
        key: u64,
        filter: impl Fn(u32) -> bool,
        into: &mut Vec<Entry<'a>>,
    ) -> Result<()> {
        let program = self.comparison.after;
        for listing in self.comparison.shared.find(key).filter(|listing| filter(listing.unit)) {
            into.push(Entry { program, tree: program.tree(listing.unit)?, index: listing.node });
        }
        Ok(())
    }

    /// Makes a claim, and examines all that it depends on.
    pub fn decide(
        &mut self,
        before: Entry<'a>,
        after: Entry<'a>,
        extent: Extent,
    ) -> Result<ClaimId> {
        let decided = self.graph.claim(before, after, extent);
        while let Some(id) = self.graph.next_to_examine() {
            let Claim { before, after, extent, .. } = self.graph.get(id);
            let examined = match extent {
                Extent::Whole => self.examine_whole(id, before, after),
                Extent::Head => self.examine_head(id, before, after),
                Extent::Stub => self.examine_stub(before, after),
            };
            match examined {
                Ok(()) => {}
                Err(Stop::Refuted(finding)) => self.graph.refute(id, finding),
                Err(Stop::Failed(error)) => return Err(error),
            }
            if self.graph.size() > self.max_graph_size {
                return Err(before.error("too many of its entries look alike"));
            }
        }
        Ok(decided)
    }

    fn need(&mut self, id: ClaimId, before: Entry<'a>, after: Entry<'a>, extent: Extent) {
        let needed = self.graph.claim(before, after, extent);
        self.graph.need(id, needed);
    }

    fn examine_whole(&mut self, id: ClaimId, before: Entry<'a>, after: Entry<'a>) -> Examined {
        let (old, new) = (before.item(), after.item());
        require(old.kind == new.kind, before, after, Problem::Attributes)?;
        if old.kind == Kind::Namespace {
            let same = before.names()?.path == after.names()?.path;
            return require(same, before, after, Problem::Stated("the namespace is another"));
        }
        if is_completion(before, after) {
            self.examine_completion(id, before, after)?;
        } else {
            self.examine_node(id, before, after)?;
            if old.kind == Kind::Root {
                return self.examine_unit_number(before, after);
            }
            self.examine_parts(id, before, after)?;
            let may_merge = old.kind == Kind::Aggregate && merges_by_union(before);
            let same_members = may_merge || new.member_count <= old.member_count;
            require(same_members, before, after, Problem::Stated("it gained members"))?;
        }
        self.examine_identity(id, before, after)?;
        if old.member_count > 0 {
            for member in before.owned().filter(|it| it.is_item() && !it.has(Flags::DETACHABLE)) {
                self.examine_member(id, member, after)?;
            }
        }
        Ok(())
    }

    /// Units keep their order, so a root's counterpart has as many full units before it.
    fn examine_unit_number(&self, before: Entry, after: Entry) -> Examined {
        let same = before.program.rank(before.tree.unit) == after.program.rank(after.tree.unit);
        require(same, before, after, Problem::Stated("the unit is another"))
    }

    /// An entry's own attributes, with its references followed.
    #[inline]
    fn examine_node(&mut self, id: ClaimId, before: Entry<'a>, after: Entry<'a>) -> Examined {
        let (old, new) = (before.node(), after.node());
        let (old_references, new_references) = (before.references(), after.references());
        // A unit's ranges may shrink, and what a dead function says of code is noise.
        let same_code = old.code == new.code
            || before.index == 0
            || (before.has(Flags::DEAD) && after.has(Flags::DEAD) && before.is_item());
        let same =
            old.digest == new.digest && same_code && old_references.len() == new_references.len();
        require(same, before, after, Problem::Attributes)?;
        for (&old, &new) in old_references.iter().zip(new_references) {
            self.examine_reference(id, (before, old), (after, new), Extent::Whole)?;
        }
        Ok(())
    }

    fn examine_parts(&mut self, id: ClaimId, before: Entry<'a>, after: Entry<'a>) -> Examined {
        let mut new_parts = after.parts();
        for old in before.parts() {
            let new =
                new_parts.next().ok_or_else(|| Stop::Refuted(Finding::missing(old.position())))?;
            self.examine_node(id, old, new)?;
        }
        match new_parts.next() {
            Some(extra) => {
                Err(Stop::Refuted(Finding::about_after(extra.position(), "it was added")))
            }
            None => Ok(()),
        }
    }

    /// A definition in place of a declaration. Whether it is the right one is judged later.
    fn examine_completion(&mut self, id: ClaimId, before: Entry<'a>, after: Entry<'a>) -> Examined {
        let is = |entry: Entry, tag| entry.node().tag == tag;
        let same_sort = [gimli::DW_TAG_union_type, gimli::DW_TAG_enumeration_type]
            .into_iter()
            .all(|tag| is(before, tag) == is(after, tag));
        require(same_sort, before, after, Problem::Attributes)?;
        let mut new_parts = after.parts();
        for old in before.parts() {
            let new = new_parts.find(|new| new.node().digest == old.node().digest);
            let new = new.ok_or_else(|| Stop::Refuted(Finding::missing(old.position())))?;
            self.examine_node(id, old, new)?;
        }
        Ok(())
    }

    fn examine_head(&mut self, id: ClaimId, before: Entry<'a>, after: Entry<'a>) -> Examined {
        require(before.kind() == after.kind(), before, after, Problem::Attributes)?;
        if before.is(Kind::Aggregate) {
            return self.examine_identity(id, before, after);
        }
        let (old, new) = (before.node(), after.node());
        let same =
            old.digest == new.digest && (old.code == new.code || !after.has(Flags::TIED_TO_CODE));
        require(same, before, after, Problem::Attributes)?;
        let (old_references, new_references) = (before.references(), after.references());
        let keeps_all = old_references.len() == new_references.len();
        let kept = old_references.iter().filter(|it| keeps_all || !it.is_tied_to_code());
        require(kept.clone().count() == new_references.len(), before, after, Problem::Attributes)?;
        for (&old, &new) in kept.zip(new_references) {
            self.examine_reference(id, (before, old), (after, new), Extent::Head)?;
        }
        if !before.is_item() {
            return self.examine_owner(id, before, after);
        }
        require(self.may_be_dropped(before)?, before, after, Problem::Stated("its code is gone"))?;
        // Parameters need not stay, but those that do must be accounted for.
        let mut old_parameters = parameters(before);
        for new in parameters(after) {
            if let Some(old) = old_parameters.find(|old| old.node().digest == new.node().digest) {
                self.graph.claim(old, new, Extent::Head);
            }
        }
        self.examine_identity(id, before, after)
    }

    fn examine_stub(&mut self, before: Entry<'a>, after: Entry<'a>) -> Examined {
        let same = after.is(Kind::Function) && before.names()?.symbol() == after.names()?.symbol();
        require(same, before, after, Problem::Stated("the function is another"))?;
        require(self.may_be_dropped(before)?, before, after, Problem::Stated("its code is gone"))
    }

    /// That live code has a copy elsewhere is checked for the unit that holds it.
    fn may_be_dropped(&self, function: Entry) -> Result<bool> {
        if !function.has(Flags::HAS_CODE) || function.has(Flags::DEAD) {
            return Ok(function.has(Flags::DETACHABLE));
        }
        Ok(function.tree.unit != self.old_view.units[0]
            || self.own_items(function.key()?).next().is_none())
    }

    /// An item's names, language and scope.
    fn examine_identity(&mut self, id: ClaimId, before: Entry<'a>, after: Entry<'a>) -> Examined {
        if before.is(Kind::Nameless) {
            // Its scope means nothing, but a ghost may be there only to hold it.
            if before.has(Flags::LOCAL) && after.has(Flags::LOCAL) {
                let (old, new) = (before.owner(), after.owner());
                self.graph.claim(old, new, extent_as_owner(old, new));
            }
            return Ok(());
        }
        let (old, new) = (before.names()?, after.names()?);
        let same_symbol = before.is(Kind::Aggregate) || old.linkage_name == new.linkage_name;
        require(old.name == new.name && same_symbol, before, after, Problem::Attributes)?;
        require(old.path == new.path, before, after, Problem::Stated("its scope changed"))?;
        if let (Some(old), Some(new)) = (before.tree.language, after.tree.language) {
            let same = old == new || before.node().tag == gimli::DW_TAG_base_type;
            require(same, before, after, Problem::Stated("its language changed"))?;
        }
        // An entry that inherits its scope may stand anywhere, but a nested function stays nested.
        let is_placed =
            before.has(Flags::LOCAL) && (after.has(Flags::LOCAL) || before.has(Flags::HAS_CODE));
        let inherits_scope = before.link().is_some() || after.link().is_some();
        if inherits_scope && !is_placed { Ok(()) } else { self.examine_owner(id, before, after) }
    }

    fn examine_owner(&mut self, id: ClaimId, before: Entry<'a>, after: Entry<'a>) -> Examined {
        let (old, new) = (before.owner(), after.owner());
        let moved = || Problem::Stated("its scope changed");
        require(old.kind() == new.kind(), before, after, moved())?;
        if matches!(old.item().kind, Kind::Root | Kind::Namespace) {
            return Ok(());
        }
        if old.is(Kind::Function) && before.is_item() && has_same_outline(old, new) {
            require(before.item().block == after.item().block, before, after, moved())?;
        }
        self.need(id, old, new, extent_as_owner(old, new));
        Ok(())
    }

    /// A method, static member or nested type, or a type or static of a function.
    fn examine_member(&mut self, id: ClaimId, member: Entry<'a>, holder: Entry<'a>) -> Examined {
        let key = member.key()?;
        let may_stand_in_shell = member.owner().is(Kind::Aggregate)
            && (!member.is(Kind::Variable)
                || member.item().part_count > 0
                || member.owner().has(Flags::DECLARATION));
        // Whether a unit sees the shells of its classes is for the check of that unit to say.
        let is_ours = self.old_view.contains(member.tree.unit);
        let mut candidates = std::mem::take(&mut self.candidates);
        candidates.clear();
        candidates.extend(self.own_items(key));
        let home = holder.tree.unit;
        self.shared_items(
            key,
            |unit| unit == home || !is_ours || self.sees(unit),
            &mut candidates,
        )?;
        if !holder.program.is_partial(home) && !self.sees(home) {
            let catalog = match self.other_catalogs.entry(home) {
                Slot::Occupied(slot) => slot.into_mut(),
                Slot::Vacant(slot) => slot.insert(Catalog::of_tree(holder)?),
            };
            candidates.extend(catalog.find(key).map(|listing| holder.with_index(listing.node)));
        }
        self.choices.clear();
        for &candidate in &candidates {
            let owner = candidate.owner();
            let is_inside = candidate.tree.unit == home && owner.index == holder.index;
            if is_inside || (may_stand_in_shell && owner.is_aggregate_declaration()) {
                self.choices.push(self.graph.claim(member, candidate, Extent::Whole));
            }
        }
        self.candidates = candidates;
        if self.choices.is_empty() {
            return Err(Stop::Refuted(Finding::missing(member.position())));
        }
        self.graph.need_any(id, &self.choices);
        Ok(())
    }

    /// `extent` is that of the entry that refers: a ghost may refer to the ghost of its origin.
    fn examine_reference(
        &mut self,
        id: ClaimId,
        (before, old): (Entry<'a>, Reference),
        (after, new): (Entry<'a>, Reference),
        extent: Extent,
    ) -> Examined {
        let attribute = old.attribute();
        require(attribute == new.attribute(), before, after, Problem::Attributes)?;
        let (mut old, new_target) = (before.follow(old)?, new);
        // Most references are to a type that is already paired, which saves reading the other side.
        if let Some(known) = self.graph.whole_claim(old, new_target.target())
            && (old.node().tag != gimli::DW_TAG_subprogram
                && attribute != gimli::DW_AT_specification)
        {
            self.graph.need(id, known);
            return Ok(());
        }
        let mut new = after.follow(new_target)?;
        let strayed = || Problem::Stated("it refers to another entry");
        require(old.is_item() == new.is_item(), before, after, strayed())?;
        if !old.is_item() {
            let (old_owner, new_owner) = (old.owner(), new.owner());
            let may_be_ghost = old_owner.is(Kind::Function) && old_owner.has(Flags::DETACHABLE);
            if may_be_ghost && (extent == Extent::Head || !has_same_outline(old_owner, new_owner)) {
                self.need(id, old, new, Extent::Head);
            } else {
                require(old.node().slot == new.node().slot, before, after, strayed())?;
                self.need(id, old_owner, new_owner, Extent::Whole);
            }
            return Ok(());
        }
        if attribute == gimli::DW_AT_specification {
            (old, new) = (past_relays(old)?, past_relays(new)?);
        }
        let extent = if !old.has(Flags::DETACHABLE) || !old.is(Kind::Function) {
            Extent::Whole
        } else if new.has(Flags::DECLARATION)
            && !old.has(Flags::DECLARATION)
            && old.has(Flags::HAS_CODE)
        {
            let inherits =
                matches!(attribute, gimli::DW_AT_specification | gimli::DW_AT_abstract_origin)
                    && before.node().tag != gimli::DW_TAG_GNU_call_site;
            require(
                !inherits,
                before,
                after,
                Problem::Stated("the entry that it inherits from is gone"),
            )?;
            Extent::Stub
        } else if extent == Extent::Head || old.has(Flags::HAS_CODE) {
            extent_as_owner(old, new)
        } else {
            Extent::Whole
        };
        self.need(id, old, new, extent);
        Ok(())
    }
}

/// Whether a definition stands where a declaration stood.
pub fn is_completion(before: Entry, after: Entry) -> bool {
    before.is_aggregate_declaration() && !after.has(Flags::DECLARATION)
}

fn merges_by_union(aggregate: Entry) -> bool {
    let has_one_definition = aggregate.tree.language != Some(gimli::DW_LANG_C);
    aggregate.has(Flags::DECLARATION) || (has_one_definition && !aggregate.has(Flags::PRIVATE))
}

/// How much of a class or function must be there for it to hold another entry.
fn extent_as_owner(before: Entry, after: Entry) -> Extent {
    let may_be_ghost =
        before.is(Kind::Function) && before.has(Flags::DETACHABLE) && !after.has(Flags::HAS_CODE);
    if may_be_ghost || after.is_aggregate_declaration() { Extent::Head } else { Extent::Whole }
}

fn has_same_outline(before: Entry, after: Entry) -> bool {
    before.item().part_count == after.item().part_count
        && before.has(Flags::HAS_CODE) == after.has(Flags::HAS_CODE)
}

/// A relay has the names of its target, and computing those rules out a cycle.
fn past_relays(mut entry: Entry) -> Result<Entry> {
    while entry.has(Flags::BARE) && entry.is_relay()? {
        entry = entry.follow(entry.references()[0])?;
    }
    Ok(entry)
}

/// A function's own parameters, and those in its parameter packs.
fn parameters(function: Entry) -> impl Iterator<Item = Entry> {
    let mut next = 0;
    function.parts().filter(move |part| {
        let is_parameter = matches!(
            part.node().tag,
            gimli::DW_TAG_formal_parameter
                | gimli::DW_TAG_unspecified_parameters
                | gimli::DW_TAG_template_type_parameter
                | gimli::DW_TAG_template_value_parameter
                | gimli::DW_TAG_GNU_template_template_param
                | gimli::DW_TAG_GNU_template_parameter_pack
                | gimli::DW_TAG_GNU_formal_parameter_pack
        );
        if part.index >= next && !is_parameter {
            next = part.node().end;
        }
        part.index >= next
    })
}
