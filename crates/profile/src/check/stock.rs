//! What a stock compiler loses.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use dwindle_flow::{Record, Records, names};

use super::{Cause, Report};
use crate::trace::{Function, Module};

/// The build, compiled with one more flag. A stock profile does not say how it was made, so only
/// such a trial can tell a changed setting from a changed source.
pub struct Variant {
    pub flag: String,
    pub modules: Vec<Module>,
}

pub struct Stock<'a> {
    records: &'a Records,
    /// The build's functions by name.
    copies: BTreeMap<&'a str, Vec<&'a Function>>,
    /// Their names and hashes.
    asked: HashSet<(&'a str, u64)>,
    symbols: HashSet<&'a str>,
    stable_names: HashSet<u64>,
    places: HashSet<(&'a str, &'a str)>,
}

impl<'a> Stock<'a> {
    pub fn new(records: &'a Records, modules: impl IntoIterator<Item = &'a Module>) -> Self {
        let mut copies = BTreeMap::<_, Vec<_>>::new();
        for function in modules.into_iter().flat_map(|module| &module.functions) {
            copies.entry(function.name.as_str()).or_default().push(function);
        }
        let symbols: HashSet<_> = copies.keys().map(|name| names::symbol(name)).collect();
        let stable_names = symbols.iter().map(|symbol| names::stable(symbol)).collect();
        let places = copies.keys().map(|name| place(name)).collect();
        let asked = copies.values().flatten().map(|it| (it.name.as_str(), it.hash)).collect();
        Self { records, copies, asked, symbols, stable_names, places }
    }

    fn counts(&self, name: &str, hash: u64) -> Option<u64> {
        self.records.get(&(name.into(), hash)).map(Record::total)
    }

    fn is_asked_for(&self, name: &str, hash: u64) -> bool {
        self.asked.contains(&(name, hash))
    }

    /// The records of this name that no function of the build asks for.
    fn strays(&self, name: &'a str) -> impl Iterator<Item = u64> {
        let records = self.records.range((name.into(), 0)..=(name.into(), u64::MAX));
        records
            .filter(move |((_, hash), _)| !self.is_asked_for(name, *hash))
            .map(|(_, it)| it.total())
    }

    /// The counts that this module's functions had under another hash.
    pub fn mismatched(&self, module: &'a Module) -> u64 {
        module.functions.iter().flat_map(|it| self.strays(&it.name)).fold(0, u64::saturating_add)
    }

    /// The counts that the build loses and these modules would keep.
    pub fn regained(&self, modules: &[Module]) -> u64 {
        let functions = modules.iter().flat_map(|module| &module.functions);
        let others = functions.filter(|it| !self.is_asked_for(&it.name, it.hash));
        others.filter_map(|it| self.counts(&it.name, it.hash)).fold(0, u64::saturating_add)
    }

    pub fn report(&self, variant: Option<&Variant>) -> Report {
        let mut report = Report::new(self.records);
        let trial = Stock::new(self.records, variant.iter().flat_map(|it| &it.modules));
        report.training_flags.extend(variant.map(|variant| variant.flag.clone()));
        let upset = self.upset_crates();
        for ((name, hash), record) in
            self.records.iter().filter(|((name, hash), _)| !self.is_asked_for(name, *hash))
        {
            let is_in_upset_crate =
                crate_of(name).map_or(!upset.is_empty(), |it| upset.contains(it));
            let cause = if names::original(name) != name {
                Cause::DifferingCopies
            } else if trial.is_asked_for(name, *hash) || self.is_renamed(name) || is_in_upset_crate
            {
                Cause::ChangedSettings
            } else {
                Cause::ChangedSource
            };
            report.lose(name, record.total(), record.total(), cause);
        }
        let had_counts: HashSet<u64> =
            report.losses.iter().map(|it| names::stable(names::symbol(&it.function))).collect();
        for (&name, copies) in &self.copies {
            let hashes: BTreeSet<u64> = copies.iter().map(|copy| copy.hash).collect();
            let seen = || hashes.iter().map(|&hash| self.counts(name, hash).unwrap_or(0));
            let counts = seen().fold(0, u64::saturating_add);
            if counts == 0 && !had_counts.contains(&names::stable(names::symbol(name))) {
                report.never_run.insert(name.into());
            } else if copies.iter().any(|copy| copy.is_shared) {
                // What the worst-off copy does not see.
                let unseen = counts - seen().min().unwrap_or(0);
                let lost = unseen.max(self.mixed_targets(copies)).min(counts);
                report.lose(name, counts, lost, Cause::DifferingCopies);
            }
        }
        report.sorted()
    }

