//! What stays of a function's name from one build to the next.

use crate::wire::{hash, hash_all, mix};

/// Comes before the hash in the name of a split copy.
pub const COPY: &str = ".copy.";

/// The symbol in a profile's name, which for a local function is `SOURCE;SYMBOL`.
pub fn symbol(name: &str) -> &str {
    name.rsplit_once(';').map_or(name, |(_, symbol)| symbol)
}

/// The name of the shared function that a split copy, which is local, was made from.
pub fn original(name: &str) -> &str {
    let split = name.rsplit_once(COPY).filter(|(_, suffix)| is_number(suffix));
    split.map_or(name, |(original, _)| symbol(original))
}

/// Leaves out what depends on settings: the hashes in Rust's symbols, and LLVM's suffixes.
pub fn stable(symbol: &str) -> u64 {
    let plain = without_suffixes(symbol);
    match plain.strip_prefix("_R") {
        Some(path) => hash_without_disambiguators(path),
        None => hash(without_legacy_hash(plain).unwrap_or(plain)),
    }
}

fn without_suffixes(symbol: &str) -> &str {
    let mut plain = symbol;
    // Rust's legacy symbols have dots of their own, but none before a number at the end.
    while let Some((front, _)) = plain.rsplit_once('.').filter(|(_, end)| is_number(end)) {
        plain = [".copy", ".__uniq", ".specialized"]
            .iter()
            .fold(front, |it, end| it.trim_end_matches(end));
    }
    plain
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn without_legacy_hash(symbol: &str) -> Option<&str> {
    let (front, end) = symbol.strip_suffix('E')?.split_at_checked(symbol.len().checked_sub(20)?)?;
    end.strip_prefix("17h")?.bytes().all(|byte| byte.is_ascii_hexdigit()).then_some(front)
}

/// In Rust's v0 scheme a crate is `Cs<hash>_<name>`. The hash's length varies, which moves the
/// offsets in back references, `B<offset>_`.
fn hash_without_disambiguators(mut rest: &str) -> u64 {
    let mut sum = 0;
    while let Some(first) = rest.chars().next() {
        let skips = first == 'B' || rest.starts_with("Cs");
        let (part, after) = match split_identifier(rest) {
            Some(parts) => parts,
            None if skips => ("", rest.split_once('_').map_or("", |(_, after)| after)),
            None => rest.split_at(first.len_utf8()),
        };
        (sum, rest) = (mix(sum, hash(part)), after);
    }
    sum
}

/// Splits `3fooREST`.
fn split_identifier(text: &str) -> Option<(&str, &str)> {
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    text[digits..].split_at_checked(text[..digits].parse().ok()?)
}

/// Like [`stable`], but it also outlasts what often changes in a C++ symbol between releases:
/// parameters, built-in types among template arguments, and the version in a namespace's name.
pub fn family(symbol: &str) -> u64 {
    match Parts::of(symbol) {
        Some(parts) => hash_all(parts.filter_map(|(part, _)| match part {
            Part::Name(text) | Part::Code(text) => Some(hash(text)),
            Part::Ignored => None,
        })),
        None => stable(symbol),
    }
}

pub fn is_constructor(symbol: &str) -> bool {
    let parts = Parts::of(symbol).filter(|_| symbol.starts_with("_ZN"));
    parts.is_some_and(|mut parts| parts.any(|part| matches!(part, (Part::Code("C1" | "C2"), 1))))
}

enum Part<'a> {
    Name(&'a str),
    Code(&'a str),
    Ignored,
}

/// The parts of a C++ symbol's name, each with how deeply it is nested. It reads only enough of
/// the mangling to find where the name ends. A misreading is at least the same in every build.
struct Parts<'a> {
    rest: &'a str,
    depth: u32,
    /// The depth of the name's own parts. What is deeper is a template argument.
    base: u32,
    /// What is local to a function, such as a lambda, is named after that function's parameters.
    is_local: bool,
}

impl<'a> Parts<'a> {
    fn of(symbol: &'a str) -> Option<Self> {
        let plain = without_suffixes(symbol);
        let rest = plain.strip_prefix("_Z").filter(|_| without_legacy_hash(plain).is_none())?;
        Some(Self {
            rest: rest.trim_start_matches('L'),
            depth: 0,
            base: rest.starts_with('N').into(),
            is_local: rest.starts_with('Z'),
        })
    }

    fn split(&self, first: u8) -> Option<(Part<'a>, &'a str)> {
        let (code, after) = self.rest.split_at_checked(1)?;
        let is_argument = self.depth > self.base;
        Some(match first {
            b'1'..=b'9' => {
                let (name, after) = split_identifier(self.rest)?;
                let plain = name.trim_end_matches(|it: char| it.is_ascii_digit());
                let is_scope = after.starts_with(|it: char| it.is_ascii_digit());
                let is_version = is_scope && (plain == "v" || plain.ends_with('_'));
                (Part::Name(if is_version { plain } else { name }), after)
            }
            // A literal: its type, then its value.
            b'L' if is_argument && after.starts_with(|it: char| it.is_ascii_lowercase()) => {
                after[1..].split_once('E').map(|(value, after)| (Part::Name(value), after))?
            }
            // An enumerator: its type's name, then its value.
            b'L' if is_argument => {
                let ends_value = |&(at, _): &(usize, &str)| {
                    after[..at].ends_with(|it: char| it.is_ascii_digit())
                };
                let (end, _) = after.match_indices('E').find(ends_value)?;
                (Part::Name(&after[..end]), &after[end + 1..])
            }
            // Substitutions, and the names of constructors and destructors.
            b'S' | b'T' | b'C' | b'D' => {
                let number = after
                    .trim_start_matches(|it: char| it.is_ascii_digit() || it.is_ascii_uppercase());
                let is_numbered = matches!(first, b'S' | b'T') && number.starts_with('_');
                let length = if is_numbered { self.rest.len() - number.len() + 1 } else { 2 };
                self.rest.split_at_checked(length).map(|(code, after)| (Part::Code(code), after))?
            }
            b'K' => (Part::Ignored, after),
            b'a'..=b'z' if is_argument => (Part::Ignored, after),
            _ => (Part::Code(code), after),
        })
    }
}

impl<'a> Iterator for Parts<'a> {
    type Item = (Part<'a>, u32);

    fn next(&mut self) -> Option<Self::Item> {
        let first = self.rest.bytes().next()?;
        let part;
        (part, self.rest) = self.split(first)?;
        match part {
            Part::Code("N" | "I" | "J" | "X" | "F" | "Z") => self.depth += 1,
            Part::Code("E") => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        let may_end = matches!(part, Part::Name(_) | Part::Code("E")) && !self.is_local;
        if self.depth == 0 && may_end && !self.rest.starts_with('I') {
            self.rest = "";
        }
        Some((part, self.depth))
    }
}

/// The name of a source file without its folder and ending, or the crate of a codegen unit.
pub fn home(source: &str) -> &str {
    let file = source.rsplit('/').next().unwrap_or(source);
    file.split('.').next().unwrap_or(file)
}
