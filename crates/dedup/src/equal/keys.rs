//! The first partition: by what a node says, and by the names of what it refers to.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use hashbrown::HashMap;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_128;

use super::followers::{self, Follower, Keys};
use crate::graph::{Graph, NodeId, NodeKind, qualify};
use crate::read::{Encoding, Family, Input, Unit};

/// How many pointers, qualifiers and the like a key looks through. Refinement sees the rest.
const MOST_MODIFIERS: usize = 6;

/// What units must agree on to share a partial unit.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Dialect {
    encoding: Encoding,
    pub family: Family,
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
    pub followers: Vec<Follower>,
    /// Definitions that must stay out of a common file.
    pub contested: Vec<NodeId>,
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
    let contested = super::namesakes::contested(input, graph, names, &shapes);
    let mut of_node = first_with_each_key(graph, &shapes);
    let followers = followers::enlist(
        input,
        graph,
        Keys { keys: &shapes, names, dialects: &dialects },
        &mut of_node,
    );
    Classes { of_node, followers, contested }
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
