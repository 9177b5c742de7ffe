//! Prints a tree. A type has a left and a right part, as in `void (*` and `)(int)`.

use std::io::Write;

use super::tree::{Id, NOTHING, Node, Span, Tree};
use super::{MAX_DEPTH, MAX_OUTPUT};

struct Printer<'a> {
    tree: &'a mut Tree,
    input: &'a [u8],
    out: &'a mut Vec<u8>,
    /// Where this name starts in `out`.
    start: usize,
    /// The step and the length of the expansion that we are in, once it has met its pack.
    step: Option<(usize, usize)>,
    /// Counts the packs met. Text that met none is the same wherever it recurs.
    packs_met: usize,
    depth: u32,
    /// Empty packs let a small name take many steps and print nothing.
    steps_left: usize,
}

pub fn print(tree: &mut Tree, input: &[u8], root: Id, out: &mut Vec<u8>) -> Option<()> {
    tree.printed.clear();
    tree.printed.resize(tree.nodes.len(), Span::default());
    let (start, steps_left) = (out.len(), (1024 * input.len()).min(MAX_OUTPUT));
    let (step, packs_met, depth) = Default::default();
    Printer { tree, input, out, start, step, packs_met, depth, steps_left }.whole(root)
}

impl Printer<'_> {
    #[inline]
    fn put(&mut self, text: &str) {
        self.out.extend_from_slice(text.as_bytes());
    }

    #[inline]
    fn spend(&mut self) -> Option<()> {
        self.steps_left = self.steps_left.checked_sub(1)?;
        (self.depth < MAX_DEPTH && self.out.len() - self.start < MAX_OUTPUT).then_some(())
    }

    #[inline]
    fn whole(&mut self, id: Id) -> Option<()> {
        self.left(id)?;
        match self.tree.node(id) {
            Node::Text(_) | Node::Source(_) | Node::Scoped { .. } | Node::Template { .. } => {
                Some(())
            }
            _ => self.right(id),
        }
    }

    #[inline]
    fn left(&mut self, id: Id) -> Option<()> {
        self.spend()?;
        match self.tree.node(id) {
            Node::Text(text) | Node::Standard { short: text, .. } => self.put(text),
            Node::Source(span) => self.out.extend_from_slice(&self.input[span.range()]),
            _ => {
                self.depth += 1;
                self.compound(id)?;
                self.depth -= 1;
            }
        }
        Some(())
    }

    fn compound(&mut self, id: Id) -> Option<()> {
        let known = self.tree.printed[id as usize].range();
        if !known.is_empty() {
            self.out.extend_from_within(self.start + known.start..self.start + known.end);
            return Some(());
        }
        let (start, packs_met) = (self.out.len() - self.start, self.packs_met);
        match self.tree.node(id) {
            Node::Scoped { scope, name } => {
                self.whole(scope)?;
                self.put("::");
                self.whole(name)?;
            }
            Node::Template { name, arguments } => {
                self.whole(name)?;
                self.list("<", arguments, ">")?;
            }
            other => return self.left_of(id, other),
        }
        if self.packs_met == packs_met {
            self.tree.printed[id as usize] = Span::new(start, self.out.len() - self.start);
        }
        Some(())
    }

    fn left_of(&mut self, id: Id, node: Node) -> Option<()> {
        match node {
            Node::Number(number) => write!(self.out, "{number}").ok()?,
            Node::Pattern(text, parts, _) => self.pattern(text, parts)?,
            Node::Tagged { name: inner, tag: suffix }
            | Node::Qualified { inner, qualifiers: suffix } => {
                self.left(inner)?;
                self.left(suffix)?;
            }
            Node::List(elements) => self.list("", elements, "")?,
            Node::Pack(_) | Node::Forward(_) => {
                self.meaning(id).and_then(|meant| self.left(meant))?
            }
            Node::Expansion(pattern) => self.expand(pattern)?,
            Node::Pointer(_) | Node::Reference { .. } => {
                let (target, symbol) = self.pointee(node)?;
                self.left(target)?;
                let opening = self.opening(target)?;
                self.put(opening);
                self.put(symbol);
            }
            Node::MemberPointer { class, member } => {
                self.left(member)?;
                let is_wrapped = !self.opening(member)?.is_empty();
                self.pattern(if is_wrapped { "(%0::*" } else { " %0::*" }, [class; 3])?;
            }
            Node::Array { element, .. } => self.left(element)?,
            Node::Function { result, name, .. } => {
                self.left(result)?;
                if name == NOTHING || (result != NOTHING && !self.has_right(result)?) {
                    self.put(" ");
                }
                self.whole(name)?;
            }
            Node::Declaration { kind, name } => {
                self.left(kind)?;
                let is_wrapped = self.has_right(kind)?;
                self.pattern(if is_wrapped { "%0" } else { " %0" }, [name; 3])?;
            }
            Node::Text(_) | Node::Source(_) | Node::Standard { .. } => self.left(id)?,
            Node::Scoped { .. } | Node::Template { .. } => self.left(id)?,
        }
        Some(())
    }

    fn right(&mut self, mut id: Id) -> Option<()> {
        loop {
            let node = self.tree.node(id);
            let Some(inner) = self.inner(id)? else { return Some(()) };
            match node {
                Node::Pointer(_) | Node::Reference { .. } | Node::MemberPointer { .. }
                    if !self.opening(inner)?.is_empty() =>
                {
                    self.put(")");
                }
                Node::Array { len, .. } => {
                    self.depth += 1;
                    self.pattern(
                        if self.out.ends_with(b"]") { "[%0]" } else { " [%0]" },
                        [len; 3],
                    )?;
                    self.depth -= 1;
                }
                Node::Function { parameters, suffix, .. } => {
                    self.depth += 1;
                    self.list("(", parameters, ")")?;
                    self.right(inner)?;
                    self.left(suffix)?;
                    self.depth -= 1;
                    return Some(());
                }
                _ => {}
            }
            id = inner;
        }
    }

    /// The type that a declarator is built on.
    fn inner(&mut self, id: Id) -> Option<Option<Id>> {
        self.spend()?;
        Some(Some(match self.tree.node(id) {
            node @ (Node::Pointer(_) | Node::Reference { .. }) => self.pointee(node)?.0,
            Node::Pack(_) | Node::Forward(_) => self.meaning(id)?,
            Node::Qualified { inner, .. } | Node::MemberPointer { member: inner, .. } => inner,
            Node::Array { element: inner, .. } | Node::Function { result: inner, .. } => inner,
            Node::Declaration { kind, .. } => kind,
            _ => return Some(None),
        }))
    }

    fn has_right(&mut self, mut id: Id) -> Option<bool> {
        while !matches!(self.tree.node(id), Node::Array { .. } | Node::Function { .. }) {
            let Some(inner) = self.inner(id)? else { return Some(false) };
            id = inner;
        }
        Some(true)
    }

    /// What goes before the `*` of a pointer to this type.
    fn opening(&mut self, mut id: Id) -> Option<&'static str> {
        loop {
            id = self.meaning(id)?;
            match self.tree.node(id) {
                Node::Qualified { inner, .. } => id = inner,
                Node::Array { .. } => return Some(" ("),
                Node::Function { .. } => return Some("("),
                _ => return Some(""),
            }
        }
    }

    /// What a pointer or reference leads to, and its symbol. A reference to a reference collapses.
    fn pointee(&mut self, node: Node) -> Option<(Id, &'static str)> {
        let Node::Reference { mut target, mut is_rvalue } = node else {
            return if let Node::Pointer(target) = node { Some((target, "*")) } else { None };
        };
        while let Node::Reference { target: inner, is_rvalue: too } =
            self.meaning(target).map(|it| self.tree.node(it))?
        {
            (target, is_rvalue) = (inner, is_rvalue && too);
        }
        Some((target, if is_rvalue { "&&" } else { "&" }))
    }

    /// What a template parameter stands for here. Any other node stands for itself.
    fn meaning(&mut self, mut id: Id) -> Option<Id> {
        loop {
            self.spend()?;
            id = match self.tree.node(id) {
                Node::Forward(argument) => argument,
                Node::Pack(elements) => {
                    self.packs_met += 1;
                    let (step, _) = *self.step.get_or_insert((0, elements.range().len()));
                    self.tree.elements[elements.range()].get(step).copied().unwrap_or(NOTHING)
                }
                _ => return Some(id),
            }
        }
    }

    fn expand(&mut self, pattern: Id) -> Option<()> {
        let (outer, start, packs_met) = (self.step.take(), self.out.len(), self.packs_met);
        self.whole(pattern)?;
        match self.step {
            None => self.put("..."),
            Some((_, 0)) => {
                self.out.truncate(start);
                self.steps_left = self.steps_left.checked_sub(self.tree.printed.len() / 16)?;
                let gone =
                    self.tree.printed.iter_mut().filter(|it| self.start + it.end as usize > start);
                gone.for_each(|span| *span = Span::default());
            }
            Some((_, len)) => {
                for step in 1..len {
                    self.put(", ");
                    self.step = Some((step, len));
                    self.whole(pattern)?;
                }
            }
        }
        (self.step, self.packs_met) = (outer, packs_met);
        Some(())
    }

    fn list(&mut self, open: &str, elements: Span, close: &str) -> Option<()> {
        self.put(open);
        let first = self.out.len();
        for index in elements.range() {
            let before = self.out.len();
            if before > first {
                self.put(", ");
            }
            let after = self.out.len();
            self.whole(self.tree.elements[index])?;
            // An empty pack needs no comma.
            if self.out.len() == after {
                self.out.truncate(before);
            }
        }
        self.put(close);
        Some(())
    }

    fn pattern(&mut self, text: &str, parts: [Id; 3]) -> Option<()> {
        let mut bytes = text.bytes();
        while let Some(byte) = bytes.next() {
            match byte {
                b'%' => self.whole(parts[usize::from(bytes.next()? - b'0')])?,
                _ => self.out.push(byte),
            }
        }
        Some(())
    }
}
