//! Decisions for one project, by function name. A rule whose functions are gone does nothing.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use crate::text::{self, Error, Fault};

const KIND: &str = "dwindle-decisions";
const VERSION: &str = "1";
const AT_LINK: &str = "link:";

/// The calls of one function: all of them, or those in one caller.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    pub callee: String,
    pub caller: Option<String>,
    /// In link-time optimization, and not while one module is compiled.
    pub at_link: bool,
}

/// Whether to inline the calls in each caller. `None` stands for all other callers.
type Answers = BTreeMap<Option<String>, bool>;

/// Whether to inline each target, by callee: first in the compiler, then at the link.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rules([BTreeMap<String, Answers>; 2]);

/// A symbol without the `.llvm.123` or `.123` that LLVM adds to tell local functions apart, which
/// changes with any edit.
pub fn stable_name(mut symbol: &str) -> &str {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    while let Some((name, _)) = symbol.rsplit_once('.').filter(|(_, suffix)| is_number(suffix)) {
        match name.strip_suffix(".llvm").unwrap_or(name) {
            "" => break,
            name => symbol = name,
        }
    }
    symbol
}

/// What fails this is most likely a demangled name.
fn is_symbol(name: &str) -> bool {
    let is_odd = |letter: char| letter.is_whitespace() || "(:#".contains(letter);
    !name.is_empty() && !name.contains(is_odd)
}

impl Target {
    /// Whether a decisions file can spell its names.
    pub fn is_writable(&self) -> bool {
        is_symbol(&self.callee) && self.caller.as_deref().is_none_or(is_symbol)
    }
}

impl Rules {
    pub fn load(path: &Path) -> Result<Self, Error> {
        text::load(path, Self::parse)
    }

    pub fn parse(text: &str) -> Result<Self, Fault> {
        let mut rules = Self::default();
        for (line, words) in text::lines(text, KIND, VERSION)? {
            let at_link = words[0] == AT_LINK;
            let (verb, callee, caller) = match words[at_link.into()..] {
                [verb @ ("inline" | "keep"), callee] => (verb, callee, None),
                [verb @ ("inline" | "keep"), callee, "in", caller] => (verb, callee, Some(caller)),
                _ => {
                    let why = "expected `inline` or `keep`, a function, and maybe `in CALLER`";
                    return Err(Fault::BadLine { line, why: why.into() });
                }
            };
            if !is_symbol(callee) || !caller.is_none_or(is_symbol) {
                let why = "functions go by their symbols here, as `nm` prints them";
                return Err(Fault::BadLine { line, why: why.into() });
            }
            let (callee, caller) = (stable_name(callee), caller.map(stable_name));
            rules.answers(callee.into(), at_link).insert(caller.map(Into::into), verb == "inline");
        }
        Ok(rules)
    }

    fn answers(&mut self, callee: String, at_link: bool) -> &mut Answers {
        self.0[usize::from(at_link)].entry(callee).or_default()
    }

    /// Decides all the target's calls, whatever earlier rules said about them.
    pub fn set(&mut self, target: Target, inline: bool) {
        let answers = self.answers(target.callee, target.at_link);
        if target.caller.is_none() {
            answers.clear();
        }
        answers.insert(target.caller, inline);
    }

    /// A rule with a caller wins over one without.
    pub fn decide(&self, caller: &str, callee: &str, at_link: bool) -> Option<bool> {
        let answers = self.0[usize::from(at_link)].get(callee)?;
        answers.get(&Some(caller.into())).or(answers.get(&None)).copied()
    }

    pub fn len(&self) -> usize {
        self.0.iter().flat_map(BTreeMap::values).map(Answers::len).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(BTreeMap::is_empty)
    }
}

impl fmt::Display for Rules {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "{KIND} {VERSION}")?;
        for (lead, callees) in [String::new(), format!("{AT_LINK} ")].iter().zip(&self.0) {
            for (callee, answers) in callees {
                for (caller, &inline) in answers {
                    let verb = if inline { "inline" } else { "keep" };
                    match caller {
                        Some(caller) => writeln!(out, "{lead}{verb} {callee} in {caller}")?,
                        None => writeln!(out, "{lead}{verb} {callee}")?,
                    }
                }
            }
        }
        Ok(())
    }
}
