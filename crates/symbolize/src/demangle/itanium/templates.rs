//! The rules for template arguments, template parameters and lambdas.

use std::mem;

use super::parser::Parser;
use super::tree::{Id, NOTHING, Node, Span};

/// What template parameters stand for at this point of a name.
#[derive(Default)]
pub struct Templates {
    /// The function's own arguments, and then those of each lambda that we are inside.
    levels: Vec<Vec<Id>>,
    /// Parameters that were named before their arguments, and their numbers.
    forward: Vec<(Id, usize)>,
    pub allows_forward: bool,
    /// Whether arguments after a parameter or a substitution belong to an outer rule.
    pub leaves_arguments: bool,
    /// At this level, a parameter that was not declared is a generic lambda's `auto`.
    lambda_level: Option<usize>,
    in_constraint: bool,
    /// How many names we have made up for types, values and templates.
    invented: [u32; 3],
}

impl Parser<'_> {
    /// A name with the arguments that come next. If it `is_own`, parameters refer to them from now on.
    pub fn template(&mut self, name: Id, is_own: bool) -> Option<Id> {
        self.expect("I")?;
        if is_own {
            self.templates.levels.resize(1, Vec::new());
            self.templates.levels[0].clear();
        }
        let leaves_arguments = mem::take(&mut self.templates.leaves_arguments);
        let argument = |parser: &mut Self| {
            let argument = parser.template_argument()?;
            if is_own {
                let meaning = match parser.tree.node(argument) {
                    Node::List(elements) => parser.add(Node::Pack(elements)),
                    _ => argument,
                };
                parser.templates.levels.first_mut()?.push(meaning);
            }
            parser.constraint().map(|_| argument)
        };
        let arguments = self.list(|parser| parser.eat("E"), argument)?;
        self.templates.leaves_arguments = leaves_arguments;
        Some(self.add(Node::Template { name, arguments }))
    }

    /// A name, with template arguments if any follow.
    pub fn maybe_template(&mut self, name: Id) -> Option<Id> {
        if self.peek() == b'I' { self.template(name, false) } else { Some(name) }
    }

    pub fn template_argument(&mut self) -> Option<Id> {
        match self.peek() {
            b'X' => {
                self.position += 1;
                self.expression().filter(|_| self.eat("E"))
            }
            // Old versions of GCC open a pack with `I`.
            b'J' | b'I' => {
                self.position += 1;
                self.nested(|parser| parser.list_until("E", Self::template_argument))
            }
            b'L' => self.nested(Self::literal),
            b'T' if self.is_at_declaration() => {
                self.parameter_declaration(false)?;
                self.nested(Self::template_argument)
            }
            _ => self.a_type(),
        }
    }

    pub fn template_parameter(&mut self) -> Option<Id> {
        let start = self.position;
        self.expect("T")?;
        let level = if self.eat("L") { self.ordinal(10)? } else { 0 };
        let index = self.ordinal(10)?;
        if self.templates.in_constraint {
            // A constraint may name parameters of scopes whose arguments are not in the name.
            return Some(self.add(Node::Source(Span::new(start, self.position - 1))));
        } else if self.templates.allows_forward && level == 0 {
            let forward = self.add(Node::Forward(NOTHING));
            self.templates.forward.push((forward, index));
            return Some(forward);
        }
        match self.templates.levels.get(level).and_then(|arguments| arguments.get(index)) {
            Some(&argument) => Some(argument),
            // GCC does not count the levels of lambdas.
            None => self.templates.lambda_level.map(|_| self.text("auto")),
        }
    }

    pub fn resolve_forward_parameters(&mut self) -> Option<()> {
        for (forward, index) in self.templates.forward.drain(..) {
            let argument = *self.templates.levels.first()?.get(index)?;
            self.tree.nodes[forward as usize] = Node::Forward(argument);
        }
        Some(())
    }

    /// A `requires` clause, if one comes next.
    #[inline]
    pub fn constraint(&mut self) -> Option<Id> {
        if !self.eat("Q") {
            return Some(NOTHING);
        }
        let outer = mem::replace(&mut self.templates.in_constraint, true);
        let clause = self.wrap(" requires %0", Self::expression);
        self.templates.in_constraint = outer;
        clause
    }

    pub fn unnamed_type(&mut self, is_function: bool) -> Option<Id> {
        if is_function {
            self.templates.levels.clear();
        }
        let (pattern, signature) = match &[self.take()?, self.take()?] {
            b"Ut" => ("'unnamed%0'", NOTHING),
            b"Ub" => ("'block-literal'", NOTHING),
            b"Ul" => ("'lambda%0'%1", self.lambda_signature()?),
            _ => return None,
        };
        let number = self.digits();
        self.expect("_")?;
        Some(self.pattern(pattern, &[number, signature]))
    }

    pub fn lambda_signature(&mut self) -> Option<Id> {
        let level = self.templates.levels.len();
        let outer = self.templates.lambda_level.replace(level);
        self.templates.levels.push(Vec::new());
        let declarations =
            self.list(|parser| !parser.is_at_declaration(), |it| it.parameter_declaration(true))?;
        let mut head = NOTHING;
        if !declarations.range().is_empty() {
            head = self.add(Node::Template { name: NOTHING, arguments: declarations });
        }
        let constraint = self.constraint()?;
        if constraint != NOTHING {
            head = self.pattern("%0%1 ", &[head, constraint]);
        }
        self.eat("v");
        let parameters = self.list(|parser| matches!(parser.peek(), b'E' | b'Q'), Self::a_type)?;
        let (parameters, constraint) = (self.add(Node::List(parameters)), self.constraint()?);
        self.expect("E")?;
        self.templates.levels.truncate(level);
        self.templates.lambda_level = outer;
        Some(self.pattern("%0(%1)%2", &[head, parameters, constraint]))
    }

    fn is_at_declaration(&self) -> bool {
        self.peek() == b'T' && b"ykntp".contains(&self.peek_at(1))
    }

    /// A template parameter of a lambda, or one that describes the argument after it.
    fn parameter_declaration(&mut self, is_referable: bool) -> Option<Id> {
        self.expect("T")?;
        let is_pack = self.eat("pT");
        let (kind, class) = match self.take()? {
            b'y' => (self.text("typename"), 0),
            b'k' => (self.nested(|parser| parser.name(None))?, 0),
            b'n' => (self.a_type()?, 1),
            b't' => {
                let level = self.templates.levels.len();
                self.templates.levels.push(Vec::new());
                let inner = |parser: &mut Self| {
                    let declaration = parser.nested(|parser| parser.parameter_declaration(true));
                    parser.constraint().and(declaration)
                };
                let inner = self.list_until("E", inner)?;
                self.templates.levels.truncate(level);
                (self.pattern("template<%0> typename", &[inner]), 2)
            }
            _ => return None,
        };
        let count = self.templates.invented[class];
        self.templates.invented[class] += 1;
        let number = count.checked_sub(1).map_or(NOTHING, |number| self.add(Node::Number(number)));
        let name = self.pattern(["$T%0", "$N%0", "$TT%0"][class], &[number]);
        if is_referable {
            self.templates.levels.last_mut()?.push(name);
        }
        let name = if is_pack { self.pattern("...%0", &[name]) } else { name };
        Some(self.add(Node::Declaration { kind, name }))
    }
}
