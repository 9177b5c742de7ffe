//! Marks from the roots: declarations, live functions and live statics keep what they refer to.

use gimli::constants::DW_TAG_base_type;

use crate::error::Result;
use crate::graph::{Flags, Graph, Kept, Link, NodeId, NodeKind, for_each_reference};
use crate::read::Input;

const WITHOUT_CODE: Flags = Flags::DISCARDED.union(Flags::DUPLICATE);

struct Marker<'m, 'a> {
    input: &'m Input<'a>,
    graph: &'m mut Graph,
    pending: Vec<NodeId>,
}

pub fn mark(input: &Input, graph: &mut Graph) -> Result<()> {
    let mut marker = Marker { input, graph, pending: Vec::new() };
    // A parent comes before its children, so each node's own claim is settled in one pass.
    for id in marker.graph.ids() {
        marker.keep(id, marker.own_claim(id));
        while let Some(id) = marker.pending.pop() {
            marker.keep_what_it_needs(id)?;
        }
    }
    Ok(())
}

impl Marker<'_, '_> {
    /// How much of a node is kept even if nothing refers to it.
    fn own_claim(&self, id: NodeId) -> Kept {
        let node = &self.graph[id];
        match node.kind {
            NodeKind::Function if !node.is(WITHOUT_CODE) => Kept::Whole,
            NodeKind::Variable if node.is(Flags::LIVE_STATIC) => Kept::Whole,
            _ if node.is(Flags::IN_FUNCTION | Flags::PLACEHOLDER) => Kept::Nothing,
            _ => self.claim_on_parent(id),
        }
    }

    /// How much of a node is kept if its parent is kept whole.
    fn claim_on_parent(&self, id: NodeId) -> Kept {
        let is_method = || self.graph.parent(id).kind.is_aggregate();
        match self.graph[id].kind {
            NodeKind::Function | NodeKind::Abstract if is_method() => Kept::Head,
            NodeKind::Function | NodeKind::Abstract | NodeKind::Modifier | NodeKind::Import => {
                Kept::Nothing
            }
            _ => Kept::Whole,
        }
    }

    #[inline]
    fn keep(&mut self, id: NodeId, kept: Kept) {
        if self.graph[id].kept < kept {
            self.graph[id].kept = kept;
            self.pending.push(id);
        }
    }

    fn keep_what_it_needs(&mut self, id: NodeId) -> Result<()> {
        let node = self.graph[id];
        let in_function = self.graph[node.parent].kind.has_body();
        self.keep(node.parent, if in_function { Kept::Head } else { Kept::Whole });
        if node.kept == Kept::Head {
            return self.keep_targets_of_head(id);
        }
        if node.kind == NodeKind::Function && node.is(Flags::IN_FUNCTION) {
            // gdb reads a nested function only if the enclosing one has code.
            let enclosing: Vec<_> = self.graph.lineage(node.parent).collect();
            for outer in enclosing {
                if self.graph[outer].is(Flags::DUPLICATE) {
                    self.keep(outer, Kept::Whole);
                }
            }
        }
        if node.kind.has_body() || node.is(Flags::IN_FUNCTION) {
            let mut child = id + 1;
            while child < node.after {
                self.keep(child, self.claim_on_parent(child));
                child = self.graph[child].after;
            }
        }
        for index in 0..node.edge_count as usize {
            let edge = self.graph.edges(id)[index];
            self.follow(edge.target(), edge.link())?;
        }
        Ok(())
    }

    fn keep_targets_of_head(&mut self, id: NodeId) -> Result<()> {
        let unit = &self.input.units[self.graph.unit_of(id)];
        let head = self.graph.head(self.input, id)?;
        let mut references = Vec::new();
        for (entry, _) in &head {
            for attribute in &entry.attributes {
                for_each_reference(unit, entry.tag, attribute, &mut Vec::new(), |target, link| {
                    references.push((target, link));
                })?;
            }
        }
        for (position, link) in references {
            if head.binary_search_by_key(&position, |(entry, _)| entry.position).is_err() {
                let (target, depth) = self.graph.locate(self.input, position)?;
                let is_plain = depth == 0 || link == Link::Operand;
                self.follow(target, if is_plain { link } else { Link::Interior })?;
            }
        }
        Ok(())
    }

    #[inline]
    fn follow(&mut self, target: NodeId, link: Link) -> Result<()> {
        let node = self.graph[target];
        if node.kind == NodeKind::Namespace {
            self.graph[target].flags |= Flags::STAYS;
        }
        let kept = match link {
            Link::Operand => {
                self.keep_in_unit(target)?;
                Kept::Whole
            }
            _ if link == Link::Interior || !node.is(WITHOUT_CODE) => Kept::Whole,
            Link::Call => self.needed_of_callee(target)?,
            _ => Kept::Head,
        };
        self.keep(target, kept);
        Ok(())
    }

    /// Binding a base type would bind nearly every type, so the unit gets a copy instead.
    fn keep_in_unit(&mut self, target: NodeId) -> Result<()> {
        if !self.graph[target].is(Flags::OPERAND) {
            let node = &self.graph[target];
            let is_base_type = node.kind == NodeKind::NamedType
                && self.graph.first_entry(self.input, target)?.tag == DW_TAG_base_type;
            self.graph[target].flags |= if is_base_type { Flags::OPERAND } else { Flags::BOUND };
        }
        Ok(())
    }

    /// To show tail calls and entry values, debuggers need the callee's address or its symbol.
    fn needed_of_callee(&mut self, callee: NodeId) -> Result<Kept> {
        let node = self.graph[callee];
        if node.kept == Kept::Whole || node.is(Flags::CALLED_BY_NAME) {
            return Ok(Kept::Nothing);
        }
        if self.graph.identity(self.input, callee)?.is_symbol {
            self.graph[callee].flags |= Flags::CALLED_BY_NAME;
            return Ok(Kept::Nothing);
        }
        Ok(if node.is(Flags::DUPLICATE) { Kept::Whole } else { Kept::Head })
    }
}
