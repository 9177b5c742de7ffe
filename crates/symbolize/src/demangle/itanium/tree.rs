//! The tree of a parsed name.

use std::ops::Range;

use super::operators::Precedence;

pub type Id = u32;

/// The node that prints as nothing, and stands for a part that is absent.
pub const NOTHING: Id = 0;

#[derive(Default)]
pub struct Tree {
    pub(super) nodes: Vec<Node>,
    /// The elements of all lists.
    pub(super) elements: Vec<Id>,
    /// The elements of the lists that are still being parsed.
    pub(super) pending: Vec<Id>,
    pub(super) substitutions: Vec<Id>,
    /// Where each node has been printed before.
    pub(super) printed: Vec<Span>,
}

/// A part of the mangled name, of [`Tree::elements`] or of the output.
#[derive(Clone, Copy, Default)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

#[derive(Clone, Copy)]
pub enum Node {
    Text(&'static str),
    Source(Span),
    Number(u32),
    /// Text in which `%0`, `%1` and `%2` stand for the parts.
    Pattern(&'static str, [Id; 3], Precedence),
    Scoped {
        scope: Id,
        name: Id,
    },
    Template {
        name: Id,
        arguments: Span,
    },
    /// A name with something after it that its constructors do not repeat.
    Tagged {
        name: Id,
        tag: Id,
    },
    /// One of the short forms for `std::string` and its like, and its constructors' name.
    Standard {
        short: &'static str,
        kind: u8,
    },
    List(Span),
    /// What a template parameter pack stands for: one of these, in each step of an expansion.
    Pack(Span),
    Expansion(Id),
    /// A template parameter that is named before its argument.
    Forward(Id),
    Qualified {
        inner: Id,
        qualifiers: Id,
    },
    Pointer(Id),
    Reference {
        target: Id,
        is_rvalue: bool,
    },
    MemberPointer {
        class: Id,
        member: Id,
    },
    Array {
        element: Id,
        len: Id,
    },
    /// A function if it has a name, or else the type of one. `suffix` follows the parameters.
    Function {
        result: Id,
        name: Id,
        parameters: Span,
        suffix: Id,
    },
    /// A lambda's own template parameter: its type, and the name that we give it.
    Declaration {
        kind: Id,
        name: Id,
    },
}

/// By [`Node::Standard`]'s kind: its letter, its short and full spelling, and its constructors' name.
pub const STANDARD: [(u8, &str, &str, &str); 6] = [
    (b'a', "std::allocator", "std::allocator", "allocator"),
    (b'b', "std::basic_string", "std::basic_string", "basic_string"),
    (
        b's',
        "std::string",
        "std::basic_string<char, std::char_traits<char>, std::allocator<char>>",
        "basic_string",
    ),
    (b'i', "std::istream", "std::basic_istream<char, std::char_traits<char>>", "basic_istream"),
    (b'o', "std::ostream", "std::basic_ostream<char, std::char_traits<char>>", "basic_ostream"),
    (b'd', "std::iostream", "std::basic_iostream<char, std::char_traits<char>>", "basic_iostream"),
];

impl Tree {
    #[inline]
    pub(super) fn node(&self, id: Id) -> Node {
        self.nodes[id as usize]
    }
}
