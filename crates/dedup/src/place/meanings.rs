//! Finds the names that mean different things in different units.

use gimli::constants::*;
use hashbrown::{HashMap, HashSet};
use rayon::prelude::*;

use super::items::Items;
use crate::error::Result;
use crate::graph::{Flags, Graph, Kept, NodeId, NodeKind, qualify};
use crate::read::{Family, Input, Program, has_common_file};

/// C keeps the names of structs, unions and enums apart from all others.
fn as_tag(name: u64) -> u64 {
    !name
}

/// All the overloads of a function count as one meaning: debuggers find each by its code.
const FUNCTION: NodeId = NodeId::MAX;

#[derive(Default)]
struct Meanings {
    first: HashMap<u64, NodeId>,
    ambiguous: HashSet<u64>,
    /// The names that each item brings into a unit that imports it.
    brought: Vec<(usize, u64)>,
}

impl Meanings {
    fn add(&mut self, name: u64, meaning: NodeId) {
        if *self.first.entry(name).or_insert(meaning) != meaning {
            self.ambiguous.insert(name);
        }
    }
}

pub fn flag_ambiguous_items(
    input: &Input,
    graph: &Graph,
    representatives: &[NodeId],
    names: &[u64],
    items: &mut Items,
) -> Result<()> {
    let in_program = |program| ambiguous_in(input, program, graph, representatives, names, items);
    let ambiguous: Vec<_> = input.programs.par_iter().map(in_program).collect();
    for found in ambiguous {
        found?.into_iter().for_each(|item| items.all[item].is_ambiguous = true);
    }
    for item in &mut items.all {
        let node = &graph[item.representative];
        item.is_ambiguous |= match node.kind {
            NodeKind::Using | NodeKind::Abstract | NodeKind::Other => true,
            NodeKind::Prototype => false,
            _ => node.is(Flags::DISSENTING),
        };
    }
    Ok(())
}

/// The items that declare a name which has another meaning in this program.
fn ambiguous_in(
    input: &Input,
    program: &Program,
    graph: &Graph,
    representatives: &[NodeId],
    names: &[u64],
    items: &Items,
) -> Result<Vec<usize>> {
    let (mut meanings, mut declared) = (Meanings::default(), Vec::new());
    let (own, mut borrowed) = (graph.ids_of(program), HashSet::new());
    for copy in own.clone() {
        let id = representatives[copy as usize];
        if id != copy && (own.contains(&id) || !borrowed.insert(id)) {
            continue;
        }
        let node = &graph[id];
        if node.kept == Kept::Nothing || node.is(Flags::IN_FUNCTION) || node.kind.is_scope() {
            continue;
        }
        names_declared(input, graph, names, id, &mut declared)?;
        let is_function = node.kind.has_body() || node.kind == NodeKind::Prototype;
        for name in declared.drain(..) {
            if !(node.kind.is_aggregate() && node.is(Flags::DECLARATION)) {
                meanings.add(name, if is_function { FUNCTION } else { id });
            }
            let item = items.containing(id).filter(|_| !is_function);
            meanings.brought.extend(item.map(|item| (item, name)));
        }
    }
    let Meanings { mut ambiguous, brought, .. } = meanings;
    for name in template_names(input, program, graph, representatives, names, &ambiguous) {
        ambiguous.remove(&name);
    }
    // The names in an existing common file are unknown, so any name may be ambiguous.
    let is_blind = has_common_file(program.sections);
    let brought = brought.into_iter().filter(|(_, name)| is_blind || ambiguous.contains(name));
    Ok(brought.map(|(item, _)| item).collect())
}

/// The names that a node declares at namespace level.
fn names_declared(
    input: &Input,
    graph: &Graph,
    names: &[u64],
    id: NodeId,
    declared: &mut Vec<u64>,
) -> Result<()> {
    let (node, unit) = (&graph[id], &input.units[graph.unit_of(id)]);
    let is_c = unit.family() == Family::C;
    // In C, a type that is defined inside a struct is visible outside.
    if !graph.parent(id).kind.is_scope() && !is_c {
        return Ok(());
    }
    let name =
        names[graph.specification(id).filter(|_| node.kind.is_aggregate()).unwrap_or(id) as usize];
    if name != 0 {
        declared.extend(node.kind.is_aggregate().then(|| as_tag(name)));
        declared.extend((!node.kind.is_aggregate() || !is_c).then_some(name));
    }
    if node.kind == NodeKind::Enum {
        let scope = if is_c { 0 } else { names[node.parent as usize] };
        let mut is_scoped = false;
        graph.for_each_entry(input, id, |entry, _| {
            is_scoped |= entry.flag(DW_AT_enum_class);
            let name = entry.name().filter(|_| entry.tag == DW_TAG_enumerator && !is_scoped);
            declared.extend(name.map(|name| qualify(scope, input.text_identity(unit, name))));
        })?;
    }
    Ok(())
}

/// GCC names all instances of an alias template or a variable template alike. Where one unit holds
/// several, the name already means any of them.
fn template_names(
    input: &Input,
    program: &Program,
    graph: &Graph,
    representatives: &[NodeId],
    names: &[u64],
    ambiguous: &HashSet<u64>,
) -> Vec<u64> {
    let is_cpp = |&unit: &usize| input.units[unit].family() == Family::Cpp;
    let units = program.units.clone().into_par_iter().filter(is_cpp);
    let repeated_in = |unit| {
        let mut first = HashMap::new();
        let is_repeated = |&id: &NodeId| {
            let (name, meaning) = (names[id as usize], representatives[id as usize]);
            matches!(graph[id].kind, NodeKind::Typedef | NodeKind::Variable)
                && graph.parent(id).kind.is_scope()
                && ambiguous.contains(&name)
                && *first.entry(name).or_insert(meaning) != meaning
        };
        graph.ids_in(unit).filter(is_repeated).map(|id| names[id as usize]).collect::<HashSet<_>>()
    };
    units.flat_map_iter(repeated_in).collect()
}
