//! Compares the indexes: a search must find what it found before, and nothing else.

use foldhash::{HashMap, HashSet};

use super::matcher::Matcher;
use super::unit_check::Outcome;
use super::{Charged, Comparison, Finding, Problem, in_parallel};
use crate::digest::{mix, mix_all};
use crate::error::{Error, Fault, Result};
use crate::indexes::{ARANGES, GDB_INDEX, GdbIndex, NAMES, Record};
use crate::intervals::Intervals;
use crate::read::{Entry, Flags, Kind, Linked, Position, Program, printable};
use crate::{Difference, MAX_DIFFERENCES};

const NO_ENTRY: u64 = 0;

/// A record of an index, with the entry that it leads to.
pub struct Listed {
    /// The same for a record that says the same of the entry's counterpart.
    signature: u64,
    /// Its entry is known to stay.
    is_required: bool,
    position: Position,
    section: &'static str,
}

/// What an entry has in common with its counterpart, given the digest of its item.
fn signature(record: &Record, entry: Linked, item: u64) -> u64 {
    let is_stray =
        record.parent.is_some_and(|parent| !is_scope_of(parent, *entry).unwrap_or(false));
    mix_all([record.digest, item, entry.node().slot.into(), is_stray.into()])
}

/// A class stands for its shells, and an entry with a declaration has the scope of that.
fn is_scope_of(position: Position, entry: Entry) -> Result<bool> {
    let scope =
        entry.at(position).map_or_else(|| entry.program.entry(position), |it| Ok(Some(it)))?;
    let Some(scope) = scope else { return Ok(false) };
    Ok(entry.has(Flags::INHERITS) || scope.names()?.path == entry.owner().names()?.path)
}

fn identity(item: Linked) -> u64 {
    match item.item().kind {
        Kind::Function => item.key(),
        _ => item.body(),
    }
}

