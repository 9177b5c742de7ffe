//! The entries of all units as one graph, small enough to keep while the bytes stay where they are.

mod classify;
mod foreign;
mod node;
mod rank;
mod scan;
mod walk;

use std::ops::{Index, IndexMut, Range};

pub use node::{Edge, Flags, Kept, Link, Node, NodeId, NodeKind};
pub use scan::qualify;
pub use walk::for_each_reference;

use crate::error::{Result, unsupported};
use crate::read::{AddressRange, Input, PageReleaser, Program};
use foreign::ForeignEdge;
use scan::ScannedUnit;

/// Few enough bytes that the nodes in them fill a cache line or two.
const STRIDE: u32 = 128;

#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    edges: Vec<Edge>,
    /// The root of each unit, and then the number of nodes.
    roots: Vec<NodeId>,
    /// For each unit and each [`STRIDE`] of its bytes, the last node that starts at or before them.
    milestones: Vec<Box<[NodeId]>>,
    /// For each unit, the partial units that it imports.
    pub imports: Vec<Vec<usize>>,
    /// The functions with live code, in file order.
    pub functions: Vec<(NodeId, Vec<AddressRange>)>,
}

/// Digests of each node, needed only until equal nodes are known.
#[derive(Default)]
pub struct Digests {
    /// Of all that the node's entries say, but for where their references lead.
    pub shapes: Vec<u128>,
    /// Of the qualified name; for a method, of its symbol. 0 if there is none.
    pub names: Vec<u64>,
}

/// What a node's shape gains when its edge with this index leads to an inner entry of the target.
fn digest_of_inner_target(edge: u32, ordinal: u32) -> u128 {
    qualify(edge.into(), ordinal.into()).into()
}

impl Graph {
    pub fn scan(input: &Input, cross_unit_references: bool) -> Result<(Graph, Digests)> {
        let (mut graph, mut digests, mut foreign) = Default::default();
        let total = input.units.iter().map(|unit| unit.end - unit.start).sum();
        let mut pages = PageReleaser::new(input, total);
        crate::ordered::stream(
            input.units.iter(),
            |unit| scan::scan_unit(input, unit, cross_unit_references),
            |unit| {
                pages.advance(unit.nodes[0].end.into());
                Graph::append(&mut graph, &mut digests, &mut foreign, unit)
            },
        )?;
        input.release_pages();
        graph.roots.push(graph.nodes.len() as NodeId);
        graph.follow_foreign_edges(input, &mut digests, &foreign)?;
        Ok((graph, digests))
    }

    fn append(
        &mut self,
        digests: &mut Digests,
        foreign: &mut Vec<ForeignEdge>,
        unit: ScannedUnit,
    ) -> Result<()> {
        if self.nodes.len() + unit.nodes.len() > Edge::MOST_NODES
            || self.edges.len() + unit.edges.len() > u32::MAX as usize
        {
            return Err(unsupported!("there are more than {} declarations", Edge::MOST_NODES));
        }
        let (root, first_edge) = (self.nodes.len() as NodeId, self.edges.len() as u32);
        self.roots.push(root);
        self.milestones.push(unit.milestones);
        self.nodes.extend(unit.nodes.iter().map(|node| Node {
            parent: node.parent + root,
            after: node.after + root,
            first_edge: node.first_edge + first_edge,
            ..*node
        }));
        self.edges
            .extend(unit.edges.iter().map(|edge| Edge::new(edge.target() + root, edge.link())));
        self.imports.push(unit.imports);
        self.functions.extend(unit.functions.into_iter().map(|(id, ranges)| (id + root, ranges)));
        digests.shapes.extend(unit.digests.shapes);
        digests.names.extend(unit.digests.names);
        foreign.extend(unit.foreign.iter().map(|edge| ForeignEdge {
            source: edge.source + root,
            edge: edge.edge + first_edge,
            ..*edge
        }));
        Ok(())
    }

    pub fn ids(&self) -> Range<NodeId> {
        0..self.nodes.len() as NodeId
    }

    /// The nodes of a unit. The first is its root.
    pub fn ids_in(&self, unit: usize) -> Range<NodeId> {
        self.roots[unit]..self.roots[unit + 1]
    }

    pub fn ids_of(&self, program: &Program) -> Range<NodeId> {
        self.roots[program.units.start]..self.roots[program.units.end]
    }

    /// Cuts a table with an element for each node into a part for each unit.
    pub fn split_by_unit<'t, T>(&self, mut table: &'t mut [T]) -> Vec<&'t mut [T]> {
        let lengths = self.roots.windows(2).map(|pair| (pair[1] - pair[0]) as usize);
        lengths.map(|length| table.split_off_mut(..length).unwrap_or_default()).collect()
    }

    pub fn unit_of(&self, id: NodeId) -> usize {
        self.roots.partition_point(|&root| root <= id) - 1
    }

    pub fn edges(&self, id: NodeId) -> &[Edge] {
        let node = &self[id];
        &self.edges[node.first_edge as usize..][..node.edge_count as usize]
    }

    /// The declaration that a node completes.
    pub fn specification(&self, id: NodeId) -> Option<NodeId> {
        // It is among the references of the node's first entry, which are few.
        let mut edges = self.edges(id).iter().take(4);
        edges.find(|edge| edge.link() == Link::Specification).map(|edge| edge.target())
    }

    pub fn parent(&self, id: NodeId) -> &Node {
        &self[self[id].parent]
    }

    pub fn children(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        let within = move |child: NodeId| (child < self[id].after).then_some(child);
        std::iter::successors(within(id + 1), move |&child| within(self[child].after))
    }

    /// The input bytes of a node, without its children's.
    pub fn own_size(&self, id: NodeId) -> u32 {
        let span = |id: NodeId| self[id].end - self[id].offset;
        span(id) - self.children(id).map(span).sum::<u32>()
    }

    /// The node and what encloses it, innermost first, without the root.
    pub fn lineage(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(id), |&id| Some(self[id].parent))
            .take_while(|&id| self[id].kind != NodeKind::Root)
    }

    /// The node that holds the entry at `position`, and how many bytes into it the entry is.
    pub fn locate(&self, input: &Input, position: u64) -> Result<(NodeId, u32)> {
        let unit = input.unit_at(position)?;
        let offset = (position - input.units[unit].start) as u32;
        Ok(self.locate_in(unit, offset))
    }

    /// Like [`Graph::locate`], given an offset that lies in this unit.
    #[inline]
    pub fn locate_in(&self, unit: usize, offset: u32) -> (NodeId, u32) {
        let ids = self.ids_in(unit);
        let mut id = ids.start + self.milestones[unit][(offset / STRIDE) as usize];
        while id + 1 < ids.end && self[id + 1].offset <= offset {
            id += 1;
        }
        while self[id].end <= offset && self[id].kind != NodeKind::Root {
            id = self[id].parent;
        }
        (id, offset.saturating_sub(self[id].offset))
    }
}

impl Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id as usize]
    }
}

impl IndexMut<NodeId> for Graph {
    fn index_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id as usize]
    }
}
