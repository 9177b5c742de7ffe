//! What an output unit holds at its top level, in order.

use crate::graph::{Flags, Graph, Kept, NodeId, NodeKind};
use crate::place::Plan;
use crate::read::{Input, Role};

#[derive(Clone, Copy)]
pub enum Part {
    /// A node with its members.
    Node(NodeId),
    /// Stands for a declaration that moved to a partial unit.
    StandIn(NodeId),
    /// Only its scope, which is a namespace.
    Empty,
}

#[derive(Clone, Copy)]
pub struct Scoped {
    /// The namespace or class to write the part in.
    pub scope: NodeId,
    pub part: Part,
}

#[derive(Clone, Copy)]
pub struct Outliner<'o, 'a> {
    pub input: &'o Input<'a>,
    pub graph: &'o Graph,
    pub plan: &'o Plan,
    /// The index of the output unit.
    pub home: u32,
}

impl Outliner<'_, '_> {
    pub fn outline(&self) -> Vec<Scoped> {
        let (graph, unit) = (self.graph, &self.plan.units[self.home as usize]);
        let in_own_scope = |id: NodeId| Scoped { scope: graph[id].parent, part: Part::Node(id) };
        if let Some(shared) = &unit.shared {
            return shared.iter().copied().map(in_own_scope).collect();
        }
        // Each part comes with the node whose place in the input it takes.
        let mut parts = Vec::new();
        for id in graph.ids_in(unit.source).skip(1) {
            let node = &graph[id];
            if node.kind == NodeKind::Namespace {
                parts.extend(
                    node.is(Flags::STAYS).then_some((id, Scoped { scope: id, part: Part::Empty })),
                );
                continue;
            }
            if !self.is_written(id) {
                continue;
            }
            let mut placed = (id, in_own_scope(id));
            if let Some(declaration) = self.departed_declaration(id) {
                let scope = graph[declaration].parent;
                if self.needs_stand_in(id, declaration) {
                    parts.push((declaration, Scoped { scope, part: Part::StandIn(declaration) }));
                } else if node.kind == NodeKind::Abstract && graph.parent(id).kind.is_scope() {
                    placed = (declaration, Scoped { scope, part: Part::Node(id) });
                }
            }
            if graph.parent(id).kind.is_scope() || !self.is_written_in_parent(id) {
                parts.push(placed);
            }
        }
        parts.sort_by_key(|&(place, _)| place);
        parts.into_iter().map(|(_, part)| part).collect()
    }

    /// Whether this very node is written in this unit.
    #[inline]
    fn is_written(&self, id: NodeId) -> bool {
        self.graph[id].kept != Kept::Nothing
            && self.plan.representatives[id as usize] == id
            && self.plan.homes[id as usize] == self.home
    }

    /// For a member that is written in this unit, whether it is written as part of its class.
    fn is_written_in_parent(&self, id: NodeId) -> bool {
        let node = &self.graph[id];
        !node.is(Flags::DISSENTING) && (!node.is(Flags::BOUND) || self.is_written(node.parent))
    }

    /// Whether a node is written where it stood, given that its parent is written in this unit.
    #[inline]
    pub fn stays_in_place(&self, child: NodeId) -> bool {
        self.is_written(child) && !self.graph[child].is(Flags::DISSENTING)
    }

    /// The declaration that a definition in a compile unit completes, if that is now shared.
    ///
    /// gdb 13 indexes a definition under its scope only if it finds that scope in the same unit,
    /// and otherwise misses breakpoints. So an abstract instance moves into its scope. Any other
    /// definition stays where readers look for code, and completes a stand-in in that scope.
    pub fn departed_declaration(&self, id: NodeId) -> Option<NodeId> {
        let (node, home) = (&self.graph[id], &self.plan.units[self.home as usize]);
        let is_definition = matches!(node.kind, NodeKind::Function | NodeKind::Abstract);
        if !(is_definition || node.is(Flags::LOCATED))
            || self.input.units[home.source].role == Role::Partial
        {
            return None;
        }
        let declaration = self.graph.specification(id)?;
        let is_shared =
            self.plan.units[self.plan.homes[declaration as usize] as usize].shared.is_some();
        (is_shared && home.shared.is_none()).then_some(declaration)
    }

    pub fn needs_stand_in(&self, id: NodeId, declaration: NodeId) -> bool {
        let (node, scope) = (&self.graph[id], self.graph.parent(declaration));
        match scope.kind {
            _ if node.kind == NodeKind::Abstract => {
                // libdw does not look into a union for the origin of an inlined call.
                let mut scopes = self.graph.lineage(declaration);
                scope.is(Flags::LINKAGE) && scopes.any(|id| self.graph[id].kind == NodeKind::Union)
            }
            _ if node.kept == Kept::Head => false,
            NodeKind::Namespace => node.kind == NodeKind::Function,
            kind => kind.is_aggregate() && scope.is(Flags::LINKAGE),
        }
    }
}
