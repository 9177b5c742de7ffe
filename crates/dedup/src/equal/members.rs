//! Picks the copy that stands for each class, and settles what copies of a type disagree about.

use hashbrown::{HashMap, HashSet};
use rayon::prelude::*;

use super::refine::Class;
use crate::graph::{Flags, Graph, NodeId, NodeKind, qualify};

/// Lower is better: a definition in a definition, then one in a declaration, then a declaration.
fn rank(graph: &Graph, id: NodeId) -> u8 {
    let is_declared =
        |node: &crate::graph::Node| node.kind.is_aggregate() && node.is(Flags::DECLARATION);
    2 * u8::from(is_declared(&graph[id])) + u8::from(is_declared(graph.parent(id)))
}

/// For each node, the first of the best rank in its class.
pub fn representatives(graph: &Graph, classes: &[Class]) -> Vec<NodeId> {
    let class_count = classes.par_iter().max().map_or(0, |&last| last as usize + 1);
    let mut best = vec![u32::MAX; class_count];
    for id in graph.ids() {
        let best = &mut best[classes[id as usize] as usize];
        *best = (*best).min(u32::from(rank(graph, id)) << 30 | id);
    }
    classes.par_iter().map(|&class| best[class as usize] << 2 >> 2).collect()
}

/// Members that have the name of another member of their merged class, yet differ from it.
#[derive(Default)]
pub struct Conflicts {
    /// These can stand in a declaration of the class, beside the merged definition.
    pub dissenting: Vec<NodeId>,
    /// These cannot, so the copies that hold them are not merged with the rest.
    pub splitting: HashSet<NodeId>,
}

pub fn conflicts(graph: &Graph, representatives: &[NodeId], names: &[u64]) -> Conflicts {
    let mut members: Vec<_> = (graph.ids().into_par_iter())
        .filter(|&id| representatives[id as usize] == id && names[id as usize] != 0)
        .filter(|&id| graph[id].is_shareable() && graph.parent(id).kind.is_aggregate())
        .map(|id| {
            let node = &graph[id];
            let is_declared = node.kind.is_aggregate() && node.is(Flags::DECLARATION);
            let class = representatives[node.parent as usize];
            ((class, names[id as usize], is_declared), rank(graph, id), id)
        })
        .collect();
    members.par_sort_unstable();
    let mut conflicts = Conflicts::default();
    for namesakes in members.chunk_by(|one, other| one.0 == other.0) {
        let first_copy = graph[namesakes[0].2].parent;
        for &(_, _, id) in namesakes.iter().filter(|member| graph[member.2].parent != first_copy) {
            let node = &graph[id];
            let needs_definition = node.kind == NodeKind::Variable && !node.is(Flags::TEMPLATE);
            if needs_definition && !graph.parent(id).is(Flags::DECLARATION) {
                conflicts.splitting.insert(id);
            } else {
                conflicts.dissenting.push(id);
            }
        }
    }
    conflicts
}

/// The definitions that hold any of these members, each with a digest of which.
pub fn holders_of(
    graph: &Graph,
    representatives: &[NodeId],
    members: &HashSet<NodeId>,
) -> Vec<(NodeId, u64)> {
    let mut holders = HashMap::new();
    for id in graph.ids().filter(|&id| graph[id].kind == NodeKind::Variable) {
        let member = representatives[id as usize];
        if members.contains(&member) && !graph.parent(id).is(Flags::DECLARATION) {
            let digest = holders.entry(graph[id].parent).or_insert(0u64);
            *digest = digest.wrapping_add(qualify(0, member.into()));
        }
    }
    holders.into_iter().collect()
}
