//! Several files at once, with what they share moved to a common file.

use dwindle_dwarf::Sections;
use gimli::DwForm;

use crate::error::Result;
use crate::read::{Allowance, Role, Unit, has_common_file};
use crate::{Options, Rewritten, deduplicate, index, rewrite};

/// How files point into their common file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Link {
    /// `.gnu_debugaltlink` and GNU's forms, which more readers know.
    #[default]
    Gnu,
    /// `.debug_sup` and the forms of DWARF 5.
    Standard,
}

impl Link {
    pub(crate) fn entry_form(self) -> DwForm {
        if self == Self::Gnu { gimli::DW_FORM_GNU_ref_alt } else { gimli::DW_FORM_ref_sup4 }
    }

    pub(crate) fn string_form(self) -> DwForm {
        if self == Self::Gnu { gimli::DW_FORM_GNU_strp_alt } else { gimli::DW_FORM_strp_sup }
    }

    /// The standard has one form for each width of reference, and we write the narrow one.
    fn suits(self, unit: &Unit) -> bool {
        self == Self::Gnu || unit.encoding.offset_size == 4
    }
}

/// What [`deduplicate_together`] makes of its files.
#[derive(Debug)]
pub struct Together {
    /// `None` if no file needs one.
    pub common: Option<Common>,
    /// For each file, what [`deduplicate`] would give, but for the references to the common file.
    pub files: Vec<Result<Option<Rewritten>>>,
}

/// The debug sections of the file that the links name.
#[derive(Debug)]
pub struct Common {
    /// The index of a file that has the right byte order, and a fitting class and machine.
    pub model: usize,
    pub sections: Vec<(String, Vec<u8>)>,
}

/// Rewrites linked files so that the entries and strings of several are stored once.
///
/// A file that cannot refer to a common file is rewritten alone, and a bad one spoils no other.
pub fn deduplicate_together(files: &[&Sections], link: Link) -> Together {
    let alone = |file: usize| deduplicate(files[file], &Options::default());
    let mut members: Vec<_> =
        (0..files.len()).filter(|&file| can_join(files[file], link)).collect();
    let endian = members.first().map(|&first| files[first].endian);
    members.retain(|&file| Some(files[file].endian) == endian);

    let mut results: Vec<_> = files.iter().map(|_| None).collect();
    let mut joined = join(files, &members, link);
    if joined.is_none() {
        // Only a file on its own tells whose fault an error is.
        members.iter().for_each(|&file| results[file] = Some(alone(file)));
        let count = members.len();
        members.retain(|&file| matches!(results[file], Some(Ok(_))));
        joined = (members.len() < count).then(|| join(files, &members, link)).flatten();
    }
    let common = joined.map(|(common, rewritten)| {
        members.iter().zip(rewritten).for_each(|(&file, it)| results[file] = Some(Ok(it)));
        common
    });
    let results = results.into_iter().enumerate();
    let files = results.map(|(file, result)| result.unwrap_or_else(|| alone(file))).collect();
    Together { common: common.flatten(), files }
}

fn join(
    files: &[&Sections],
    members: &[usize],
    link: Link,
) -> Option<(Option<Common>, Vec<Option<Rewritten>>)> {
    let sections: Vec<_> = members.iter().map(|&file| files[file]).collect();
    let [model, _, ..] = *members else { return None };
    let (common, rewritten) = rewrite(&sections, &Options::default(), link).ok()?;
    let is_needed = rewritten.iter().flatten().any(|file| file.needs_common);
    let common = common.into_iter().filter(|(_, bytes)| !bytes.is_empty());
    let sections = common.map(|(name, bytes)| (name.to_owned(), bytes)).collect();
    Some((is_needed.then_some(Common { model, sections }), rewritten))
}

/// A file has one link at most. Neither an index of entries nor a type's signature can follow it.
fn can_join(sections: &Sections, link: Link) -> bool {
    let is_plain = |unit: &Unit| matches!(unit.role, Role::Compile) && link.suits(unit);
    !has_common_file(sections)
        && !index::has_entry_index(sections)
        && Unit::read_headers(sections, 0, &Allowance::new(sections))
            .is_ok_and(|units| !units.is_empty() && units.iter().all(is_plain))
}
