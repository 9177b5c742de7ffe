//! Turns the paths that the user gave into one task for each file.
//!
//! A named symlink is followed, and stays a symlink. Inside a folder symlinks are not followed, so
//! nothing outside the folder changes. Nor are they inside the output. All the names of one file
//! make one task.

use std::collections::HashSet;
use std::collections::hash_map::{Entry, HashMap};
use std::fs::{self, DirBuilder};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{self, Path, PathBuf};
use std::{io, slice};

use dwindle_elf::{is_draft_name, remove_if_stale};
use walkdir::os::unix::MetadataExt as _;
use walkdir::{DirEntry, Metadata, WalkDir};

use crate::Error;
use crate::error::Result;
use crate::paths::{is_same_name, leads_to, resolve};

/// Without a limit, a deep tree would use up the process's file descriptors.
const MAX_OPEN_FOLDERS: usize = 16;

/// One file to process.
#[derive(Debug)]
pub struct Task {
    /// The path as it was given, or as the walk found it.
    pub path: PathBuf,
    pub size: u64,
    pub(crate) is_named: bool,
    pub(crate) work: Work,
}

impl Task {
    /// The file to read, if the task is one.
    pub(crate) fn source(&self) -> Option<&Path> {
        match &self.work {
            Work::InPlace(names) => Some(&names[0]),
            Work::Output(_) => Some(&self.path),
            _ => None,
        }
    }

    /// What it makes for `-o`, as resolved paths.
    pub(crate) fn outputs(&self) -> impl Iterator<Item = &Path> {
        let names = match &self.work {
            Work::Output(names) => names,
            Work::Folder(name) | Work::Symlink(name) => slice::from_ref(name),
            Work::InPlace(_) | Work::Unreadable(_) => &[],
        };
        names.iter().map(PathBuf::as_path)
    }
}

#[derive(Debug)]
pub(crate) enum Work {
    /// The file is replaced under all these names, none of which is a symlink.
    InPlace(Vec<PathBuf>),
    /// The result is written under all these names.
    Output(Vec<PathBuf>),
    /// A folder of the input, to be made at this path of the output.
    Folder(PathBuf),
    /// The same for a symlink.
    Symlink(PathBuf),
    Unreadable(io::Error),
}

/// Lists the files in and under `paths`. With `output`, one input goes to that path; several, or
/// a file when `output` is a folder already or ends in a slash, go into it under their own names.
/// One input that is spelled like `output` is rewritten in place.
pub fn find_tasks(paths: &[PathBuf], output: Option<&Path>) -> Result<Vec<Task>> {
    let ends_in_slash = output.is_some_and(|it| it.as_os_str().as_bytes().ends_with(b"/"));
    let is_only_input = |output: &Path| match paths {
        [input] if !ends_in_slash || input.is_dir() => {
            path::absolute(input).ok() == path::absolute(output).ok()
        }
        _ => false,
    };
    let output = output.filter(|output| !is_only_input(output));
    let output = output.map(resolve).transpose()?;
    let mut finder = Finder::default();
    for path in paths {
        let real = match fs::canonicalize(path) {
            Ok(real) => real,
            Err(error) => {
                finder.push(path.clone(), true, Work::Unreadable(error));
                continue;
            }
        };
        let destination = output.as_ref().map(|output| {
            let is_folder = ends_in_slash || output.is_dir();
            let goes_inside = paths.len() > 1 || (is_folder && !real.is_dir());
            let name = path.file_name().or(real.file_name()).filter(|_| goes_inside);
            name.map_or_else(|| output.clone(), |name| output.join(name))
        });
        if destination.as_ref().is_some_and(|destination| is_same_name(destination, &real)) {
            return Err(Error::OutputIsInput.in_file(path));
        }
        finder.walk(path, &real, destination.as_deref())?;
    }
    Ok(finder.tasks)
}

/// Call it before any file is written, so that the copy of a private folder is never open to
/// others. Each task reports its failure when its turn comes.
pub(crate) fn make_folders(tasks: &[Task]) {
    for task in tasks {
        if let Work::Folder(destination) = &task.work
            && let Ok(folder) = task.path.metadata()
        {
            let _ = destination.parent().map(fs::create_dir_all);
            let _ = DirBuilder::new().mode(folder.mode() | 0o700).create(destination);
        }
    }
}

