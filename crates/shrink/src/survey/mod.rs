//! Where the bytes of a file are, and what each job would leave of them.

mod entries;
mod trials;

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::Path;

use dwindle_dwarf::Sections;
use dwindle_elf::ElfFile;

use crate::Error;
use crate::error::Result;
pub use trials::{Packed, Trial};

/// Each list has its heaviest first.
#[derive(Debug)]
pub struct Survey {
    /// As they are stored.
    pub sections: Vec<Weight>,
    /// The other lists divide the uncompressed entries. An entry's children are not part of its
    /// kind, and its strings and lists are part of nothing.
    pub kinds: Vec<Weight>,
    pub units: Vec<Weight>,
    pub types: Vec<Weight>,
    /// Outermost namespaces, which in Rust are crates.
    pub namespaces: Vec<Weight>,
    pub trials: Vec<Trial>,
}

#[derive(Clone, Debug)]
pub struct Weight {
    pub name: String,
    pub bytes: u64,
    /// How many sections, entries, units or copies of this name make up the bytes.
    pub count: u64,
}

/// Runs each job for real, in the temporary folder. `packages` also compresses each result as a
/// package would be, which takes far longer than the rest.
pub fn survey(path: &Path, packages: bool) -> Result<Survey> {
    let survey = || {
        let elf = ElfFile::open(path)?;
        let mut sections = Tally::default();
        for section in elf.sections().iter().filter(|it| it.has_bytes() && it.size > 0) {
            sections.add(&section.name, section.size);
        }
        // An object's names are offsets that only a linker fills in.
        let has_names = elf.is_linked() || elf.is_common_file()?;
        let loaded = Sections::load(&elf)?;
        let found = entries::tally(&loaded, has_names)
            .map_err(|error| Error::CorruptDebugInfo(error.to_string()))?;
        Ok(Survey {
            sections: sections.heaviest_first(),
            kinds: found.kinds.heaviest_first(),
            units: found.units.heaviest_first(),
            types: found.types.heaviest_first(),
            namespaces: found.namespaces.heaviest_first(),
            trials: trials::run(path, &elf, loaded, packages)?,
        })
    };
    survey().map_err(|error: Error| error.in_file(path))
}

/// Bytes and count by name.
#[derive(Default)]
struct Tally(HashMap<String, (u64, u64)>);

impl Tally {
    fn add(&mut self, name: &str, bytes: u64) {
        self.add_many(name, (bytes, 1));
    }

    fn add_many(&mut self, name: &str, (bytes, count): (u64, u64)) {
        match self.0.get_mut(name) {
            Some(sums) => *sums = (sums.0 + bytes, sums.1 + count),
            None => drop(self.0.insert(name.into(), (bytes, count))),
        }
    }

    fn join(self, other: Self) -> Self {
        let (mut more, fewer) =
            if self.0.len() < other.0.len() { (other, self) } else { (self, other) };
        fewer.0.into_iter().for_each(|(name, sums)| more.add_many(&name, sums));
        more
    }

    fn heaviest_first(self) -> Vec<Weight> {
        let weight = |(name, (bytes, count))| Weight { name, bytes, count };
        let mut weights: Vec<_> = self.0.into_iter().map(weight).collect();
        weights.sort_by(|a, b| (Reverse(a.bytes), &a.name).cmp(&(Reverse(b.bytes), &b.name)));
        weights
    }
}
