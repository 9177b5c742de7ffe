//! Finds the output entry that a reference of the input now leads to.

use hashbrown::HashMap;

use super::{EntryKey, Shared};
use crate::error::{Result, corrupt};
use crate::graph::{Flags, Kept, NodeId};

const MOST_RECENT: usize = 4096;

#[derive(Clone, Copy)]
pub struct Found {
    pub key: EntryKey,
    /// The index of the output unit that holds the entry.
    pub home: u32,
}

pub struct Targets<'w, 'a> {
    shared: &'w Shared<'w, 'a>,
    home: u32,
    /// The input unit of the latest question; the next is most likely about the same.
    recent_unit: usize,
    /// Recent answers, by the low bits of the position. Most questions repeat one.
    recent: Box<[(u64, Found)]>,
    /// For nodes that were merged, the offsets of their entries and of their representatives'.
    aligned: HashMap<NodeId, [Vec<u32>; 2]>,
    callees: Vec<NodeId>,
}

impl<'w, 'a> Targets<'w, 'a> {
    pub fn new(shared: &'w Shared<'w, 'a>, home: u32) -> Self {
        let unit = &shared.plan.units[home as usize];
        let aligned = HashMap::new();
        let slots = (unit.weight as usize / 16).clamp(16, MOST_RECENT).next_power_of_two();
        let recent = vec![(u64::MAX, Found { key: EntryKey::root(0), home }); slots].into();
        Targets { shared, home, recent_unit: unit.source, recent, aligned, callees: Vec::new() }
    }

    #[inline]
    pub fn unit_of(&mut self, id: NodeId) -> usize {
        if !self.shared.graph.ids_in(self.recent_unit).contains(&id) {
            self.recent_unit = self.shared.graph.unit_of(id);
        }
        self.recent_unit
    }

    #[inline]
    fn locate(&self, position: u64) -> Result<(NodeId, u32)> {
        let Shared { input, graph, .. } = *self.shared;
        let unit = &input.units[self.recent_unit];
        match (unit.root..unit.end).contains(&position) {
            true => Ok(graph.locate_in(self.recent_unit, (position - unit.start) as u32)),
            false => graph.locate(input, position),
        }
    }

    #[inline]
    pub fn find(&mut self, position: u64) -> Result<Found> {
        let slot = position as usize & (self.recent.len() - 1);
        if self.recent[slot].0 != position || position == u64::MAX {
            let (id, depth) = self.locate(position)?;
            self.recent[slot] = (position, self.found(id, depth)?);
        }
        Ok(self.recent[slot].1)
    }

    pub fn find_callee(&mut self, position: u64) -> Result<Found> {
        let (id, depth) = self.locate(position)?;
        let node = &self.shared.graph[id];
        if depth != 0 || node.kept == Kept::Whole || !node.is(Flags::CALLED_BY_NAME) {
            return self.found(id, depth);
        }
        self.callees.push(id);
        Ok(Found { key: EntryKey::callee(id), home: self.home })
    }

    /// The entry of this unit that an expression names.
    pub fn find_operand(&mut self, position: u64) -> Result<(EntryKey, bool)> {
        let (id, depth) = self.locate(position)?;
        let is_copy = depth == 0 && self.shared.graph[id].is(Flags::OPERAND);
        Ok((if is_copy { EntryKey::operand(id) } else { self.found(id, depth)?.key }, is_copy))
    }

    /// The functions that [`Targets::find_callee`] promised a declaration of.
    pub fn take_callees(&mut self) -> Vec<NodeId> {
        self.callees.sort_unstable();
        self.callees.dedup();
        std::mem::take(&mut self.callees)
    }

    #[inline]
    fn found(&mut self, id: NodeId, mut depth: u32) -> Result<Found> {
        let Shared { graph, plan, .. } = *self.shared;
        let mut written = plan.representatives[id as usize];
        if graph[id].kind.is_scope() {
            written = id;
        } else if depth != 0 && written != id {
            depth = self.align(id, written, depth)?;
        }
        Ok(Found { key: EntryKey::new(written, depth), home: plan.homes[id as usize] })
    }

    /// Equal nodes have the same entries, but may spell them in more or fewer bytes.
    fn align(&mut self, id: NodeId, written: NodeId, depth: u32) -> Result<u32> {
        let Shared { input, graph, .. } = *self.shared;
        if !self.aligned.contains_key(&id) {
            let allowance = &input.program(&input.units[graph.unit_of(id)]).allowance;
            allowance.check()?;
            let own = graph.entry_depths(input, id)?;
            allowance.spend(own.len())?;
            self.aligned.insert(id, [own, graph.entry_depths(input, written)?]);
        }
        let [own, kept] = &self.aligned[&id];
        let aligned = own.binary_search(&depth).ok().and_then(|index| kept.get(index).copied());
        aligned.ok_or_else(|| corrupt!("a reference leads to the middle of an entry"))
    }
}
