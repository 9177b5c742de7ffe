//! A unit's entries in a form that is quick to compare.
//!
//! Entries are of two sorts. An *item* is found by its name or through a reference, and may move:
//! a type, a function, a global, a method. All others are *parts* of the nearest item above them,
//! its *owner*, and are compared in order: data members, parameters, blocks, locals.

use std::ops::{BitOr, BitOrAssign};
use std::sync::atomic::AtomicU64;

use gimli::{DwAt, DwTag, Range};

use super::Position;
use super::roles::describes_code;

#[derive(Debug, Default)]
pub struct Tree {
    pub unit: u32,
    pub start: Position,
    /// The language, with versions of one language taken as the same.
    pub language: Option<gimli::DwLang>,
    /// The first node that would mislead a reader without changing what it means, and how.
    pub flaw: Option<(u32, &'static str)>,
    /// In file order. The first is the root.
    pub nodes: Vec<Node>,
    pub items: Vec<Item>,
    /// One for each item, apart from it because few comparisons read them.
    pub(super) facts: Vec<Facts>,
    pub references: Vec<Reference>,
    /// The partial units that it imports.
    pub imports: Vec<u32>,
    /// The offsets of those that it imports from a common file.
    pub common_imports: Vec<u64>,
    /// The live code of the root and of each function, by item.
    pub code: Vec<(u32, Range)>,
    /// The names of the enumerators, by node.
    pub(super) enumerators: Vec<(u32, u64)>,
    /// For each 32 bytes of the unit: which start a node, and how many nodes start before them.
    pub(super) starts: Vec<(u32, u32)>,
}

#[derive(Clone, Copy, Debug)]
pub struct Node {
    /// The tag and all attributes but references, those that describe code, and the names that an
    /// item may inherit.
    pub digest: u64,
    /// The attributes that describe code, and for a part its depth below its owner.
    pub code: u64,
    pub offset: u32,
    /// The first node that is not below this one.
    pub end: u32,
    /// Its own item, or for a part its owner's.
    pub item: u32,
    /// A part's number within its owner, counted from 1. For an item 0.
    pub slot: u32,
    pub first_reference: u32,
    pub tag: DwTag,
    pub flags: Flags,
}

impl Node {
    /// As [`Kind::Nameless`], without waiting for the item to come from memory.
    #[inline]
    pub fn is_nameless(&self) -> bool {
        self.flags.has_any(Flags::DETACHABLE) && self.tag != gimli::DW_TAG_subprogram
    }
}

#[derive(Debug)]
pub struct Item {
    pub node: u32,
    /// The first item that is not below this one.
    pub end: u32,
    pub owner: u32,
    /// The number of the part that it stands in: 0 when directly under its owner.
    pub block: u32,
    pub part_count: u32,
    /// How many items it owns, nameless ones aside.
    pub member_count: u32,
    pub tag: DwTag,
    pub flags: Flags,
    pub kind: Kind,
}

#[derive(Debug, Default)]
pub struct Facts {
    /// The size, and the names and offsets of the data members or enumerators.
    pub layout: u64,
    /// It and its parts, without references and without where they were declared.
    pub shape: u64,
    /// The entry's own names, until `path` is known. After that, inherited ones too.
    pub(super) name: AtomicU64,
    pub(super) linkage_name: AtomicU64,
    /// The qualified name: 0 until first asked for.
    pub(super) path: AtomicU64,
    pub(super) meaning: AtomicU64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Root,
    /// Or a module.
    Namespace,
    /// A struct, class, union or enum.
    Aggregate,
    Function,
    /// Or a static member.
    Variable,
    /// A pointer, array or other type with no name, or a DWARF procedure: of no use on its own.
    Nameless,
    /// A using-declaration or using-directive.
    Using,
    Other,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flags(u16);

impl Flags {
    /// It refers to a declaration or an abstract instance.
    pub const INHERITS: Self = Self(1);
    pub const NAMED: Self = Self(1 << 1);
    pub const DECLARATION: Self = Self(1 << 2);
    pub const EXTERNAL: Self = Self(1 << 3);
    pub const INLINE: Self = Self(1 << 4);
    /// An inline namespace or an enum class: its names reach further than usual, or less far.
    pub const RESCOPES: Self = Self(1 << 5);
    /// It has an address range, live or not.
    pub const HAS_CODE: Self = Self(1 << 7);
    pub const DEAD: Self = Self(1 << 8);
    /// It has some attribute that describes code.
    pub const TIED_TO_CODE: Self = Self(1 << 9);
    /// A variable whose location holds an address.
    pub const ADDRESSED: Self = Self(1 << 10);
    /// A variable that lives at a fixed, live address.
    pub const STATIC: Self = Self(1 << 11);
    /// Inside a function.
    pub const LOCAL: Self = Self(1 << 12);
    /// Inside a function or an anonymous namespace.
    pub const PRIVATE: Self = Self(1 << 13);
    /// It has no attributes but names, references and `DW_AT_declaration`.
    pub const BARE: Self = Self(1 << 14);
    /// It may be left out of its owner: it has code or is abstract, or it is nameless.
    pub const DETACHABLE: Self = Self(1 << 15);

    pub fn when(self, condition: bool) -> Self {
        if condition { self } else { Self::default() }
    }

    pub fn has_any(self, flags: Self) -> bool {
        self.0 & flags.0 != 0
    }
}

impl BitOr for Flags {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Flags {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// An attribute, or an operation in its expression, that points to an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reference(u64);

impl Reference {
    const POSITION: u64 = (1 << 48) - 1;

    pub fn new(attribute: DwAt, target: Position) -> Self {
        Self(u64::from(attribute.0) << 48 | target.min(Self::POSITION))
    }

    pub fn attribute(self) -> DwAt {
        DwAt((self.0 >> 48) as u16)
    }

    pub fn target(self) -> Position {
        self.0 & Self::POSITION
    }

    /// Whether a ghost may go without it.
    pub fn is_tied_to_code(self) -> bool {
        describes_code(self.attribute()) || self.attribute() == gimli::DW_AT_object_pointer
    }
}

impl Tree {
    /// The node that starts at a position.
    #[inline]
    pub fn node_at(&self, position: Position) -> Option<u32> {
        let offset = position.wrapping_sub(self.start);
        let &(bits, earlier) = self.starts.get(usize::try_from(offset / 32).ok()?)?;
        let bit = 1 << (offset % 32);
        (bits & bit != 0).then(|| earlier + (bits & (bit - 1)).count_ones())
    }

    /// Empties the tree for a unit of this many bytes.
    pub(super) fn reset(&mut self, unit: u32, start: Position, length: usize) {
        fn clear<T>(list: &mut Vec<T>, likely_length: usize) {
            list.clear();
            list.reserve(likely_length);
        }
        (self.unit, self.start) = (unit, start);
        clear(&mut self.nodes, length / 8);
        clear(&mut self.items, length / 24);
        clear(&mut self.facts, length / 24);
        clear(&mut self.references, length / 8);
        self.imports.clear();
        self.common_imports.clear();
        self.code.clear();
        self.enumerators.clear();
        self.starts.clear();
        self.starts.resize(length.div_ceil(32), (0, 0));
    }

    pub(super) fn shrink_to_fit(&mut self) {
        self.facts.shrink_to_fit();
        self.nodes.shrink_to_fit();
        self.items.shrink_to_fit();
        self.references.shrink_to_fit();
    }
}
