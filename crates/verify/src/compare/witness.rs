//! Marks the entries of the rewritten file that stand for one of the original, to find those that
//! stand for none.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::{HashMap, HashSet};

use super::Finding;
use super::graph::{ClaimId, Extent, Graph};
use super::rules::is_completion;
use crate::error::Result;
use crate::read::{Entry, Flags, Kind, Position};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    /// An entry starts here.
    Entry,
    /// Its own attributes are accounted for.
    Head,
    /// So are its parts.
    Whole,
    /// Some copy in the original led to a definition wherever this entry does.
    Exact,
}

/// Four bits for each byte of the units.
pub struct Witnesses(Vec<[AtomicU64; 4]>);

/// An entry that was not accounted for when its unit was done. Another unit may yet do so.
pub enum Suspect {
    Item(Position),
    Part { part: Position, owner: Position },
    Namespace { position: Position, path: u64 },
}

/// An item that leads to definitions where one of its copies led to declarations.
pub struct Completion {
    pub item: Position,
    /// The paths of those types.
    pub types: Vec<u64>,
}

impl Witnesses {
    pub fn new(end: Position) -> Self {
        Self((0..end.div_ceil(64)).map(|_| Default::default()).collect())
    }

    pub fn has(&self, position: Position, mark: Mark) -> bool {
        let word = self.0.get((position / 64) as usize).map(|words| &words[mark as usize]);
        word.is_some_and(|word| word.load(Relaxed) >> (position % 64) & 1 != 0)
    }

    fn set(&self, position: Position, mark: Mark) {
        if !self.has(position, mark) {
            self.0[(position / 64) as usize][mark as usize].fetch_or(1 << (position % 64), Relaxed);
        }
    }

    /// Valid once the suspects of every unit have been asked for.
    pub fn is_entry(&self, position: Position) -> bool {
        self.has(position, Mark::Entry)
    }

    /// Marks the rewritten side of each claim that stands.
    pub fn record(&self, graph: &Graph) -> Result<Vec<Completion>> {
        let completed = completed_types(graph)?;
        let mut completions = Vec::new();
        for (id, claim) in graph.standing() {
            let (before, after) = (claim.before, claim.after);
            let position = after.position();
            match claim.extent {
                Extent::Whole if is_completion(before, after) => {}
                Extent::Whole => {
                    self.set(position, Mark::Whole);
                    match completed.get(&id) {
                        Some(types) => {
                            completions.push(Completion { item: position, types: types.clone() })
                        }
                        None => self.set(position, Mark::Exact),
                    }
                }
                // Nothing was compared of a shell or a stub but its name.
                Extent::Head if before.is(Kind::Aggregate) => {}
                Extent::Stub if !is_plain_declaration(after) => {}
                Extent::Head | Extent::Stub => self.set(position, Mark::Head),
            }
        }
        completions.retain(|completion| !self.has(completion.item, Mark::Exact));
        Ok(completions)
    }

    pub fn suspects(&self, root: Entry) -> Result<Vec<Suspect>> {
        let nodes = root.tree.nodes.iter().map(|node| root.tree.start + u64::from(node.offset));
        let (mut word, mut bits) = (root.position() / 64, 0);
        let flush =
            |word: u64, bits| self.0[word as usize][Mark::Entry as usize].fetch_or(bits, Relaxed);
        for position in nodes {
            if position / 64 != word {
                flush(word, bits);
                (word, bits) = (position / 64, 0);
            }
            bits |= 1 << (position % 64);
        }
        flush(word, bits);

        let mut suspects = Vec::new();
        for item in root.tree_items() {
            let position = item.position();
            if item.is(Kind::Namespace) {
                suspects.push(Suspect::Namespace { position, path: item.names()?.path });
            } else if !self.has(position, Mark::Whole) {
                if !self.has(position, Mark::Head) && !is_shell(item) && !item.is_relay()? {
                    suspects.push(Suspect::Item(position));
                }
                let parts = item.parts().filter(|&part| !is_scaffold(part)).map(Entry::position);
                let parts = parts.filter(|&part| !self.has(part, Mark::Head));
                suspects.extend(parts.map(|part| Suspect::Part { part, owner: position }));
            }
        }
        Ok(suspects)
    }

    /// `namespaces` holds the paths of those in the original.
    pub fn convict(&self, suspect: &Suspect, namespaces: &HashSet<u64>) -> Option<Finding> {
        let (position, is_cleared) = match *suspect {
            Suspect::Item(item) => {
                (item, self.has(item, Mark::Whole) || self.has(item, Mark::Head))
            }
            Suspect::Part { part, owner } => {
                (part, self.has(owner, Mark::Whole) || self.has(part, Mark::Head))
            }
            Suspect::Namespace { position, path } => (position, namespaces.contains(&path)),
        };
        (!is_cleared).then(|| Finding::about_after(position, "nothing in the original matches it"))
    }
}

/// For each claim about a named item, the types that it completes, looking through pointers.
fn completed_types(graph: &Graph) -> Result<HashMap<ClaimId, Vec<u64>>> {
    let mut completed: HashMap<_, Vec<_>> = HashMap::default();
    let (mut waiting, mut visited) = (Vec::new(), HashSet::default());
    for (id, claim) in graph.standing() {
        if claim.extent != Extent::Whole || !is_completion(claim.before, claim.after) {
            continue;
        }
        let path = claim.after.names()?.path;
        waiting.push(id);
        while let Some(next) = waiting.pop() {
            for holder in graph.holders(next).filter(|&holder| visited.insert((id, holder))) {
                if graph.get(holder).after.is(Kind::Nameless) {
                    waiting.push(holder);
                } else {
                    completed.entry(holder).or_default().push(path);
                }
            }
        }
    }
    Ok(completed)
}

fn is_plain_declaration(entry: Entry) -> bool {
    entry.has(Flags::DECLARATION) && entry.has(Flags::BARE) && entry.references().is_empty()
}

/// A declaration that is only there to hold members of its class.
fn is_shell(entry: Entry) -> bool {
    entry.is(Kind::Aggregate) && is_plain_declaration(entry) && entry.node().end > entry.index + 1
}

/// A block of a ghost that is only there to hold other entries.
fn is_scaffold(part: Entry) -> bool {
    part.node().tag == gimli::DW_TAG_lexical_block && part.has(Flags::BARE)
}
