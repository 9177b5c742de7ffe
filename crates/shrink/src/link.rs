//! The link from a file to its common file.

// gimli spells its constants as the specification does.
#![allow(non_upper_case_globals)]

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use dwindle_dwarf::{Reader, Sections};
use dwindle_elf::ElfFile;
use gimli::{DwForm, Reader as _, constants as dw};

use crate::rules::{COMMON_LINK, STANDARD_COMMON_LINK};
use crate::tasks::Work;
use crate::{Link, Note, Outcome, Report, Task};

type NewSections = Vec<(String, Vec<u8>)>;

/// The section that holds a file's link, which ends with the common file's ID. Empty without one.
pub(crate) fn of<'a>(sections: &'a Sections) -> &'a [u8] {
    match sections.get(COMMON_LINK) {
        [] => sections.get(STANDARD_COMMON_LINK),
        link => link,
    }
}

impl Link {
    /// The standard has one form for each width of reference, and we write the narrow one.
    pub(crate) fn suits(self, sections: &Sections) -> bool {
        let mut units = sections.dwarf().units().map_while(|unit| unit.ok());
        self == Self::Gnu || units.all(|unit| unit.format() == gimli::Format::Dwarf32)
    }

    /// Links `file`, whose new sections have GNU's forms, to the common file with this name and ID.
    pub(crate) fn add(self, file: &ElfFile, sections: &mut NewSections, name: &Path, id: &[u8]) {
        let name = name.as_os_str().as_bytes();
        if self == Self::Gnu {
            return sections.push((COMMON_LINK.into(), [name, &[0], id].concat()));
        }
        for (_, tables) in sections.iter_mut().filter(|(name, _)| name == ".debug_abbrev") {
            // Both forms' values look the same. So does the table's size, with a padded number.
            for (offset, form) in standard_forms(tables).expect("tables that dedup wrote") {
                tables[offset..][..2].copy_from_slice(&[form.0 as u8 | 0x80, 0]);
            }
        }
        sections.push(standard_link(file, name, id));
    }

    /// `model` is one of the files that will link the common file.
    pub(crate) fn mark_common_file(self, model: &ElfFile, sections: &mut NewSections, id: &[u8]) {
        sections.extend((self == Self::Standard).then(|| standard_link(model, b"", id)));
    }
}

/// Section 7.3.6 of DWARF 5. In the common file itself, the name is empty.
fn standard_link(file: &ElfFile, name: &[u8], id: &[u8]) -> (String, Vec<u8>) {
    let version = if file.is_little_endian() { [5, 0] } else { [0, 5] };
    let bytes = [&version[..], &[name.is_empty().into()], name, &[0, id.len() as u8], id].concat();
    (STANDARD_COMMON_LINK.into(), bytes)
}

/// Where abbreviation tables have one of GNU's forms for a common file, and what to put there.
fn standard_forms(tables: &[u8]) -> gimli::Result<Vec<(usize, DwForm)>> {
    let mut rest = Reader::new(tables, gimli::RunTimeEndian::Little);
    let mut found = Vec::new();
    while !rest.is_empty() {
        if rest.read_uleb128()? == 0 {
            continue;
        }
        let _tag_and_children = (rest.read_uleb128()?, rest.read_u8()?);
        loop {
            let name = rest.read_uleb128()?;
            let offset = tables.len() - rest.len();
            match DwForm(rest.read_uleb128_u16()?) {
                dw::DW_FORM_null if name == 0 => break,
                dw::DW_FORM_implicit_const => drop(rest.read_sleb128()?),
                dw::DW_FORM_GNU_ref_alt => found.push((offset, dw::DW_FORM_ref_sup4)),
                dw::DW_FORM_GNU_strp_alt => found.push((offset, dw::DW_FORM_strp_sup)),
                _ => {}
            }
        }
    }
    Ok(found)
}

/// A copy keeps a relative link as it is, because it may yet be moved into the original's place.
pub(crate) fn note_broken_link(task: &Task, report: &mut Report) {
    let Work::Output(names) = &task.work else { return };
    if matches!(report.outcome, Outcome::Failed(_)) {
        return;
    }
    let link = ElfFile::open(&names[0]).ok().and_then(|copy| copy.supplement_link());
    let Some(link) = link.filter(|link| link.path.is_relative()) else { return };
    let wanted = names.iter().map(|name| name.with_file_name(&link.path));
    let mut missing = wanted.filter(|path| !path.exists());
    let had = fs::canonicalize(&task.path).map(|real| real.with_file_name(&link.path));
    if let (Some(wanted), Ok(had)) = (missing.next(), had.and_then(fs::canonicalize)) {
        report.notes.push(Note::CommonFileLeftBehind { had, wanted });
    }
}
