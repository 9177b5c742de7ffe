//! References from one unit to another, which can be followed only once all units are scanned.

use rayon::prelude::*;

use super::{Digests, Edge, Flags, Graph, Link, NodeId, digest_of_inner_target};
use crate::error::{Result, corrupt};
use crate::read::Input;

pub struct ForeignEdge {
    pub source: NodeId,
    pub edge: u32,
    pub position: u64,
}

impl Graph {
    pub(super) fn follow_foreign_edges(
        &mut self,
        input: &Input,
        digests: &mut Digests,
        foreign: &[ForeignEdge],
    ) -> Result<()> {
        let targets: Vec<_> =
            foreign.par_iter().map(|edge| self.locate(input, edge.position).ok()).collect();
        let mut inner = Vec::new();
        for (&ForeignEdge { source, edge: index, position }, target) in foreign.iter().zip(targets)
        {
            let (target, depth) = target.map_or_else(|| self.locate(input, position), Ok)?;
            let edge = &mut self.edges[index as usize];
            if edge.link() == Link::Operand {
                return Err(corrupt!("an expression leads out of its unit to {position:#x}"));
            }
            let link = edge.link();
            *edge = Edge::new(target, if depth == 0 { link } else { Link::Interior });
            if link == Link::Pointee && input.is_package() {
                self[target].flags |= Flags::BOUND;
            }
            self[target].flags |= Flags::FOREIGN_TARGET;
            if depth != 0 {
                self[target].flags |= Flags::INTERIOR_TARGET;
                if self[target].kind.has_body() {
                    self[source].flags |= Flags::BOUND;
                } else if !self[source].is(Flags::BOUND) {
                    inner.push((target, depth, source, index));
                }
            }
        }
        inner.sort_unstable();
        for edges in inner.chunk_by(|one, other| one.0 == other.0) {
            let depths = self.entry_depths(input, edges[0].0)?;
            for &(_, depth, source, index) in edges {
                let ordinal = depths.binary_search(&depth);
                let ordinal =
                    ordinal.map_err(|_| corrupt!("a reference leads to the middle of an entry"))?;
                let edge = index - self[source].first_edge;
                digests.shapes[source as usize] ^= digest_of_inner_target(edge, ordinal as u32);
            }
        }
        Ok(())
    }
}
