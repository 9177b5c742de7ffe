//! Keeps a type out of the common file if a program has only another type of that name.
//!
//! gdb searches the whole common file for a name, whichever of its units a program imports.

use hashbrown::{HashMap, HashSet};
use rayon::prelude::*;

use crate::graph::{Flags, Graph, Kept, NodeId, NodeKind};
use crate::read::{Input, Program};

/// The definitions that are not the same in every program that defines their name.
pub fn contested(input: &Input, graph: &Graph, names: &[u64], keys: &[u128]) -> Vec<NodeId> {
    if !input.is_package() {
        return Vec::new();
    }
    let definitions =
        |program: &Program| graph.ids_of(program).filter(|&id| is_global_definition(graph, id));
    let layouts_in = |program| -> HashSet<_> {
        let layout = |id: NodeId| graph[id].is_shareable().then(|| keys[id as usize]);
        definitions(program).map(|id| (names[id as usize], layout(id))).collect()
    };
    let (mut with_name, mut with_layout) = (HashMap::new(), HashMap::new());
    for layouts in input.programs.par_iter().map(layouts_in).collect::<Vec<_>>() {
        let own_names: HashSet<_> = layouts.iter().map(|&(name, _)| name).collect();
        own_names.into_iter().for_each(|name| *with_name.entry(name).or_insert(0) += 1);
        layouts.into_iter().for_each(|layout| *with_layout.entry(layout).or_insert(0) += 1);
    }
    let is_contested = |&id: &NodeId| {
        let (name, key) = (names[id as usize], keys[id as usize]);
        graph[id].is_shareable() && with_layout[&(name, Some(key))] != with_name[&name]
    };
    input.programs.par_iter().flat_map_iter(definitions).filter(is_contested).collect()
}

/// The nodes that would take one of those along to the common file, each with its program.
pub fn entangled(
    input: &Input,
    graph: &Graph,
    representatives: &[NodeId],
    contested: &[NodeId],
) -> Vec<(NodeId, u64)> {
    let representative = |id: NodeId| representatives[id as usize];
    // A member and its merged class go together.
    let needers = |id: NodeId| {
        let class = graph.parent(id).kind.is_aggregate().then(|| representative(graph[id].parent));
        let targets = graph.edges(id).iter().map(|edge| representative(edge.target()));
        targets.chain(class).map(move |needed| (needed, id)).chain(class.map(|class| (id, class)))
    };
    let mut needs: Vec<_> = (graph.ids().into_par_iter())
        .filter(|&id| representative(id) == id && graph[id].is_shareable())
        .flat_map_iter(needers)
        .collect();
    needs.par_sort_unstable();
    let mut is_entangled = vec![false; representatives.len()];
    let mut pending: Vec<_> = contested.iter().map(|&id| representative(id)).collect();
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut is_entangled[id as usize], true) {
            let first = needs.partition_point(|need| need.0 < id);
            pending.extend(needs[first..].iter().take_while(|it| it.0 == id).map(|it| it.1));
        }
    }
    let nodes = (0..)
        .zip(&input.programs)
        .flat_map(|(index, program)| graph.ids_of(program).map(move |id| (id, index)));
    nodes
        .filter(|&(id, _)| graph[id].is_shareable() && is_entangled[representative(id) as usize])
        .collect()
}

fn is_global_definition(graph: &Graph, id: NodeId) -> bool {
    let node = &graph[id];
    (node.kind.is_aggregate() || node.kind == NodeKind::Typedef)
        && node.kept == Kept::Whole
        && node.is(Flags::NAMED)
        && !node.is(Flags::DECLARATION | Flags::IN_FUNCTION)
}