impl Comparison<'_> {
    /// `stays` says whether an item that is free to go has stayed.
    fn list_original(&self, root: Linked, stays: impl Fn(Linked) -> bool) -> Result<Vec<Listed>> {
        let mut listed = Vec::new();
        for record in self.indexes[0].records_in(self.before, root.tree.unit) {
            let Some(entry) = root.at(record.position).map(|it| root.with(it)) else { continue };
            let item = entry.with(entry.with_item(entry.id().index()));
            let may_go = item.has(Flags::DETACHABLE | Flags::LOCAL) || item.is(Kind::Namespace);
            // No index can lead into a common file.
            let has_left = self.common.is_some_and(|it| !it.find(item.key()).is_empty());
            let is_required = (!may_go || stays(item))
                && !(has_left || item.has(Flags::DEAD | Flags::DECLARATION) || item.is_relay()?);
            let Record { position, section, .. } = *record;
            let mut list = |item, is_required| {
                let signature = signature(record, entry, item);
                listed.push(Listed { signature, is_required, position, section });
            };
            list(identity(item), is_required);
            if item.is(Kind::Function) && item.has(Flags::HAS_CODE) {
                list(item.ghost_key()?, false);
            }
        }
        Ok(listed)
    }

    fn list_rewritten(&self, root: Linked) -> Vec<Listed> {
        let list = |record: &Record| {
            let entry = root.at(record.position).map(|it| root.with(it));
            let signature = entry.map_or(NO_ENTRY, |it| signature(record, it, identity(it)));
            Listed {
                signature,
                is_required: true,
                position: record.position,
                section: record.section,
            }
        };
        self.indexes[1].records_in(self.after, root.tree.unit).iter().map(list).collect()
    }

    /// What the indexes say of a unit's own entries, before and after. Call after its check.
    pub(super) fn list_indexed(
        &self,
        matcher: &Matcher,
        old: Linked,
        new: Linked,
    ) -> Result<[Vec<Listed>; 2]> {
        let stays = |item: Linked| match item.item().kind {
            Kind::Namespace => matcher.sees_key(item.key()),
            _ => matcher.graph.counterpart(item.id()).is_some(),
        };
        Ok([self.list_original(old, stays)?, self.list_rewritten(new)])
    }

    pub(super) fn compare_indexed_entries(&self, outcomes: &[Outcome]) -> Result<Vec<Charged>> {
        let indexed = |side: usize, program: &Program| {
            let mut units = program.partial_units();
            units.retain(|&unit| !self.indexes[side].records_in(program, unit).is_empty());
            units
        };
        let old = |&unit: &u32| self.list_original(self.before.linked_root(unit)?, |_| false);
        let new = |&unit: &u32| Ok(self.list_rewritten(self.after.linked_root(unit)?));
        let shared = [
            in_parallel(&indexed(0, self.before), old)?,
            in_parallel(&indexed(1, self.after), new)?,
        ];
        let all = |side: usize| {
            let own =
                outcomes.iter().enumerate().map(move |(job, it)| (Some(job), &it.listed[side]));
            let lists = own.chain(shared[side].iter().map(|list| (None, list)));
            lists.flat_map(|(job, list)| list.iter().map(move |listed| (job, listed)))
        };
        let mut findings = Vec::new();
        for side in [1, 0] {
            let other: HashSet<_> = all(1 - side).map(|(_, it)| it.signature).collect();
            let alone =
                all(side).filter(|(_, it)| it.is_required && !other.contains(&it.signature));
            findings.extend(alone.take(MAX_DIFFERENCES).map(|(job, it)| {
                let (before, after, what) = match (side, it.signature) {
                    (0, _) => (Some(it.position), None, "no longer leads to it"),
                    (_, NO_ENTRY) => (None, None, "points where no entry starts"),
                    _ => {
                        (None, Some(it.position), "leads to it by a record that the original lacks")
                    }
                };
                (job, Finding { before, after, problem: Problem::InIndex(it.section, what) })
            }));
        }
        Ok(findings)
    }

    /// All that the indexes say without pointing at an entry.
    pub(super) fn compare_index_tables(&self, outcomes: &[Outcome]) -> Result<Vec<Difference>> {
        let [old, new] = &self.indexes;
        let mut changes = Vec::new();
        // Address ranges are compared unit by unit, and go when all the code is dead.
        for section in NAMES.into_iter().filter(|&section| section != ARANGES) {
            let has = |program: &Program| !program.sections.get(section).is_empty();
            if has(self.before) && !has(self.after) {
                changes.push(format!("{section} is gone"));
            }
        }
        let flaws = new.flaws.iter().filter(|flaw| !old.flaws.contains(flaw));
        changes.extend(flaws.map(|(section, what)| format!("{section} {what}")));
        for (one, other) in [(old, new), (new, old)] {
            let mut records = one.blind_records.iter();
            let alone = records.find(|record| other.blind_records.binary_search(record).is_err());
            changes.extend(alone.map(|(section, _)| {
                format!("{section} no longer leads from a name to the same unit")
            }));
        }
        if let (Some(old), Some(new)) = (&old.gdb, &new.gdb) {
            let found = self.compare_gdb_indexes(old, new, outcomes)?;
            changes.extend(found.into_iter().map(|what| format!("{GDB_INDEX} {what}")));
        }
        changes.dedup();
        Ok(changes.into_iter().map(Difference::new).collect())
    }

    fn compare_gdb_indexes(
        &self,
        old: &GdbIndex,
        new: &GdbIndex,
        outcomes: &[Outcome],
    ) -> Result<Vec<String>> {
        let mut changes = Vec::new();
        if (old.version, old.main) != (new.version, new.main) {
            changes.push("has another version or main function".into());
        }
        let ranks = |program, index: &GdbIndex| -> HashSet<_> {
            index.units.iter().filter_map(|&unit| full_rank(program, unit?)).collect()
        };
        if !ranks(self.before, old).is_subset(&ranks(self.after, new)) {
            changes.push("no longer lists every unit".into());
        }
        let code = |side: usize| -> Intervals {
            outcomes.iter().flat_map(|it| it.gdb_code[side].iter()).collect()
        };
        if let Some(range) = code(0).first_outside(&code(1)) {
            changes.push(format!(
                "no longer leads to the code at {:#x}..{:#x}",
                range.begin, range.end
            ));
        }
        let mut lists: HashMap<_, _> = new.symbols.iter().copied().collect();
        let mut verdicts = HashMap::default();
        for &(name, old_list) in &old.symbols {
            let is_kept = match lists.remove(name) {
                Some(new_list) => match verdicts.get(&(old_list, new_list)) {
                    Some(&is_kept) => is_kept,
                    None => {
                        let lists = [
                            Units::of(self.before, old, old_list)?,
                            Units::of(self.after, new, new_list)?,
                        ];
                        *verdicts.entry((old_list, new_list)).or_insert(Units::agree(&lists))
                    }
                },
                None => false,
            };
            if !is_kept && changes.len() < MAX_DIFFERENCES {
                changes.push(format!(
                    "no longer leads from \"{}\" to the same units",
                    printable(name)
                ));
            }
        }
        changes.extend(lists.keys().min().map(|name| format!("gained \"{}\"", printable(name))));
        Ok(changes)
    }
}

fn full_rank(program: &Program, unit: u32) -> Option<u32> {
    (!program.is_partial(unit)).then(|| program.rank(unit))
}

/// One name's list in a `.gdb_index`.
#[derive(Default)]
struct Units {
    /// Each kind of symbol, mixed with the rank of each full unit that has one.
    full: HashSet<(u8, u64)>,
    kinds: HashSet<u8>,
    kinds_in_partial_units: HashSet<u8>,
}

impl Units {
    fn of(program: &Program, index: &GdbIndex, list: u32) -> Result<Self> {
        let fail = |cause: Fault| Error::Section { side: program.side, section: GDB_INDEX, cause };
        let mut units = Self::default();
        for (kind, unit) in index.list(list).map_err(fail)? {
            units.kinds.insert(kind);
            match unit.map(|unit| full_rank(program, unit)) {
                Some(None) => units.kinds_in_partial_units.insert(kind),
                rank => units.full.insert((kind, rank.flatten().map_or(0, |it| mix(1, it.into())))),
            };
        }
        Ok(units)
    }

    /// Partial units have no counterparts, so what was in one may now be in any unit.
    fn agree([old, new]: &[Self; 2]) -> bool {
        let mut gained = new.full.difference(&old.full);
        old.kinds == new.kinds
            && old.full.is_subset(&new.full)
            && gained.all(|(kind, _)| old.kinds_in_partial_units.contains(kind))
    }
}
