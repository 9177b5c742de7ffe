//! The rules for expressions, which occur in `decltype`, constraints and template arguments.

use std::mem;

use super::operators::{self, Kind, Precedence};
use super::parser::Parser;
use super::tree::{Id, NOTHING, Node};

impl Parser<'_> {
    pub fn expression(&mut self) -> Option<Id> {
        self.nested(|parser| {
            let global = if parser.eat("gs") { parser.text("::") } else { NOTHING };
            let code = [parser.peek(), parser.peek_at(1)];
            let expression = match operators::find(&code) {
                Some((symbol, kind, precedence)) => {
                    parser.position += 2;
                    let symbol = parser.text(symbol);
                    parser.operator_use(&code, symbol, kind, precedence)
                }
                None => parser.other_expression(&code),
            }?;
            Some(parser.join(global, expression))
        })
    }

    /// An expression, in parentheses if it binds more loosely than `limit`, or as loosely unless it `may_tie`.
    fn operand(&mut self, limit: Precedence, may_tie: bool) -> Option<Id> {
        let operand = self.expression()?;
        Some(match self.tree.node(operand) {
            Node::Pattern(.., own) if own > limit || (own == limit && !may_tie) => {
                self.pattern("(%0)", &[operand])
            }
            _ => operand,
        })
    }

    fn arguments(&mut self, end: &str) -> Option<Id> {
        self.list_until(end, |parser| parser.operand(Precedence::Comma, false))
    }

    fn operator_use(
        &mut self,
        code: &[u8; 2],
        symbol: Id,
        kind: Kind,
        precedence: Precedence,
    ) -> Option<Id> {
        let (pattern, parts) = match kind {
            Kind::Prefix => ("%0%1", [symbol, self.operand(precedence, false)?, NOTHING]),
            Kind::Increment if self.eat("_") => {
                let operand = self.operand(Precedence::Unary, false)?;
                return Some(self.operation("%0%1", &[symbol, operand], Precedence::Unary));
            }
            Kind::Increment => ("%0%1", [self.operand(precedence, true)?, symbol, NOTHING]),
            Kind::Binary if precedence == Precedence::Assignment => (
                "%0 %1 %2",
                [self.operand(Precedence::Or, false)?, symbol, self.operand(precedence, true)?],
            ),
            Kind::Binary | Kind::Member => {
                let pattern = match (kind, precedence) {
                    (Kind::Member, _) => "%0%1%2",
                    (_, Precedence::Comma) => "%0%1 %2",
                    _ => "%0 %1 %2",
                };
                (
                    pattern,
                    [self.operand(precedence, true)?, symbol, self.operand(precedence, false)?],
                )
            }
            Kind::Index => {
                ("%0[%1]", [self.operand(precedence, false)?, self.expression()?, NOTHING])
            }
            Kind::Call => {
                let pattern = if code == b"cp" { "(%0)(%1)" } else { "%0(%1)" };
                (pattern, [self.expression()?, self.arguments("E")?, NOTHING])
            }
            Kind::Conditional => {
                let (condition, then) = (self.operand(precedence, false)?, self.expression()?);
                ("%0 ? %1 : %2", [condition, then, self.operand(Precedence::Assignment, true)?])
            }
            Kind::New => {
                let mut head = symbol;
                if !self.eat("_") {
                    let placement = self.arguments("_")?;
                    head = self.pattern("%0(%1)", &[symbol, placement]);
                }
                let (made, is_initialized) = (self.a_type()?, self.eat("pi"));
                let pattern =
                    if is_initialized && self.peek() != b'E' { "%0 %1(%2)" } else { "%0 %1%2" };
                (pattern, [head, made, self.arguments("E")?])
            }
            Kind::Delete => ("%0 %1", [symbol, self.expression()?, NOTHING]),
            Kind::Cast => ("%0<%1>(%2)", [symbol, self.a_type()?, self.expression()?]),
            Kind::OfType => ("%0 (%1)", [symbol, self.a_type()?, NOTHING]),
            Kind::OfValue => ("%0 (%1)", [symbol, self.expression()?, NOTHING]),
        };
        let operation = self.operation(pattern, &parts, precedence);
        // Among template arguments, a bare `>` would close the list.
        let is_greater = code == b"gt" || code == b"rs";
        Some(if is_greater { self.pattern("(%0)", &[operation]) } else { operation })
    }

    fn other_expression(&mut self, code: &[u8; 2]) -> Option<Id> {
        match code {
            [b'L', _] => return self.literal(),
            [b'T', _] => return self.template_parameter(),
            [b'1'..=b'9', _] | b"on" | b"dn" => return self.member_name(),
            [b'u', _] => {
                self.position += 1;
                let parts = [self.source_name()?, self.list_until("E", Self::template_argument)?];
                return Some(self.operation("%0(%1)", &parts, Precedence::Postfix));
            }
            _ => self.take().and(self.take())?,
        };
        match code {
            b"sr" => self.dependent_name(),
            b"fp" if self.eat("T") => Some(self.text("this")),
            b"fp" => self.function_parameter(),
            b"fL" if self.peek().is_ascii_digit() => {
                self.number().and_then(|_| self.expect("p"))?;
                self.function_parameter()
            }
            [b'f', side @ (b'l' | b'r' | b'L' | b'R')] => self.fold(*side),
            b"cv" => {
                let outer = mem::replace(&mut self.templates.leaves_arguments, true);
                let target = self.a_type()?;
                self.templates.leaves_arguments = outer;
                let operands =
                    if self.eat("_") { self.arguments("E")? } else { self.expression()? };
                Some(self.operation("(%0)(%1)", &[target, operands], Precedence::Cast))
            }
            b"il" => self.wrap("{%0}", |parser| parser.list_until("E", Self::initializer)),
            b"tl" => {
                let parts = [self.a_type()?, self.list_until("E", Self::initializer)?];
                Some(self.pattern("%0{%1}", &parts))
            }
            b"sp" => self.expansion(),
            b"sZ" if self.peek() == b'T' => self.wrap("sizeof...(%0)", Self::expansion),
            b"sZ" => self.wrap("sizeof... (%0)", Self::expression),
            b"sP" => self
                .wrap("sizeof... (%0)", |parser| parser.list_until("E", Self::template_argument)),
            b"tw" => self.wrap("throw %0", Self::expression),
            b"tr" => Some(self.text("throw")),
            b"rq" | b"rQ" => self.requirements(code == b"rQ"),
            b"so" => {
                let (kind, whole) = (self.a_type()?, self.expression()?);
                let offset = Some(self.signed_digits()).filter(|&offset| offset != NOTHING);
                let offset = offset.unwrap_or_else(|| self.text("0"));
                self.span_while(|byte| byte != b'E');
                self.expect("E")
                    .map(|()| self.pattern("%0.<%1 at offset %2>", &[whole, kind, offset]))
            }
            b"mc" => {
                let parts = [self.a_type()?, self.expression()?, self.signed_digits()];
                self.expect("E").map(|()| self.operation("(%0)(%1)", &parts, Precedence::Unary))
            }
            _ => None,
        }
    }

    fn expansion(&mut self) -> Option<Id> {
        self.expression().map(|pattern| self.add(Node::Expansion(pattern)))
    }

    fn function_parameter(&mut self) -> Option<Id> {
        self.qualifiers();
        let number = self.digits();
        self.expect("_").map(|()| self.pattern("fp%0", &[number]))
    }

    fn fold(&mut self, side: u8) -> Option<Id> {
        let (symbol, ..) = operators::find(&[self.take()?, self.take()?])?;
        let symbol = self.text(symbol);
        let pack = |parser: &mut Self| parser.wrap("(%0)", Self::expansion);
        let start = |parser: &mut Self| parser.operand(Precedence::Cast, true);
        let (pattern, first, second) = match side {
            b'l' => ("(... %1 %0)", pack(self)?, NOTHING),
            b'r' => ("(%0 %1 ...)", pack(self)?, NOTHING),
            b'L' => ("(%0 %1 ... %1 %2)", start(self)?, pack(self)?),
            _ => ("(%0 %1 ... %1 %2)", pack(self)?, start(self)?),
        };
        Some(self.pattern(pattern, &[first, symbol, second]))
    }

    fn initializer(&mut self) -> Option<Id> {
        let designator = if self.eat("di") {
            self.wrap(".%0", Self::source_name)?
        } else if self.eat("dx") {
            self.wrap("[%0]", Self::expression)?
        } else if self.eat("dX") {
            let ends = [self.expression()?, self.expression()?];
            self.pattern("[%0 ... %1]", &ends)
        } else {
            return self.operand(Precedence::Comma, false);
        };
        let goes_on = self.peek() == b'd' && b"ixX".contains(&self.peek_at(1));
        let value = self.nested(Self::initializer)?;
        Some(self.pattern(if goes_on { "%0%1" } else { "%0 = %1" }, &[designator, value]))
    }

    fn requirements(&mut self, has_parameters: bool) -> Option<Id> {
        let mut head = self.text("requires");
        if has_parameters {
            head = self.wrap("requires (%0)", |parser| parser.list_until("_", Self::a_type))?;
        }
        let mut body = NOTHING;
        while !self.eat("E") {
            let requirement = match self.take()? {
                b'T' => self.wrap("typename %0", Self::a_type)?,
                b'Q' => self.wrap("requires %0", Self::expression)?,
                b'X' => {
                    let expression = self.expression()?;
                    let mut tail = if self.eat("N") { self.text(" noexcept") } else { NOTHING };
                    if self.eat("R") {
                        let concept = self.name(None)?;
                        tail = self.pattern("%0 -> %1", &[tail, concept]);
                    }
                    self.pattern(if tail == NOTHING { "%0" } else { "{%0}%1" }, &[expression, tail])
                }
                _ => return None,
            };
            body = self.pattern("%0 %1;", &[body, requirement]);
        }
        Some(self.pattern("%0 {%1 }", &[head, body]))
    }

    /// What follows `sr`: a scope that depends on a template parameter, and a name in it.
    ///
    /// Clang follows the ABI, which counts few parts of the scope as substitutions. GCC writes an
    /// ordinary type. Nothing says which it was, so a name that fails one way is tried the other.
    fn dependent_name(&mut self) -> Option<Id> {
        let has_levels =
            !self.scopes_are_types && (self.peek().is_ascii_digit() || self.peek() == b'N');
        let mut scope = match has_levels && !self.eat("N") {
            true => self.member_name()?,
            false => self.a_type()?,
        };
        while has_levels && !self.eat("E") {
            let name = self.member_name()?;
            scope = self.add(Node::Scoped { scope, name });
        }
        let name = self.member_name()?;
        Some(self.add(Node::Scoped { scope, name }))
    }

    fn member_name(&mut self) -> Option<Id> {
        let name = if self.peek().is_ascii_digit() {
            self.source_name()?
        } else if self.eat("dn") {
            let is_plain = self.peek().is_ascii_digit();
            return self.wrap("~%0", if is_plain { Self::member_name } else { Self::a_type });
        } else {
            self.eat("on");
            self.operator_name()?
        };
        self.maybe_template(name)
    }

    fn signed_digits(&mut self) -> Id {
        let sign = if self.eat("n") { self.text("-") } else { NOTHING };
        let digits = self.digits();
        self.join(sign, digits)
    }

    pub fn literal(&mut self) -> Option<Id> {
        self.expect("L")?;
        let suffixed =
            [("i", "%0"), ("j", "%0u"), ("l", "%0l"), ("m", "%0ul"), ("x", "%0ll"), ("y", "%0ull")];
        let words = [("b0", "false"), ("b1", "true"), ("Dn0", "nullptr"), ("Dn", "nullptr")];
        let literal =
            if let Some((_, pattern)) = suffixed.iter().find(|(letter, _)| self.eat(letter)) {
                self.wrap(pattern, |parser| Some(parser.signed_digits()))?
            } else if let Some((_, word)) = words.iter().find(|(code, _)| self.eat(code)) {
                self.text(word)
            } else if self.eat("_Z") || self.eat("Z") {
                self.encoding()?
            } else if self.eat("Ul") {
                let lambda = self.wrap("[]%0{...}", Self::lambda_signature)?;
                self.ordinal(10).map(|_| lambda)?
            } else if self.peek() == b'A' {
                self.wrap("\"<%0>\"", Self::a_type)?
            } else if b"fdeg".contains(&self.peek()) {
                let kind = self.a_type()?;
                let bits = self.span_while(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
                let bits = self.add(Node::Source(bits));
                self.pattern("(%0)[%1]", &[kind, bits])
            } else {
                let parts = [self.a_type()?, self.signed_digits()];
                self.pattern("(%0)%1", &parts)
            };
        self.expect("E").map(|()| literal)
    }
}
