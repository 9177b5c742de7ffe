//! Decides which unit of the output holds each node, and which units import which.
//!
//! An *item* is a namespace-level node with its members. One that several units hold moves to a
//! partial unit, and so does all that it refers to. A unit imports every partial unit that took
//! something of its own, and thereby sees that unit's other items too. That is harmless for a name
//! with one meaning in the whole program, so such items are pooled in a few large partial units.
//! An item with an ambiguous name shares a partial unit only with items of exactly the same holders.
//!
//! An item that several programs hold goes to the common file, beside items of exactly the same
//! programs, so that no program gains the names of another.

mod items;
mod meanings;
mod pools;

use rayon::prelude::*;

use crate::error::Result;
use crate::graph::{Flags, Graph, Kept, NodeId};
use crate::read::{Input, Role, Unit};
use items::Items;

pub struct Plan {
    /// For each node, the one that is written in its place.
    pub representatives: Vec<NodeId>,
    /// For each node, the index of the output unit that holds its representative.
    pub homes: Vec<u32>,
    /// Sorted pairs of a class and a member that it gains from another copy.
    pub gained_members: Vec<(NodeId, NodeId)>,
    /// The common file's come first, then the other partial units.
    pub units: Vec<OutputUnit>,
    /// How many units the common file has.
    pub common_units: u32,
    /// For each program, the indexes of its units.
    pub units_of_programs: Vec<Vec<u32>>,
    /// For each input unit, the output unit that it becomes.
    pub successors: Vec<Option<u32>>,
    /// For each input unit, an output unit that sees all that it held.
    pub heirs: Vec<Option<u32>>,
}

pub struct OutputUnit {
    /// The input unit that it continues or, for a new partial unit, takes after.
    pub source: usize,
    /// `None` in the common file.
    pub program: Option<usize>,
    /// How many units come before it in its file.
    pub ordinal: u32,
    /// The content of a new partial unit. `None` for the others.
    pub shared: Option<Vec<NodeId>>,
    pub is_partial: bool,
    pub imports: Vec<u32>,
    /// The input bytes of what it holds.
    pub weight: u64,
}

impl OutputUnit {
    fn new(source: usize, program: Option<usize>, is_partial: bool) -> Self {
        let imports = Vec::new();
        OutputUnit { source, program, ordinal: 0, shared: None, is_partial, imports, weight: 0 }
    }
}

pub fn place(
    input: &Input,
    graph: &mut Graph,
    mut representatives: Vec<NodeId>,
    names: Vec<u64>,
) -> Result<Plan> {
    let importers = importers(input, graph)?;
    let mut items = Items::collect(input, graph, &representatives, &importers);
    meanings::flag_ambiguous_items(input, graph, &representatives, &names, &mut items)?;
    drop(names);
    let (mut units, pool_of_item) = pools::fill(input, graph, &representatives, &items);
    items.keep_copies_apart(graph, &mut representatives, &pool_of_item);
    let successors = continue_input_units(input, graph, &mut units);

    let mut homes = items.of_node;
    let wanted: Vec<_> = (graph.split_by_unit(&mut homes).into_par_iter().enumerate())
        .map(|(unit, homes)| {
            settle(graph, &representatives, &pool_of_item, unit, successors[unit], homes)
        })
        .collect();
    for (index, (pools, weight)) in wanted.into_iter().enumerate() {
        let is_partial = input.units[index].role == Role::Partial;
        if let Some(successor) = successors[index] {
            units[successor as usize].weight = weight;
        }
        for importer in importers[index].iter().filter_map(|&unit| successors[unit as usize]) {
            let itself = successors[index].filter(|_| is_partial);
            units[importer as usize].imports.extend(pools.iter().copied().chain(itself));
        }
    }
    let (mut common, mut units_of_programs) = (Vec::new(), vec![Vec::new(); input.programs.len()]);
    for (index, unit) in (0..).zip(&mut units) {
        let in_file = unit.program.map_or(&mut common, |program| &mut units_of_programs[program]);
        unit.ordinal = in_file.len() as u32;
        in_file.push(index);
        unit.imports.sort_unstable();
        unit.imports.dedup();
    }
    let gained_members = gain_members(graph, &representatives);
    let heir = |viewers: &Vec<u32>| successors[*viewers.first()? as usize];
    let heirs = importers.iter().map(heir).collect();
    Ok(Plan {
        representatives,
        homes,
        gained_members,
        units,
        common_units: common.len() as u32,
        units_of_programs,
        successors,
        heirs,
    })
}

