//! Hands pairs of files to the verifier, and archives member by member.

use std::path::Path;

use dwindle_dwarf::Sections;
use dwindle_elf::{Archive, Contents, ElfFile, Error as FileError, Original, Search};
use dwindle_verify::{CommonFile, CommonFiles, Input, MAX_DIFFERENCES};
use rayon::prelude::*;

use crate::error::Result;
use crate::{Error, link};

/// The common file of this run, as read back from the disk.
#[derive(Clone, Copy)]
pub(crate) struct NewCommon<'a> {
    pub build_id: &'a [u8],
    pub file: &'a CommonFile<'a>,
}

/// Says what `after` lacks or has changed. No differences means that nothing was lost. Where the
/// two link different common files, `search` finds those.
pub fn compare_files(before: &Path, after: &Path, search: &Search) -> Result<Vec<String>> {
    let open = |path| Original::open(path).and_then(|file| file.contents()).map_err(naming(path));
    match (&open(before)?, &open(after)?) {
        (Contents::Elf(old), Contents::Elf(new)) => {
            let (old_sections, new_sections) =
                rayon::join(|| Sections::load(old), || Sections::load(new));
            let old = Input { elf: old, sections: &old_sections.map_err(naming(before))? };
            let new = Input { elf: new, sections: &new_sections.map_err(naming(after))? };
            if link::of(old.sections) == link::of(new.sections) {
                return verify(&old, &new, CommonFiles::default());
            }
            with_common_file(before, &old, search, |before| {
                with_common_file(after, &new, search, |after| {
                    verify(&old, &new, CommonFiles { before, after })
                })
            })
        }
        (old, new) => contents(old, new),
    }
}

fn naming(path: &Path) -> impl Fn(FileError) -> Error {
    move |error| Error::from(error).in_file(path)
}

fn with_common_file<T>(
    path: &Path,
    input: &Input,
    search: &Search,
    action: impl FnOnce(Option<&CommonFile>) -> Result<T>,
) -> Result<T> {
    if link::of(input.sections).is_empty() {
        return action(None);
    }
    let found = search.supplement(path, input.elf).map_err(|it| Error::from(it).in_file(path))?;
    let sections = Sections::load(&found.file).map_err(naming(&found.path))?;
    action(Some(&CommonFile::new(&sections)?))
}

pub(crate) fn contents(before: &Contents, after: &Contents) -> Result<Vec<String>> {
    match (before, after) {
        (Contents::Elf(before), Contents::Elf(after)) => elf_files(before, after),
        (Contents::Archive(before), Contents::Archive(after)) => archives(before, after),
        _ => Ok(vec!["one file is an archive and the other is not".into()]),
    }
}

pub(crate) fn expect_elf(contents: &Contents) -> Result<&ElfFile> {
    let Contents::Elf(elf) = contents else { return Err(FileError::NotElf.into()) };
    Ok(elf)
}

pub(crate) fn loaded(
    before: &Input,
    after: &ElfFile,
    common: Option<NewCommon>,
) -> Result<Vec<String>> {
    let sections = &Sections::load(after)?;
    let common = common.filter(|common| link::of(sections).ends_with(common.build_id));
    let common = CommonFiles { before: None, after: common.map(|common| common.file) };
    verify(before, &Input { elf: after, sections }, common)
}

/// Compares with a file from an earlier run, through whatever its own link leads to.
pub(crate) fn on_disk(before: &Input, path: &Path, after: &ElfFile) -> Result<Vec<String>> {
    let after = Input { elf: after, sections: &Sections::load(after)? };
    if link::of(before.sections) == link::of(after.sections) {
        return verify(before, &after, CommonFiles::default());
    }
    with_common_file(path, &after, &Search::default(), |common| {
        verify(before, &after, CommonFiles { before: None, after: common })
    })
}

fn elf_files(before: &ElfFile, after: &ElfFile) -> Result<Vec<String>> {
    loaded(&Input { elf: before, sections: &Sections::load(before)? }, after, None)
}

pub(crate) fn verify<'a>(
    before: &Input,
    after: &Input,
    common: CommonFiles<'a>,
) -> Result<Vec<String>> {
    let differences = dwindle_verify::verify_with_common(before, after, common)?;
    Ok(differences.iter().map(ToString::to_string).collect())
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
