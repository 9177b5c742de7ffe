//! Checks that names keep their meaning.
//!
//! A unit may come to see more entries than it did, and a definition where it had a declaration.
//! That is harmless while a name means one thing in the whole program. Where it means several,
//! as when two C files each have a `struct node`, a debugger could now pick the wrong one.
//!
//! By now every entry of one file is known to have its like in the other, so the meanings are
//! counted in the rewritten file, which is the smaller.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::Finding;
use super::unit_check::Outcome;
use super::witness::{Mark, Witnesses};
use crate::MAX_DIFFERENCES;
use crate::digest::mix;
use crate::error::Result;
use crate::read::{Entry, Flags, Kind, Position};

/// Stands for the meaning of a type that was only declared.
const DECLARED: u64 = 0;

/// A name that an entry gives a meaning to.
#[derive(Clone, Copy)]
struct Binding {
    name: u64,
    meaning: u64,
    /// What a unit that saw this entry has in its `Seen`. For an enumerator, that of its enum.
    trace: u64,
    position: Position,
}

/// The names that one unit of the rewritten file binds.
#[derive(Default)]
pub struct Census {
    bindings: Vec<Binding>,
    /// The path and layout of each struct, class and union that is defined.
    layouts: Vec<(u64, u64)>,
}

impl Census {
    pub fn of(root: Entry) -> Result<Self> {
        let mut census = Self::default();
        for item in root.tree_items().filter(|item| !item.has(Flags::LOCAL)) {
            if item.is(Kind::Aggregate) && !item.has(Flags::DECLARATION) {
                census.layouts.push((item.names()?.path, item.item().layout));
            }
            if !binds_names(item) || item.is_aggregate_declaration() {
                continue;
            }
            let (name, meaning) = (item.names()?.path, item.meaning()?);
            let binding =
                Binding { name, meaning, trace: mix(name, meaning), position: item.position() };
            census.bindings.extend(item.has(Flags::NAMED).then_some(binding));
            if item.node().tag == gimli::DW_TAG_enumeration_type && !item.has(Flags::ENUM_CLASS) {
                for (enumerator, name) in item.enumerator_paths()? {
                    let (meaning, position) = (enumerator.node().digest, enumerator.position());
                    census.bindings.push(Binding { name, meaning, position, ..binding });
                }
            }
        }
        Ok(census)
    }
}

/// The names that one unit of the original saw.
#[derive(Default)]
pub struct Seen {
    /// Each name mixed with its meaning, sorted once sealed.
    traces: Vec<u64>,
    /// The C++ typedefs and variables that it saw, and once sealed those it saw more than once:
    /// GCC names alias templates and variable templates without their arguments.
    templates: Vec<u64>,
}

impl Seen {
    pub fn note(&mut self, item: Entry, counterpart: Entry) -> Result<()> {
        if binds_names(item) {
            let name = item.names()?.path;
            let meaning =
                if item.is_aggregate_declaration() { DECLARED } else { counterpart.meaning()? };
            self.traces.push(mix(name, meaning));
            if item.tree.language != Some(gimli::DW_LANG_C) && !item.is(Kind::Aggregate) {
                self.templates.push(name);
            }
        }
        Ok(())
    }

    pub fn seal(&mut self) {
        self.traces.shrink_to_fit();
        self.templates.sort_unstable();
        let repeated = self.templates.chunk_by(u64::eq).filter(|copies| copies.len() > 1);
        self.templates = repeated.map(|copies| copies[0]).collect();
    }
}

/// A type or variable at namespace level. A variable's definition adds nothing to its declaration.
fn binds_names(item: Entry) -> bool {
    let is_global = matches!(item.owner().item().kind, Kind::Root | Kind::Namespace);
    is_global
        && match item.item().kind {
            Kind::Aggregate | Kind::Other => true,
            Kind::Variable => item.link().is_none(),
            _ => false,
        }
}

/// `shared` has the census of each partial unit. A finding comes with the index of its outcome.
pub fn judge(
    outcomes: &[Outcome],
    shared: &HashMap<u32, &Census>,
    witnesses: &Witnesses,
) -> Vec<(usize, Finding)> {
    let censuses =
        || outcomes.iter().map(|outcome| &outcome.census).chain(shared.values().copied());
    let (mut names, layouts) = rayon::join(
        || ambiguous(censuses().flat_map(|it| &it.bindings).map(|it| (it.name, it.meaning))),
        || ambiguous(censuses().flat_map(|it| &it.layouts).copied()),
    );
    for template in outcomes.iter().flat_map(|outcome| &outcome.seen.templates) {
        names.remove(template);
    }
    let contested = |census: &Census| -> Vec<Binding> {
        census.bindings.iter().filter(|binding| names.contains(&binding.name)).copied().collect()
    };
    let shared: HashMap<_, _> = shared.iter().map(|(&unit, &it)| (unit, contested(it))).collect();
    let gains = |(index, outcome): (usize, &Outcome)| {
        let imported = outcome.new_view.iter().filter_map(|unit| shared.get(unit)).flatten();
        let visible: Vec<_> =
            contested(&outcome.census).into_iter().chain(imported.copied()).collect();
        let gained = unseen(visible, &outcome.seen).into_iter().take(MAX_DIFFERENCES);
        let what = "the unit did not see it before, and its name has several meanings";
        gained.map(move |binding| (index, Finding::about_after(binding.position, what)))
    };
    let mut findings: Vec<_> = outcomes.par_iter().enumerate().flat_map_iter(gains).collect();
    findings.extend(doubtful_completions(outcomes, &layouts, witnesses));
    findings
}

/// The names that come with more than one meaning.
fn ambiguous(pairs: impl Iterator<Item = (u64, u64)>) -> HashSet<u64> {
    let mut first = HashMap::default();
    let differing =
        pairs.filter(|&(name, meaning)| *first.entry(name).or_insert(meaning) != meaning);
    differing.map(|(name, _)| name).collect()
}

fn unseen(mut visible: Vec<Binding>, seen: &Seen) -> Vec<Binding> {
    let traces = |binding: &Binding| [binding.trace, mix(binding.name, DECLARED)];
    let mut absent: HashSet<u64> = visible.iter().flat_map(traces).collect();
    for trace in &seen.traces {
        absent.remove(trace);
    }
    visible.retain(|binding| traces(binding).iter().all(|trace| absent.contains(trace)));
    visible
}

/// Where definitions of a name disagree, an item may lead to one only if some copy of it did.
fn doubtful_completions(
    outcomes: &[Outcome],
    ambiguous: &HashSet<u64>,
    witnesses: &Witnesses,
) -> Vec<(usize, Finding)> {
    let mut doubts: HashMap<Position, (usize, Vec<u64>)> = HashMap::default();
    for (index, outcome) in outcomes.iter().enumerate() {
        for completion in
            outcome.completions.iter().filter(|it| !witnesses.has(it.item, Mark::Exact))
        {
            let doubtful = || completion.types.iter().copied().filter(|it| ambiguous.contains(it));
            let (_, types) =
                doubts.entry(completion.item).or_insert_with(|| (index, doubtful().collect()));
            types.retain(|path| completion.types.contains(path));
        }
    }
    let doubts = doubts.into_iter().filter(|(_, (_, types))| !types.is_empty());
    let mut doubts: Vec<_> = doubts.map(|(item, (index, _))| (index, item)).collect();
    doubts.sort_unstable();
    let what = "it led to a declaration, and now leads to one of several unlike definitions";
    doubts.into_iter().map(|(index, item)| (index, Finding::about_after(item, what))).collect()
}