#[derive(Default)]
struct Finder {
    tasks: Vec<Task>,
    /// The task for each device and inode, in place or not.
    by_identity: HashMap<(u64, u64, bool), usize>,
    /// The input for each path that will be written.
    targets: HashMap<PathBuf, PathBuf>,
    /// The files that a task reads to make an output.
    sources: HashSet<PathBuf>,
    /// The folders of the output. Several inputs may fill one.
    folders: HashSet<PathBuf>,
}

impl Finder {
    fn walk(&mut self, given: &Path, real: &Path, destination: Option<&Path>) -> Result<()> {
        let entries = WalkDir::new(real).max_open(MAX_OPEN_FOLDERS).sort_by_file_name().into_iter();
        for entry in entries.filter_entry(|entry| Some(entry.path()) != destination) {
            let rebase = |path: &Path, root: &Path| match path.strip_prefix(real) {
                Ok(rest) if !rest.as_os_str().is_empty() => root.join(rest),
                _ => root.to_owned(),
            };
            match entry.and_then(|entry| Ok((entry.metadata()?, entry))) {
                Ok((metadata, entry)) => {
                    let destination = destination.map(|root| rebase(entry.path(), root));
                    self.add(rebase(entry.path(), given), entry, &metadata, destination)?;
                }
                Err(error) => {
                    let path = rebase(error.path().unwrap_or(real), given);
                    let cause = error.into_io_error().unwrap_or(io::ErrorKind::Other.into());
                    self.push(path, false, Work::Unreadable(cause));
                }
            }
        }
        Ok(())
    }

    fn add(
        &mut self,
        path: PathBuf,
        entry: DirEntry,
        metadata: &Metadata,
        destination: Option<PathBuf>,
    ) -> Result<()> {
        let is_named = entry.depth() == 0;
        if !is_named && is_draft_name(entry.file_name()) {
            remove_if_stale(entry.path());
        } else if metadata.is_dir() {
            if let Some(destination) = destination {
                if is_same_name(&destination, entry.path()) {
                    return Err(Error::OutputIsInput.in_file(path));
                }
                self.claim_folder(&destination)?;
                self.push(path, false, Work::Folder(destination));
            }
        } else if metadata.is_symlink() {
            if let Some(destination) = destination
                && self.claim(&destination, entry.path())?
            {
                if leads_to(entry.path(), &destination) {
                    return Err(Error::SymlinkToOutput.in_file(path));
                }
                self.push(path, false, Work::Symlink(destination));
            }
        } else if metadata.is_file() || is_named {
            let in_place = destination.is_none();
            let target = destination.unwrap_or_else(|| entry.path().into());
            if !self.claim(&target, entry.path())? {
                return Ok(());
            }
            match self.by_identity.entry((metadata.dev(), metadata.ino(), in_place)) {
                Entry::Occupied(index) => {
                    let task = &mut self.tasks[*index.get()];
                    task.is_named |= is_named;
                    if let Work::InPlace(names) | Work::Output(names) = &mut task.work {
                        names.push(target);
                    }
                }
                Entry::Vacant(index) => {
                    index.insert(self.tasks.len());
                    let work = if in_place { Work::InPlace } else { Work::Output }(vec![target]);
                    self.tasks.push(Task { path, size: metadata.len(), is_named, work });
                }
            }
        }
        Ok(())
    }

    /// Reserves `target` for what `source` becomes. False when that pair is listed already.
    fn claim(&mut self, target: &Path, source: &Path) -> Result<bool> {
        let overwrites_input = target != source && self.sources.contains(target);
        let is_overwritten = self.targets.get(source).is_some_and(|other| other != source);
        self.sources.insert(source.into());
        match self.targets.insert(target.into(), source.into()) {
            Some(other) if other == source => Ok(false),
            None if is_overwritten => Err(Error::OutputClash.in_file(source)),
            None if !overwrites_input && !self.folders.contains(target) => Ok(true),
            _ => Err(Error::OutputClash.in_file(target)),
        }
    }

    /// An earlier run may have copied a symlink to this place, and that can lead to any file.
    fn claim_folder(&mut self, folder: &Path) -> Result<()> {
        self.folders.insert(folder.into());
        if self.targets.contains_key(folder) {
            Err(Error::OutputClash.in_file(folder))
        } else if folder.is_symlink() {
            Err(Error::SymlinkInOutput.in_file(folder))
        } else {
            Ok(())
        }
    }

    fn push(&mut self, path: PathBuf, is_named: bool, work: Work) {
        self.tasks.push(Task { path, size: 0, is_named, work });
    }
}
