//! One file, from opening it to putting the result in its place.

use std::collections::HashSet;
use std::fs;
use std::io;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::time::Instant;

use dwindle_elf::{Contents, Draft, Error as FileError, Original, remove_stale_draft};

use crate::budget::Budget;
use crate::compare::NewCommon;
use crate::error::{Result, catch_panic};
use crate::paths::resolve;
use crate::rewrite::{Deduplicated, Findings, Rewrite, Rewritten};
use crate::share::Prepared;
use crate::tasks::Work;
use crate::{Error, Note, Observer, Options, Outcome, Report, Sizes, Skip, Split, Step, Task};

pub(crate) struct Pipeline<'a> {
    pub options: &'a Options,
    pub observer: &'a dyn Observer,
    pub budget: &'a Budget,
    /// Of all tasks.
    pub outputs: HashSet<&'a Path>,
    pub common: Option<NewCommon<'a>>,
}

/// The names that the result gets.
#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    name: &'a Path,
    links: &'a [PathBuf],
    pub in_place: bool,
}

impl Target<'_> {
    /// `path` is absolute and has no symlinks.
    pub fn has_name(self, path: &Path) -> bool {
        self.name == path || self.links.iter().any(|link| link == path)
    }

    pub fn start_draft(self, original: &Original) -> Result<Draft> {
        if self.in_place {
            return Ok(Draft::replacing(self.name)?);
        }
        let mut names = self.links.iter().map(PathBuf::as_path).chain([self.name]);
        let draft = names.try_for_each(create_parent).map_err(Error::from);
        let draft = draft.and_then(|()| Ok(Draft::beside(original, self.name)?));
        draft.map_err(|error| error.in_file(self.name))
    }
}

