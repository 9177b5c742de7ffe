//! Checks that everything one unit saw has a counterpart.

use foldhash::{HashMap, HashSet};
use gimli::UnitType;

use super::coverage::Coverage;
use super::graph::{ClaimId, Extent};
use super::meanings::{Census, Seen};
use super::rules::Matcher;
use super::witness::{Completion, Suspect};
use super::{Comparison, Finding, Problem};
use crate::MAX_DIFFERENCES;
use crate::digest::mix;
use crate::error::Result;
use crate::read::{Entry, Flags, Kind, Position, Unit};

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
    pub seen: Seen,
    pub completions: Vec<Completion>,
    /// Of the rewritten unit's own entries.
    pub census: Census,
    pub suspects: Vec<Suspect>,
}

/// Where an item's counterpart may be.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    OwnUnit,
    View,
    AnyPartialUnit,
}

struct UnitCheck<'a> {
    matcher: Matcher<'a>,
    outcome: Outcome,
    coverage: Coverage,
    /// The items that may be gone.
    optional: Vec<Entry<'a>>,
    /// By path: whether the namespace must stay, and its copies.
    namespaces: HashMap<u64, (bool, Vec<Entry<'a>>)>,
    candidates: Vec<Entry<'a>>,
    /// Of candidates that share a key, those that already are some item's counterpart.
    taken: HashSet<Position>,
}

impl Comparison<'_> {
    pub(super) fn check_unit(&self, old: u32, new: u32) -> Result<Outcome> {
        let (old_unit, new_unit) = (self.before.open(old)?, self.after.open(new)?);
        let (old_tree, new_tree) = (old_unit.tree()?, new_unit.tree()?);
        let (old, new) = (Entry::root(self.before, &old_tree), Entry::root(self.after, &new_tree));
        let mut check = UnitCheck::new(Matcher::new(self, old, Some(new))?);
        check.header(&old_unit, &new_unit, old, new)?;
        check.view(old)?;
        let mut problems =
            self.compare_coverage(&check.coverage, (&old_unit, old), (&new_unit, new))?;
        problems.extend(self.table_starts.compare(&old_unit, &new_unit)?.map(Problem::Stated));
        let macros = |unit: &Unit| unit.macro_digest().map_err(|cause| unit.error(cause));
        if macros(&old_unit)? != macros(&new_unit)? {
            problems.push(Problem::Stated("its macros changed"));
        }
        problems.into_iter().for_each(|problem| check.report(Finding::about_unit(problem)));
        let mut outcome = check.finish(self)?;
        outcome.census = Census::of(new)?;
        outcome.suspects = self.witnesses.suspects(new)?;
        Ok(outcome)
    }

    pub(super) fn check_unimported_unit(&self, old: u32) -> Result<Outcome> {
        let old = Entry::root(self.before, self.before.tree(old)?);
        let mut check = UnitCheck::new(Matcher::new(self, old, None)?);
        check.view(old)?;
        check.finish(self)
    }
}

impl<'a> UnitCheck<'a> {
    fn new(matcher: Matcher<'a>) -> Self {
        Self {
            matcher,
            outcome: Outcome::default(),
            coverage: Coverage::default(),
            optional: Vec::new(),
            namespaces: HashMap::default(),
            candidates: Vec::new(),
            taken: HashSet::default(),
        }
    }

    fn report(&mut self, finding: Finding) {
        let findings = &mut self.outcome.findings;
        if findings.len() < MAX_DIFFERENCES && !findings.contains(&finding) {
            findings.push(finding);
        }
    }

    fn report_if_refuted(&mut self, claim: ClaimId) {
        if let Some(finding) = self.matcher.graph.refutation(claim) {
            self.report(finding.clone());
        }
    }

