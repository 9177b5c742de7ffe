//! Checks that a rewritten ELF file says all that the original said, and nothing else.
//!
//! It shares no logic with the code that rewrites, so one mistake cannot hide in both.
//! `docs/verification.md` defines what counts as a difference.
//!
//! ```
//! # let scratch = dwindle_testkit::Scratch::entered();
//! # scratch.sample("cc -g", "server");
//! # scratch.run("objcopy --compress-debug-sections server server.small; strip -g server -o server.bare");
//! use dwindle_dwarf::Sections;
//! use dwindle_elf::ElfFile;
//! use dwindle_verify::{Input, verify};
//!
//! let original = ElfFile::open("server")?;
//! let before = Input { elf: &original, sections: &Sections::load(&original)? };
//! for (path, has_all) in [("server.small", true), ("server.bare", false)] {
//!     let elf = &ElfFile::open(path)?;
//!     let differences = verify(&before, &Input { elf, sections: &Sections::load(elf)? })?;
//!     assert_eq!(differences.is_empty(), has_all);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod common_file;
mod compare;
mod container;
mod difference;
mod digest;
mod error;
mod framing;
mod indexes;
mod intervals;
mod read;
mod split;

use std::collections::BTreeMap;

use dwindle_dwarf::Sections;
use dwindle_elf::ElfFile;

pub use common_file::{CommonFile, CommonFiles};
pub use difference::{Difference, Site};
use error::Result;
pub use error::{Error, Fault, Side};
use read::Program;

/// No more differences than this are reported.
pub const MAX_DIFFERENCES: usize = 20;

/// GNU's link to a common file, and DWARF 5's.
const LINKS: [&str; 2] = [".gnu_debugaltlink", ".debug_sup"];

/// The sections that are compared by meaning. All others must keep their bytes.
const COMPARED_BY_MEANING: [&str; 16] = [
    LINKS[0],
    LINKS[1],
    ".debug_info",
    ".debug_types",
    ".debug_abbrev",
    ".debug_str",
    ".debug_line_str",
    ".debug_str_offsets",
    ".debug_addr",
    ".debug_line",
    ".debug_loc",
    ".debug_loclists",
    ".debug_ranges",
    ".debug_rnglists",
    ".debug_macro",
    ".debug_macinfo",
];

/// A file, and the debug sections loaded from it.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub elf: &'a ElfFile,
    pub sections: &'a Sections<'a>,
}

/// Compares two files that link the same common file, or none. No differences: nothing was lost.
pub fn verify(before: &Input, after: &Input) -> Result<Vec<Difference>> {
    verify_with_common(before, after, CommonFiles::default())
}

/// As [`verify`], for files whose links may differ. The caller matches build IDs to the links.
pub fn verify_with_common(
    before: &Input,
    after: &Input,
    common: CommonFiles,
) -> Result<Vec<Difference>> {
    let (old, new) = (before.sections, after.sections);
    let in_sections =
        || if has_same_bytes(old, new) { Ok(Vec::new()) } else { decode(old, new, common) };
    let (mut differences, in_sections) =
        rayon::join(|| container::compare(before, after), in_sections);
    match in_sections {
        Ok(more) => differences.extend(more),
        Err(error) if differences.is_empty() => return Err(error),
        Err(_) => {}
    }
    differences.truncate(MAX_DIFFERENCES);
    Ok(differences)
}

/// Compares the debug info of two files, and nothing else in them.
pub fn verify_sections(before: &Sections, after: &Sections) -> Result<Vec<Difference>> {
    if has_same_bytes(before, after) { Ok(Vec::new()) } else { verify_meaning(before, after) }
}

/// As [`verify_sections`], but decodes the sections even when their bytes are the same.
pub fn verify_meaning(before: &Sections, after: &Sections) -> Result<Vec<Difference>> {
    decode(before, after, CommonFiles::default())
}

fn has_same_bytes(before: &Sections, after: &Sections) -> bool {
    before.endian == after.endian && before.named == after.named
}

fn decode(before: &Sections, after: &Sections, mut common: CommonFiles) -> Result<Vec<Difference>> {
    // In one common file, equal offsets are equal values.
    if LINKS.iter().all(|link| before.get(link) == after.get(link)) {
        common = CommonFiles::default();
    } else {
        for (side, sections, common) in
            [(Side::Before, before, common.before), (Side::After, after, common.after)]
        {
            if common.is_none() && LINKS.iter().any(|link| !sections.get(link).is_empty()) {
                return Err(Error::NeedsCommonFile { side });
            }
        }
    }
    let mut differences = compare_plain_sections(before, after);
    let before = Program::new(Side::Before, before, common.before.map(CommonFile::program))?;
    let after = Program::new(Side::After, after, common.after.map(CommonFile::program))?;
    differences.extend(compare_framing(&before, &after));
    let catalog = common.after.map(CommonFile::catalog).transpose()?;
    differences.extend(compare::programs(before, after, catalog)?);
    differences.truncate(MAX_DIFFERENCES);
    Ok(differences)
}

fn compare_framing(before: &Program, after: &Program) -> Vec<Difference> {
    let mut sizes: Vec<_> = before.own_units().map(|it| before.header(it).address_size()).collect();
    sizes.sort_unstable();
    sizes.dedup();
    let [old, new] = [before, after].map(|it| framing::broken_sections(it.sections, &sizes));
    let broken = new.into_iter().filter(|name| !old.contains(name));
    broken
        .map(|name| Difference::new(format!("a table of {name} has a wrong header or end")))
        .collect()
}

fn compare_plain_sections(before: &Sections, after: &Sections) -> Vec<Difference> {
    let mut by_name = BTreeMap::<&str, [Vec<&[u8]>; 2]>::new();
    for (side, sections) in [before, after].into_iter().enumerate() {
        for (name, bytes) in &sections.named {
            by_name.entry(name).or_default()[side].push(bytes);
        }
    }
    by_name.retain(|name, [old, new]| {
        let is_decoded = COMPARED_BY_MEANING.contains(name) || indexes::NAMES.contains(name);
        // Only the first section of a name is decoded.
        let skipped = usize::from(is_decoded);
        old.iter().skip(skipped).ne(new.iter().skip(skipped))
    });
    let changed = by_name.into_keys().take(MAX_DIFFERENCES);
    changed.map(|name| Difference::new(format!("section {name:?} changed"))).collect()
}
