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

use super::unit_check::Outcome;
use super::witness::{Mark, Witnesses};
use super::{Charged, Finding};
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

impl Binding {
    /// A unit that has either may see this entry.
    fn traces(&self) -> [u64; 2] {
        [self.trace, mix(self.name, DECLARED)]
    }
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
                census.layouts.push((item.names()?.path, item.facts().layout));
            }
            if !binds_names(item) || item.is_aggregate_declaration() {
                continue;
            }
            let (name, meaning) = (item.names()?.path, item.meaning()?);
            let binding =
                Binding { name, meaning, trace: mix(name, meaning), position: item.position() };
            census.bindings.extend(item.has(Flags::NAMED).then_some(binding));
            if item.node().tag == gimli::DW_TAG_enumeration_type && !item.has(Flags::RESCOPES) {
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
    /// Each name mixed with its meaning.
    pub traces: Vec<u64>,
    /// The C++ typedefs and variables that it saw. GCC names alias templates and variable
    /// templates without their arguments, so a name seen twice has no one meaning to keep.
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

    pub fn append(&mut self, other: &mut Self) {
        self.traces.append(&mut other.traces);
        self.templates.append(&mut other.templates);
    }

    /// The part that is about these names and traces.
    fn about(&self, names: &HashSet<u64>, traces: &HashSet<u64>) -> Self {
        let among = |all: &[u64], set: &HashSet<u64>| {
            all.iter().copied().filter(|it| set.contains(it)).collect()
        };
        Self { traces: among(&self.traces, traces), templates: among(&self.templates, names) }
    }
}

/// A type or variable at namespace level. A variable's definition adds nothing to its declaration.
fn binds_names(item: Entry) -> bool {
    item.is_global()
        && match item.item().kind {
            Kind::Aggregate | Kind::Other => true,
            Kind::Variable => item.link().is_none(),
            _ => false,
        }
}

/// `imports` has what was seen in the partial units of the original, and `shared` the census of
/// those of the rewritten file.
pub fn judge(
    outcomes: &[Outcome],
    imports: &HashMap<u32, &Seen>,
    shared: &HashMap<u32, Census>,
    witnesses: &Witnesses,
) -> Vec<Charged> {
    let censuses = || outcomes.iter().map(|outcome| &outcome.census).chain(shared.values());
    let bindings = || censuses().flat_map(|it| &it.bindings);
    let (mut names, layouts) = rayon::join(
        || ambiguous(bindings().map(|it| (it.name, it.meaning))),
        || ambiguous(censuses().flat_map(|it| &it.layouts).copied()),
    );
    let traces =
        bindings().filter(|it| names.contains(&it.name)).flat_map(Binding::traces).collect();
    let imports: HashMap<_, _> =
        imports.iter().map(|(&unit, it)| (unit, it.about(&names, &traces))).collect();
    let seen_by = |outcome: &Outcome| {
        let mut seen = outcome.seen.about(&names, &traces);
        for import in outcome.imports.iter().filter_map(|unit| imports.get(unit)) {
            seen.traces.extend(&import.traces);
            seen.templates.extend(&import.templates);
        }
        seen.templates.sort_unstable();
        let repeated = seen.templates.chunk_by(u64::eq).filter(|copies| copies.len() > 1);
        Seen { templates: repeated.map(|copies| copies[0]).collect(), ..seen }
    };
    let seen: Vec<_> = outcomes.par_iter().map(seen_by).collect();
    for template in seen.iter().flat_map(|seen| &seen.templates) {
        names.remove(template);
    }
    let contested = |census: &Census| -> Vec<Binding> {
        census.bindings.iter().filter(|binding| names.contains(&binding.name)).copied().collect()
    };
    let shared: HashMap<_, _> = shared.iter().map(|(&unit, it)| (unit, contested(it))).collect();
    let gains = |(job, outcome): (usize, &Outcome)| {
        let imported = outcome.new_view.iter().filter_map(|unit| shared.get(unit)).flatten();
        let visible: Vec<_> =
            contested(&outcome.census).into_iter().chain(imported.copied()).collect();
        let gained = unseen(visible, &seen[job]).into_iter().take(MAX_DIFFERENCES);
        let what = "the unit did not see it before, and its name has several meanings";
        gained.map(move |binding| (Some(job), Finding::about_after(binding.position, what)))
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
    let mut absent: HashSet<u64> = visible.iter().flat_map(Binding::traces).collect();
    for trace in &seen.traces {
        absent.remove(trace);
    }
    visible.retain(|binding| binding.traces().iter().all(|trace| absent.contains(trace)));
    visible
}

/// Where definitions of a name disagree, an item may lead to one only if some copy of it did.
fn doubtful_completions(
    outcomes: &[Outcome],
    ambiguous: &HashSet<u64>,
    witnesses: &Witnesses,
) -> Vec<Charged> {
    let mut doubts: HashMap<Position, (usize, Vec<u64>)> = HashMap::default();
    for (index, outcome) in outcomes.iter().enumerate() {
        for completion in
            outcome.completions.iter().filter(|it| !witnesses.item_has(it.item, Mark::Exact))
        {
            let doubtful = || completion.types.iter().copied().filter(|it| ambiguous.contains(it));
            let (_, types) =
                doubts.entry(completion.position).or_insert_with(|| (index, doubtful().collect()));
            types.retain(|path| completion.types.contains(path));
        }
    }
    let doubts = doubts.into_iter().filter(|(_, (_, types))| !types.is_empty());
    let mut doubts: Vec<_> = doubts.map(|(item, (index, _))| (index, item)).collect();
    doubts.sort_unstable();
    let what = "it led to a declaration, and now leads to one of several unlike definitions";
    doubts
        .into_iter()
        .map(|(index, item)| (Some(index), Finding::about_after(item, what)))
        .collect()
}