    fn header(
        &mut self,
        old_unit: &Unit,
        new_unit: &Unit,
        old: Entry<'a>,
        new: Entry<'a>,
    ) -> Result<()> {
        let (before, after) = (&old_unit.inner, &new_unit.inner);
        let same_type = match (before.type_(), after.type_()) {
            (
                UnitType::Type { type_signature, type_offset },
                UnitType::Type { type_signature: new_signature, type_offset: new_offset },
            ) => {
                let at = |root: Entry<'a>, offset: gimli::UnitOffset| {
                    let position = root.tree.start.saturating_add(offset.0 as u64);
                    let entry =
                        Entry::at(root.program, root.tree, position).filter(|it| it.is_item());
                    entry.ok_or_else(|| root.error("its type offset points at no type"))
                };
                let claim = self.matcher.decide(
                    at(old, type_offset)?,
                    at(new, new_offset)?,
                    Extent::Whole,
                )?;
                self.report_if_refuted(claim);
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
        let common_imports = self.matcher.new_unit.as_ref().map(|new| &new.view.common_imports);
        if common_imports != Some(&self.matcher.old_view.common_imports) {
            self.report(Finding::about_unit(Problem::Stated(
                "its imports from the common file changed",
            )));
        }
        let claim = self.matcher.decide(old, new, Extent::Whole)?;
        self.report_if_refuted(claim);
        Ok(())
    }

    fn view(&mut self, root: Entry<'a>) -> Result<()> {
        for index in 0..self.matcher.old_view.units.len() {
            let unit = self.matcher.old_view.units[index];
            let tree = if index == 0 { root.tree } else { root.program.tree(unit)? };
            for item in Entry::root(root.program, tree).tree_items() {
                self.item(item, index == 0 && self.matcher.new_unit.is_some())?;
            }
        }
        self.optional_items()?;
        self.namespaces()
    }

    /// Members of classes and of functions are left to their owners' claims.
    fn item(&mut self, item: Entry<'a>, is_own: bool) -> Result<()> {
        let kind = item.item().kind;
        let is_live = item.has(Flags::HAS_CODE) && !item.has(Flags::DEAD);
        if kind == Kind::Function && is_live {
            return self.live_function(item);
        }
        if item.has(Flags::DETACHABLE) || item.is_relay()? {
            self.optional.push(item);
            return Ok(());
        }
        let is_global = matches!(item.owner().item().kind, Kind::Root | Kind::Namespace);
        let is_local_static = item.has(Flags::STATIC) && item.owner().is(Kind::Function);
        let reach = match kind {
            _ if !is_global && !is_local_static => return Ok(()),
            Kind::Namespace => {
                let (must_stay, copies) = self.namespaces.entry(item.names()?.path).or_default();
                *must_stay |= item.node().end == item.index + 1;
                copies.push(item);
                return Ok(());
            }
            Kind::Using if is_own => Reach::OwnUnit,
            Kind::Function if item.has(Flags::DECLARATION) => Reach::AnyPartialUnit,
            _ => Reach::View,
        };
        match self.find_counterpart(item, item.key()?, reach, Extent::Whole)? {
            Ok(counterpart) if is_global => self.outcome.seen.note(item, counterpart)?,
            Ok(_) => {}
            Err(finding) => self.report(finding),
        }
        if reach != Reach::AnyPartialUnit && item.link().is_none() {
            self.keep_namespaces_around(item)?;
        }
        Ok(())
    }

    fn live_function(&mut self, function: Entry<'a>) -> Result<()> {
        let key = function.key()?;
        let extend = |digest, range: gimli::Range| mix(mix(digest, range.begin), range.end);
        let copy = function.code().fold(function.names()?.symbol(), extend);
        if self.matcher.own_items(key).next().is_none() {
            self.outcome.dropped_code.push((copy, function.position()));
            self.coverage.dropped.extend(function.code());
            self.optional.push(function);
            return Ok(());
        }
        self.outcome.kept_code.push(copy);
        self.coverage.kept.extend(function.code());
        if let Err(finding) = self.find_counterpart(function, key, Reach::OwnUnit, Extent::Whole)? {
            self.report(finding);
        }
        Ok(())
    }

    /// These are looked for only so that, if they stayed, they do not count as made up.
    fn optional_items(&mut self) -> Result<()> {
        for item in std::mem::take(&mut self.optional) {
            if self.matcher.graph.is_matched(item) || !self.outcome.findings.is_empty() {
                continue;
            }
            let _ = self.find_counterpart(item, item.key()?, Reach::View, Extent::Whole)?;
            if item.has(Flags::HAS_CODE) || (item.is(Kind::Function) && item.has(Flags::INLINE)) {
                let _ =
                    self.find_counterpart(item, item.ghost_key()?, Reach::View, Extent::Head)?;
            }
        }
        Ok(())
    }

    fn keep_namespaces_around(&mut self, item: Entry) -> Result<()> {
        let mut scope = item.owner();
        while scope.is(Kind::Namespace) {
            let (must_stay, _) = self.namespaces.entry(scope.names()?.path).or_default();
            if std::mem::replace(must_stay, true) {
                break;
            }
            scope = scope.owner();
        }
        Ok(())
    }

    /// A namespace that stays must be declared at one of the places where it was.
    fn namespaces(&mut self) -> Result<()> {
        let mut missing = Vec::new();
        for (&path, (must_stay, copies)) in &self.namespaces {
            self.outcome.namespaces.push(path);
            let Some(&first) = copies.first().filter(|it| *must_stay && it.has(Flags::NAMED))
            else {
                continue;
            };
            let has_place = copies.iter().any(|copy| !copy.has(Flags::BARE));
            let mut found = false;
            for copy in copies.iter().filter(|copy| copy.has(Flags::BARE) != has_place) {
                found = found || self.matcher.sees_key(copy.key()?);
            }
            missing.extend((!found).then_some(first.position()));
        }
        missing.sort_unstable();
        missing.into_iter().for_each(|position| self.report(Finding::missing(position)));
        Ok(())
    }

    /// Goes on after the first counterpart, so that equal copies of it are accounted for too.
    fn find_counterpart(
        &mut self,
        item: Entry<'a>,
        key: u64,
        reach: Reach,
        extent: Extent,
    ) -> Result<Result<Entry<'a>, Finding>> {
        let matcher = &mut self.matcher;
        self.candidates.clear();
        self.candidates.extend(matcher.own_items(key));
        if reach != Reach::OwnUnit {
            matcher.shared_items(key, |unit| matcher.sees(unit), &mut self.candidates)?;
        }
        let in_view = self.candidates.len();
        if reach == Reach::AnyPartialUnit {
            matcher.shared_items(key, |unit| !matcher.sees(unit), &mut self.candidates)?;
        }
        let mut result = Err(Finding::missing(item.position()));
        for (index, &candidate) in self.candidates.iter().enumerate() {
            if result.is_ok() && (index >= in_view || self.taken.contains(&candidate.position())) {
                continue;
            }
            let claim = matcher.decide(item, candidate, extent)?;
            match matcher.graph.refutation(claim) {
                None if in_view > 1 => {
                    self.taken.insert(candidate.position());
                    result = result.or(Ok(candidate));
                }
                None => result = Ok(candidate),
                // A declaration is refuted at once, and tells less than a definition that is close.
                Some(_) if index > 0 && candidate.is_aggregate_declaration() => {}
                Some(finding) => result = result.map_err(|_| finding.clone()),
            }
        }
        Ok(result)
    }

    fn finish(mut self, comparison: &Comparison) -> Result<Outcome> {
        self.outcome.completions = comparison.witnesses.record(&self.matcher.graph)?;
        self.outcome.seen.seal();
        self.outcome.old_view = self.matcher.old_view.units;
        self.outcome.new_view = self.matcher.new_unit.map(|new| new.view.units).unwrap_or_default();
        Ok(self.outcome)
    }
}
