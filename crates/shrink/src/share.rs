//! Deduplicates several files together, and writes what they share into a common file.
//!
//! The common file is on disk before any file links it, and one that exists is never replaced. So
//! a kill at any moment leaves each file whole: as it was, or with a link that holds.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Instant;

use dwindle_dedup::{Rewritten, Together};
use dwindle_dwarf::Sections;
use dwindle_elf::{Contents, Draft, Edit, ElfFile, Error as FileError, Original, Readers};
use gimli::constants::DW_AT_producer;
use rayon::prelude::*;
use sha1::{Digest, Sha1};

use crate::error::Result;
use crate::paths::resolve;
use crate::rewrite::Deduplicated;
use crate::rules::why_not_deduplicated;
use crate::tasks::{Work, make_folders};
use crate::{Common, Error, Observer, Options, Report, Task, link};

/// A file that has been deduplicated, and is yet to be written.
pub(crate) struct Prepared {
    pub original: Original,
    pub result: Deduplicated,
}

#[derive(Default)]
pub(crate) struct Shared {
    /// By task, as far as there are any.
    pub prepared: Vec<(usize, Prepared)>,
    /// The common file as it is on disk.
    pub file: Option<ElfFile>,
    pub report: Option<Report>,
    /// An earlier run made the common file, and no other file can join it now.
    pub is_closed: bool,
    /// The inputs that were left out because their readers are not those of the rest.
    pub with_other_readers: BTreeSet<PathBuf>,
}

struct Member {
    task: usize,
    original: Original,
    elf: ElfFile,
    link_name: PathBuf,
}

pub(crate) fn share(
    tasks: &[Task],
    common: &Common,
    options: &Options,
    observer: &dyn Observer,
) -> Result<Shared> {
    let start = Instant::now();
    let path = resolve(&common.path)?;
    if tasks.iter().flat_map(Task::outputs).any(|output| output == path) {
        return Err(Error::OutputClash);
    }
    let existing = open_existing(&path)?;
    let old_id = existing.as_ref().and_then(ElfFile::build_id);
    let mut members = Vec::new();
    for (index, task) in tasks.iter().enumerate() {
        // Whatever is wrong with a file, it is told when its turn comes.
        let Some((original, elf, is_signed)) = open(task) else { continue };
        let link = elf.supplement_link().filter(|link| !link.path.as_os_str().is_empty());
        if link.zip(old_id).is_some_and(|(link, id)| link.id == id) {
            return Ok(Shared { is_closed: true, ..Shared::default() });
        }
        let is_fit = (options.drop_signature || !is_signed) && can_join(&elf, options);
        if let Some(link_name) = link_name(task, &elf, &path, common, options).filter(|_| is_fit) {
            members.push(Member { task: index, original, elf, link_name });
        }
    }
    let readers = commonest_readers(&members);
    let others = members.extract_if(.., |member| member.original.only_readers() != readers);
    let with_other_readers = others.map(|member| tasks[member.task].path.clone()).collect();
    observer.started_together(members.len());
    let (together, joined) = deduplicate(&members, common);
    let mut joined = joined.into_iter();
    members.retain(|_| joined.next() == Some(true));

    let mut shared = Shared { with_other_readers, ..Shared::default() };
    let mut id = Vec::new();
    if let Some(mut new) = together.common {
        id = build_id(&new.sections);
        new.sections.extend(link::mark(common.link, &members[new.model].elf, &id));
        let model = &members[new.model];
        let frame = model.elf.frame_of_common_file(&id)?;
        let edit =
            Edit { sections: new.sections, encoding: options.encoding(false), keep_crc: false };
        make_folders(tasks);
        // With -o, the files that link it are new too, and get their owner and mode as it does.
        let in_place = matches!(tasks[model.task].work, Work::InPlace(_));
        if in_place && options.split.is_none() {
            make_open_folders(path.parent().unwrap_or(&path))?;
        }
        let draft = Draft::companion(&path, model.original.metadata().mode())?;
        if in_place {
            draft.copy_readers(&model.original)?;
        }
        let file = publish(draft, &path, &frame, edit)?;
        shared.report = Some(Report::created(common.path.clone(), &file, start));
        shared.file = Some(file);
    }
    for (Member { task, original, elf, link_name }, mut result) in
        members.into_iter().zip(together.files)
    {
        if let Ok(Some(Rewritten { sections, needs_common: true })) = &mut result {
            sections.push(link::section(common.link, &elf, &link_name, &id));
        }
        shared.prepared.push((task, Prepared { original, result }));
    }
    Ok(shared)
}

