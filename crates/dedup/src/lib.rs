//! Debug sections in, smaller debug sections out.
//!
//! Entries that several units repeat move to partial units, the copies of a C++ or Rust type merge
//! into one, what describes discarded code goes, and the rest is encoded again more tightly.

// gimli spells its constants as the specification does.
#![allow(non_upper_case_globals)]

mod equal;
mod error;
mod graph;
mod index;
mod live;
mod ordered;
mod place;
mod rank;
mod read;
mod write;

use dwindle_dwarf::Sections;

pub use error::Error;
use error::{Result, unsupported};
use graph::Graph;
use index::Indexes;
use read::Input;

/// A rewrite must save more than one part in this many. A second run saves less than that, which
/// makes the output a fixed point.
const LEAST_SAVING: usize = 50;

/// Sections that hold no offset into those that are rewritten.
const UNTOUCHED: [&str; 7] = [
    ".debug_frame",
    ".debug_macinfo",
    ".debug_gdb_scripts",
    ".debug_gnu_scripts",
    ".debug_sup",
    ".debug_addr",
    ".gnu_debugaltlink",
];

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Whether entries may move to partial units. Some readers cannot follow them there.
    pub cross_unit_references: bool,
}

impl Default for Options {
    fn default() -> Self {
        Options { cross_unit_references: true }
    }
}

/// The sections to replace or add. An empty one is to be removed, and any other stays as it is.
#[derive(Debug)]
pub struct Rewritten {
    pub sections: Vec<(String, Vec<u8>)>,
}

/// Rewrites the debug sections of a linked file. Gives `None` if that would save next to nothing.
pub fn deduplicate(sections: &Sections, options: &Options) -> Result<Option<Rewritten>> {
    let mut input = Input::read(sections)?;
    if input.units.is_empty() {
        return Ok(None);
    }
    let indexes = Indexes::read(&mut input)?;
    let (mut graph, mut digests) = Graph::scan(&input, options.cross_unit_references)?;
    indexes.flag_targets(&input, &mut graph)?;
    let dropped = live::mark_live(&input, &mut graph)?;
    let representatives = equal::choose_representatives(&input, &mut graph, &mut digests);
    let plan = place::place(&input, &mut graph, representatives, digests.names)?;
    let mut written = write::write_sections(&input, &graph, &plan, &dropped, &indexes)?;
    written.push((".debug_str_offsets", Vec::new()));
    // A `.dwo` file indexes the address table, so that must not change under it.
    if !input.units.iter().any(|unit| unit.is_skeleton()) {
        written.push((".debug_addr", Vec::new()));
    }
    changes(sections, written)
}

fn changes(sections: &Sections, written: Vec<(&str, Vec<u8>)>) -> Result<Option<Rewritten>> {
    for (index, (name, _)) in sections.named.iter().enumerate() {
        if !UNTOUCHED.contains(&name.as_str()) && written.iter().all(|(other, _)| other != name) {
            return Err(unsupported!("the meaning of section {} is unknown", name.escape_debug()));
        }
        if sections.named[..index].iter().any(|(other, _)| other == name) {
            return Err(unsupported!("there are several sections named {name}"));
        }
    }
    let before: usize = written.iter().map(|(name, _)| sections.get(name).len()).sum();
    let after: usize = written.iter().map(|(_, bytes)| bytes.len()).sum();
    let changed = written.into_iter().filter(|(name, bytes)| sections.get(name) != bytes);
    let sections = changed.map(|(name, bytes)| (name.to_owned(), bytes)).collect();
    Ok((after < before - before / LEAST_SAVING).then_some(Rewritten { sections }))
}