    /// The counts of indirect calls that go through another pointer in a copy with the same hash.
    fn mixed_targets(&self, copies: &[&Function]) -> u64 {
        let first = copies[0];
        let differs = |site: usize| {
            let mut twins = copies
                .iter()
                .filter(|copy| copy.is_shared && first.is_shared && copy.hash == first.hash);
            twins.any(|twin| twin.indirect_calls.get(site) != first.indirect_calls.get(site))
        };
        let sites = self
            .records
            .get(&(first.name.clone(), first.hash))
            .into_iter()
            .flat_map(|it| it.targets.iter().enumerate());
        sites
            .filter(|(site, _)| differs(*site))
            .flat_map(|(_, samples)| samples)
            .fold(0, |sum, it| it.count.saturating_add(sum))
    }

    /// Whether the function is there with another hash in its Rust symbol, or under another path.
    /// An edit also moves Rust's functions between codegen units, so that alone does not count.
    fn is_renamed(&self, name: &str) -> bool {
        let symbol = names::symbol(name);
        let is_moved = || {
            !self.copies.contains_key(name)
                && crate_of(name).is_none()
                && self.places.contains(&place(name))
        };
        match self.symbols.contains(symbol) {
            true => is_moved(),
            false => self.stable_names.contains(&names::stable(symbol)),
        }
    }

    /// Rust crates in which a third of the functions are gone or differ, which no small edit does.
    fn upset_crates(&self) -> HashSet<&'a str> {
        let hashes: HashSet<_> =
            self.asked.iter().map(|&(name, hash)| (names::symbol(name), hash)).collect();
        let trained = units_by_crate(self.records.keys().map(|(name, _)| name.as_str()));
        let built = units_by_crate(self.copies.keys().copied());
        let mut tallies = HashMap::<_, [usize; 2]>::new();
        for (name, hash) in self.records.keys() {
            if let Some(name_of_crate) = crate_of(name) {
                let [changed, all] = tallies.entry(name_of_crate).or_default();
                *changed += usize::from(!hashes.contains(&(names::symbol(name), *hash)));
                *all += 1;
            }
        }
        tallies.retain(|name, &mut [changed, all]| {
            let [before, now] = [&trained, &built].map(|it| it.get(name).map_or(0, HashSet::len));
            changed >= 4 && changed * 3 >= all || now > 0 && now.max(before) >= 2 * now.min(before)
        });
        tallies.into_keys().collect()
    }
}

/// From the name of a local function, `CRATE.HASH-cgu.N;SYMBOL`.
fn crate_of(name: &str) -> Option<&str> {
    name.split_once(';')
        .filter(|(unit, _)| unit.contains("-cgu."))
        .map(|(unit, _)| names::home(unit))
}

/// The codegen units that hold these functions.
fn units_by_crate<'a>(names: impl Iterator<Item = &'a str>) -> HashMap<&'a str, HashSet<&'a str>> {
    let mut units = HashMap::<_, HashSet<_>>::new();
    for (name_of_crate, unit) in names.filter_map(|it| crate_of(it).zip(it.split(';').next())) {
        units.entry(name_of_crate).or_default().insert(unit);
    }
    units
}

/// A local function's source without its folder, and its symbol.
fn place(name: &str) -> (&str, &str) {
    name.rsplit_once(';').map_or(("", name), |(source, symbol)| (names::home(source), symbol))
}
