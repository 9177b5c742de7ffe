//! Follows a tree's references once, so that two items compare as a digest and a list of edges.
//!
//! Pointers and qualifiers on the way go into the digest, and an edge leads past them to the item
//! at the end. So it does not matter how many copies of `const char *` a file has, or where.

use std::ops::Deref;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::roles::is_inheritance;
use super::{Entry, Flags, Id, Kind, Reference};
use crate::digest::{mix, mix_all};
use crate::error::Result;

/// After this many pointers and qualifiers an edge ends at the next, which starts a new one.
const MAX_WRAPPERS: usize = 6;

const FINGERPRINT_DEPTH: u32 = 32;

/// Most references lead to a few types, so this many recent ways are remembered.
const REMEMBERED: usize = 1 << 13;

/// A digest of the way that a reference takes, and where it ends: nowhere for `void *`.
type Way = (u64, Option<Edge>);
type Recent = [Option<(Reference, Way)>];

#[derive(Debug, Default)]
pub struct Links {
    /// One for each item.
    outlines: Vec<Outline>,
    edges: Vec<Edge>,
}

#[derive(Debug)]
struct Outline {
    /// The names and attributes of an item and its parts, and the way that each edge takes.
    body: u64,
    key: u64,
    /// Its edges start where those of the item before it end.
    edge_end: u32,
    /// 0 until first asked for.
    fingerprint: AtomicU32,
}

#[derive(Clone, Copy, Debug)]
pub struct Edge {
    /// The item that it leads to, or the owner of the part.
    pub item: Id,
    /// The node of the part that it leads to, or 0.
    pub part: u32,
    /// It leads to an item that must stay whole.
    pub is_plain: bool,
    /// The entry that refers takes attributes from it.
    pub is_inherited: bool,
    /// It leads to a declared type, or to a nameless one that might.
    pub may_reach_declaration: bool,
}

impl Links {
    /// Replaces what these links held, and reuses their memory.
    pub fn fill(&mut self, root: Entry) -> Result<()> {
        self.outlines.clear();
        self.outlines.reserve_exact(root.tree.items.len());
        self.edges.clear();
        self.edges.reserve_exact(root.tree.references.len());
        let slots = (root.tree.references.len() / 4).next_power_of_two().min(REMEMBERED);
        let recent = &mut vec![None; slots][..];
        for item in [root].into_iter().chain(root.tree_items()) {
            let (body, key) = match item.item().kind {
                Kind::Namespace => (item.names()?.path, item.key()?),
                Kind::Nameless => (self.link(item, 0, recent)?, 0),
                kind => {
                    let names = item.names()?;
                    let symbol = if kind == Kind::Aggregate { 0 } else { names.linkage_name };
                    let identity = mix(names.path ^ symbol, names.name.wrapping_add(kind as u64));
                    (self.link(item, identity, recent)?, item.key()?)
                }
            };
            self.outlines.push(Outline {
                body,
                key,
                fingerprint: AtomicU32::new(0),
                edge_end: self.edges.len() as u32,
            });
        }
        Ok(())
    }

    #[inline]
    fn link(&mut self, item: Entry, identity: u64, recent: &mut Recent) -> Result<u64> {
        let mut body = mix(identity, self.link_node(item, recent)?);
        for part in item.parts() {
            body = mix(body, self.link_node(part, recent)?);
        }
        Ok(body)
    }

    #[inline(always)]
    fn link_node(&mut self, entry: Entry, recent: &mut Recent) -> Result<u64> {
        let mut digest = entry.node().digest ^ entry.comparable_code().rotate_left(32);
        for &reference in entry.references() {
            let slot = &mut recent[(reference.target() as usize / 4) & (recent.len() - 1)];
            let (way, edge) = match *slot {
                Some((other, way)) if other == reference => way,
                _ => slot.insert((reference, entry.edge(reference)?)).1,
            };
            digest = mix(digest, way);
            self.edges.extend(edge);
        }
        Ok(digest)
    }
}

