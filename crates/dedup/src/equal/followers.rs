//! Lets the bare declaration of a type join the class of its definition.

use std::ops::Range;

use gimli::constants::{DW_AT_accessibility, DW_AT_alignment};
use hashbrown::HashMap;
use rayon::prelude::*;

use super::refine::Class;
use crate::graph::{Flags, Graph, Kept, NodeId};
use crate::read::{Family, Input, Program, has_common_file};

/// A declaration that was put in the class of a definition.
pub struct Follower {
    pub id: NodeId,
    pub own_class: Class,
}

#[derive(Clone, Copy)]
pub struct Keys<'k> {
    /// For each node.
    pub keys: &'k [u128],
    pub names: &'k [u64],
    /// For each unit.
    pub dialects: &'k [u128],
}

/// By name, kind and dialect, the class of a definition.
type Definitions = HashMap<(u64, u8, u128), Class>;

/// Moves each declaration to the class of its program's only definition. That of another program
/// would save under 1% more, and may be an unrelated type of the same name.
pub fn enlist(input: &Input, graph: &Graph, keys: Keys, classes: &mut [Class]) -> Vec<Follower> {
    let known = &*classes;
    let in_program = |program: &Program| {
        // An existing common file holds definitions that cannot be seen from here.
        if has_common_file(program.sections) {
            return Vec::new();
        }
        let units = program.units.clone();
        let own = only_definitions(graph, keys, known, units.clone());
        let mut moves = Vec::new();
        for unit in units {
            let family = input.units[unit].family();
            let (is_c, is_rust) = (family == Family::C, family == Family::Rust);
            for id in graph.ids_in(unit).filter(|&id| graph[id].is(Flags::HOLLOW)) {
                let (node, name) = (&graph[id], keys.names[id as usize]);
                if node.is_shareable() && (node.is(Flags::LINKAGE) || is_c) {
                    let class = own.get(&(name, node.kind as u8, keys.dialects[unit]));
                    let class =
                        class.filter(|&&class| !is_rust || says_no_more(input, graph, id, class));
                    moves.extend(class.map(|&class| (id, class)));
                }
            }
        }
        moves
    };
    let moves: Vec<_> = input.programs.par_iter().flat_map_iter(in_program).collect();
    let join = |(id, class)| Follower {
        id,
        own_class: std::mem::replace(&mut classes[id as usize], class),
    };
    moves.into_iter().map(join).collect()
}

/// rustc gives a declaration an alignment and an accessibility, not always those of the definition.
fn says_no_more(input: &Input, graph: &Graph, declaration: NodeId, definition: NodeId) -> bool {
    let said = |id| {
        let entry = graph.first_entry(input, id).ok()?;
        Some([DW_AT_accessibility, DW_AT_alignment].map(|name| Some(entry.find(name)?.value)))
    };
    said(declaration).zip(said(definition)).is_some_and(|(declared, defined)| {
        declared
            .iter()
            .zip(defined)
            .all(|(declared, defined)| declared.is_none() || *declared == defined)
    })
}

/// The types whose definitions in these units all have one key.
fn only_definitions(
    graph: &Graph,
    keys: Keys,
    classes: &[Class],
    units: Range<usize>,
) -> Definitions {
    let (mut layouts, mut definitions) = (HashMap::new(), HashMap::new());
    let first = graph.ids_in(units.start).start;
    for unit in units {
        let dialect = keys.dialects[unit];
        for id in graph.ids_in(unit).filter(|&id| !(first..id).contains(&classes[id as usize])) {
            let node = &graph[id];
            let is_definition = node.kind.is_aggregate() && !node.is(Flags::DECLARATION);
            if !is_definition || node.kept == Kept::Nothing || node.is(Flags::IN_FUNCTION) {
                continue;
            }
            // GCC can leave the name of a definition to its declaration.
            let name = keys.names[graph.specification(id).unwrap_or(id) as usize];
            let layout = (node.is_shareable() && node.is(Flags::NAMED))
                .then(|| keys.keys[id as usize] ^ dialect);
            let only = layouts.entry(name).or_insert(layout);
            *only = only.filter(|_| *only == layout);
            definitions.insert((name, node.kind as u8, dialect), classes[id as usize]);
        }
    }
    definitions.retain(|(name, ..), _| layouts[name].is_some());
    definitions
}

/// Keeps each program's followers with that program's definitions when their class splits.
pub struct Flocks {
    /// The first node of each program.
    starts: Vec<NodeId>,
    /// By class and program: how many definitions there are, and who follows them.
    flocks: HashMap<(Class, usize), (usize, Vec<NodeId>)>,
}

impl Flocks {
    pub fn new(input: &Input, graph: &Graph, classes: &[Class], followers: &[Follower]) -> Self {
        let starts: Vec<_> = input.programs.iter().map(|it| graph.ids_of(it).start).collect();
        let mut flocks = HashMap::<_, (usize, Vec<_>)>::new();
        if input.is_package() {
            let key = |id: NodeId| (classes[id as usize], program_of(&starts, id));
            followers.iter().for_each(|it| flocks.entry(key(it.id)).or_default().1.push(it.id));
            let is_definition =
                |&id: &NodeId| graph[id].kind.is_aggregate() && !graph[id].is(Flags::HOLLOW);
            for id in graph.ids().filter(is_definition) {
                flocks.entry(key(id)).and_modify(|flock| flock.0 += 1);
            }
        }
        Flocks { starts, flocks }
    }

    /// Notes that these members, in order, left a class. Gives the followers that must go along.
    pub fn bereft(
        &mut self,
        old: Class,
        new: Class,
        members: impl Iterator<Item = NodeId>,
    ) -> Vec<NodeId> {
        if self.flocks.is_empty() {
            return Vec::new();
        }
        let programs: Vec<_> = members.map(|id| program_of(&self.starts, id)).collect();
        let mut bereft = Vec::new();
        for left in programs.chunk_by(usize::eq) {
            let Some((definitions, followers)) = self.flocks.get_mut(&(old, left[0])) else {
                continue;
            };
            *definitions -= left.len();
            if *definitions == 0 {
                let followers = std::mem::take(followers);
                bereft.extend_from_slice(&followers);
                self.flocks.insert((new, left[0]), (left.len(), followers));
            }
        }
        bereft
    }
}

fn program_of(starts: &[NodeId], id: NodeId) -> usize {
    starts.partition_point(|&start| start <= id) - 1
}
