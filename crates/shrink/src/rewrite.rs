//! Makes and checks the new contents of one file.

use std::collections::HashSet;
use std::path::Path;

use dwindle_dedup::Error as DedupError;
use dwindle_dwarf::Sections;
use dwindle_elf::{
    Archive, Contents, Draft, Edit, ElfFile, Encoding, Error as FileError, Original, Written,
};
use dwindle_verify::{Error as Unreadable, Input, Side};

use crate::compare::NewCommon;
use crate::error::Result;
use crate::pipeline::Target;
use crate::rules::why_not_deduplicated;
use crate::{Error, Job, Note, Options, Report, Sizes, Skip, Step, compare};

pub(crate) type Deduplicated = std::result::Result<Option<dwindle_dedup::Rewritten>, DedupError>;

pub(crate) struct Rewrite<'a> {
    pub options: &'a Options,
    pub original: &'a Original,
    pub contents: &'a Contents,
    pub target: Target<'a>,
    pub outputs: &'a HashSet<&'a Path>,
    pub common: Option<NewCommon<'a>>,
    pub announce: &'a (dyn Fn(Step) + Sync),
}

pub(crate) enum Rewritten {
    Changed { draft: Draft, after: Sizes, verified: bool },
    Unchanged,
    Skipped(Skip),
}

/// What there is to tell of a file besides its outcome.
#[derive(Default)]
pub(crate) struct Findings {
    pub notes: Vec<Note>,
    /// The debug file that was split from it.
    pub created: Option<Report>,
}

impl Rewrite<'_> {
    /// `done` is the file's part of a deduplication together with others.
    pub fn run(&self, done: Option<Deduplicated>, findings: &mut Findings) -> Result<Rewritten> {
        let is_linked = matches!(&done, Some(Ok(Some(new))) if new.needs_common);
        match self.contents {
            Contents::Elf(elf) => match self.rewrite_elf(elf, done, findings) {
                Err(error) if is_linked && error.is_lost() => {
                    *findings = Findings::default();
                    findings.notes.push(Note::NotShared(error.to_string()));
                    self.run(None, findings)
                }
                // Compression alone is checked without decoding anything.
                Err(Error::Unverified(
                    cause @ (Unreadable::Unit { side: Side::Before, .. }
                    | Unreadable::Section { side: Side::Before, .. }),
                )) => {
                    *findings = Findings::default();
                    let refusal = DedupError::Unsupported(format!("the checker {cause}"));
                    self.rewrite_elf(elf, Some(Err(refusal)), findings)
                }
                result => result,
            },
            Contents::Archive(archive) => self.rewrite_archive(archive),
        }
    }

    fn rewrite_elf(
        &self,
        elf: &ElfFile,
        done: Option<Deduplicated>,
        findings: &mut Findings,
    ) -> Result<Rewritten> {
        if let Some(skip) = self.options.skip(elf) {
            return Ok(Rewritten::Skipped(skip));
        } else if self.options.refuses_as_compressed(elf) {
            return Err(Error::Compressed);
        }
        let (job, compat) = (self.options.job, self.options.is_compat(elf));
        let encoding = self.options.encoding(compat);
        let mut edit = Edit { encoding, keep_crc: !self.options.just_linked, sections: Vec::new() };
        let mut loaded = None;
        if job.deduplicates() {
            let is_compat_by_default = compat && self.options.compat.is_none();
            findings.notes.extend(is_compat_by_default.then_some(Note::CompatForFirmware));
            let has_link = elf.supplement_link().is_some() && !elf.is_common_file()?;
            findings.notes.extend((compat && has_link).then_some(Note::CompatWithCommonFile));
            (self.announce)(Step::Read);
            let sections = &*loaded.insert(Sections::load(elf)?);
            (self.announce)(Step::Deduplicate);
            edit.sections = deduplicate(elf, sections, compat, done, &mut findings.notes)?;
            if let Some(split) = &self.options.split
                && let Some(place) = split.place(elf)
            {
                let place = (place.map_err(Error::NotSplit)?, split.keep);
                return self.split(&Input { elf, sections }, edit, place, findings);
            }
        }
        let loaded = loaded.filter(|_| self.options.verifies());
        let Some(plan) = elf.plan(edit)? else { return Ok(Rewritten::Unchanged) };

        (self.announce)(Step::Write);
        let mut draft = self.target.start_draft(self.original)?;
        let written = draft.write_elf(plan)?;
        if written.file_size >= elf.bytes().len() as u64 && is_only_for_size(elf, job, encoding) {
            return Ok(Rewritten::Unchanged);
        }
        self.finish(draft, written, |after| match (&loaded, after) {
            (Some(sections), Contents::Elf(after)) => {
                compare::loaded(&Input { elf, sections }, after, self.common)
            }
            _ => compare::contents(self.contents, after),
        })
    }

    fn rewrite_archive(&self, archive: &Archive) -> Result<Rewritten> {
        let mut objects = (0..archive.members().count()).flat_map(|at| archive.open_member(at));
        if self.options.needs_plain_input
            && objects.any(|object| self.options.refuses_as_compressed(&object))
        {
            return Err(Error::Compressed);
        }
        let encoding = self.options.encoding(self.options.compat == Some(true));
        if !archive.would_change(encoding)? {
            return Ok(Rewritten::Unchanged);
        }
        (self.announce)(Step::Write);
        let mut draft = self.target.start_draft(self.original)?;
        let written = draft.write_archive(archive, encoding)?;
        self.finish(draft, written, |after| compare::contents(self.contents, after))
    }

    pub fn finish(
        &self,
        draft: Draft,
        written: Written,
        differences: impl FnOnce(&Contents) -> Result<Vec<String>>,
    ) -> Result<Rewritten> {
        if !written.changed {
            return Ok(Rewritten::Unchanged);
        }
        self.check(&draft, differences)?;
        let after = Sizes { file: written.file_size, debug: written.debug_size };
        Ok(Rewritten::Changed { draft, after, verified: self.options.verifies() })
    }

    /// Verifies the draft, if this job does.
    pub fn check(
        &self,
        draft: &Draft,
        differences: impl FnOnce(&Contents) -> Result<Vec<String>>,
    ) -> Result<()> {
        if !self.options.verifies() {
            return Ok(());
        }
        (self.announce)(Step::Verify);
        let found = match draft.read_back().map_err(Error::from).and_then(|new| differences(&new)) {
            Err(Error::File(error @ FileError::Unsupported(_))) => vec![error.to_string()],
            found => found?,
        };
        found.into_iter().next().map_or(Ok(()), |first| Err(Error::Lost(first)))
    }
}

