//! Finds counterparts for entries that a unit reaches in another compile unit, as it does after
//! link-time optimization. Nothing here is computed for a file without such references.

use std::sync::OnceLock;

use super::catalog::Catalog;
use super::view::View;
use crate::error::{Error, Result};
use crate::read::{Linked, Program};

/// What a full unit of the rewritten file sees.
pub struct Sight {
    pub view: View,
    /// Its own items.
    pub catalog: Catalog,
}

impl Sight {
    pub fn of(root: Linked) -> Result<Self> {
        Ok(Self { view: View::of(*root)?, catalog: Catalog::of_trees(&[root]) })
    }
}

/// For each partial unit of the original, the rank of the first unit that sees it.
pub type Importers = OnceLock<Result<Vec<Option<u32>>>>;

pub struct Elsewhere<'a> {
    before: &'a Program<'a>,
    after: &'a Program<'a>,
    /// The full units of the rewritten file, by rank.
    units: Vec<(u32, OnceLock<Result<Sight>>)>,
    importers: &'a Importers,
}

impl<'a> Elsewhere<'a> {
    pub fn new(before: &'a Program<'a>, after: &'a Program<'a>, importers: &'a Importers) -> Self {
        let units = after.full_units().into_iter().map(|unit| (unit, OnceLock::new())).collect();
        Self { before, after, units, importers }
    }

    /// The rank of a full unit that saw this unit of the original.
    pub fn viewer(&self, unit: u32) -> Result<Option<u32>> {
        if !self.before.is_partial(unit) {
            return Ok(Some(self.before.rank(unit)));
        }
        let importers = self.importers.get_or_init(|| self.find_importers());
        Ok(importers.as_ref().map_err(Error::clone)?[unit as usize])
    }

    fn find_importers(&self) -> Result<Vec<Option<u32>>> {
        let mut importers = vec![None; self.before.unit_count() as usize];
        for (rank, unit) in (0..).zip(self.before.full_units()) {
            let mut waiting = vec![unit];
            while let Some(unit) = waiting.pop() {
                if importers[unit as usize].is_none() {
                    importers[unit as usize] = Some(rank);
                    waiting.extend(&self.before.root(unit)?.tree.imports);
                }
            }
        }
        Ok(importers)
    }

    pub fn sight(&self, rank: u32) -> Result<&Sight> {
        let (unit, sight) = &self.units[rank as usize];
        let sight = sight.get_or_init(|| Sight::of(self.after.linked_root(*unit)?));
        sight.as_ref().map_err(Error::clone)
    }
}
