//! Finds items of the rewritten file by key.

use foldhash::{HashMap, HashMapExt};

use super::in_parallel;
use crate::error::Result;
use crate::read::{Entry, Program};

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub struct Listing {
    pub unit: u32,
    pub node: u32,
    /// The next listing under the same key.
    next: u32,
}

#[derive(Default)]
pub struct Catalog {
    first: HashMap<u64, Listing>,
    more: Vec<Listing>,
}

impl Catalog {
    pub fn of_partial_units(program: &Program) -> Result<Self> {
        let units = program.partial_units();
        // All trees first, so that no thread waits for one that another is reading.
        in_parallel(&units, |&unit| program.tree(unit).map(drop))?;
        let keys = in_parallel(&units, |&unit| keys(Entry::root(program, program.tree(unit)?)))?;
        Ok(Self::new(units.into_iter().zip(keys).collect()))
    }

    pub fn of_tree(root: Entry) -> Result<Self> {
        Ok(Self::new(vec![(root.tree.unit, keys(root)?)]))
    }

    fn new(units: Vec<(u32, Vec<(u64, u32)>)>) -> Self {
        let count = units.iter().map(|(_, keys)| keys.len()).sum();
        let mut catalog = Self { first: HashMap::with_capacity(count), more: Vec::new() };
        for (unit, keys) in units.into_iter().rev() {
            for (key, node) in keys.into_iter().rev() {
                let listing = Listing { unit, node, next: NONE };
                let more = &mut catalog.more;
                let displace = |first: &mut Listing| {
                    let next = more.len() as u32;
                    more.push(std::mem::replace(first, Listing { next, ..listing }));
                };
                catalog.first.entry(key).and_modify(displace).or_insert(listing);
            }
        }
        catalog
    }

    /// In file order.
    pub fn find(&self, key: u64) -> impl Iterator<Item = Listing> {
        let first = self.first.get(&key).copied();
        std::iter::successors(first, |listing| self.more.get(listing.next as usize).copied())
    }
}

fn keys(root: Entry) -> Result<Vec<(u64, u32)>> {
    let mut keys = Vec::with_capacity(root.tree.items.len());
    for item in root.tree_items() {
        keys.push((item.key()?, item.index));
    }
    Ok(keys)
}
