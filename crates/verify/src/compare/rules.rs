//! When one entry is the counterpart of another.

use super::graph::{Claim, ClaimId, Extent};
use super::matcher::Matcher;
use super::{BORROWED, Finding, Problem};
use crate::error::{Error, Result};
use crate::read::{Edge, Entry, Flags, Id, Kind, Linked, Reference};

/// Why the examination of a claim ended early.
pub enum Stop {
    Refuted(Box<Finding>),
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub type Examined = Result<(), Stop>;

#[inline(always)]
fn require(condition: bool, before: Linked, after: Linked, problem: Problem) -> Examined {
    if condition { Ok(()) } else { refute(Finding::between(*before, *after, problem)) }
}

#[cold]
pub fn refute(finding: Finding) -> Examined {
    Err(Stop::Refuted(Box::new(finding)))
}

impl<'a> Matcher<'a> {
    #[inline(always)]
    pub fn examine(&mut self, id: ClaimId, claim: Claim) -> Examined {
        let (before, after) = self.entries(claim)?;
        match claim.extent {
            Extent::Whole => self.examine_whole(id, before, after),
            Extent::Head | Extent::Part => self.examine_head(id, before, after),
            Extent::Stub => self.examine_stub(before, after),
        }
    }

    #[inline(always)]
    fn need(&mut self, id: ClaimId, before: Id, after: Id, extent: Extent) {
        let needed = self.graph.claim(before, after, extent);
        self.graph.need(id, needed);
    }

    #[inline(always)]
    fn examine_whole(&mut self, id: ClaimId, before: Linked<'a>, after: Linked<'a>) -> Examined {
        let (old, new) = (before.item(), after.item());
        if is_completion(*before, *after) {
            self.examine_completion(id, before, after)?;
        } else {
            require(before.body() == after.body(), before, after, Problem::Body)?;
            self.spend(1 + before.edges().len())?;
            for (&old, &new) in before.edges().iter().zip(after.edges()) {
                if old.is_plain {
                    self.need(id, old.item, new.item, Extent::Whole);
                } else {
                    self.examine_edge(id, (before, old), (after, new), Extent::Whole)?;
                }
            }
            match old.kind {
                Kind::Namespace => return Ok(()),
                Kind::Root => return examine_unit_number(before, after),
                _ => {}
            }
            let same_members = new.member_count <= old.member_count
                || (old.kind == Kind::Aggregate && merges_by_union(*before));
            require(same_members, before, after, Problem::Stated("it gained members"))?;
        }
        // The scope of a nameless type means nothing.
        if old.kind != Kind::Nameless {
            self.examine_setting(id, before, after)?;
        }
        if old.member_count == 0 {
            Ok(())
        } else if self.sees(after.tree.unit) {
            self.examine_members(id, before, after)
        } else {
            // Most likely a namesake, which its data members will give away.
            self.postponed.push((id, before, after));
            Ok(())
        }
    }

    /// A definition in place of a declaration. Whether it is the right one is judged later.
    fn examine_completion(
        &mut self,
        id: ClaimId,
        before: Linked<'a>,
        after: Linked<'a>,
    ) -> Examined {
        let same_sort = [gimli::DW_TAG_union_type, gimli::DW_TAG_enumeration_type]
            .into_iter()
            .all(|tag| (before.tag() == tag) == (after.tag() == tag));
        require(same_sort && after.is(Kind::Aggregate), before, after, Problem::Attributes)?;
        require(before.key() == after.key(), before, after, Problem::Names)?;
        // A merged class can hold another file's copy of a method, beside this file's own.
        if after.program.is_in_common_file(after.tree.unit) {
            let is_imported = self.importer_sees(before.tree.unit, after.tree.unit)?;
            require(is_imported, before, after, Problem::Stated(BORROWED))?;
        }
        self.spend(1)?;
        let mut new_parts = after.parts();
        for old in before.parts() {
            let Some(new) = new_parts.find(|new| new.node().digest == old.node().digest) else {
                return refute(Finding::missing(old.position()));
            };
            let (old, new) = (before.with(old), after.with(new));
            require(old.node().code == new.node().code, old, new, Problem::Attributes)?;
            self.examine_references(id, old, old.references().iter(), new, Extent::Whole)?;
        }
        Ok(())
    }

