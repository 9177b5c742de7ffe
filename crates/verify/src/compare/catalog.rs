//! Finds items of the rewritten file by key.

use std::collections::hash_map::Entry as Slot;

use foldhash::{HashMap, HashMapExt};

use super::in_parallel;
use crate::error::Result;
use crate::read::{Id, Kind, Linked, Program};

/// In place of the only item of a key.
const SEVERAL: Id = Id::new(u32::MAX, u32::MAX);

pub struct Catalog {
    only: HashMap<u64, Id>,
    /// These few fit the cache, which all the keys do not.
    several: HashMap<u64, Vec<Id>>,
}

impl Catalog {
    pub fn of_partial_units(program: &Program) -> Result<Self> {
        let units = program.partial_units();
        // All trees first, so that no thread waits for one that another is reading.
        in_parallel(&units, |&unit| program.root(unit).map(drop))?;
        Ok(Self::of_trees(&in_parallel(&units, |&unit| program.linked_root(unit))?))
    }

    /// Nameless items are left out: only references lead to them.
    pub fn of_trees(roots: &[Linked]) -> Self {
        let listed = || {
            roots.iter().flat_map(|root| root.tree_items()).filter(|item| !item.is(Kind::Nameless))
        };
        let (mut only, mut several) = (HashMap::with_capacity(listed().count()), HashMap::new());
        listed().for_each(|item| match only.entry(item.key()) {
            Slot::Vacant(slot) => drop(slot.insert(item.id())),
            Slot::Occupied(mut slot) => {
                let first = slot.insert(SEVERAL);
                several.entry(item.key()).or_insert_with(|| vec![first]).push(item.id());
            }
        });
        Self { only, several }
    }

    /// In file order.
    #[inline]
    pub fn find(&self, key: u64) -> &[Id] {
        match self.only.get(&key) {
            None => &[],
            Some(&SEVERAL) => &self.several[&key],
            Some(only) => std::slice::from_ref(only),
        }
    }

    /// Appends the items with this key. Knowing one of them saves the dearer search.
    #[inline]
    pub fn list(&self, key: u64, known: Option<Id>, into: &mut Vec<Id>) {
        let items = match known {
            Some(_) => self.several.get(&key).map_or(known.as_slice(), Vec::as_slice),
            None => self.find(key),
        };
        match *items {
            [] => {}
            [only] => into.push(only),
            _ => into.extend(items),
        }
    }
}
