//! The pieces that entries are kept, dropped and shared in.

pub type NodeId = u32;

/// A subtree of entries, less the nodes nested in it. Nodes are numbered in file order.
///
/// Every entry at namespace level starts a node. So do the members that copies of a class may
/// differ in, and whatever can outlive the function it stands in.
#[derive(Clone, Copy, Debug)]
pub struct Node {
    /// Where the subtree starts and ends, from the start of its unit.
    pub offset: u32,
    pub end: u32,
    /// A unit's root is its own parent.
    pub parent: NodeId,
    /// The first node past the subtree.
    pub after: NodeId,
    pub first_edge: u32,
    pub edge_count: u32,
    pub flags: Flags,
    pub kind: NodeKind,
    pub kept: Kept,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeKind {
    Root,
    Namespace,
    /// The import of a partial unit.
    Import,
    /// A struct or class.
    Struct,
    Union,
    Enum,
    Typedef,
    /// Any other type with a name.
    NamedType,
    /// A pointer, array or the like, which says nothing unless something refers to it.
    Modifier,
    /// The declaration of a function.
    Prototype,
    /// What the inlined and out-of-line instances of a function have in common.
    Abstract,
    /// A function with code.
    Function,
    /// A function or member that is neither declared nor defined here.
    Mention,
    Variable,
    Using,
    Other,
}

/// How much of a node the output holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kept {
    Nothing,
    /// A function's entry and parameters, without its code.
    Head,
    Whole,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Flags: u32 {
        /// Must stay in its unit.
        const BOUND = 1 << 0;
        const NAMED = 1 << 1;
        const DECLARATION = 1 << 2;
        /// A declaration that gives only a name and members.
        const HOLLOW = 1 << 3;
        /// A scope whose names mean the same in every unit. Copies of such a type merge by union.
        const LINKAGE = 1 << 4;
        const IN_FUNCTION = 1 << 5;
        /// A variable with a location.
        const LOCATED = 1 << 6;
        /// A variable in static storage that the linker kept.
        const LIVE_STATIC = 1 << 7;
        /// A variable with template parameters. GCC leaves them out of its name.
        const TEMPLATE = 1 << 8;
        /// A namespace that tells its unit something even when empty.
        const STAYS = 1 << 9;
        /// Some reference leads to an entry below the node's first.
        const INTERIOR_TARGET = 1 << 10;
        /// Some reference from another unit leads here.
        const FOREIGN_TARGET = 1 << 11;
        /// A base type that an expression names, which must be in the expression's unit.
        const OPERAND = 1 << 12;
        /// A function that the linker discarded.
        const DISCARDED = 1 << 13;
        /// A function whose code an earlier unit describes.
        const DUPLICATE = 1 << 14;
        /// A function that is not kept whole, and that call sites name by its symbol instead.
        const CALLED_BY_NAME = 1 << 15;
        /// A member that contradicts one in the merged class, and so stands outside it.
        const DISSENTING = 1 << 16;
        /// A class that gains members from its other copies.
        const EXTENDED = 1 << 17;
        /// An index names one of its entries.
        const INDEXED = 1 << 18;
        /// A function with no code that only adds parameters and locals to another entry. For
        /// link-time optimization, GCC writes one for each function that it may yet emit.
        const PLACEHOLDER = 1 << 19;
    }
}

impl Node {
    pub fn is(&self, flags: Flags) -> bool {
        self.flags.intersects(flags)
    }

    /// Whether it is kept and may leave its unit.
    pub fn is_shareable(&self) -> bool {
        self.kept == Kept::Whole && !self.is(Flags::BOUND)
    }
}

impl NodeKind {
    pub fn is_scope(self) -> bool {
        matches!(self, NodeKind::Root | NodeKind::Namespace)
    }

    pub fn is_aggregate(self) -> bool {
        matches!(self, NodeKind::Struct | NodeKind::Union | NodeKind::Enum)
    }

    pub fn has_body(self) -> bool {
        matches!(self, NodeKind::Abstract | NodeKind::Function | NodeKind::Mention)
    }
}

/// What a reference needs of the node it leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// Its first entry.
    Plain,
    /// An entry below its first.
    Interior,
    /// The function that a call site calls.
    Call,
    /// The declaration that a definition completes.
    Specification,
    /// An entry that an expression names by its offset in the unit.
    Operand,
    /// An entry that an expression names by its offset in the section, so never in a common file.
    Pointee,
}

/// A reference from one node to another.
#[derive(Clone, Copy)]
pub struct Edge(u32);

impl Edge {
    pub const MOST_NODES: usize = 1 << 29;

    pub fn new(target: NodeId, link: Link) -> Self {
        Edge(target << 3 | link as u32)
    }

    pub fn target(self) -> NodeId {
        self.0 >> 3
    }

    pub fn link(self) -> Link {
        match self.0 & 7 {
            0 => Link::Plain,
            1 => Link::Interior,
            2 => Link::Call,
            3 => Link::Specification,
            4 => Link::Operand,
            _ => Link::Pointee,
        }
    }
}
