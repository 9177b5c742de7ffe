//! Where the units and entries of the input ended up.

use hashbrown::HashMap;

use crate::error::Result;
use crate::graph::{Kept, NodeId, NodeKind};
use crate::write::{EntryKey, PlacedUnit, Shared, Targets};

/// An entry of the output.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Place {
    /// The index of its unit.
    pub unit: u32,
    /// From the start of that unit.
    pub offset: u64,
}

pub struct Moves<'m, 'a> {
    pub shared: &'m Shared<'m, 'a>,
    pub units: &'m [PlacedUnit],
    entries: &'m HashMap<EntryKey, u64>,
    targets: Targets<'m, 'a>,
    /// Where each namespace is first opened: in some unit, and in the whole file.
    namespaces: HashMap<(Option<u32>, NodeId), Place>,
}

impl<'m, 'a> Moves<'m, 'a> {
    pub fn new(
        shared: &'m Shared<'m, 'a>,
        units: &'m [PlacedUnit],
        entries: &'m HashMap<EntryKey, u64>,
    ) -> Self {
        let mut namespaces = HashMap::new();
        for (unit, placed) in (0..).zip(units) {
            for &(namespace, offset) in &placed.namespaces {
                for within in [Some(unit), None] {
                    let place = Place { unit, offset: offset.into() };
                    namespaces.entry((within, namespace)).or_insert(place);
                }
            }
        }
        Moves { shared, units, entries, targets: Targets::new(shared, units[0].home), namespaces }
    }

    /// The ordinal of the unit in which a reader finds all that an input unit held.
    pub fn unit(&self, unit: usize) -> Option<u32> {
        let plan = self.shared.plan;
        plan.heirs[unit].map(|heir| plan.units[heir as usize].ordinal)
    }

    /// `None` if the entry is gone, or has lost the code that it was indexed for. A namespace is
    /// opened in many units: `near` says which is best.
    pub fn entry(&mut self, position: u64, near: Option<u32>) -> Result<Option<Place>> {
        let Shared { input, graph, plan, .. } = *self.shared;
        let (id, depth) = graph.locate(input, position)?;
        let successor = plan.successors[graph.unit_of(id)];
        Ok(match graph[id].kind {
            NodeKind::Root => successor.map(|unit| {
                let placed = &self.units[unit as usize];
                Place { unit, offset: placed.root - placed.offset }
            }),
            NodeKind::Namespace if depth == 0 => {
                let namespace = plan.representatives[id as usize];
                let opened = |within| self.namespaces.get(&(within, namespace)).copied();
                [near.or(successor), None].into_iter().find_map(opened)
            }
            _ if graph[id].kept != Kept::Whole => None,
            _ => {
                let found = self.targets.find(position)?;
                self.entries.get(&found.key).map(|offset| Place {
                    unit: found.home,
                    offset: offset - self.units[found.home as usize].offset,
                })
            }
        })
    }
}
