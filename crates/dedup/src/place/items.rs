//! Gathers equal nodes and their members into items, and notes which units hold each.

use crate::graph::{Flags, Graph, NodeId, qualify};
use crate::read::{Input, Role};

/// In [`Items::of_node`], a node that is dropped, bound, or a scope.
const NO_ITEM: u32 = u32::MAX;

pub struct Item {
    pub representative: NodeId,
    /// Input bytes, of one copy of each member.
    pub size: u64,
    /// How many compile units see it.
    pub viewers: u32,
    /// A digest of which units hold it.
    pub holders: u64,
    last_holder: u32,
    pub has_several_holders: bool,
    /// A digest of which programs hold it.
    pub programs: u64,
    pub has_several_programs: bool,
    pub was_shared: bool,
    /// Whether a unit that gained it could take a name to mean something else.
    pub is_ambiguous: bool,
}

impl Item {
    /// A digest of the units or programs that alone may import it. `None` if its program's all may.
    pub fn audience(&self, is_common: bool) -> Option<u64> {
        if self.is_ambiguous { Some(self.holders) } else { is_common.then_some(!self.programs) }
    }
}

pub struct Items {
    pub all: Vec<Item>,
    /// For each node, the index of the item that its representative is part of.
    pub of_node: Vec<u32>,
}

impl Items {
    pub fn collect(
        input: &Input,
        graph: &mut Graph,
        representatives: &[NodeId],
        importers: &[Vec<u32>],
    ) -> Self {
        let mut items = Items { all: Vec::new(), of_node: vec![NO_ITEM; graph.nodes.len()] };
        for (index, unit) in input.units.iter().enumerate() {
            for id in graph.ids_in(index) {
                let node = graph[id];
                if !node.is_shareable() || node.kind.is_scope() {
                    continue;
                }
                let representative = representatives[id as usize];
                let targeted =
                    node.flags & (Flags::INTERIOR_TARGET | Flags::FOREIGN_TARGET | Flags::INDEXED);
                if !targeted.is_empty() {
                    graph[representative].flags |= targeted;
                }
                let mut item = items.of_node[representative as usize];
                if item == NO_ITEM {
                    item = items.admit(graph, representative, id);
                }
                items.of_node[id as usize] = item;
                let item = &mut items.all[item as usize];
                if item.last_holder != index as u32 {
                    let last = input.units.get(item.last_holder as usize);
                    if last.is_none_or(|last| last.program != unit.program) {
                        item.has_several_programs |= last.is_some();
                        item.programs = qualify(item.programs, unit.program as u64);
                    }
                    item.has_several_holders |= last.is_some();
                    item.last_holder = index as u32;
                    item.holders = qualify(item.holders, index as u64);
                    item.viewers = item.viewers.saturating_add(importers[index].len() as u32);
                    item.was_shared |= unit.role == Role::Partial;
                }
            }
        }
        items
    }

    /// Finds the item for a class of nodes, at the class's `first` node.
    fn admit(&mut self, graph: &Graph, representative: NodeId, first: NodeId) -> u32 {
        let mut item = self.of_node[graph[first].parent as usize];
        if item == NO_ITEM || graph[representative].is(Flags::DISSENTING) {
            item = self.all.len() as u32;
            self.all.push(Item {
                representative,
                size: 0,
                viewers: 0,
                holders: 0,
                last_holder: u32::MAX,
                has_several_holders: false,
                programs: 0,
                has_several_programs: false,
                was_shared: false,
                is_ambiguous: false,
            });
        }
        self.all[item as usize].size += u64::from(graph.own_size(representative));
        self.of_node[representative as usize] = item;
        item
    }

    pub fn containing(&self, id: NodeId) -> Option<usize> {
        Some(self.of_node[id as usize]).filter(|&item| item != NO_ITEM).map(|item| item as usize)
    }

    /// Undoes the merging of items that several units hold and no partial unit took.
    pub fn keep_copies_apart(
        &self,
        graph: &mut Graph,
        representatives: &mut [NodeId],
        pool_of_item: &[Option<u32>],
    ) {
        for id in graph.ids() {
            let Some(item) = self.containing(id) else { continue };
            let is_unshared = self.all[item].has_several_holders && pool_of_item[item].is_none();
            let parent = graph.parent(id);
            if is_unshared || (parent.is(Flags::BOUND) && !parent.kind.is_scope()) {
                representatives[id as usize] = id;
                graph[id].flags = (graph[id].flags | Flags::BOUND) - Flags::DISSENTING;
            }
        }
    }
}