    fn examine_head(&mut self, id: ClaimId, before: Linked<'a>, after: Linked<'a>) -> Examined {
        self.spend(1)?;
        require(before.kind() == after.kind(), before, after, Problem::Attributes)?;
        if before.is(Kind::Aggregate) {
            require(before.key() == after.key(), before, after, Problem::Names)?;
            return self.examine_setting(id, before, after);
        }
        let (old, new) = (before.node(), after.node());
        let same =
            old.digest == new.digest && (old.code == new.code || !after.has(Flags::TIED_TO_CODE));
        require(same, before, after, Problem::Attributes)?;
        let keeps_all = before.references().len() == after.references().len();
        let kept = before.references().iter().filter(|it| keeps_all || !it.is_tied_to_code());
        self.examine_references(id, before, kept, after, Extent::Head)?;
        if !before.is_item() {
            return self.examine_owner(id, before, after);
        }
        require(self.may_be_dropped(before), before, after, Problem::Stated("its code is gone"))?;
        // Parameters need not stay, but those that do must be accounted for.
        self.spend(before.item().part_count as usize)?;
        let mut old_parameters = parameters(*before);
        for new in parameters(*after) {
            if let Some(old) = old_parameters.find(|old| old.node().digest == new.node().digest) {
                let [old, new] = [old, new].map(|it| Id::new(it.tree.unit, it.node_index()));
                self.graph.claim(old, new, Extent::Part);
            }
        }
        require(before.names()? == after.names()?, before, after, Problem::Names)?;
        self.examine_setting(id, before, after)
    }

    fn examine_stub(&mut self, before: Linked<'a>, after: Linked<'a>) -> Examined {
        let same = after.is(Kind::Function) && before.names()?.symbol() == after.names()?.symbol();
        require(same, before, after, Problem::Stated("the function is another"))?;
        require(self.may_be_dropped(before), before, after, Problem::Stated("its code is gone"))
    }

    /// That live code has a copy elsewhere is checked for the unit that holds it.
    fn may_be_dropped(&self, function: Linked) -> bool {
        if !function.has(Flags::HAS_CODE) || function.has(Flags::DEAD) {
            return function.has(Flags::DETACHABLE);
        }
        function.tree.unit != self.old_root.tree.unit || self.own_items(function.key()).is_empty()
    }

    /// An item's language and scope.
    #[inline(always)]
    fn examine_setting(&mut self, id: ClaimId, before: Linked<'a>, after: Linked<'a>) -> Examined {
        if let (Some(old), Some(new)) = (before.tree.language, after.tree.language) {
            let same = old == new || before.tag() == gimli::DW_TAG_base_type;
            require(same, before, after, Problem::Stated("its language changed"))?;
        }
        // An entry that inherits its scope may stand anywhere, but a nested function stays nested.
        let is_placed =
            before.has(Flags::LOCAL) && (after.has(Flags::LOCAL) || before.has(Flags::HAS_CODE));
        let inherits_scope = before.has(Flags::INHERITS) || after.has(Flags::INHERITS);
        if inherits_scope && !is_placed { Ok(()) } else { self.examine_owner(id, before, after) }
    }

    #[inline(always)]
    fn examine_owner(&mut self, id: ClaimId, before: Linked<'a>, after: Linked<'a>) -> Examined {
        let (old, new) = (before.owner(), after.owner());
        let moved = || Problem::Stated("its scope changed");
        require(old.kind() == new.kind(), before, after, moved())?;
        if matches!(old.item().kind, Kind::Root | Kind::Namespace) {
            return Ok(());
        }
        if old.is(Kind::Function) && before.is_item() && has_same_outline(*old, *new) {
            require(before.item().block == after.item().block, before, after, moved())?;
        }
        self.need(id, old.id(), new.id(), extent_as_owner(*old, *new));
        Ok(())
    }

    /// Pairs some references of one entry with all of another's.
    fn examine_references(
        &mut self,
        id: ClaimId,
        before: Linked<'a>,
        references: impl Iterator<Item = &'a Reference> + Clone,
        after: Linked<'a>,
        extent: Extent,
    ) -> Examined {
        require(
            references.clone().count() == after.references().len(),
            before,
            after,
            Problem::Attributes,
        )?;
        for (&old, &new) in references.zip(after.references()) {
            let ((old_way, old), (new_way, new)) = (before.edge(old)?, after.edge(new)?);
            require(old_way == new_way, before, after, Problem::References)?;
            if let (Some(old), Some(new)) = (old, new) {
                self.examine_edge(id, (before, old), (after, new), extent)?;
            }
        }
        Ok(())
    }

