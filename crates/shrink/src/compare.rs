//! Hands pairs of files to the verifier, and archives member by member.

use std::path::Path;

use dwindle_dwarf::Sections;
use dwindle_elf::{Archive, Contents, ElfFile, Error as FileError, Original};
use dwindle_verify::{Input, MAX_DIFFERENCES};
use rayon::prelude::*;

use crate::Error;
use crate::error::Result;

/// Says what `after` lacks or has changed. No differences means that nothing was lost.
pub fn compare_files(before: &Path, after: &Path) -> Result<Vec<String>> {
    let named = |path: &Path, error: FileError| Error::from(error).in_file(path);
    let open = |path| {
        Original::open(path).and_then(|file| file.contents()).map_err(|error| named(path, error))
    };
    match (&open(before)?, &open(after)?) {
        (Contents::Elf(old), Contents::Elf(new)) => {
            let (old_sections, new_sections) =
                rayon::join(|| Sections::load(old), || Sections::load(new));
            verify(
                &Input { elf: old, sections: &old_sections.map_err(|error| named(before, error))? },
                &Input { elf: new, sections: &new_sections.map_err(|error| named(after, error))? },
            )
        }
        (old, new) => contents(old, new),
    }
}

pub(crate) fn contents(before: &Contents, after: &Contents) -> Result<Vec<String>> {
    match (before, after) {
        (Contents::Elf(before), Contents::Elf(after)) => elf_files(before, after),
        (Contents::Archive(before), Contents::Archive(after)) => archives(before, after),
        _ => Ok(vec!["one file is an archive and the other is not".into()]),
    }
}

pub(crate) fn loaded(before: &Input, after: &ElfFile) -> Result<Vec<String>> {
    verify(before, &Input { elf: after, sections: &Sections::load(after)? })
}

fn elf_files(before: &ElfFile, after: &ElfFile) -> Result<Vec<String>> {
    loaded(&Input { elf: before, sections: &Sections::load(before)? }, after)
}

fn verify(before: &Input, after: &Input) -> Result<Vec<String>> {
    Ok(dwindle_verify::verify(before, after)?.iter().map(ToString::to_string).collect())
}

fn archives(before: &Archive, after: &Archive) -> Result<Vec<String>> {
    if !before.members().map(|(name, _)| name).eq(after.members().map(|(name, _)| name)) {
        return Ok(vec!["the list of members changed".into()]);
    }
    let pairs: Vec<_> = before.members().zip(after.members()).collect();
    let compare = |index: usize| {
        let ((name, old), (_, new)) = pairs[index];
        let differences = match (before.open_member(index), after.open_member(index)) {
            _ if old == new => Vec::new(),
            (Ok(old), Ok(new)) => elf_files(&old, &new).map_err(|error| error.in_file(name))?,
            _ => vec!["its bytes changed".into()],
        };
        Ok(differences.into_iter().map(|difference| format!("{name}: {difference}")).collect())
    };
    let found: Vec<Result<Vec<_>>> = (0..pairs.len()).into_par_iter().map(compare).collect();
    let found = found.into_iter().collect::<Result<Vec<_>>>()?;
    Ok(found.into_iter().flatten().take(MAX_DIFFERENCES).collect())
}