pub(crate) fn deduplicate_alone(sections: &Sections, compat: bool) -> Deduplicated {
    dwindle_dedup::deduplicate(sections, &dwindle_dedup::Options { cross_unit_references: !compat })
}

/// The sections to replace: none when there is nothing to gain, or a note says why not.
fn deduplicate(
    elf: &ElfFile,
    sections: &Sections,
    compat: bool,
    done: Option<Deduplicated>,
    notes: &mut Vec<Note>,
) -> Result<Vec<(String, Vec<u8>)>> {
    let reason = if let Some(reason) = why_not_deduplicated(elf)? {
        reason.into()
    } else {
        match done.unwrap_or_else(|| deduplicate_alone(sections, compat)) {
            Ok(rewritten) => return Ok(rewritten.map_or_else(Vec::new, |new| new.sections)),
            Err(DedupError::Corrupt(cause)) if has_mislabelled_line_table(sections) => cause,
            Err(DedupError::Corrupt(_)) if sections.get(".debug_abbrev").is_empty() => {
                return Err(Error::CorruptDebugInfo(".debug_abbrev not present".into()));
            }
            Err(DedupError::Corrupt(cause)) => return Err(Error::CorruptDebugInfo(cause)),
            Err(DedupError::Unsupported(reason)) => reason,
        }
    };
    notes.push(Note::NotDeduplicated(reason));
    Ok(Vec::new())
}

/// Whether a line table has version 4 over the header of version 3, so that the first opcode's
/// length is read as the opcode base. Free Pascal writes those: the file is not damaged.
fn has_mislabelled_line_table(sections: &Sections) -> bool {
    let dwarf = sections.dwarf();
    let mut units = dwarf.units().map_while(|header| header.ok());
    units.any(|header| matches!(dwarf.unit(header), Err(gimli::Error::OpcodeBaseZero)))
}

/// Whether a smaller file is the only point of this rewrite: it changes no section's format.
fn is_only_for_size(elf: &ElfFile, job: Job, encoding: Encoding) -> bool {
    let Encoding::Compressed(format, _) = encoding else { return false };
    job == Job::Shrink
        && elf.debug_sections().all(|section| {
            elf.compression(section).is_ok_and(|old| old.is_none_or(|old| old == format))
        })
}
