//! What a unit sees: its own entries, and those of the partial units that it imports.

use crate::error::Result;
use crate::read::Entry;

pub struct View {
    /// The unit itself, and then its imports.
    pub units: Vec<u32>,
    /// The offsets of the units that it imports from a common file, sorted.
    pub common_imports: Vec<u64>,
    /// A bit for each unit of the file.
    members: Vec<u64>,
}

impl View {
    pub fn of(root: Entry) -> Result<Self> {
        let members = vec![0; root.program.unit_count().div_ceil(64) as usize];
        let mut view = Self { units: Vec::new(), common_imports: Vec::new(), members };
        view.add(root.tree.unit);
        let (mut next, mut steps) = (0, 0);
        while let Some(&unit) = view.units.get(next) {
            let tree = if next == 0 { root.tree } else { root.program.root(unit)?.tree };
            tree.imports.iter().for_each(|&imported| view.add(imported));
            view.common_imports.extend(&tree.common_imports);
            steps += tree.imports.len() + tree.common_imports.len();
            next += 1;
        }
        let spent = root.program.patience.spend(steps);
        spent.map_err(|cause| root.program.error(root.tree.unit, cause))?;
        view.common_imports.sort_unstable();
        view.common_imports.dedup();
        Ok(view)
    }

    fn add(&mut self, unit: u32) {
        if !self.contains(unit) {
            self.members[unit as usize / 64] |= 1 << (unit % 64);
            self.units.push(unit);
        }
    }

    pub fn contains(&self, unit: u32) -> bool {
        self.members.get(unit as usize / 64).is_some_and(|word| word >> (unit % 64) & 1 != 0)
    }
}
