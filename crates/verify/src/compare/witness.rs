//! Marks the entries of the rewritten file that stand for one of the original, to find those that
//! stand for none.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashSet;

use super::Finding;
use crate::error::Result;
use crate::read::{Entry, Flags, Id, Kind, Position};

/// Each implies those before it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    /// Its own attributes are accounted for.
    Head = 1,
    /// So are its parts.
    Whole,
    /// Some copy in the original led to a definition wherever this entry does.
    Exact,
}

/// By unit.
pub struct Witnesses(Vec<Marks>);

#[derive(Default)]
struct Marks {
    items: OnceLock<Box<[AtomicU8]>>,
    /// By node. Only the parts of ghosts are marked.
    parts: OnceLock<Box<[AtomicU8]>>,
}

/// An entry that was not accounted for when its unit was done. Another unit may yet do so.
pub struct Suspect {
    position: Position,
    item: Id,
    charge: Charge,
}

enum Charge {
    Item,
    Part { node: u32 },
    Namespace { path: u64 },
}

/// An item that leads to definitions where one of its copies led to declarations.
pub struct Completion {
    pub item: Id,
    pub position: Position,
    /// The paths of those types.
    pub types: Vec<u64>,
}

#[inline]
fn reaches(marks: &OnceLock<Box<[AtomicU8]>>, index: u32, mark: Mark) -> bool {
    marks.get().is_some_and(|marks| marks[index as usize].load(Relaxed) >= mark as u8)
}

impl Witnesses {
    pub fn new(unit_count: u32) -> Self {
        Self((0..unit_count).map(|_| Marks::default()).collect())
    }

    #[inline]
    pub fn item_has(&self, item: Id, mark: Mark) -> bool {
        reaches(&self.0[item.unit() as usize].items, item.index(), mark)
    }

    fn part_is_marked(&self, unit: u32, node: u32) -> bool {
        reaches(&self.0[unit as usize].parts, node, Mark::Head)
    }

    #[inline]
    pub fn set(&self, entry: Entry, mark: Mark) {
        let Marks { items, parts } = &self.0[entry.tree.unit as usize];
        let (marks, count, index) = if entry.is_item() {
            (items, entry.tree.items.len(), entry.id().index())
        } else {
            (parts, entry.tree.nodes.len(), entry.node_index())
        };
        let marks = marks.get_or_init(|| (0..count).map(|_| AtomicU8::new(0)).collect());
        if marks[index as usize].load(Relaxed) < mark as u8 {
            marks[index as usize].fetch_max(mark as u8, Relaxed);
        }
    }

    /// Nameless types are never suspected: unless something refers to one, it says nothing.
    pub fn suspects(&self, root: Entry) -> Result<Vec<Suspect>> {
        let mut suspects = Vec::new();
        for entry in root.tree_items() {
            let item = entry.id();
            let mut suspect = |it: Entry, charge| {
                suspects.push(Suspect { position: it.position(), item, charge })
            };
            if entry.is(Kind::Namespace) {
                suspect(entry, Charge::Namespace { path: entry.names()?.path });
            } else if !entry.is(Kind::Nameless) && !self.item_has(item, Mark::Whole) {
                if !self.item_has(item, Mark::Head) && !is_shell(entry)? && !entry.is_relay()? {
                    suspect(entry, Charge::Item);
                }
                for part in entry.parts().filter(|&part| !is_scaffold(part)) {
                    if !self.part_is_marked(item.unit(), part.node_index()) {
                        suspect(part, Charge::Part { node: part.node_index() });
                    }
                }
            }
        }
        Ok(suspects)
    }

    /// `namespaces` holds the paths of those in the original.
    pub fn convict(&self, suspect: &Suspect, namespaces: &HashSet<u64>) -> Option<Finding> {
        let Suspect { position, item, ref charge } = *suspect;
        let is_cleared = match *charge {
            Charge::Item => self.item_has(item, Mark::Head),
            Charge::Part { node } => {
                self.item_has(item, Mark::Whole) || self.part_is_marked(item.unit(), node)
            }
            Charge::Namespace { path } => namespaces.contains(&path),
        };
        (!is_cleared).then(|| Finding::about_after(position, "nothing in the original matches it"))
    }
}

/// A declaration that is only there to hold members of its class. They vouch for its name: each
/// has it in its own path, or must have inherited the same.
fn is_shell(entry: Entry) -> Result<bool> {
    if !entry.is(Kind::Aggregate) || !entry.is_plain_declaration() {
        return Ok(false);
    }
    for member in entry.members().filter(|it| !it.is(Kind::Nameless)) {
        let member = member.end_of_chain(|it| {
            let link = it.link().filter(|_| it.is_item() && !it.is(Kind::Root));
            link.map(|link| it.follow(link)).transpose()
        })?;
        if member.owner().names()?.path != entry.names()?.path {
            return Ok(false);
        }
    }
    Ok(entry.item().member_count > 0)
}

/// A block of a ghost that is only there to hold other entries.
fn is_scaffold(part: Entry) -> bool {
    part.tag() == gimli::DW_TAG_lexical_block && part.has(Flags::BARE)
}
