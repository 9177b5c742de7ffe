//! Finds a counterpart, within its reach, for each item that a unit saw.

use foldhash::HashMap;

use super::graph::Extent;
use super::meanings::Seen;
use super::rules::{is_alike, is_hopeless};
use super::unit_check::UnitCheck;
use super::witness::Mark;
use super::{Effort, Finding};
use crate::digest::mix;
use crate::error::Result;
use crate::read::{Flags, Id, Kind, Linked};

/// What the first unit to import a partial unit of the original found out about it. The next ones
/// need only see the same partial units of the rewritten file.
#[derive(Default)]
pub struct Import {
    pub seen: Seen,
    /// By the rewritten unit that holds their counterparts.
    items: HashMap<u32, Vec<u32>>,
    /// In order, each with whether it must stay.
    namespaces: Vec<(u32, bool)>,
}

/// Where an item's counterpart may be.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    OwnUnit,
    View,
    AnyPartialUnit,
}

/// By path: whether the namespace must stay, and its copies.
type Namespaces<'a> = HashMap<u64, (bool, Vec<Linked<'a>>)>;

impl<'a> UnitCheck<'a> {
    pub fn view(&mut self) -> Result<()> {
        let mut namespaces = Namespaces::default();
        for index in 0..self.matcher.old_view.units.len() {
            let unit = self.matcher.old_view.units[index];
            let root = self.matcher.old(Id::new(unit, 0))?;
            let shared = &self.matcher.comparison.imports[unit as usize];
            let is_shared = index > 0 && self.matcher.effort == Effort::Quick;
            let (own, known) = (&mut Import::default(), shared.get().filter(|_| is_shared));
            match known {
                Some(import) => self.revisit(root, import)?,
                None => self.visit(root, own, index > 0)?,
            }
            for &(item, must_stay) in &known.unwrap_or(own).namespaces {
                let copy = root.with(root.with_item(item));
                let (stays, copies) = namespaces.entry(copy.body()).or_default();
                *stays |= must_stay;
                copies.push(copy);
            }
            if is_shared && self.outcome.findings.is_empty() {
                shared.get_or_init(|| std::mem::take(own));
                self.outcome.imports.push(unit);
            } else {
                self.outcome.seen.append(&mut own.seen);
            }
        }
        self.namespaces(&namespaces);
        Ok(())
    }

    fn revisit(&mut self, root: Linked<'a>, import: &Import) -> Result<()> {
        for (&unit, items) in &import.items {
            for &item in if self.matcher.sees(unit) { &[] } else { &items[..] } {
                let item = root.with(root.with_item(item));
                self.require_counterpart(item, reach_of(item, false))?;
            }
        }
        Ok(())
    }

    /// Code comes first: its references say which of several equal types is meant.
    fn visit(&mut self, root: Linked<'a>, import: &mut Import, is_imported: bool) -> Result<()> {
        let is_own = !is_imported && self.matcher.new_unit.is_some();
        let mut optional = Vec::new();
        for function in
            root.tree_items().filter(|it| it.has(Flags::HAS_CODE) && it.is(Kind::Function))
        {
            if function.has(Flags::DEAD) || !self.live_function(function)? {
                optional.push(function);
            } else if is_imported {
                // No other unit sees this one, so each looks for itself.
                import.items.entry(u32::MAX).or_default().push(function.id().index());
            }
        }
        let mut kept_scope = 0;
        for item in root.tree_items() {
            if item.has(Flags::DETACHABLE) {
                optional.extend(
                    (item.is(Kind::Function) && !item.has(Flags::HAS_CODE)).then_some(item),
                );
                continue;
            }
            if item.is(Kind::Namespace) {
                import.namespaces.push((item.id().index(), !item.has_children()));
                continue;
            }
            if item.is_relay()? {
                continue;
            }
            // Members are left to their owners' claims. Where those are shared between units, each
            // unit must still see the shells that members went to.
            let is_global = item.is_global();
            let is_local_static = item.has(Flags::STATIC) && item.owner().is(Kind::Function);
            let is_shared_member =
                is_imported && !item.has(Flags::LOCAL) && item.owner().is(Kind::Aggregate);
            if !is_global && !is_local_static && !is_shared_member {
                continue;
            }
            let reach = reach_of(item, is_own);
            if let Some(counterpart) = self.require_counterpart(item, reach)? {
                if is_global {
                    import.seen.note(*item, *self.matcher.rewritten(counterpart)?)?;
                }
                let is_settled = reach == Reach::AnyPartialUnit
                    && self.matcher.comparison.after.is_partial(counterpart.unit());
                if is_imported && !is_settled {
                    import.items.entry(counterpart.unit()).or_default().push(item.id().index());
                }
            }
            let scope = item.item().owner;
            if is_global
                && reach != Reach::AnyPartialUnit
                && !item.has(Flags::INHERITS)
                && scope != kept_scope
            {
                kept_scope = scope;
                keep_namespaces_around(item, &mut import.namespaces);
            }
        }
        optional.into_iter().try_for_each(|function| self.optional_function(function))
    }

    /// Whether it stayed.
    fn live_function(&mut self, function: Linked<'a>) -> Result<bool> {
        let extend = |digest, range: gimli::Range| mix(mix(digest, range.begin), range.end);
        let copy = function.code().fold(function.names()?.symbol(), extend);
        let stayed = !self.matcher.own_items(function.key()).is_empty();
        if stayed {
            self.outcome.kept_code.push(copy);
            self.coverage.kept.extend(function.code());
            self.require_counterpart(function, Reach::OwnUnit)?;
        } else {
            self.outcome.dropped_code.push((copy, function.position()));
            self.coverage.dropped.extend(function.code());
        }
        Ok(stayed)
    }

