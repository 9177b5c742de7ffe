//! Finds all the nodes that must stay in their unit.

use super::Referrers;
use crate::graph::{Flags, Graph, Kept, NodeKind};

/// gdb 13 learns a definition's scope from its declaration only if both are in one unit. Mostly a
/// stand-in for the declaration will do, but not in a type that has no name to open a shell by,
/// nor for a variable in a namespace, where gdb would take the stand-in for the variable.
pub fn bind_declarations_of_definitions(graph: &mut Graph) {
    for id in graph.ids() {
        let node = graph[id];
        let is_definition = node.is(Flags::BOUND) || node.kind.is_aggregate();
        if node.kept == Kept::Nothing || !is_definition {
            continue;
        }
        let Some(declaration) = graph.specification(id) else { continue };
        let scope = graph.parent(declaration);
        let needs_original = match scope.kind {
            NodeKind::Root => false,
            NodeKind::Namespace => !node.kind.has_body(),
            _ => !scope.is(Flags::LINKAGE) || node.kind.is_aggregate(),
        };
        if needs_original && graph.unit_of(declaration) == graph.unit_of(id) {
            graph[declaration].flags |= Flags::BOUND;
        }
    }
}

/// Nothing shared may refer into a compile unit, or a debugger would read that unit too.
pub fn bind_referrers(graph: &mut Graph, referrers: &Referrers) {
    let (mut pending, mut newly_bound) = (Vec::new(), Vec::new());
    for id in graph.ids() {
        let node = &graph[id];
        if node.kept != Kept::Nothing && (node.is(Flags::BOUND) || node.kind.is_scope()) {
            pending.push(id);
        }
        while let Some(id) = pending.pop() {
            let (node, parent) = (&graph[id], graph.parent(id));
            let is_inside = |other| node.kind.is_scope() && graph[other].parent == id;
            let refers = |other| graph.edges(other).iter().any(|edge| edge.target() == id);
            let dependents = referrers.dependents(graph, id);
            newly_bound.extend(dependents.filter(|&other| !is_inside(other) || refers(other)));
            // A debugger finds a static member only through the class's definition.
            if node.kind == NodeKind::Variable
                && !node.is(Flags::TEMPLATE)
                && parent.kind.is_aggregate()
                && !parent.is(Flags::DECLARATION)
            {
                newly_bound.push(node.parent);
            }
            for other in newly_bound.drain(..) {
                if !graph[other].is(Flags::BOUND) {
                    graph[other].flags |= Flags::BOUND;
                    pending.push(other);
                }
            }
        }
    }
}
