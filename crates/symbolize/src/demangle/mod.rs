//! Turns the names that linkers know into those that people know: C++, and both Rust schemes.

mod itanium;

use std::hash::BuildHasher;
use std::io::Write;

use hashbrown::{DefaultHashBuilder, HashTable};

/// Past this many bytes of names, all are forgotten.
const MAX_REMEMBERED: usize = 32 << 20;

/// Demangles names, and remembers them: the same few turn up in most inline chains.
#[derive(Default)]
pub struct Demangler {
    cxx: itanium::Tree,
    /// Each mangled name, followed by its plain form.
    text: Vec<u8>,
    known: HashTable<Known>,
    hasher: DefaultHashBuilder,
}

#[derive(Clone, Copy)]
struct Known {
    hash: u64,
    mangled: usize,
    plain: usize,
    end: usize,
}

impl Demangler {
    /// The plain form of a name, or the name itself if it is not mangled in a way that we know.
    pub fn demangle<'a>(&'a mut self, name: &'a [u8]) -> &'a [u8] {
        if !matches!(name, [b'_', b'Z' | b'R', ..]) {
            return name;
        }
        let hash = self.hasher.hash_one(name);
        let is_same = |it: &Known| it.hash == hash && self.text[it.mangled..it.plain] == *name;
        let known =
            self.known.find(hash, is_same).copied().unwrap_or_else(|| self.learn(name, hash));
        if known.plain == known.end { name } else { &self.text[known.plain..known.end] }
    }

    fn learn(&mut self, name: &[u8], hash: u64) -> Known {
        if self.text.len() > MAX_REMEMBERED {
            self.text.clear();
            self.known.clear();
        }
        let mangled = self.text.len();
        self.text.extend_from_slice(name);
        let plain = self.text.len();
        // A symbol's version, as in `@@GLIBCXX_3.4`, is no part of the mangled name.
        let (name, version) = name.split_at(memchr::memchr(b'@', name).unwrap_or(name.len()));
        if write_rust(name, &mut self.text)
            .or_else(|| self.cxx.demangle(name, &mut self.text))
            .is_some()
        {
            self.text.extend_from_slice(version);
        } else {
            self.text.truncate(plain);
        }
        let known = Known { hash, mangled, plain, end: self.text.len() };
        self.known.insert_unique(hash, known, |it| it.hash);
        known
    }
}

fn write_rust(name: &[u8], out: &mut Vec<u8>) -> Option<()> {
    // Rust's older names are C++ names too, but for a hash as their last part.
    let has_hash = |end: usize| match name[..end].last_chunk::<19>() {
        Some([b'1', b'7', b'h', hash @ ..]) => hash.iter().all(u8::is_ascii_hexdigit),
        _ => false,
    };
    let before_suffix = memchr::memchr_iter(b'.', name).chain([name.len()]);
    let mut ends = before_suffix.filter(|&end| name[..end].ends_with(b"E"));
    if !name.starts_with(b"_R") && !ends.any(|end| has_hash(end - 1)) {
        return None;
    }
    write!(out, "{:#}", rustc_demangle::try_demangle(str::from_utf8(name).ok()?).ok()?).ok()
}
