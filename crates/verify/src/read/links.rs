//! Follows a tree's references once, so that two items compare as a digest and a list of edges.
//!
//! Pointers and qualifiers on the way go into the digest, and an edge leads past them to the item
//! at the end. So it does not matter how many copies of `const char *` a file has, or where.

use std::ops::Deref;

use super::roles::is_inheritance;
use super::{Entry, Flags, Id, Kind, Reference};
use crate::digest::{mix, mix_all};
use crate::error::Result;

/// After this many pointers and qualifiers an edge ends at the next, which starts a new one.
const MAX_WRAPPERS: usize = 6;

#[derive(Debug, Default)]
pub struct Links {
    /// One for each item.
    outlines: Vec<Outline>,
    edges: Vec<Edge>,
}

#[derive(Clone, Copy, Debug)]
struct Outline {
    /// The names and attributes of an item and its parts, and the way that each edge takes.
    body: u64,
    key: u64,
    first_edge: u32,
    edge_end: u32,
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
        for item in [root].into_iter().chain(root.tree_items()) {
            let first_edge = self.edges.len() as u32;
            let (body, key) = match item.item().kind {
                Kind::Namespace => (item.names()?.path, item.key()?),
                Kind::Nameless => (self.link(item, 0)?, 0),
                kind => {
                    let names = item.names()?;
                    let symbol = if kind == Kind::Aggregate { 0 } else { names.linkage_name };
                    let identity = mix(names.path ^ symbol, names.name.wrapping_add(kind as u64));
                    (self.link(item, identity)?, item.key()?)
                }
            };
            self.outlines.push(Outline {
                body,
                key,
                first_edge,
                edge_end: self.edges.len() as u32,
            });
        }
        Ok(())
    }

    #[inline]
    fn link(&mut self, item: Entry, identity: u64) -> Result<u64> {
        let mut body = mix(identity, self.link_node(item)?);
        for part in item.parts() {
            body = mix(body, self.link_node(part)?);
        }
        Ok(body)
    }

    #[inline(always)]
    fn link_node(&mut self, entry: Entry) -> Result<u64> {
        let mut digest = entry.node().digest ^ entry.comparable_code().rotate_left(32);
        for &reference in entry.references() {
            let (way, edge) = entry.edge(reference)?;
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

    /// A digest of the way that a reference takes, and where it ends: nowhere for `void *`.
    #[inline(always)]
    pub fn edge(self, reference: Reference) -> Result<(u64, Option<Edge>)> {
        let attribute = reference.attribute();
        let mut way = u64::from(attribute.0) << 1;
        let mut target = self.follow(reference)?;
        for _ in 0..MAX_WRAPPERS {
            if !target.is(Kind::Nameless) || target.has_children() {
                break;
            }
            let node = target.node();
            let wrapped = match *target.references() {
                [] => return Ok((mix_all([way, node.digest ^ node.code, 0]), None)),
                [only] if only.attribute() == gimli::DW_AT_type => only,
                _ => break,
            };
            way = mix(way, node.digest ^ node.code);
            target = target.follow(wrapped)?;
        }
        if attribute == gimli::DW_AT_specification {
            // A relay has the names of its target, and computing those rules out a cycle.
            while target.is_relay()? {
                target = target.follow(target.references()[0])?;
            }
        }
        let may_be_ghost = target.is(Kind::Function) && target.has(Flags::DETACHABLE);
        let edge = Edge {
            item: target.id(),
            part: if target.is_item() { 0 } else { target.node_index() },
            is_plain: target.is_item() && !may_be_ghost,
            is_inherited: is_inheritance(attribute) && self.tag() != gimli::DW_TAG_GNU_call_site,
            may_reach_declaration: target.is(Kind::Nameless) || target.is_aggregate_declaration(),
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
        let outline = self.outline();
        &self.links.edges[outline.first_edge as usize..outline.edge_end as usize]
    }

    #[inline]
    pub fn owner(self) -> Self {
        self.with(self.entry.owner())
    }

    /// All items of this tree but its root.
    pub fn tree_items(self) -> impl DoubleEndedIterator<Item = Self> {
        self.entry.tree_items().map(move |item| self.with(item))
    }

    /// The items that an item owns, in order.
    #[inline]
    pub fn members(self) -> impl Iterator<Item = Self> + Clone {
        self.members_from(self.id().index() + 1)
    }

    /// Those from this index on, which is that of a member or the end of one.
    #[inline]
    pub fn members_from(self, mut next: u32) -> impl Iterator<Item = Self> + Clone {
        let end = self.item().end;
        std::iter::from_fn(move || {
            let member = (next < end).then(|| self.with(self.with_item(next)))?;
            next = member.item().end;
            Some(member)
        })
    }
}
