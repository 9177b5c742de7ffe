//! Splits classes until the members of each refer to the same classes.

use hashbrown::HashMap;
use rayon::prelude::*;

use super::Referrers;
use super::followers::{Flocks, Follower};
use super::keys::Classes;
use crate::graph::{Graph, NodeId};
use crate::read::Input;

/// The first classes are numbered by their first node; those split off, from the number of nodes.
pub type Class = u32;

pub struct Partition<'p> {
    graph: &'p Graph,
    referrers: &'p Referrers,
    classes: Vec<Class>,
    /// How many members each class has, followers aside.
    sizes: Vec<u32>,
    followers: Vec<Follower>,
    flocks: Flocks,
    /// Nodes that must not be queued: followers, and those that already are.
    exempt: Vec<bool>,
    /// Nodes that may no longer agree with the rest of their class.
    queue: Vec<NodeId>,
}

impl<'p> Partition<'p> {
    pub fn new(
        input: &Input,
        graph: &'p Graph,
        referrers: &'p Referrers,
        classes: Classes,
    ) -> Self {
        let Classes { of_node: classes, followers, .. } = classes;
        let mut exempt = vec![false; classes.len()];
        followers.iter().for_each(|follower| exempt[follower.id as usize] = true);
        let members = || graph.ids().filter(|&id| graph[id].is_shareable() && !exempt[id as usize]);
        let signatures: Vec<u64> = (graph.ids().into_par_iter())
            .map(|id| if graph[id].is_shareable() { signature(graph, &classes, id) } else { 0 })
            .collect();
        let (mut sizes, mut is_divided) = (vec![0; classes.len()], vec![false; classes.len()]);
        for id in members() {
            let class = classes[id as usize] as usize;
            sizes[class] += 1;
            if signatures[id as usize] != signatures[class] {
                is_divided[class] = true;
            }
        }
        let queue = members().filter(|&id| is_divided[classes[id as usize] as usize]).collect();
        let flocks = Flocks::new(input, graph, &classes, &followers);
        Partition { graph, referrers, classes, sizes, followers, flocks, exempt, queue }
    }

    pub fn classes(&self) -> &[Class] {
        &self.classes
    }

    pub fn refine(&mut self) {
        loop {
            while !self.queue.is_empty() {
                let queue = std::mem::take(&mut self.queue);
                queue.iter().for_each(|&id| self.exempt[id as usize] = false);
                let signed =
                    queue.par_iter().map(|&id| (id, signature(self.graph, &self.classes, id)));
                self.split_by(signed.collect());
            }
            if !self.release_stray_followers() {
                return;
            }
        }
    }

    /// Like [`Partition::split_by`], but leaves followers to follow. Call it when all is refined.
    pub fn split_leaders_by(&mut self, mut marked: Vec<(NodeId, u64)>) {
        marked.retain(|&(id, _)| !self.exempt[id as usize]);
        self.split_by(marked);
    }

    /// Gives the nodes a new class for each old class and mark. Where that would empty a class,
    /// its largest group stays: fewer nodes change, and followers stay with the usual definition.
    pub fn split_by(&mut self, marked: Vec<(NodeId, u64)>) {
        let mut marked: Vec<_> =
            marked.into_iter().map(|(id, mark)| (self.classes[id as usize], mark, id)).collect();
        marked.par_sort_unstable();
        for members in marked.chunk_by(|one, other| one.0 == other.0) {
            let class = members[0].0 as usize;
            let groups = || members.chunk_by(|one, other| one.1 == other.1);
            let is_whole = members.len() == self.sizes[class] as usize;
            let largest = groups().max_by_key(|group| (group.len(), !group[0].2));
            let staying = largest.filter(|_| is_whole).map(|group| group[0].1);
            for group in groups().filter(|group| Some(group[0].1) != staying) {
                self.sizes[class] -= group.len() as u32;
                let members = group.iter().map(|&(_, _, id)| id);
                let new = self.start_class(members.clone());
                for follower in self.flocks.bereft(class as Class, new, members) {
                    if self.classes[follower as usize] == class as Class {
                        self.transfer(follower, new);
                    }
                }
            }
        }
    }

    fn start_class(&mut self, members: impl ExactSizeIterator<Item = NodeId>) -> Class {
        let class = self.sizes.len() as Class;
        self.sizes.push(members.len() as u32);
        members.for_each(|id| self.transfer(id, class));
        class
    }

    fn transfer(&mut self, id: NodeId, class: Class) {
        self.classes[id as usize] = class;
        for dependent in self.referrers.dependents(self.graph, id) {
            if !std::mem::replace(&mut self.exempt[dependent as usize], true) {
                self.queue.push(dependent);
            }
        }
    }

    /// A follower whose scope is not that of its definition becomes a declaration again.
    fn release_stray_followers(&mut self) -> bool {
        let scope = |id: NodeId| self.classes[self.graph[id].parent as usize];
        let mut scopes = HashMap::new();
        for id in self.graph.ids().filter(|&id| self.graph[id].kind.is_aggregate()) {
            if !self.exempt[id as usize] {
                scopes.insert(self.classes[id as usize], scope(id));
            }
        }
        let is_stray = |&mut Follower { id, .. }: &mut _| {
            scopes.get(&self.classes[id as usize]) != Some(&scope(id))
        };
        let mut strays: Vec<_> = self
            .followers
            .extract_if(.., is_stray)
            .map(|Follower { id, own_class }| ((own_class, scope(id)), id))
            .collect();
        strays.sort_unstable();
        strays.iter().for_each(|&(_, id)| self.exempt[id as usize] = false);
        for group in strays.chunk_by(|one, other| one.0 == other.0) {
            self.start_class(group.iter().map(|&(_, id)| id));
        }
        !strays.is_empty()
    }
}

/// A digest of the classes of a node's parent and targets. It only ever tells apart the few
/// variants within one class, so 64 bits are plenty.
fn signature(graph: &Graph, classes: &[Class], id: NodeId) -> u64 {
    let mix = |digest: u64, target: NodeId| {
        let mixed =
            (digest ^ u64::from(classes[target as usize])).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        mixed ^ mixed >> 29
    };
    graph
        .edges(id)
        .iter()
        .fold(mix(1 << 63, graph[id].parent), |digest, edge| mix(digest, edge.target()))
}
