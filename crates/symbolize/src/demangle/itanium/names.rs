//! The rules for functions, variables and the names of types.

use std::mem;

use super::operators::{self, Kind};
use super::parser::Parser;
use super::tree::{Id, NOTHING, Node, STANDARD, Span};

/// What a function's name says about the rest of its encoding.
#[derive(Default)]
pub struct Signature {
    /// Constructors, destructors and conversions state no result, even as templates.
    lacks_result: bool,
    is_template: bool,
    qualifiers: Id,
    has_explicit_object: bool,
}

impl Parser<'_> {
    pub fn encoding(&mut self) -> Option<Id> {
        let outer = mem::take(&mut self.templates);
        let encoding = self.nested(|parser| match parser.peek() {
            b'G' | b'T' => parser.special_name(),
            _ => parser.function_or_variable(),
        });
        self.templates = outer;
        encoding
    }

    fn function_or_variable(&mut self) -> Option<Id> {
        let is_over = |parser: &mut Self| matches!(parser.peek(), 0 | b'E' | b'.' | b'_' | b'Q');
        let mut signature = Signature::default();
        let name = self.name(Some(&mut signature))?;
        self.resolve_forward_parameters()?;
        if is_over(self) {
            return Some(name);
        }
        let mut suffix = signature.qualifiers;
        if self.eat("Ua9enable_ifI") {
            let conditions = self.list_until("E", Self::template_argument)?;
            suffix = self.pattern("%0 [enable_if:%1]", &[suffix, conditions]);
        }
        let has_result = signature.is_template && !signature.lacks_result;
        let result = if has_result { self.a_type()? } else { NOTHING };
        let parameters =
            if self.eat("v") { Span::default() } else { self.list(is_over, Self::a_type)? };
        if signature.has_explicit_object && !parameters.range().is_empty() {
            let first = parameters.start as usize;
            self.tree.elements[first] = self.pattern("this %0", &[self.tree.elements[first]]);
        }
        let constraint = self.constraint()?;
        let suffix = self.join(suffix, constraint);
        Some(self.add(Node::Function { result, name, parameters, suffix }))
    }

    fn special_name(&mut self) -> Option<Id> {
        let plain_name = |parser: &mut Self| parser.name(None);
        match &[self.take()?, self.take()?] {
            b"TV" => self.wrap("vtable for %0", Self::a_type),
            b"TT" => self.wrap("VTT for %0", Self::a_type),
            b"TI" => self.wrap("typeinfo for %0", Self::a_type),
            b"TS" => self.wrap("typeinfo name for %0", Self::a_type),
            b"TA" => self.wrap("template parameter object for %0", Self::template_argument),
            b"TW" => self.wrap("thread-local wrapper routine for %0", plain_name),
            b"TH" => self.wrap("thread-local initialization routine for %0", plain_name),
            b"GV" => self.wrap("guard variable for %0", plain_name),
            b"GA" => self.wrap("hidden alias for %0", Self::encoding),
            b"GT" if self.eat("t") => self.wrap("transaction clone for %0", Self::encoding),
            b"GT" if self.eat("n") => self.wrap("non-transaction clone for %0", Self::encoding),
            b"GI" => self.wrap("initializer for module %0", Self::module),
            b"GR" => {
                let name = self.wrap("reference temporary for %0", plain_name);
                self.span_while(|byte| byte.is_ascii_alphanumeric());
                self.eat("_");
                name
            }
            b"TC" => {
                let whole = self.a_type()?;
                self.adjustment()?;
                let base = self.a_type()?;
                Some(self.pattern("construction vtable for %0-in-%1", &[base, whole]))
            }
            b"Th" => self
                .adjustment()
                .and_then(|()| self.wrap("non-virtual thunk to %0", Self::encoding)),
            b"Tv" => {
                self.adjustment().and_then(|()| self.adjustment())?;
                self.wrap("virtual thunk to %0", Self::encoding)
            }
            b"Tc" => {
                for _ in 0..2 {
                    let count = if self.take()? == b'v' { 2 } else { 1 };
                    (0..count).try_for_each(|_| self.adjustment())?;
                }
                self.wrap("covariant return thunk to %0", Self::encoding)
            }
            _ => None,
        }
    }

    fn adjustment(&mut self) -> Option<()> {
        self.eat("n");
        self.number().and_then(|_| self.expect("_"))
    }

    /// `signature` is given for the name of a function or variable, but not for that of a type.
    pub fn name(&mut self, mut signature: Option<&mut Signature>) -> Option<Id> {
        if self.eat("N") {
            return self.nested_name(signature);
        } else if self.eat("Z") {
            return self.nested(|parser| parser.local_name(signature));
        }
        let scope = if self.eat("St") { self.text("std") } else { NOTHING };
        let name = if scope == NOTHING && self.peek() == b'S' {
            self.substitution().filter(|_| self.peek() == b'I')?
        } else {
            let name = self.unqualified_name(signature.as_deref_mut(), scope)?;
            if self.peek() != b'I' {
                return Some(name);
            }
            self.substitutable(name)
        };
        let template = self.template(name, signature.is_some());
        signature.into_iter().for_each(|signature| signature.is_template = true);
        template
    }

    fn nested_name(&mut self, mut signature: Option<&mut Signature>) -> Option<Id> {
        let has_explicit_object = self.eat("H");
        let qualifiers = self.qualifiers();
        let reference = self.reference_qualifier("");
        let qualifiers = self.join(qualifiers, reference);
        let (mut name, mut is_template, mut is_new) = (NOTHING, false, false);
        while !self.eat("E") {
            if is_new {
                self.substitutable(name);
            }
            (is_template, is_new) = (self.peek() == b'I', self.peek() != b'S');
            name = match (self.peek(), name) {
                (b'I', 1..) => self.template(name, signature.is_some())?,
                (b'T', NOTHING) => self.template_parameter()?,
                (b'S', NOTHING) if self.eat("St") => self.text("std"),
                (b'S', NOTHING) => self.substitution()?,
                (b'D', NOTHING) if matches!(self.peek_at(1), b't' | b'T') => self.decltype()?,
                _ => self.unqualified_name(signature.as_deref_mut(), name)?,
            };
            // This only says that a lambda is in the initializer of a member.
            self.eat("M");
        }
        if let Some(signature) = signature {
            *signature = Signature { is_template, qualifiers, has_explicit_object, ..*signature };
        }
        (name != NOTHING).then_some(name)
    }

    fn local_name(&mut self, signature: Option<&mut Signature>) -> Option<Id> {
        let scope = self.encoding()?;
        self.expect("E")?;
        let name = if self.eat("s") {
            self.text("string literal")
        } else {
            if self.eat("d") {
                self.ordinal(10)?;
            }
            // A local type has template parameters of its own, apart from those of whoever uses it.
            let outer = signature.is_none().then(|| mem::take(&mut self.templates));
            let name = self.name(signature)?;
            outer.into_iter().for_each(|outer| self.templates = outer);
            name
        };
        // A number tells apart locals of the same name.
        if self.peek() == b'_' && self.peek_at(1).is_ascii_digit() {
            self.position += 2;
        } else if self.eat("__") {
            self.adjustment()?;
        }
        Some(self.add(Node::Scoped { scope, name }))
    }

    fn unqualified_name(&mut self, signature: Option<&mut Signature>, mut scope: Id) -> Option<Id> {
        let module = self.module()?;
        let is_friend = scope != NOTHING && self.eat("F");
        self.eat("L");
        let is_function = signature.is_some();
        let (mut name, lacks_result) = match self.peek() {
            b'1'..=b'9' => (self.source_name()?, false),
            b'U' => (self.unnamed_type(is_function)?, false),
            b'D' if self.eat("DC") => {
                (self.wrap("[%0]", |it| it.list_until("E", Self::source_name))?, false)
            }
            b'C' | b'D' => (self.constructor(&mut scope)?, true),
            b'c' if self.eat("cv") => (self.conversion(is_function)?, true),
            _ => (self.operator_name()?, false),
        };
        signature.into_iter().for_each(|signature| signature.lacks_result = lacks_result);
        if module != NOTHING {
            let tag = self.pattern("@%0", &[module]);
            name = self.add(Node::Tagged { name, tag });
        }
        name = self.abi_tags(name)?;
        if is_friend {
            name = self.pattern("friend %0", &[name]);
        }
        Some(if scope == NOTHING { name } else { self.add(Node::Scoped { scope, name }) })
    }

    fn module(&mut self) -> Option<Id> {
        let mut module = NOTHING;
        while self.eat("W") {
            let pattern = match (self.eat("P"), module) {
                (true, _) => "%0:%1",
                (false, NOTHING) => "%1",
                (false, _) => "%0.%1",
            };
            let part = self.source_name()?;
            module = self.pattern(pattern, &[module, part]);
            self.substitutable(module);
        }
        Some(module)
    }

    fn abi_tags(&mut self, mut name: Id) -> Option<Id> {
        while self.eat("B") {
            let tag = self.wrap("[abi:%0]", Self::source_name)?;
            name = self.add(Node::Tagged { name, tag });
        }
        Some(name)
    }

    #[inline]
    pub fn source_name(&mut self) -> Option<Id> {
        let len = self.number().filter(|&len| len > 0)?;
        let is_anonymous = self.input[self.position..].get(..len)?.starts_with(b"_GLOBAL__N");
        let span = Span::new(self.position, self.position + len);
        self.position += len;
        Some(self.add(if is_anonymous {
            Node::Text("(anonymous namespace)")
        } else {
            Node::Source(span)
        }))
    }

    fn constructor(&mut self, scope: &mut Id) -> Option<Id> {
        let is_destructor = self.take()? == b'D';
        let is_inherited = self.eat("I");
        self.take().filter(|kind| (b'0'..=b'5').contains(kind) && *scope != NOTHING)?;
        if is_inherited {
            self.a_type()?;
        }
        let mut class = *scope;
        if let Node::Standard { kind, .. } = self.tree.node(class) {
            *scope = self.text(STANDARD[usize::from(kind)].2);
        }
        let name = loop {
            class = match self.tree.node(class) {
                Node::Scoped { name, .. }
                | Node::Template { name, .. }
                | Node::Tagged { name, .. } => name,
                Node::Standard { kind, .. } => break self.text(STANDARD[usize::from(kind)].3),
                Node::Source(_) => break class,
                _ => break NOTHING,
            }
        };
        Some(if is_destructor { self.pattern("~%0", &[name]) } else { name })
    }

    fn conversion(&mut self, is_function: bool) -> Option<Id> {
        let outer = (self.templates.allows_forward, self.templates.leaves_arguments);
        // Template arguments after the type are the operator's, and the type may refer to them.
        (self.templates.allows_forward, self.templates.leaves_arguments) =
            (outer.0 || is_function, true);
        let name = self.wrap("operator %0", Self::a_type);
        (self.templates.allows_forward, self.templates.leaves_arguments) = outer;
        name
    }

    pub fn operator_name(&mut self) -> Option<Id> {
        match &[self.take()?, self.take()?] {
            b"cv" => self.conversion(false),
            b"li" => self.wrap("operator\"\" %0", Self::source_name),
            [b'v', b'0'..=b'9'] => self.wrap("operator %0", Self::source_name),
            code => {
                let (symbol, kind, _) = operators::find(code)?;
                let is_word = symbol.starts_with(|first: char| first.is_ascii_alphabetic());
                let symbol = self.text(symbol);
                (!matches!(kind, Kind::Cast | Kind::OfType | Kind::OfValue)).then(|| {
                    self.pattern(if is_word { "operator %0" } else { "operator%0" }, &[symbol])
                })
            }
        }
    }

    #[inline]
    pub fn substitution(&mut self) -> Option<Id> {
        self.expect("S")?;
        if !self.peek().is_ascii_lowercase() {
            let index = self.ordinal(36)?;
            return self.tree.substitutions.get(index).copied();
        }
        let letter = self.take()?;
        let kind = STANDARD.iter().position(|standard| standard.0 == letter)?;
        let plain = self.add(Node::Standard { short: STANDARD[kind].1, kind: kind as u8 });
        let tagged = self.abi_tags(plain)?;
        Some(if tagged == plain { plain } else { self.substitutable(tagged) })
    }
}
