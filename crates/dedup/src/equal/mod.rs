//! Finds the nodes that say the same.
//!
//! Two nodes are equal when their own entries are, their parents are, and their references lead to
//! equal nodes. Types refer to each other in cycles, so this is the coarsest partition that is
//! consistent with itself. It is found in two steps. A *key* digests a node together with the
//! names of what it refers to; nearly always, nodes with one key are equal. Refinement then splits
//! each class whose members turn out to refer to different classes, until none does.
//!
//! Two liberties make far more nodes equal than a strict comparison would:
//!
//! - A bare declaration of a struct *follows* the struct's definition, if the program has only one
//!   layout under that name. A debugger would look it up there anyway. Otherwise, two copies of a
//!   struct would differ whenever one unit happened to see the definition of some distant pointee.
//! - Methods, static members and nested types are nodes of their own, which in C++ and Rust do not
//!   count toward their class's equality. A merged class holds the union of them.

mod bind;
mod followers;
mod keys;
mod members;
mod namesakes;
mod referrers;
mod refine;

pub use keys::Dialect;

use crate::graph::{Digests, Graph, NodeId};
use crate::read::Input;
use referrers::Referrers;
use refine::Partition;

/// For each node, the one that stands for it and for all that are equal to it.
pub fn choose_representatives(
    input: &Input,
    graph: &mut Graph,
    digests: &mut Digests,
) -> Vec<NodeId> {
    bind::bind_declarations_of_definitions(graph);
    let referrers = Referrers::new(graph);
    bind::bind_referrers(graph, &referrers);
    let mut classes =
        keys::classes_by_key(input, graph, std::mem::take(&mut digests.shapes), &digests.names);
    let contested = std::mem::take(&mut classes.contested);
    let mut partition = Partition::new(input, graph, &referrers, classes);
    if !contested.is_empty() {
        partition.refine();
        let merged = members::representatives(graph, partition.classes());
        partition.split_leaders_by(namesakes::entangled(input, graph, &merged, &contested));
    }
    let (representatives, dissenters) = loop {
        partition.refine();
        let representatives = members::representatives(graph, partition.classes());
        let conflicts = members::conflicts(graph, &representatives, &digests.names);
        if conflicts.splitting.is_empty() {
            break (representatives, conflicts.dissenting);
        }
        partition.split_by(members::holders_of(graph, &representatives, &conflicts.splitting));
    };
    dissenters.into_iter().for_each(|id| graph[id].flags |= crate::graph::Flags::DISSENTING);
    representatives
}
