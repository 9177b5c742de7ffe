//! The first partition: by what a node says, and by the names of what it refers to.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use hashbrown::HashMap;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_128;

use crate::graph::{Flags, Graph, Kept, NodeId, NodeKind, qualify};
use crate::read::{Encoding, Family, Input, Unit};

/// How many pointers, qualifiers and the like a key looks through. Refinement sees the rest.
const MOST_MODIFIERS: usize = 6;

/// What units must agree on to share a partial unit.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Dialect {
    encoding: Encoding,
    family: Family,
    /// A relative path cannot be respelled under an absolute directory, or under an unknown one.
    has_absolute_directory: bool,
    hidden_directory: Option<u64>,
    /// lldb takes `.debug_names` to be complete for each unit that it lists.
    is_in_name_index: bool,
}

impl Dialect {
    pub fn of(input: &Input, unit: &Unit) -> Self {
        let lines = input.line_table(unit);
        Dialect {
            encoding: unit.encoding,
            family: unit.family(),
            is_in_name_index: unit.is_in_name_index,
            has_absolute_directory: lines.is_some_and(|it| it.directories[0].starts_with(b"/")),
            hidden_directory: lines.and_then(|lines| lines.hidden_directory),
        }
    }
}

pub struct Classes {
    /// For each node, the first one with its key.
    pub of_node: Vec<NodeId>,
    /// The declarations that were put in the class of a definition, each with its own class.
    pub followers: Vec<(NodeId, NodeId)>,
}

pub fn classes_by_key(
    input: &Input,
    graph: &Graph,
    mut shapes: Vec<u128>,
    names: &[u64],
) -> Classes {
    let mut known = HashMap::new();
    let dialects: Vec<u128> = (input.units.iter().zip(0..))
        .map(|(unit, index)| *known.entry(Dialect::of(input, unit)).or_insert(index))
        .collect();
    turn_shapes_into_keys(graph, &mut shapes, names, &dialects);
    let mut of_node = first_with_each_key(graph, &shapes);
    // A common file holds definitions that cannot be seen from here.
    if input.has_common_file() {
        return Classes { of_node, followers: Vec::new() };
    }
    let definitions = only_definitions(graph, &shapes, names, &dialects, &of_node);
    let mut followers = Vec::new();
    for (index, unit) in input.units.iter().enumerate() {
        for id in graph.ids_in(index) {
            let node = &graph[id];
            if node.is(Flags::HOLLOW)
                && node.is_shareable()
                && (node.is(Flags::LINKAGE) || unit.family() == Family::C)
                && let Some(&class) =
                    definitions.get(&(names[id as usize], node.kind as u8, dialects[index]))
            {
                followers.push((id, std::mem::replace(&mut of_node[id as usize], class)));
            }
        }
    }
    Classes { of_node, followers }
}

fn turn_shapes_into_keys(graph: &Graph, shapes: &mut [u128], names: &[u64], dialects: &[u128]) {
    let label = |mut id: NodeId| {
        let mut label = 0;
        for _ in 0..MOST_MODIFIERS {
            if names[id as usize] != 0 {
                return label ^ names[id as usize];
            }
            label = qualify(label, shapes[id as usize] as u64);
            match graph.edges(id).first() {
                Some(edge) if graph[id].kind == NodeKind::Modifier => id = edge.target(),
                _ => break,
            }
        }
        label
    };
    let labels: Vec<u64> = graph
        .ids()
        .into_par_iter()
        .map(|id| if graph[id].is_shareable() { label(id) } else { 0 })
        .collect();
    graph.split_by_unit(shapes).into_par_iter().enumerate().for_each(|(unit, shapes)| {
        let mut said = Vec::new();
        for (id, shape) in
            graph.ids_in(unit).zip(shapes).filter(|(id, _)| graph[*id].is_shareable())
        {
            said.clear();
            said.extend_from_slice(&shape.to_le_bytes());
            said.extend_from_slice(&names[graph[id].parent as usize].to_le_bytes());
            for edge in graph.edges(id) {
                said.extend_from_slice(&labels[edge.target() as usize].to_le_bytes());
            }
            *shape = xxh3_128(&said) ^ dialects[unit];
        }
    });
}

fn first_with_each_key(graph: &Graph, keys: &[u128]) -> Vec<NodeId> {
    let firsts: Vec<_> = graph.ids().into_par_iter().map(AtomicU32::new).collect();
    // Each thread looks at every key, and takes its own share of them.
    let shares = rayon::current_num_threads().min(16) as u64;
    (0..shares).into_par_iter().for_each(|share| {
        let mut seen = HashMap::new();
        for (id, &key) in graph.ids().zip(keys) {
            let halves = [key as u64, (key >> 64) as u64];
            if ((halves[1] >> 32) * shares) >> 32 == share && graph[id].is_shareable() {
                firsts[id as usize].store(*seen.entry(halves).or_insert(id), Relaxed);
            }
        }
    });
    firsts.into_iter().map(AtomicU32::into_inner).collect()
}

/// By name, kind and dialect, the class of each type whose definitions all have one key.
fn only_definitions(
    graph: &Graph,
    keys: &[u128],
    names: &[u64],
    dialects: &[u128],
    classes: &[NodeId],
) -> HashMap<(u64, u8, u128), NodeId> {
    let (mut layouts, mut definitions) = (HashMap::new(), HashMap::new());
    for (unit, &dialect) in dialects.iter().enumerate() {
        for id in graph.ids_in(unit).filter(|&id| classes[id as usize] == id) {
            let (node, name) = (&graph[id], names[id as usize]);
            let is_definition = node.kind.is_aggregate() && !node.is(Flags::DECLARATION);
            if !is_definition || node.kept == Kept::Nothing || node.is(Flags::IN_FUNCTION) {
                continue;
            }
            // GCC can leave the name of a definition to its declaration.
            let name = graph.specification(id).map_or(name, |other| names[other as usize]);
            let layout =
                (node.is_shareable() && node.is(Flags::NAMED)).then(|| keys[id as usize] ^ dialect);
            let only = layouts.entry(name).or_insert(layout);
            *only = only.filter(|_| *only == layout);
            definitions.insert((name, node.kind as u8, dialect), id);
        }
    }
    definitions.retain(|(name, ..), _| layouts[name].is_some());
    definitions
}