    /// `extent` is that of the entry that refers: a ghost may refer to the ghost of its origin.
    fn examine_edge(
        &mut self,
        id: ClaimId,
        (before, old_edge): (Linked<'a>, Edge),
        (after, new_edge): (Linked<'a>, Edge),
        extent: Extent,
    ) -> Examined {
        let (old, new) = (self.old(old_edge.item)?, self.rewritten(new_edge.item)?);
        let may_be_ghost = old.is(Kind::Function) && old.has(Flags::DETACHABLE);
        if old_edge.part != 0 {
            if may_be_ghost && (extent == Extent::Head || !has_same_outline(*old, *new)) {
                let [old, new] = [old_edge, new_edge].map(|it| Id::new(it.item.unit(), it.part));
                self.need(id, old, new, Extent::Part);
            } else {
                let strayed = Problem::Stated("it refers to another entry");
                let slot = |owner: Linked, edge: Edge| owner.with_node(edge.part).node().slot;
                require(slot(old, old_edge) == slot(new, new_edge), before, after, strayed)?;
                self.need(id, old.id(), new.id(), Extent::Whole);
            }
            return Ok(());
        }
        let extent = if !may_be_ghost {
            Extent::Whole
        } else if new.has(Flags::DECLARATION)
            && !old.has(Flags::DECLARATION)
            && old.has(Flags::HAS_CODE)
        {
            let orphaned = Problem::Stated("the entry that it inherits from is gone");
            require(!old_edge.is_inherited, before, after, orphaned)?;
            Extent::Stub
        } else if extent == Extent::Head || old.has(Flags::HAS_CODE) {
            extent_as_owner(*old, *new)
        } else {
            Extent::Whole
        };
        self.need(id, old.id(), new.id(), extent);
        Ok(())
    }
}

/// Units keep their order, so a root's counterpart has as many full units before it.
fn examine_unit_number(before: Linked, after: Linked) -> Examined {
    let same = before.program.rank(before.tree.unit) == after.program.rank(after.tree.unit);
    require(same, before, after, Problem::Stated("the unit is another"))
}

/// Whether a definition stands where a declaration stood.
#[inline]
pub fn is_completion(before: Entry, after: Entry) -> bool {
    before.is_aggregate_declaration() && !after.has(Flags::DECLARATION)
}

/// Whether one of so many candidates is not worth a claim. A claim about the wrong one of several
/// like types leads to claims about all that they refer to.
#[inline]
pub fn is_hopeless(before: Linked, after: Linked, candidate_count: usize) -> bool {
    let is_like =
        if candidate_count > 1 { is_alike(before, after) } else { before.body() == after.body() };
    !is_like && !is_completion(*before, *after)
}

/// True of every item and its counterpart, unless that is a completion.
#[inline]
pub fn is_alike(before: Linked, after: Linked) -> bool {
    before.body() == after.body()
        && before.fingerprint().zip(after.fingerprint()).is_none_or(|(old, new)| old == new)
}

fn merges_by_union(aggregate: Entry) -> bool {
    let has_one_definition = aggregate.tree.language != Some(gimli::DW_LANG_C);
    aggregate.has(Flags::DECLARATION) || (has_one_definition && !aggregate.has(Flags::PRIVATE))
}

/// How much of a class or function must be there for it to hold another entry.
#[inline]
fn extent_as_owner(before: Entry, after: Entry) -> Extent {
    let may_be_ghost =
        before.is(Kind::Function) && before.has(Flags::DETACHABLE) && !after.has(Flags::HAS_CODE);
    if may_be_ghost || after.is_aggregate_declaration() { Extent::Head } else { Extent::Whole }
}

#[inline]
fn has_same_outline(before: Entry, after: Entry) -> bool {
    before.item().part_count == after.item().part_count
        && before.has(Flags::HAS_CODE) == after.has(Flags::HAS_CODE)
}

/// A function's own parameters, and those in its parameter packs.
fn parameters(function: Entry) -> impl Iterator<Item = Entry> {
    let mut next = 0;
    function.parts().filter(move |part| {
        let is_parameter = matches!(
            part.tag(),
            gimli::DW_TAG_formal_parameter
                | gimli::DW_TAG_unspecified_parameters
                | gimli::DW_TAG_template_type_parameter
                | gimli::DW_TAG_template_value_parameter
                | gimli::DW_TAG_GNU_template_template_param
                | gimli::DW_TAG_GNU_template_parameter_pack
                | gimli::DW_TAG_GNU_formal_parameter_pack
        );
        if part.node_index() >= next && !is_parameter {
            next = part.node().end;
        }
        part.node_index() >= next
    })
}
