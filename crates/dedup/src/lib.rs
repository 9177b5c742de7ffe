//! Debug sections in, smaller debug sections out.
//!
//! Entries that several units repeat move to partial units, the copies of a C++ or Rust type merge
//! into one, what describes discarded code goes, and the rest is encoded again more tightly.
//!
//! ```
//! # let scratch = dwindle_testkit::Scratch::entered();
//! # scratch.sample("cc -g", "server");
//! let file = dwindle_elf::ElfFile::open("server")?;
//! let old = dwindle_dwarf::Sections::load(&file)?;
//! let new = dwindle_dedup::deduplicate(&old, &Default::default())?.ok_or("nothing to save")?;
//! let (_, info) = new.sections.iter().find(|(name, _)| name == ".debug_info").ok_or("unchanged")?;
//! assert!(info.len() < old.get(".debug_info").len() / 2);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// gimli spells its constants as the specification does.
#![allow(non_upper_case_globals)]

mod equal;
mod error;
mod graph;
mod index;
mod live;
mod ordered;
mod package;
mod place;
mod read;
mod write;

use dwindle_dwarf::Sections;

pub use error::Error;
use error::{Result, unsupported};
use graph::Graph;
use index::Indexes;
pub use package::{Common, Link, Together, deduplicate_together};
use read::{Input, Program, Unit};
use write::{Output, Written};

/// A file that may be our own output is rewritten only to save more than one part in this many.
/// A second run saves less than that, which makes the output a fixed point.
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
#[derive(Clone, Debug)]
pub struct Rewritten {
    pub sections: Vec<(String, Vec<u8>)>,
    /// Whether they refer to the new common file, so that the file needs a link to that.
    pub needs_common: bool,
}

/// Rewrites the debug sections of a linked file. Gives `None` if that would save next to nothing.
pub fn deduplicate(sections: &Sections, options: &Options) -> Result<Option<Rewritten>> {
    Ok(rewrite(&[sections], options, Link::default())?.1.remove(0))
}

/// Gives the sections of the common file, and the changes to each of the files.
fn rewrite(
    files: &[&Sections],
    options: &Options,
    link: Link,
) -> Result<(Written, Vec<Option<Rewritten>>)> {
    let mut input = Input::read(files, link)?;
    if input.units.is_empty() {
        return Ok((Vec::new(), files.iter().map(|_| None).collect()));
    }
    let indexes = Indexes::read(&mut input)?;
    // gdb 13 looks for a reference's unit among those of `.debug_types` too, and crashes.
    let may_share = options.cross_unit_references
        && indexes.allow_cross_unit_references()
        && !input.units.iter().any(|unit| unit.in_debug_types);
    let (mut graph, mut digests) = Graph::scan(&input, may_share)?;
    indexes.flag_targets(&input, &mut graph)?;
    let dropped = live::mark_live(&input, &mut graph)?;
    let representatives = equal::choose_representatives(&input, &mut graph, &mut digests);
    let plan = place::place(&input, &mut graph, representatives, digests.names)?;
    input.check_allowances()?;
    let (common, outputs) = write::write_files(&input, graph, plan, &dropped, &indexes)?;
    let changed = input.programs.iter().zip(outputs).map(|(program, output)| {
        let is_new = input.units[program.units.clone()].iter().any(Unit::has_wide_references);
        changes(program, output, is_new)
    });
    Ok((common, changed.collect::<Result<_>>()?))
}

fn changes(program: &Program, output: Output, is_new: bool) -> Result<Option<Rewritten>> {
    let (sections, Output { sections: written, needs_common }) = (program.sections, output);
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
    let margin = if is_new { 0 } else { before / LEAST_SAVING };
    Ok((after < before - margin).then_some(Rewritten { sections, needs_common }))
}
