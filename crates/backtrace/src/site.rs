//! What the debug info says of one instruction. Many frames share that.

use std::sync::Arc;

use dwindle_dwarf::read::Entry;
use dwindle_symbolize::{Code, Demangler, Frame, Symbol};
use gimli::constants as dw;

use crate::call_sites::{CallSite, entrance};
use crate::module::Module;
use crate::space::Space;
use crate::unwind::Place;
use crate::values::Scope;
use crate::{Source, Values};

pub struct Site<'a> {
    /// With the instruction's address in the file's own terms.
    pub module: Option<(&'a Module, u64)>,
    /// What the loader added to the file's addresses.
    pub bias: u64,
    /// The call that the instruction makes, if the debug info describes one.
    pub call: Option<CallSite<'a>>,
    /// The innermost first, and never empty. All but the last were inlined.
    pub levels: Vec<Level<'a>>,
    /// Why the levels may be incomplete.
    pub fault: Option<String>,
}

#[derive(Default)]
pub struct Level<'a> {
    pub source: Arc<Source>,
    pub entry: Option<Entry<'a>>,
    pub scope: Scope<'a>,
    /// Whether the compiler says that the program's own code starts here, as rustc does.
    pub is_marked_main: bool,
}

impl<'a> Site<'a> {
    pub fn new(
        space: &'a Space,
        (instruction, is_interrupted): Place,
        values: Values,
        demangler: &mut Demangler,
    ) -> Self {
        let module = space.module_at(instruction);
        let bias = module.map_or(0, |(_, address)| instruction.wrapping_sub(address));
        let mut site = Self { module, bias, call: None, levels: Vec::new(), fault: None };
        if let Some((Module { program: Some(program), .. }, address)) = site.module {
            // rustc never describes this one, and proving that would take a look at every unit.
            let mut code = match program.symbolizer().symbol(address) {
                Some(Symbol { name: name @ b"__rust_try", .. }) => Code {
                    frames: vec![Frame { function: Some(name), ..Frame::default() }],
                    ..Code::default()
                },
                _ => program.symbolizer().code(address),
            };
            if let Some(frame) = code.frames.first_mut().filter(|it| it.file.is_some())
                && let Ok(Some(statement)) = program.symbolizer().statement(address, is_interrupted)
            {
                (frame.file, frame.line) = (statement.file, statement.line);
            }
            let mut fault = code.fault;
            for frame in &code.frames {
                let scope = frame.entry.map(|entry| Scope::new(entry, address, values)).transpose();
                let scope = scope.unwrap_or_else(|error| {
                    fault.get_or_insert(error);
                    None
                });
                let source = Source {
                    function: function_name(frame, demangler),
                    file: frame.file.map(|file| String::from_utf8_lossy(&file.path()).into()),
                    line: frame.line,
                };
                let mark = frame.entry.map(|entry| entry.inherited(dw::DW_AT_main_subprogram));
                site.levels.push(Level {
                    source: source.into(),
                    entry: frame.entry,
                    scope: scope.unwrap_or_default(),
                    is_marked_main: matches!(mark, Some(Ok(Some(_)))),
                });
            }
            site.call = site.function().and_then(|function| CallSite::at(function, address));
            site.fault = fault.map(|fault| fault.to_string());
        }
        if site.levels.is_empty() {
            site.levels.push(Level::default());
        }
        site
    }

    /// The function that owns the frame: never an inlined one.
    pub fn function(&self) -> Option<Entry<'a>> {
        self.levels.last()?.entry
    }
}

/// The name in the source, and not that of an alias or of a part such as `parse.cold`.
fn function_name(frame: &Frame, demangler: &mut Demangler) -> Option<String> {
    let is_mangled = |name: &[u8]| name.starts_with(b"_Z") || name.starts_with(b"_R");
    let entry = frame.entry.map(|entry| last_alias(entry).unwrap_or(entry));
    let described = entry.and_then(|entry| entry.linkage_name().ok().flatten());
    let name = match (described, frame.function) {
        // GCC gives no linkage name to a C++ function that is local to its unit.
        (Some(plain), Some(symbol)) if !is_mangled(plain) && is_mangled(symbol) => {
            symbol.split(|&byte| byte == b'.').next()
        }
        (described, symbol) => described.or(symbol),
    };
    let has_signature = described.is_some() && name?.starts_with(b"_Z");
    let name = String::from_utf8_lossy(demangler.demangle(name?));
    let bare = if has_signature { without_parameters(&name) } else { &name };
    Some(if bare.len() < name.len() { with_brief_scope(without_result(bare)) } else { bare.into() })
}

/// The name of a lambda holds the whole signature of the function around it.
fn with_brief_scope(name: &str) -> String {
    match name.split_once("::'lambda") {
        Some((scope, rest)) if scope.matches('<').count() == scope.matches('>').count() => {
            format!("{}::'lambda{rest}", without_parameters(scope))
        }
        _ => name.into(),
    }
}

/// An assembler describes a function once for each of its names, and the last is the public one.
fn last_alias(function: Entry) -> Option<Entry> {
    let root = function.unit().root().ok()?;
    root.constant(dw::DW_AT_language).filter(|&it| it == dw::DW_LANG_Mips_Assembler.0.into())?;
    let start = entrance(function);
    root.children()
        .ok()?
        .into_iter()
        .rfind(|&it| it.tag() == function.tag() && entrance(it) == start)
}

/// The name of a C++ template starts with the type that it returns.
fn without_result(name: &str) -> &str {
    let (mut start, mut parentheses, mut angles) = (0, 0, 0);
    for (at, character) in name.char_indices() {
        let (rest, is_outside) = (&name[at..], parentheses == 0 && angles == 0);
        match character {
            '(' => parentheses += 1,
            ')' => parentheses -= 1,
            '<' if parentheses == 0 => angles += 1,
            '>' if parentheses == 0 => angles -= 1,
            'o' if is_outside && rest.starts_with("operator") => break,
            ' ' if is_outside && !rest.starts_with(" const::") => start = at + 1,
            _ => {}
        }
    }
    if name.ends_with('>') { &name[start..] } else { name }
}

/// The arguments will follow the name, so their types need not.
fn without_parameters(name: &str) -> &str {
    let bare = name.trim_end_matches('&').trim_end();
    let bare = bare.trim_end_matches(" volatile").trim_end_matches(" const");
    let mut depth = 0;
    let start = bare.strip_suffix(')').and_then(|inner| {
        inner.rfind(|character| {
            depth += i32::from(character == ')') - i32::from(character == '(');
            depth < 0
        })
    });
    start.map_or(name, |start| &name[..start])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_lose_their_parameters_and_results() {
        for (whole, bare) in [
            ("unsigned long port::sum<int, char const*>(int) const", "port::sum<int, char const*>"),
            (
                "decltype (a > b) (anonymous namespace)::max<int>(int)",
                "(anonymous namespace)::max<int>",
            ),
            ("bool Ship::operator< <int>(int)", "Ship::operator< <int>"),
            ("Ship::operator unsigned int() const", "Ship::operator unsigned int"),
            (
                "auto f() const::'lambda'::operator()<int>(int)",
                "f() const::'lambda'::operator()<int>",
            ),
        ] {
            assert_eq!(without_result(without_parameters(whole)), bare);
        }
    }
}