/// For each unit, the compile units that see it: itself, or those that import it by any path.
fn importers(input: &Input, graph: &Graph) -> Result<Vec<Vec<u32>>> {
    let mut importers = vec![Vec::new(); input.units.len()];
    for (viewer, source) in (0..).zip(&input.units).filter(|(_, unit)| unit.role != Role::Partial) {
        let (mut pending, mut steps) = (vec![viewer as usize], 0);
        while let Some(unit) = pending.pop() {
            if importers[unit].last() != Some(&viewer) {
                importers[unit].push(viewer);
                pending.extend(&graph.imports[unit]);
                steps += graph.imports[unit].len();
            }
        }
        input.program(source).allowance.spend(steps)?;
    }
    Ok(importers)
}

/// Adds the input's units to the output, but for the partial units that nothing is left in.
fn continue_input_units(
    input: &Input,
    graph: &Graph,
    units: &mut Vec<OutputUnit>,
) -> Vec<Option<u32>> {
    let holds_something = |unit: usize| {
        graph.ids_in(unit).map(|id| &graph[id]).any(|node| match node.kind.is_scope() {
            true => node.is(Flags::STAYS | Flags::FOREIGN_TARGET),
            false => node.kept != Kept::Nothing && node.is(Flags::BOUND | Flags::OPERAND),
        })
    };
    let (partial, whole): (Vec<_>, Vec<_>) =
        (0..input.units.len()).partition(|&unit| input.units[unit].role == Role::Partial);
    let mut successors = vec![None; input.units.len()];
    for source in partial.into_iter().filter(|&unit| holds_something(unit)).chain(whole) {
        successors[source] = Some(units.len() as u32);
        let Unit { program, role, .. } = input.units[source];
        units.push(OutputUnit::new(source, Some(program), role == Role::Partial));
    }
    successors
}

/// Turns each node's item into its home. Gives the pools that took some of the unit's nodes, and
/// the size of those that stay.
fn settle(
    graph: &Graph,
    representatives: &[NodeId],
    pool_of_item: &[Option<u32>],
    unit: usize,
    successor: Option<u32>,
    homes: &mut [u32],
) -> (Vec<u32>, u64) {
    let (mut pools, mut weight) = (Vec::new(), 0);
    for (id, home) in graph.ids_in(unit).zip(homes) {
        let pool = pool_of_item.get(*home as usize).copied().flatten();
        *home = pool.or(successor).unwrap_or(u32::MAX);
        match pool {
            Some(pool) if pools.last() != Some(&pool) => pools.push(pool),
            None if graph[id].kept == Kept::Whole && representatives[id as usize] == id => {
                weight += u64::from(graph.own_size(id));
            }
            _ => {}
        }
    }
    pools.sort_unstable();
    pools.dedup();
    (pools, weight)
}

fn gain_members(graph: &mut Graph, representatives: &[NodeId]) -> Vec<(NodeId, NodeId)> {
    let mut gained: Vec<_> = (graph.ids().into_par_iter())
        .filter(|&id| representatives[id as usize] == id && graph[id].is_shareable())
        .filter(|&id| !graph[id].is(Flags::DISSENTING) && graph.parent(id).kind.is_aggregate())
        .map(|id| (representatives[graph[id].parent as usize], id))
        .filter(|&(class, member)| class != graph[member].parent)
        .collect();
    gained.par_sort_unstable();
    gained.iter().for_each(|&(class, _)| graph[class].flags |= Flags::EXTENDED);
    gained
}
