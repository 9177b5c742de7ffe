//! The rules for types.

use super::parser::Parser;
use super::tree::{Id, NOTHING, Node};

/// By letter. The empty ones open something else.
#[rustfmt::skip]
const BUILT_IN: [&str; 26] = [
    "signed char", "bool", "char", "double", "long double", "float", "__float128", "unsigned char",
    "int", "unsigned int", "", "long", "unsigned long", "__int128", "unsigned __int128", "", "", "",
    "short", "unsigned short", "", "void", "wchar_t", "long long", "unsigned long long", "...",
];

/// By the letter after `D`.
const LATER_BUILT_IN: [(u8, &str); 10] = [
    (b'n', "std::nullptr_t"),
    (b'a', "auto"),
    (b'c', "decltype(auto)"),
    (b'i', "char32_t"),
    (b's', "char16_t"),
    (b'u', "char8_t"),
    (b'h', "half"),
    (b'f', "decimal32"),
    (b'd', "decimal64"),
    (b'e', "decimal128"),
];

#[rustfmt::skip]
const QUALIFIERS: [&str; 8] = [
    "", " const", " volatile", " const volatile",
    " restrict", " const restrict", " volatile restrict", " const volatile restrict",
];

impl Parser<'_> {
    #[inline]
    pub fn a_type(&mut self) -> Option<Id> {
        match BUILT_IN.get(usize::from(self.peek().wrapping_sub(b'a'))) {
            Some(&name) if !name.is_empty() => self.take().map(|_| self.text(name)),
            _ => self.nested(Self::compound_type),
        }
    }

    fn compound_type(&mut self) -> Option<Id> {
        let takes_arguments =
            |parser: &Self| parser.peek() == b'I' && !parser.templates.leaves_arguments;
        let id = match (self.peek(), self.peek_at(1)) {
            (b'N' | b'Z' | b'1'..=b'9', _) | (b'S', b't') | (b'U', b'l' | b't') => {
                self.name(None)?
            }
            (b'S', _) => {
                let known = self.substitution()?;
                if !takes_arguments(self) {
                    return Some(known);
                }
                self.template(known, false)?
            }
            (b'T', kind @ (b's' | b'u' | b'e')) => {
                self.position += 2;
                let pattern = match kind {
                    b's' => "struct %0",
                    b'u' => "union %0",
                    _ => "enum %0",
                };
                self.wrap(pattern, |parser| parser.name(None))?
            }
            (b'T', _) => match self.template_parameter()? {
                name if takes_arguments(self) => {
                    self.substitutable(name);
                    self.template(name, false)?
                }
                parameter => parameter,
            },
            (b'r' | b'V' | b'K' | b'F' | b'U', _) | (b'D', b'o' | b'O' | b'w' | b'x') => {
                self.qualified_type()?
            }
            (b'D', b't' | b'T') => self.decltype()?,
            (b'D', letter) => {
                self.position = (self.position + 2).min(self.input.len());
                return self.later_type(letter);
            }
            (b'P' | b'R' | b'O' | b'C' | b'G' | b'A' | b'M' | b'u', _) => self.derived_type()?,
            _ => self.name(None)?,
        };
        Some(self.substitutable(id))
    }

    fn derived_type(&mut self) -> Option<Id> {
        let node = match self.take()? {
            b'P' => Node::Pointer(self.a_type()?),
            b'R' => Node::Reference { target: self.a_type()?, is_rvalue: false },
            b'O' => Node::Reference { target: self.a_type()?, is_rvalue: true },
            b'A' => Node::Array { len: self.dimension()?, element: self.a_type()? },
            b'M' => Node::MemberPointer { class: self.a_type()?, member: self.a_type()? },
            b'C' => return self.wrap("%0 complex", Self::a_type),
            b'G' => return self.wrap("%0 imaginary", Self::a_type),
            _ => {
                let name = self.source_name()?;
                if !self.eat("I") {
                    return Some(name);
                }
                let operands = self.list_until("E", Self::template_argument)?;
                return Some(self.pattern("%0(%1)", &[name, operands]));
            }
        };
        Some(self.add(node))
    }

    /// The types that open with `D` and this letter.
    fn later_type(&mut self, letter: u8) -> Option<Id> {
        let id = match letter {
            b'p' => self.a_type().map(|pattern| self.add(Node::Expansion(pattern)))?,
            b'v' => {
                self.eat("_");
                let len = self.dimension()?;
                let element = if self.eat("p") { self.text("pixel") } else { self.a_type()? };
                self.pattern("%0 vector[%1]", &[element, len])
            }
            b'k' => self.wrap("%0 auto", |parser| parser.name(None))?,
            b'K' => self.wrap("%0 decltype(auto)", |parser| parser.name(None))?,
            b'B' => self.wrap("_BitInt(%0)", Self::dimension)?,
            b'U' => self.wrap("unsigned _BitInt(%0)", Self::dimension)?,
            b'F' if self.eat("16b") => return Some(self.text("std::bfloat16_t")),
            b'F' => {
                let bits = self.digits();
                let pattern = if self.take()? == b'x' { "_Float%0x" } else { "_Float%0" };
                return Some(self.pattern(pattern, &[bits]));
            }
            _ => {
                let (_, name) = LATER_BUILT_IN.iter().find(|(other, _)| *other == letter)?;
                return Some(self.text(name));
            }
        };
        Some(self.substitutable(id))
    }

    fn dimension(&mut self) -> Option<Id> {
        let is_plain = self.peek().is_ascii_digit() || self.peek() == b'_';
        let len = if is_plain { self.digits() } else { self.expression()? };
        self.expect("_").map(|()| len)
    }

    fn qualified_type(&mut self) -> Option<Id> {
        if self.eat("U") {
            let qualifier = self.source_name().and_then(|name| self.maybe_template(name))?;
            let inner = self.nested(Self::qualified_type)?;
            return Some(self.pattern("%0 %1", &[inner, qualifier]));
        }
        let qualifiers = self.qualifiers();
        if matches!((self.peek(), self.peek_at(1)), (b'F', _) | (b'D', b'o' | b'O' | b'w' | b'x')) {
            return self.function_type(qualifiers);
        }
        let inner = self.a_type()?;
        Some(if qualifiers == NOTHING {
            inner
        } else {
            self.add(Node::Qualified { inner, qualifiers })
        })
    }

    #[inline]
    pub fn qualifiers(&mut self) -> Id {
        let set =
            ["r", "V", "K"].iter().fold(0, |set, letter| 2 * set + usize::from(self.eat(letter)));
        if set == 0 { NOTHING } else { self.text(QUALIFIERS[set]) }
    }

    /// The `&` or `&&` of a member function, if it comes next and then `end`.
    #[inline]
    pub fn reference_qualifier(&mut self, end: &str) -> Id {
        let text = match self.peek() {
            b'R' => " &",
            b'O' => " &&",
            _ => return NOTHING,
        };
        if !self.input[self.position + 1..].starts_with(end.as_bytes()) {
            return NOTHING;
        }
        self.position += 1;
        self.text(text)
    }

    fn function_type(&mut self, qualifiers: Id) -> Option<Id> {
        let exceptions = if self.eat("Do") {
            self.text(" noexcept")
        } else if self.eat("DO") {
            self.wrap(" noexcept(%0)", Self::expression).filter(|_| self.eat("E"))?
        } else if self.eat("Dw") {
            self.wrap(" throw(%0)", |parser| parser.list_until("E", Self::a_type))?
        } else {
            NOTHING
        };
        self.eat("Dx");
        self.expect("F")?;
        self.eat("Y");
        let (result, mut reference) = (self.a_type()?, NOTHING);
        let is_over = |parser: &mut Self| {
            parser.eat("v");
            reference = parser.reference_qualifier("E");
            parser.eat("E")
        };
        let parameters = self.list(is_over, Self::a_type)?;
        let suffix =
            [reference, exceptions].into_iter().fold(qualifiers, |all, next| self.join(all, next));
        Some(self.add(Node::Function { result, name: NOTHING, parameters, suffix }))
    }

    pub fn decltype(&mut self) -> Option<Id> {
        self.position += 2;
        self.wrap("decltype(%0)", Self::expression).filter(|_| self.eat("E"))
    }
}
