//! The link from a file to its common file.

use std::fs;

use dwindle_elf::ElfFile;

use crate::tasks::Work;
use crate::{Note, Outcome, Report, Task};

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
