//! A handle on one entry, for moving about the trees.

use gimli::{DwAt, Range};

use super::tree::{Item, Node};
use super::{Flags, Kind, Position, Program, Reference, Tree};
use crate::error::{Error, Fault, Result};

#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub program: &'a Program<'a>,
    pub tree: &'a Tree,
    pub index: u32,
}

impl<'a> Entry<'a> {
    pub fn root(program: &'a Program<'a>, tree: &'a Tree) -> Self {
        Self { program, tree, index: 0 }
    }

    pub fn at(program: &'a Program<'a>, tree: &'a Tree, position: Position) -> Option<Self> {
        tree.node_at(position).map(|index| Self { program, tree, index })
    }

    /// Another node of the same tree.
    pub fn with_index(self, index: u32) -> Self {
        Self { index, ..self }
    }

    pub fn node(self) -> &'a Node {
        &self.tree.nodes[self.index as usize]
    }

    pub fn position(self) -> Position {
        self.tree.start + u64::from(self.node().offset)
    }

    /// Whether any of these flags is set.
    pub fn has(self, flags: Flags) -> bool {
        self.node().flags.has_any(flags)
    }

    pub fn is_item(self) -> bool {
        self.has(Flags::ITEM)
    }

    pub fn owner(self) -> Self {
        self.with_index(self.node().owner)
    }

    /// This entry's item, or for a part its owner's.
    pub fn item(self) -> &'a Item {
        let holder = if self.is_item() { self } else { self.owner() };
        &self.tree.items[holder.node().slot as usize]
    }

    /// None for a part.
    pub fn kind(self) -> Option<Kind> {
        self.is_item().then(|| self.item().kind)
    }

    pub fn is(self, kind: Kind) -> bool {
        self.kind() == Some(kind)
    }

    pub fn is_aggregate_declaration(self) -> bool {
        self.has(Flags::DECLARATION) && self.is(Kind::Aggregate)
    }

    /// All items of this tree but its root.
    pub fn tree_items(self) -> impl Iterator<Item = Self> {
        self.tree.items[1..].iter().map(move |item| self.with_index(item.node))
    }

    /// An item's parts and the items that it owns, in order.
    pub fn owned(self) -> impl Iterator<Item = Self> {
        let (mut next, end) = (self.index + 1, self.node().end);
        std::iter::from_fn(move || {
            let entry = (next < end).then(|| self.with_index(next))?;
            next = if entry.is_item() { entry.node().end } else { next + 1 };
            Some(entry)
        })
    }

    pub fn parts(self) -> impl Iterator<Item = Self> {
        self.owned().filter(|entry| !entry.is_item()).take(self.item().part_count as usize)
    }

    /// Sorted by attribute.
    pub fn references(self) -> &'a [Reference] {
        let next = self.tree.nodes.get(self.index as usize + 1);
        let end = next.map_or(self.tree.references.len(), |next| next.first_reference as usize);
        &self.tree.references[self.node().first_reference as usize..end]
    }

    #[inline]
    pub fn follow(self, reference: Reference) -> Result<Self> {
        match self.tree.node_at(reference.target()) {
            Some(index) => Ok(self.with_index(index)),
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
    pub fn link(self) -> Option<Reference> {
        self.references().iter().copied().find(|reference| {
            matches!(
                reference.attribute(),
                gimli::DW_AT_specification | gimli::DW_AT_abstract_origin
            )
        })
    }

    /// The live code of a root or a function.
    pub fn code(self) -> impl Iterator<Item = Range> {
        let code = &self.tree.code;
        let first = code.partition_point(|&(node, _)| node < self.index);
        code[first..].iter().take_while(move |(node, _)| *node == self.index).map(|it| it.1)
    }

    pub fn error(self, cause: &'static str) -> Error {
        self.program.error(self.tree.unit, Fault::Invalid(cause))
    }
}