    /// It is looked for only so that, if it or its ghost stayed, that does not count as made up.
    fn optional_function(&mut self, function: Linked<'a>) -> Result<()> {
        if self.outcome.findings.is_empty() {
            self.account_for(function, function.key(), Extent::Whole)?;
            self.account_for(function, function.ghost_key()?, Extent::Head)?;
        }
        Ok(())
    }

    fn account_for(&mut self, item: Linked<'a>, key: u64, extent: Extent) -> Result<()> {
        self.candidates.clear();
        self.matcher.list_items(key, None, &mut self.candidates)?;
        self.mark_candidates(item, extent)
    }

    /// Tries the candidates that nothing has accounted for yet.
    fn mark_candidates(&mut self, item: Linked<'a>, extent: Extent) -> Result<()> {
        let matcher = &mut self.matcher;
        let enough = if matcher.effort == Effort::Quick { Mark::Whole } else { Mark::Exact };
        let may_be_unseen = item.is(Kind::Function)
            && (matcher.effort == Effort::Thorough
                || matcher.graph.counterpart(item.id()).is_none());
        // A merged class is marked by its first copy, and its other members by later ones.
        let may_add_marks = matcher.effort == Effort::Thorough && item.item().member_count > 0;
        for &candidate in &self.candidates {
            if (may_add_marks || !matcher.comparison.witnesses.item_has(candidate, enough))
                && (matcher.sees(candidate.unit()) || may_be_unseen)
                && (extent == Extent::Head || is_alike(item, matcher.rewritten(candidate)?))
            {
                matcher.decide(item.id(), candidate, extent)?;
            }
        }
        Ok(())
    }

    /// Goes on after the first counterpart, so that equal copies of it are accounted for too.
    fn require_counterpart(&mut self, item: Linked<'a>, reach: Reach) -> Result<Option<Id>> {
        let matcher = &mut self.matcher;
        self.candidates.clear();
        let known = match matcher.graph.counterpart(item.id()) {
            Some(known) if matcher.rewritten(known)?.key() == item.key() => Some(known),
            _ => None,
        };
        if reach == Reach::OwnUnit {
            self.candidates.extend(matcher.own_items(item.key()));
            matcher.spend(self.candidates.len())?;
        } else {
            matcher.list_items(item.key(), known, &mut self.candidates)?;
        }
        let mut found = known.filter(|it| matcher.sees(it.unit()) && self.candidates.contains(it));
        let mut finding = None;
        let passes: &[bool] = if reach == Reach::AnyPartialUnit { &[true, false] } else { &[true] };
        for &in_view in passes {
            for &candidate in &self.candidates {
                if found.is_some() {
                    break;
                }
                if matcher.sees(candidate.unit()) != in_view {
                    continue;
                }
                let entry = matcher.rewritten(candidate)?;
                let is_hopeless = is_hopeless(item, entry, self.candidates.len());
                if is_hopeless && matcher.effort == Effort::Quick {
                    continue;
                }
                let claim = matcher.decide(item.id(), candidate, Extent::Whole)?;
                match matcher.graph.refutation(claim) {
                    None => found = Some(candidate),
                    // One that is refuted at once tells less than one that is close.
                    Some(_) if finding.is_some() && is_hopeless => {}
                    Some(refutation) => finding = Some(refutation.clone()),
                }
            }
        }
        match found {
            Some(_) if self.candidates.len() > 1 => self.mark_candidates(item, Extent::Whole)?,
            Some(_) => {}
            None => self.report(finding.unwrap_or(Finding::missing(item.position()))),
        }
        Ok(found)
    }

    /// A namespace that stays must be declared at one of the places where it was.
    fn namespaces(&mut self, namespaces: &Namespaces) {
        let mut missing = Vec::new();
        for (&path, (must_stay, copies)) in namespaces {
            self.outcome.namespaces.push(path);
            let Some(&first) = copies.first().filter(|it| *must_stay && it.has(Flags::NAMED))
            else {
                continue;
            };
            let has_place = copies.iter().any(|copy| !copy.has(Flags::BARE));
            let mut eligible = copies.iter().filter(|copy| copy.has(Flags::BARE) != has_place);
            if !eligible.any(|copy| self.matcher.sees_key(copy.key())) {
                missing.push(first.position());
            }
        }
        missing.sort_unstable();
        missing.into_iter().for_each(|position| self.report(Finding::missing(position)));
    }
}

fn reach_of(item: Linked, is_own: bool) -> Reach {
    match item.item().kind {
        Kind::Using if is_own => Reach::OwnUnit,
        Kind::Function if item.has(Flags::HAS_CODE) => Reach::OwnUnit,
        Kind::Function if item.has(Flags::DECLARATION) && item.is_global() => Reach::AnyPartialUnit,
        _ => Reach::View,
    }
}

fn keep_namespaces_around(item: Linked, namespaces: &mut [(u32, bool)]) {
    let mut scope = item.owner();
    while let Ok(index) = namespaces.binary_search_by_key(&scope.id().index(), |it| it.0) {
        if std::mem::replace(&mut namespaces[index].1, true) {
            break;
        }
        scope = scope.owner();
    }
}
