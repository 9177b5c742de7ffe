//! Finds items of the rewritten file by key.

use foldhash::{HashMap, HashMapExt};

use super::in_parallel;
use crate::error::Result;
use crate::read::{Id, Kind, Linked, Program};

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Listing {
    unit: u32,
    item: u32,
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
        in_parallel(&units, |&unit| program.root(unit).map(drop))?;
        Ok(Self::of_trees(&in_parallel(&units, |&unit| program.linked_root(unit))?))
    }

    /// Nameless items are left out: only references lead to them.
    pub fn of_trees(roots: &[Linked]) -> Self {
        let listed = |root| Linked::tree_items(root).filter(|item| !item.is(Kind::Nameless));
        let count = roots.iter().map(|&root| listed(root).count()).sum();
        let mut catalog = Self { first: HashMap::with_capacity(count), more: Vec::new() };
        for item in roots.iter().rev().flat_map(|&root| listed(root).rev()) {
            let listing = Listing { unit: item.tree.unit, item: item.id().index(), next: NONE };
            let more = &mut catalog.more;
            let displace = |first: &mut Listing| {
                let next = more.len() as u32;
                more.push(std::mem::replace(first, Listing { next, ..listing }));
            };
            catalog.first.entry(item.key()).and_modify(displace).or_insert(listing);
        }
        catalog
    }

    /// In file order.
    #[inline]
    pub fn find(&self, key: u64) -> impl Iterator<Item = Id> {
        let first = self.first.get(&key).copied();
        let all = std::iter::successors(first, |it| self.more.get(it.next as usize).copied());
        all.map(|listing| Id::new(listing.unit, listing.item))
    }
}
