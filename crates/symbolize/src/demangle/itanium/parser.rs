//! The parser's state and its smallest steps. Every rule gives `None` if the name does not follow it.

use super::MAX_DEPTH;
use super::operators::Precedence;
use super::templates::Templates;
use super::tree::{Id, NOTHING, Node, Span, Tree};

pub struct Parser<'a> {
    pub input: &'a [u8],
    pub position: usize,
    pub tree: &'a mut Tree,
    pub templates: Templates,
    /// Whether to read dependent names as GCC writes them.
    pub scopes_are_types: bool,
    depth: u32,
}

impl<'a> Parser<'a> {
    pub fn new(input: &'a [u8], tree: &'a mut Tree, scopes_are_types: bool) -> Self {
        tree.nodes.clear();
        tree.nodes.push(Node::Text(""));
        tree.elements.clear();
        tree.pending.clear();
        tree.substitutions.clear();
        Self {
            input,
            position: 0,
            tree,
            templates: Templates::default(),
            scopes_are_types,
            depth: 0,
        }
    }

    pub fn mangled_name(&mut self) -> Option<Id> {
        self.expect("_Z")?;
        let encoding = self.encoding()?;
        match self.peek() {
            b'.' => {
                let suffix = self.add(Node::Source(Span::new(self.position, self.input.len())));
                Some(self.pattern("%0 (%1)", &[encoding, suffix]))
            }
            _ => (self.position == self.input.len()).then_some(encoding),
        }
    }

    /// Every cycle among the rules passes through here.
    #[inline]
    pub fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        if self.depth == MAX_DEPTH {
            return None;
        }
        self.depth += 1;
        let result = rule(self);
        self.depth -= 1;
        result
    }

    /// 0 at the end.
    #[inline]
    pub fn peek(&self) -> u8 {
        self.peek_at(0)
    }

    #[inline]
    pub fn peek_at(&self, ahead: usize) -> u8 {
        self.input.get(self.position + ahead).copied().unwrap_or(0)
    }

    #[inline]
    pub fn take(&mut self) -> Option<u8> {
        self.input.get(self.position).copied().inspect(|_| self.position += 1)
    }

    #[inline]
    pub fn eat(&mut self, text: &str) -> bool {
        let is_next = self.input[self.position..].starts_with(text.as_bytes());
        self.position += if is_next { text.len() } else { 0 };
        is_next
    }

    #[inline]
    pub fn expect(&mut self, text: &str) -> Option<()> {
        self.eat(text).then_some(())
    }

    pub fn span_while(&mut self, is_part: impl Fn(u8) -> bool) -> Span {
        let start = self.position;
        self.position += self.input[start..].iter().take_while(|&&byte| is_part(byte)).count();
        Span::new(start, self.position)
    }

    /// Any digits that come next, as text.
    pub fn digits(&mut self) -> Id {
        let span = self.span_while(|byte| byte.is_ascii_digit());
        if span.range().is_empty() { NOTHING } else { self.add(Node::Source(span)) }
    }

    #[inline]
    pub fn number(&mut self) -> Option<usize> {
        let mut number = usize::from(self.take().filter(u8::is_ascii_digit)? - b'0');
        while self.peek().is_ascii_digit() {
            number = number.checked_mul(10)?.checked_add(usize::from(self.take()? - b'0'))?;
        }
        Some(number)
    }

    /// `_` is 0, `0_` is 1, and so on.
    #[inline]
    pub fn ordinal(&mut self, radix: u32) -> Option<usize> {
        let mut number = None;
        while !self.eat("_") {
            let digit = char::from(self.take()?).to_digit(radix)? as usize;
            number =
                Some(number.unwrap_or(0usize).checked_mul(radix as usize)?.checked_add(digit)?);
        }
        number.map_or(Some(0), |number| number.checked_add(1))
    }

    #[inline]
    pub fn add(&mut self, node: Node) -> Id {
        self.tree.nodes.push(node);
        self.tree.nodes.len() as Id - 1
    }

    #[inline]
    pub fn text(&mut self, text: &'static str) -> Id {
        self.add(Node::Text(text))
    }

    pub fn pattern(&mut self, text: &'static str, parts: &[Id]) -> Id {
        self.operation(text, parts, Precedence::Primary)
    }

    pub fn operation(&mut self, text: &'static str, parts: &[Id], precedence: Precedence) -> Id {
        let parts = std::array::from_fn(|index| parts.get(index).copied().unwrap_or(NOTHING));
        self.add(Node::Pattern(text, parts, precedence))
    }

    /// A pattern around what one rule parses.
    pub fn wrap(&mut self, text: &'static str, rule: fn(&mut Self) -> Option<Id>) -> Option<Id> {
        let part = rule(self)?;
        Some(self.pattern(text, &[part]))
    }

    pub fn join(&mut self, first: Id, second: Id) -> Id {
        match (first, second) {
            (NOTHING, only) | (only, NOTHING) => only,
            _ => self.pattern("%0%1", &[first, second]),
        }
    }

    #[inline]
    pub fn substitutable(&mut self, id: Id) -> Id {
        self.tree.substitutions.push(id);
        id
    }

    #[inline]
    pub fn list(
        &mut self,
        mut is_over: impl FnMut(&mut Self) -> bool,
        mut element: impl FnMut(&mut Self) -> Option<Id>,
    ) -> Option<Span> {
        let first = self.tree.pending.len();
        while !is_over(self) {
            let id = element(self)?;
            self.tree.pending.push(id);
        }
        let Tree { elements, pending, .. } = &mut *self.tree;
        let start = elements.len();
        elements.extend(pending.drain(first..));
        Some(Span::new(start, elements.len()))
    }

    /// A list that `end` closes, as a node.
    pub fn list_until(&mut self, end: &str, element: fn(&mut Self) -> Option<Id>) -> Option<Id> {
        let list = self.list(|parser| parser.eat(end), element)?;
        Some(self.add(Node::List(list)))
    }
}
