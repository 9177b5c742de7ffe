//! Decisions for one project, by function name. A rule whose functions are gone does nothing.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use crate::text::{self, Error, Fault};

const KIND: &str = "dwindle-decisions";
const VERSION: &str = "1";

/// The calls of one function: all of them, or those in one caller.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    pub callee: String,
    pub caller: Option<String>,
}

/// Whether to inline each target. A rule with a caller wins over one without.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rules(BTreeMap<Target, bool>);

/// A symbol without the `.llvm.123` or `.123` that LLVM adds to tell local functions apart, which
/// changes with any edit.
pub fn stable_name(symbol: &str) -> &str {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    match symbol.rsplit_once('.') {
        Some((name, suffix)) if is_number(suffix) => name.strip_suffix(".llvm").unwrap_or(name),
        _ => symbol,
    }
}

impl Target {
    /// Whether a decisions file can spell its names.
    pub fn is_writable(&self) -> bool {
        let is_word = |name: &String| !name.is_empty() && !name.contains(char::is_whitespace);
        is_word(&self.callee) && self.caller.iter().all(is_word)
    }
}

impl Rules {
    pub fn load(path: &Path) -> Result<Self, Error> {
        text::load(path, Self::parse)
    }

    pub fn parse(text: &str) -> Result<Self, Fault> {
        let mut rules = Self::default();
        for (line, words) in text::lines(text, KIND, VERSION)? {
            let (verb, callee, caller) = match words[..] {
                [verb @ ("inline" | "keep"), callee] => (verb, callee, None),
                [verb @ ("inline" | "keep"), callee, "in", caller] => (verb, callee, Some(caller)),
                _ => {
                    let why = "expected `inline` or `keep`, a function, and maybe `in CALLER`";
                    return Err(Fault::BadLine { line, why: why.into() });
                }
            };
            let target = Target { callee: callee.into(), caller: caller.map(Into::into) };
            rules.0.insert(target, verb == "inline");
        }
        Ok(rules)
    }

    /// Decides all the target's calls, whatever earlier rules said about them.
    pub fn set(&mut self, target: Target, inline: bool) {
        if target.caller.is_none() {
            self.0.retain(|other, _| other.callee != target.callee);
        }
        self.0.insert(target, inline);
    }

    pub fn decide(&self, caller: &str, callee: &str) -> Option<bool> {
        if self.is_empty() {
            return None;
        }
        let mut target = Target { callee: callee.into(), caller: Some(caller.into()) };
        self.0.get(&target).copied().or_else(|| {
            target.caller = None;
            self.0.get(&target).copied()
        })
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl fmt::Display for Rules {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "{KIND} {VERSION}")?;
        for (Target { callee, caller }, &inline) in &self.0 {
            let verb = if inline { "inline" } else { "keep" };
            match caller {
                Some(caller) => writeln!(out, "{verb} {callee} in {caller}")?,
                None => writeln!(out, "{verb} {callee}")?,
            }
        }
        Ok(())
    }
}
