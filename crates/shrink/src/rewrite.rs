//! Makes and checks the new contents of one file.

use dwindle_dedup::Error as DedupError;
use dwindle_dwarf::Sections;
use dwindle_elf::{
    Archive, Contents, Draft, Edit, ElfFile, Encoding, Error as FileError, Original, Written,
};
use dwindle_verify::Input;

use crate::error::Result;
use crate::pipeline::Target;
use crate::{Error, Job, Note, Options, Sizes, Skip, Step, compare};

pub(crate) struct Rewrite<'a> {
    pub options: &'a Options,
    pub original: &'a Original,
    pub contents: &'a Contents,
    pub target: Target<'a>,
    pub announce: &'a (dyn Fn(Step) + Sync),
}

pub(crate) enum Rewritten {
    Changed { draft: Draft, after: Sizes, verified: bool },
    Unchanged,
    Skipped(Skip),
}

impl Rewrite<'_> {
    pub fn run(&self, notes: &mut Vec<Note>) -> Result<Rewritten> {
        match self.contents {
            Contents::Elf(elf) => self.rewrite_elf(elf, notes),
            Contents::Archive(archive) => self.rewrite_archive(archive),
        }
    }

    fn rewrite_elf(&self, elf: &ElfFile, notes: &mut Vec<Note>) -> Result<Rewritten> {
        let Options { job, .. } = *self.options;
        let is_compat_by_default = self.options.compat.is_none() && elf.is_firmware();
        let compat = self.options.compat.unwrap_or(is_compat_by_default);
        if job != Job::Decompress && elf.has_debug_sections_before_loaded_data() {
            let reason = "loaded data follows the debug sections, so the file cannot get smaller: \
                          run dwindle before patchelf";
            return Ok(Rewritten::Skipped(Skip::Unsupported(reason.into())));
        } else if is_compat_by_default && job == Job::Compress {
            return Ok(Rewritten::Skipped(Skip::Firmware));
        } else if is_compat_by_default && job.deduplicates() {
            notes.push(Note::CompatForFirmware);
        }

        let encoding = self.encoding(compat);
        let mut edit = Edit { encoding, keep_crc: !self.options.just_linked, sections: Vec::new() };
        let mut loaded = None;
        if job.deduplicates() {
            (self.announce)(Step::Read);
            let sections = loaded.insert(Sections::load(elf)?);
            (self.announce)(Step::Deduplicate);
            edit.sections = deduplicate(elf, sections, compat, notes)?;
        }
        let loaded = loaded.filter(|_| self.verifies());
        let Some(plan) = elf.plan(edit)? else { return Ok(Rewritten::Unchanged) };

        (self.announce)(Step::Write);
        let mut draft = self.target.start_draft(self.original)?;
        let written = draft.write_elf(plan)?;
        if written.file_size >= elf.bytes().len() as u64 && is_only_for_size(elf, job, encoding) {
            return Ok(Rewritten::Unchanged);
        }
        self.finish(draft, written, |after| match (&loaded, after) {
            (Some(sections), Contents::Elf(after)) => {
                compare::loaded(&Input { elf, sections }, after)
            }
            _ => compare::contents(self.contents, after),
        })
    }

    fn rewrite_archive(&self, archive: &Archive) -> Result<Rewritten> {
        let encoding = self.encoding(self.options.compat == Some(true));
        if !archive.would_change(encoding)? {
            return Ok(Rewritten::Unchanged);
        }
        (self.announce)(Step::Write);
        let mut draft = self.target.start_draft(self.original)?;
        let written = draft.write_archive(archive, encoding)?;
        self.finish(draft, written, |after| compare::contents(self.contents, after))
    }

    fn finish(
        &self,
        draft: Draft,
        written: Written,
        differences: impl FnOnce(&Contents) -> Result<Vec<String>>,
    ) -> Result<Rewritten> {
        if !written.changed {
            return Ok(Rewritten::Unchanged);
        }
        if self.verifies() {
            (self.announce)(Step::Verify);
            let found =
                match draft.read_back().map_err(Error::from).and_then(|new| differences(&new)) {
                    Err(Error::File(error @ FileError::Unsupported(_))) => vec![error.to_string()],
                    found => found?,
                };
            if let Some(first) = found.into_iter().next() {
                return Err(Error::Lost(first));
            }
        }
        let after = Sizes { file: written.file_size, debug: written.debug_size };
        Ok(Rewritten::Changed { draft, after, verified: self.verifies() })
    }

    fn verifies(&self) -> bool {
        self.options.verify && self.options.job.deduplicates()
    }

    fn encoding(&self, compat: bool) -> Encoding {
        match self.options.job {
            Job::Shrink | Job::Compress if !compat => {
                Encoding::Compressed(self.options.format, self.options.level)
            }
            _ => Encoding::Plain,
        }
    }
}

/// The sections to replace: none when there is nothing to gain, or a note says why not.
fn deduplicate(
    elf: &ElfFile,
    sections: &Sections,
    compat: bool,
    notes: &mut Vec<Note>,
) -> Result<Vec<(String, Vec<u8>)>> {
    let options = dwindle_dedup::Options { cross_unit_references: !compat };
    let reason = if elf.is_common_file()? {
        "a common file, which other files point into".into()
    } else if !elf.is_linked() {
        "not a linked program or library".into()
    } else {
        match dwindle_dedup::deduplicate(sections, &options) {
            Ok(rewritten) => return Ok(rewritten.map_or_else(Vec::new, |new| new.sections)),
            Err(DedupError::Corrupt(cause)) => return Err(Error::CorruptDebugInfo(cause)),
            Err(DedupError::Unsupported(reason)) => reason,
        }
    };
    notes.push(Note::NotDeduplicated(reason));
    Ok(Vec::new())
}

/// Whether a smaller file is the only point of this rewrite: it changes no section's format.
fn is_only_for_size(elf: &ElfFile, job: Job, encoding: Encoding) -> bool {
    let Encoding::Compressed(format, _) = encoding else { return false };
    job == Job::Shrink
        && elf.debug_sections().all(|section| {
            elf.compression(section).is_ok_and(|old| old.is_none_or(|old| old == format))
        })
}
