//! The graph's edges, reversed.

use crate::graph::{Graph, NodeId};

/// For each node, the shareable nodes that refer to it.
pub struct Referrers {
    starts: Vec<u32>,
    sources: Vec<NodeId>,
}

impl Referrers {
    pub fn new(graph: &Graph) -> Self {
        let edges = || {
            let sources = graph.ids().filter(|&id| graph[id].is_shareable());
            sources
                .flat_map(|id| graph.edges(id).iter().map(move |edge| (id, edge.target() as usize)))
        };
        let mut starts = vec![0u32; graph.nodes.len() + 1];
        edges().for_each(|(_, target)| starts[target] += 1);
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut sources = vec![0; total as usize];
        edges().for_each(|(source, target)| {
            starts[target] -= 1;
            sources[starts[target] as usize] = source;
        });
        Referrers { starts, sources }
    }

    /// The nodes whose fate hangs on that of `id`: its referrers and its children.
    pub fn dependents<'r>(&'r self, graph: &'r Graph, id: NodeId) -> impl Iterator<Item = NodeId> {
        let (start, end) = (self.starts[id as usize], self.starts[id as usize + 1]);
        let referrers = self.sources[start as usize..end as usize].iter().copied();
        referrers.chain(graph.children(id)).filter(|&dependent| graph[dependent].is_shareable())
    }
}