impl Pipeline<'_> {
    /// Reports on the file and on any debug file split from it, but not on a folder or symlink
    /// that was made in the output.
    pub fn process(&self, task: &Task, prepared: Option<Prepared>) -> Vec<Report> {
        let start = Instant::now();
        let mut findings = Findings::default();
        let process = |names: &[PathBuf], in_place| {
            let target = Target { name: &names[0], links: &names[1..], in_place };
            catch_panic(|| self.process_file(task, prepared, target, &mut findings))
        };
        let made = |result: io::Result<()>, path: &Path| {
            result.map(|()| None).map_err(|error| Error::from(error).in_file(path))
        };
        let result = match &task.work {
            Work::InPlace(names) => process(names, true).map(Some),
            Work::Output(names) => process(names, false).map(Some).map_err(|error| match error {
                Error::File(FileError::Write { .. }) => error.in_file(&names[0]),
                error => error,
            }),
            Work::Folder(destination) => made(fs::create_dir_all(destination), destination),
            Work::Symlink(destination) if self.is_debug_file(destination) => {
                Err(Error::OutputClash.in_file(destination))
            }
            Work::Symlink(destination) => made(copy_symlink(&task.path, destination), destination),
            Work::Unreadable(error) => Err(io::Error::new(error.kind(), error.to_string()).into()),
        };
        self.observer.finished(task);
        let Findings { mut notes, created } = findings;
        let outcome = result.unwrap_or_else(|error| {
            notes.clear();
            Some(Outcome::Failed(error))
        });
        let (path, is_named, elapsed) = (task.path.clone(), task.is_named, start.elapsed());
        let report = outcome.map(|outcome| Report { path, is_named, outcome, notes, elapsed });
        report.into_iter().chain(created).collect()
    }

    /// Whether `--split` may have made it, in this run or an earlier one.
    fn is_debug_file(&self, path: &Path) -> bool {
        let is_in_tree = |split: &Split| {
            resolve(&split.folder.join(".build-id")).is_ok_and(|tree| path.starts_with(tree))
        };
        path.symlink_metadata().is_ok_and(|found| found.is_file())
            && self.options.split.as_ref().is_some_and(is_in_tree)
    }

    fn process_file(
        &self,
        task: &Task,
        prepared: Option<Prepared>,
        target: Target,
        findings: &mut Findings,
    ) -> Result<Outcome> {
        remove_stale_draft(target.name);
        target.links.iter().for_each(|link| remove_stale_draft(link));
        let (original, done) = match prepared {
            Some(Prepared { original, result }) => (original, Some(result)),
            None => (Original::open(task.source().unwrap_or(&task.path))?, None),
        };
        let (outcome, draft) = match self.rewrite(task, &original, done, target, findings) {
            Err(Error::File(FileError::NotElf)) if !task.is_named => {
                (Outcome::Skipped(Skip::NotElf), None)
            }
            Err(Error::File(FileError::Unsupported(reason))) => {
                (Outcome::Skipped(Skip::Unsupported(reason)), None)
            }
            result => result?,
        };
        if let Outcome::Skipped(skip) = &outcome
            && self.options.split.is_some()
            && matches!(original.contents(), Ok(Contents::Elf(elf)) if self.options.must_split(&elf))
        {
            return Err(Error::SkippedNotSplit(skip.clone()));
        }
        match draft {
            Some(draft) if target.in_place => {
                draft.replace(&original, target.links, !self.options.just_linked)?;
                findings.notes.extend(other_hard_links(&original, target.links));
            }
            Some(draft) => draft.publish(&original, target.links)?,
            None if target.in_place => {}
            None => {
                let mut copy = target.start_draft(&original)?;
                copy.write_copy(&original)?;
                copy.publish(&original, target.links)?;
            }
        }
        Ok(outcome)
    }

    fn rewrite(
        &self,
        task: &Task,
        original: &Original,
        done: Option<Deduplicated>,
        target: Target,
        findings: &mut Findings,
    ) -> Result<(Outcome, Option<Draft>)> {
        let contents = original.contents()?;
        let is_signed = original.is_signed(&contents);
        let before = Sizes { file: original.metadata().len(), debug: contents.debug_size() };
        if before.debug == 0 && task.is_named && self.options.needs_debug_info {
            return Err(Error::NoDebugInfo);
        } else if before.debug == 0 {
            let has_debuglink =
                matches!(&contents, Contents::Elf(elf) if elf.section(".gnu_debuglink").is_some());
            return Ok((Outcome::Skipped(Skip::NoDebugInfo { has_debuglink }), None));
        } else if is_signed && !self.options.drop_signature {
            return Ok((Outcome::Skipped(Skip::Signed), None));
        }
        let _memory = self.budget.take(match &contents {
            Contents::Elf(elf) => elf.plain_debug_size()?,
            Contents::Archive(_) => before.file,
        });
        let announce = |step: Step| self.observer.started(task, step);
        let rewrite = Rewrite {
            options: self.options,
            original,
            contents: &contents,
            target,
            outputs: &self.outputs,
            common: self.common,
            announce: &announce,
        };
        // The scope moves the work to a pool thread, so that no more threads compute than `-j` says.
        Ok(match rayon::scope(|_| rewrite.run(done, findings))? {
            Rewritten::Skipped(skip) => (Outcome::Skipped(skip), None),
            Rewritten::Unchanged => (Outcome::Unchanged(before), None),
            Rewritten::Changed { draft, after, verified } => {
                match &contents {
                    _ if is_signed => findings.notes.push(Note::SignatureDropped),
                    Contents::Elf(elf) if !elf.payload().is_empty() => {
                        findings.notes.push(Note::PayloadMoved {
                            size: elf.payload().end - elf.payload().start,
                        });
                    }
                    _ => {}
                }
                (Outcome::Rewritten { before, after, verified }, Some(draft))
            }
        })
    }
}

/// `links` are those that were replaced with it.
pub(crate) fn other_hard_links(original: &Original, links: &[PathBuf]) -> Option<Note> {
    let count = original.metadata().nlink().saturating_sub(1 + links.len() as u64);
    (count > 0).then_some(Note::OtherHardLinks { count })
}

fn copy_symlink(path: &Path, destination: &Path) -> io::Result<()> {
    let link = fs::read_link(path)?;
    if destination.is_symlink() || destination.is_file() {
        fs::remove_file(destination)?;
    }
    create_parent(destination)?;
    symlink(link, destination)
}

fn create_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}