/// The common file tells of every member, and each needs it. So all must have the same.
fn commonest_readers(members: &[Member]) -> Option<Readers> {
    let mut counts = BTreeMap::<_, usize>::new();
    for member in members {
        *counts.entry(member.original.only_readers()).or_default() += 1;
    }
    counts.into_iter().rev().max_by_key(|&(_, count)| count)?.0
}

/// The umask must not cut programs off from what they held. The file's own mode guards it.
fn make_open_folders(folder: &Path) -> io::Result<()> {
    let mut missing =
        folder.ancestors().take_while(|it| !it.exists()).collect::<Vec<_>>().into_iter();
    fs::create_dir_all(folder)?;
    missing.try_for_each(|it| {
        fs::set_permissions(it, Permissions::from_mode(it.metadata()?.mode() | 0o055))
    })
}

/// Also says which members took part.
fn deduplicate(members: &[Member], common: &Common) -> (Together, Vec<bool>) {
    let is_fit = |it: &Sections| !common.gcc_only || is_from_gcc(it);
    let load = |member| load(member).filter(is_fit);
    let loaded: Vec<_> = members.par_iter().map(load).collect();
    let files: Vec<_> = loaded.iter().flatten().collect();
    let together = rayon::scope(|_| dwindle_dedup::deduplicate_together(&files, common.link));
    (together, loaded.iter().map(Option::is_some).collect())
}

fn load(member: &Member) -> Option<Sections<'_>> {
    Sections::load(&member.elf).ok()
}

/// Also says whether the file is signed.
fn open(task: &Task) -> Option<(Original, ElfFile, bool)> {
    let original = Original::open(task.source()?).ok()?;
    let contents = original.contents().ok()?;
    let is_signed = original.is_signed(&contents);
    let Contents::Elf(elf) = contents else { return None };
    Some((original, elf, is_signed))
}

fn open_existing(path: &Path) -> Result<Option<ElfFile>> {
    match ElfFile::open(path) {
        Ok(file) if file.is_common_file()? => Ok(Some(file)),
        Err(FileError::Io(error)) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error @ FileError::Io(_)) => Err(error.into()),
        _ => Err(Error::NoCommonFile),
    }
}

fn can_join(elf: &ElfFile, options: &Options) -> bool {
    elf.has_debug_info()
        && !options.is_compat(elf)
        && options.skip(elf).is_none()
        && !options.refuses_as_compressed(elf)
        && matches!(why_not_deduplicated(elf), Ok(None))
}

/// Whether no unit names clang, flang or rustc as its producer.
fn is_from_gcc(sections: &Sections) -> bool {
    let dwarf = sections.dwarf();
    let producer = |header: gimli::UnitHeader<_>| {
        let unit = dwarf.unit(header).ok()?;
        let name = unit.entry(unit.header.root_offset()).ok()?.attr_value(DW_AT_producer)?;
        Some(dwarf.attr_string(&unit, name).ok()?.to_string_lossy())
    };
    let mut producers = dwarf.units().map_while(|header| header.ok()).filter_map(producer);
    !producers.any(|name| ["clang", "flang", "rustc"].iter().any(|llvm| name.contains(llvm)))
}

/// `None` if hard links lie in folders from which no one relative name holds.
fn link_name(
    task: &Task,
    elf: &ElfFile,
    path: &Path,
    common: &Common,
    options: &Options,
) -> Option<PathBuf> {
    if common.name.is_some() {
        return common.name.clone();
    }
    let from = |holder: &PathBuf| pathdiff::diff_paths(path, resolve(holder).ok()?.parent()?);
    if let Some(Ok(debug_file)) = options.split.as_ref().and_then(|split| split.place(elf)) {
        return from(&debug_file);
    }
    let (Work::InPlace(names) | Work::Output(names)) = &task.work else { return None };
    from(&names[0]).filter(|first| names.iter().all(|name| from(name).as_ref() == Some(first)))
}

fn build_id(sections: &[(String, Vec<u8>)]) -> Vec<u8> {
    let digest = |(name, bytes): &(String, Vec<u8>)| {
        Sha1::new().chain_update(name).chain_update([0]).chain_update(bytes).finalize()
    };
    let digests: Vec<_> = sections.par_iter().map(digest).collect();
    digests.iter().fold(Sha1::new(), Sha1::chain_update).finalize().to_vec()
}

/// Returns the file that then has the name, which may be an equal one from an earlier run.
fn publish(mut draft: Draft, path: &Path, frame: &ElfFile, edit: Edit) -> Result<ElfFile> {
    frame.plan(edit)?.map(|plan| draft.write_elf(plan)).transpose()?;
    draft.publish_first()?;
    let file = open_existing(path)?.filter(|file| file.build_id() == frame.build_id());
    file.ok_or(Error::OtherCommonFile)
}