impl Entry<'_> {
    /// A unit's ranges may shrink, and what a dead function says of code is noise.
    #[inline]
    pub fn comparable_code(self) -> u64 {
        let is_noise = self.is_item() && (self.is(Kind::Root) || self.has(Flags::DEAD));
        if is_noise { u64::MAX } else { self.node().code }
    }

    #[inline(always)]
    pub fn edge(self, reference: Reference) -> Result<Way> {
        let attribute = reference.attribute();
        let mut way = u64::from(attribute.0) << 1;
        let mut target = self.follow(reference)?;
        for _ in 0..MAX_WRAPPERS {
            let node = target.node();
            if !node.is_nameless() || target.has_children() {
                break;
            }
            let wrapped = match *target.references() {
                [] => return Ok((mix_all([way, node.digest ^ node.code, 0]), None)),
                [only] if only.attribute() == gimli::DW_AT_type => only,
                _ => break,
            };
            way = mix(way, node.digest ^ node.code);
            target = target.follow(wrapped)?;
        }
        if attribute == gimli::DW_AT_specification {
            target = target.end_of_chain(|it| {
                it.is_relay()?.then(|| it.follow(it.references()[0])).transpose()
            })?;
        }
        let node = target.node();
        let may_be_ghost = node.flags.has_any(Flags::DETACHABLE) && !node.is_nameless();
        let edge = Edge {
            item: target.id(),
            part: if target.is_item() { 0 } else { target.node_index() },
            is_plain: target.is_item() && !may_be_ghost,
            is_inherited: is_inheritance(attribute),
            may_reach_declaration: node.is_nameless()
                || (node.flags.has_any(Flags::DECLARATION) && target.is(Kind::Aggregate)),
        };
        Ok((way ^ u64::from(target.is_item()), Some(edge)))
    }
}

/// An entry of a tree whose links are at hand.
#[derive(Clone, Copy)]
pub struct Linked<'a> {
    entry: Entry<'a>,
    links: &'a Links,
}

impl<'a> Deref for Linked<'a> {
    type Target = Entry<'a>;

    fn deref(&self) -> &Entry<'a> {
        &self.entry
    }
}

impl<'a> Linked<'a> {
    pub fn new(entry: Entry<'a>, links: &'a Links) -> Self {
        Self { entry, links }
    }

    /// Another entry of the same tree.
    #[inline]
    pub fn with(self, entry: Entry<'a>) -> Self {
        Self { entry, ..self }
    }

    /// Any item of the same file.
    #[inline]
    pub fn find(self, id: Id) -> Result<Self> {
        let home =
            if id.unit() == self.tree.unit { self } else { self.program.linked_root(id.unit())? };
        Ok(home.with(home.with_item(id.index())))
    }

    #[inline]
    fn outline(self) -> &'a Outline {
        &self.links.outlines[self.id().index() as usize]
    }

    #[inline]
    pub fn body(self) -> u64 {
        self.outline().body
    }

    /// [`Entry::key`], without the work.
    #[inline]
    pub fn key(self) -> u64 {
        self.outline().key
    }

    /// Of an item and its parts, in order.
    #[inline]
    pub fn edges(self) -> &'a [Edge] {
        let previous = self.links.outlines.get((self.id().index() as usize).wrapping_sub(1));
        let first = previous.map_or(0, |previous| previous.edge_end);
        &self.links.edges[first as usize..self.outline().edge_end as usize]
    }

    /// A short digest of the body and of what it refers to, as far as the names of classes.
    /// None when that is too far.
    #[inline]
    pub fn fingerprint(self) -> Option<u32> {
        self.fingerprint_within(FINGERPRINT_DEPTH)
    }

    fn fingerprint_within(self, depth: u32) -> Option<u32> {
        const TOO_FAR: u32 = 1;
        let known = &self.outline().fingerprint;
        if known.load(Relaxed) == 0 {
            let extend = |digest, edge: &Edge| {
                let target = self.find(edge.item).ok()?;
                Some(match target.item().kind {
                    Kind::Aggregate => mix(digest, target.key()),
                    Kind::Nameless | Kind::Other => {
                        mix(digest, target.fingerprint_within(depth.checked_sub(1)?)?.into())
                    }
                    _ => digest,
                })
            };
            let digest =
                self.edges().iter().filter(|edge| edge.is_plain).try_fold(self.body(), extend);
            known.store(digest.map_or(TOO_FAR, |digest| digest as u32 | 2), Relaxed);
        }
        Some(known.load(Relaxed)).filter(|&known| known != TOO_FAR)
    }

    #[inline]
    pub fn owner(self) -> Self {
        self.with(self.entry.owner())
    }

    /// All items of this tree but its root.
    pub fn tree_items(self) -> impl Iterator<Item = Self> {
        self.entry.tree_items().map(move |item| self.with(item))
    }
}
