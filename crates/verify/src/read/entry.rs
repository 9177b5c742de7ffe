//! A handle on one entry, for moving about the trees.

use gimli::{DwAt, DwTag, Range};

use super::roles::is_inheritance;
use super::tree::{Facts, Item, Node};
use super::{Flags, Kind, Position, Program, Reference, Tree};
use crate::error::{Error, Fault, Result};

const PART: u32 = 1 << 31;

#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub program: &'a Program<'a>,
    pub tree: &'a Tree,
    /// The index of its item, or for a part of its owner's.
    item: u32,
    /// The index of its node if that is known, with `PART` for a part. Else 0.
    node: u32,
}

/// Names an item or a node of one file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(u64);

impl Id {
    pub const fn new(unit: u32, index: u32) -> Self {
        Self((unit as u64) << 32 | index as u64)
    }

    pub fn unit(self) -> u32 {
        (self.0 >> 32) as u32
    }

    pub fn index(self) -> u32 {
        self.0 as u32
    }
}

impl<'a> Entry<'a> {
    pub fn root(program: &'a Program<'a>, tree: &'a Tree) -> Self {
        Self { program, tree, item: 0, node: 0 }
    }

    /// The entry of the same tree that starts at a position.
    #[inline]
    pub fn at(self, position: Position) -> Option<Self> {
        self.tree.node_at(position).map(|index| self.with_node(index))
    }

    #[inline]
    pub fn with_node(self, index: u32) -> Self {
        let node = &self.tree.nodes[index as usize];
        Self { item: node.item, node: if node.slot == 0 { index } else { index | PART }, ..self }
    }

    #[inline]
    pub fn with_item(self, item: u32) -> Self {
        Self { item, node: 0, ..self }
    }

    /// Of its item, or for a part of its owner's.
    #[inline]
    pub fn id(self) -> Id {
        Id::new(self.tree.unit, self.item)
    }

    #[inline]
    pub fn node_index(self) -> u32 {
        if self.node == 0 { self.item().node } else { self.node & !PART }
    }

    #[inline]
    pub fn node(self) -> &'a Node {
        &self.tree.nodes[self.node_index() as usize]
    }

    pub fn position(self) -> Position {
        self.tree.start + u64::from(self.node().offset)
    }

    /// Whether any of these flags is set.
    #[inline]
    pub fn has(self, flags: Flags) -> bool {
        if self.is_item() { self.item().flags } else { self.node().flags }.has_any(flags)
    }

    #[inline]
    pub fn tag(self) -> DwTag {
        if self.is_item() { self.item().tag } else { self.node().tag }
    }

    #[inline]
    pub fn is_item(self) -> bool {
        self.node & PART == 0
    }

    pub fn has_children(self) -> bool {
        self.node().end > self.node_index() + 1
    }

    #[inline]
    pub fn owner(self) -> Self {
        self.with_item(if self.is_item() { self.item().owner } else { self.item })
    }

    /// This entry's item, or for a part its owner's.
    #[inline]
    pub fn item(self) -> &'a Item {
        &self.tree.items[self.item as usize]
    }

    #[inline]
    pub fn facts(self) -> &'a Facts {
        &self.tree.facts[self.item as usize]
    }

    /// None for a part.
    #[inline]
    pub fn kind(self) -> Option<Kind> {
        self.is_item().then(|| self.item().kind)
    }

    #[inline]
    pub fn is(self, kind: Kind) -> bool {
        self.kind() == Some(kind)
    }

    #[inline]
    pub fn is_aggregate_declaration(self) -> bool {
        self.is(Kind::Aggregate) && self.has(Flags::DECLARATION)
    }

    pub fn is_plain_declaration(self) -> bool {
        self.has(Flags::DECLARATION) && self.has(Flags::BARE) && self.references().is_empty()
    }

    /// Whether it stands directly in a unit or a namespace.
    #[inline]
    pub fn is_global(self) -> bool {
        matches!(self.owner().item().kind, Kind::Root | Kind::Namespace)
    }

    /// All items of this tree but its root.
    pub fn tree_items(self) -> impl Iterator<Item = Self> {
        (1..self.tree.items.len() as u32).map(move |item| self.with_item(item))
    }

    /// The items that an item owns, in order.
    #[inline]
    pub fn members(self) -> impl Iterator<Item = Self> {
        self.members_from(self.item + 1)
    }

    /// Those from this index on, which is that of a member or the end of one.
    #[inline]
    pub fn members_from(self, mut next: u32) -> impl Iterator<Item = Self> {
        let end = self.item().end;
        std::iter::from_fn(move || {
            let member = (next < end).then(|| self.with_item(next))?;
            next = member.item().end;
            Some(member)
        })
    }

    /// An item's parts, in order.
    #[inline]
    pub fn parts(self) -> impl Iterator<Item = Self> {
        let mut next = self.item().node + 1;
        (0..self.item().part_count).map(move |_| {
            while self.tree.nodes[next as usize].slot == 0 {
                next = self.tree.nodes[next as usize].end;
            }
            next += 1;
            Self { node: (next - 1) | PART, ..self }
        })
    }

    /// Sorted by attribute.
    #[inline]
    pub fn references(self) -> &'a [Reference] {
        let next = self.tree.nodes.get(self.node_index() as usize + 1);
        let end = next.map_or(self.tree.references.len(), |next| next.first_reference as usize);
        &self.tree.references[self.node().first_reference as usize..end]
    }

    #[inline]
    pub fn follow(self, reference: Reference) -> Result<Self> {
        match self.at(reference.target()) {
            Some(entry) => Ok(entry),
            None => self.follow_out_of_tree(reference),
        }
    }

    fn follow_out_of_tree(self, reference: Reference) -> Result<Self> {
        let entry = self.program.entry(reference.target())?;
        entry.ok_or_else(|| self.error("a reference points where no entry starts"))
    }

    pub fn follow_attribute(self, attribute: DwAt) -> Result<Option<Self>> {
        let reference = self.references().iter().find(|it| it.attribute() == attribute);
        reference.map(|&reference| self.follow(reference)).transpose()
    }

    /// The reference to the declaration or abstract instance that this entry inherits from.
    #[inline]
    pub fn link(self) -> Option<Reference> {
        let references = if self.has(Flags::INHERITS) { self.references() } else { &[] };
        references.iter().copied().find(|reference| is_inheritance(reference.attribute()))
    }

    /// The live code of a root or a function.
    pub fn code(self) -> impl Iterator<Item = Range> {
        let code = &self.tree.code;
        let first = code.partition_point(|&(item, _)| item < self.item);
        code[first..].iter().take_while(move |(item, _)| *item == self.item).map(|it| it.1)
    }

    pub fn error(self, cause: &'static str) -> Error {
        self.program.error(self.tree.unit, Fault::Invalid(cause))
    }
}
