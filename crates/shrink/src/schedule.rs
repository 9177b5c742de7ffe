//! Runs many files at once.
//!
//! A small file spends most of its time waiting for the disk, and a large one keeps every core busy
//! on its own. So files are driven by plain threads, more than there are cores. They wait for memory
//! and for the disk themselves, and hand all computing to the rayon pool.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::{iter, thread};

use dwindle_dwarf::Sections;
use dwindle_elf::{ElfFile, Original, update_thin_archive};
use dwindle_verify::CommonFile;

use crate::budget::Budget;
use crate::compare::NewCommon;
use crate::error::{Result, catch_panic};
use crate::link::note_broken_link;
use crate::pipeline::{Pipeline, other_hard_links};
use crate::share::{Prepared, Shared, share};
use crate::tasks::{Work, make_folders};
use crate::{Note, Observer, Options, Outcome, Report, Sizes, Skip, Task};

const DRIVERS_PER_THREAD: usize = 4;
/// Each driver holds a few files open, and the usual limit is 1024.
const MAX_DRIVERS: usize = 128;
/// The uncompressed debug info in flight for each thread of the pool. A file may be larger than
/// the whole budget, and then runs alone.
const BUDGET_PER_THREAD: u64 = 32 << 20;

/// Processes the tasks on the global rayon pool, and reports on them in order. One that fails does
/// not stop the others. An error means that the common file could not be made, and nothing changed.
pub fn run(tasks: &[Task], options: &Options, observer: &dyn Observer) -> Result<Vec<Report>> {
    let Some(common) = options.common.as_ref().filter(|_| options.job.deduplicates()) else {
        return Ok(drive_all(tasks, Vec::new(), options, observer, None));
    };
    let shared = catch_panic(|| share(tasks, common, options, observer));
    let Shared { prepared, file, report, is_closed, with_other_readers } =
        shared.map_err(|it| it.in_file(&common.path))?;
    let file = file.filter(|_| options.verifies() || options.split.is_some());
    let sections = file.as_ref().map(Sections::load).transpose()?;
    let checker = sections.as_ref().map(CommonFile::new).transpose()?;
    let build_id = file.as_ref().and_then(ElfFile::build_id);
    let common =
        build_id.zip(checker.as_ref()).map(|(build_id, file)| NewCommon { build_id, file });
    let mut reports = drive_all(tasks, prepared, options, observer, common);
    for report in &mut reports {
        if is_closed && matches!(report.outcome, Outcome::Rewritten { .. }) {
            report.notes.push(Note::CommonFileClosed);
        } else if with_other_readers.contains(&report.path) {
            report.notes.push(Note::OtherReaders);
        }
    }
    reports.extend(report);
    Ok(reports)
}

pub(crate) fn drive_all(
    tasks: &[Task],
    prepared: Vec<(usize, Prepared)>,
    options: &Options,
    observer: &dyn Observer,
    common: Option<NewCommon>,
) -> Vec<Report> {
    make_folders(tasks);
    let threads = rayon::current_num_threads();
    let budget = Budget::new(BUDGET_PER_THREAD * threads as u64);
    let outputs = tasks.iter().flat_map(Task::outputs).collect();
    let pipeline = Pipeline { options, observer, budget: &budget, outputs, common };
    let mut prepared: HashMap<_, _> = prepared.into_iter().collect();
    let with_prepared = |(index, task)| (index, task, prepared.remove(&index));
    let mut smallest_first: Vec<_> = tasks.iter().enumerate().map(with_prepared).collect();
    smallest_first.sort_by_key(|(index, task, _): &(_, &Task, _)| (task.size, Reverse(*index)));
    let queue = Mutex::new(smallest_first);
    let drive = || {
        let claimed = iter::from_fn(|| queue.lock().unwrap_or_else(PoisonError::into_inner).pop());
        let process = |(index, task, prepared)| (index, pipeline.process(task, prepared));
        claimed.map(process).collect::<Vec<_>>()
    };
    let drivers = tasks.len().min(threads * DRIVERS_PER_THREAD).min(MAX_DRIVERS);
    let mut reports = thread::scope(|scope| {
        // If the system refuses more threads, the ones we have do the work.
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, drive).ok();
        let others: Vec<_> = (1..drivers).map_while(spawn).collect();
        let mut reports = drive();
        for other in others {
            reports.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        reports
    });
    reports.sort_by_key(|(index, _)| *index);
    // Only now are common files and the objects of thin archives as they will stay.
    for (task, (_, reports)) in tasks.iter().zip(&mut reports) {
        if let Some(report) = reports.first_mut() {
            note_broken_link(task, report);
            if let Err(error) = update_if_thin(task, report) {
                report.outcome = Outcome::Failed(error);
            }
        }
    }
    reports.into_iter().flat_map(|(_, reports)| reports).collect()
}

fn update_if_thin(task: &Task, report: &mut Report) -> Result<()> {
    if let Outcome::Skipped(Skip::Unsupported(_)) = report.outcome
        && let Work::InPlace(names) | Work::Output(names) = &task.work
        && let original = Original::open(&names[0])?
        && update_thin_archive(&original, &names[0], &names[1..])?
    {
        let sizes = Sizes { file: original.metadata().len(), debug: 0 };
        report.outcome = Outcome::Rewritten { before: sizes, after: sizes, verified: false };
        report.notes.push(Note::ThinArchiveUpdated);
        report.notes.extend(other_hard_links(&original, &names[1..]));
    }
    Ok(())
}
