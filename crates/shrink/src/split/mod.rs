//! Moves a program's debug info into a build-ID tree.
//!
//! The debug file is verified and on disk before the stripped program is written, and one that
//! exists is never replaced.

mod lines;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use dwindle_dwarf::Sections;
use dwindle_elf::{Contents, Draft, Edit, ElfFile, Encoding, Format};
use dwindle_verify::{CommonFiles, Input};

use crate::error::Result;
use crate::paths::resolve;
use crate::rewrite::{Findings, Rewrite, Rewritten};
use crate::rules::{COMMON_LINK, DEBUG_LINK, STANDARD_COMMON_LINK};
use crate::{Error, Keep, Note, Report, Split, Step, compare};

/// Profilers and backtraces unwind with it.
const FRAMES: &str = ".debug_frame";

impl Split {
    /// Where a program's debug file goes, or why it has none. `None` for what is no program.
    pub(crate) fn place(
        &self,
        elf: &ElfFile,
    ) -> Option<std::result::Result<PathBuf, &'static str>> {
        if !elf.is_linked() || elf.is_separate_debug_file() {
            return None;
        }
        let link = elf.section(COMMON_LINK).map(|link| elf.raw_bytes(link));
        Some(match (elf.build_id().filter(|id| id.len() > 1), link) {
            (None, _) => Err("it has no build ID; link it with -Wl,--build-id"),
            _ if elf.section(STANDARD_COMMON_LINK).is_some() => {
                Err("it links a supplementary file")
            }
            (_, Some(_)) if self.keep == Keep::Lines => Err("its names are in a common file"),
            (_, Some(link)) if !link.starts_with(b"/") => {
                Err("the relative path to its common file would break")
            }
            (Some(id), _) => Ok(dwindle_elf::build_id_path(&self.folder, id)),
        })
    }
}

impl Rewrite<'_> {
    /// `edit` holds what deduplication made of `program`.
    pub fn split(
        &self,
        program: &Input,
        edit: Edit,
        (path, keep): (PathBuf, Keep),
        findings: &mut Findings,
    ) -> Result<Rewritten> {
        let start = Instant::now();
        let resolved = resolve(&path)?;
        if self.target.has_name(&resolved) || self.outputs.contains(&*resolved) {
            return Err(Error::OutputClash.in_file(path));
        }
        // Rust's backtraces read no zstd.
        let encoding = match edit.encoding {
            Encoding::Compressed(_, level) => Encoding::Compressed(Format::Zlib, level),
            Encoding::Plain | Encoding::CompressedStrings(..) => Encoding::Plain,
        };
        let mut sections = self.stripped_sections(program, keep)?;
        (self.announce)(Step::Write);
        let debug_file = self.write_debug_file(program, edit, &path);
        let (debug_file, is_new) = debug_file.map_err(|error| error.in_file(&path))?;
        let link = debug_file.debuglink_as(path.file_name().unwrap_or_default())?;
        sections.push((DEBUG_LINK.into(), link));
        if is_new {
            findings.created = Some(Report::created(path, &debug_file, start));
        } else {
            findings.notes.push(Note::DebugFileReused(path));
        }

        let elf = program.elf;
        let meant = meant_to_change(program, &sections);
        let plan = elf.plan(Edit { sections, encoding, keep_crc: false })?;
        let Some(plan) = plan else { return Ok(Rewritten::Unchanged) };
        let mut draft = self.target.start_draft(self.original)?;
        let written = draft.write_elf(plan)?;
        self.finish(draft, written, |after| {
            let input = |elf| Input { elf, sections: &meant };
            compare::verify(
                &input(elf),
                &input(compare::expect_elf(after)?),
                CommonFiles::default(),
            )
        })
    }

    fn stripped_sections(&self, program: &Input, keep: Keep) -> Result<Vec<(String, Vec<u8>)>> {
        let mut sections = match keep {
            Keep::Lines => lines::extract(program, self.options)?,
            Keep::Symbols => Vec::new(),
            Keep::None => {
                let symbols = program.elf.removable_symbols();
                symbols.iter().map(|section| (section.name.clone(), Vec::new())).collect()
            }
        };
        for (name, _) in &program.sections.named {
            let stays = keep == Keep::Lines && name == FRAMES;
            if !stays && sections.iter().all(|(other, _)| other != name) {
                sections.push((name.clone(), Vec::new()));
            }
        }
        Ok(sections)
    }

    /// Returns the file that is then at `path`, and whether it is new.
    fn write_debug_file(
        &self,
        program: &Input,
        mut edit: Edit,
        path: &Path,
    ) -> Result<(ElfFile, bool)> {
        let frame = program.elf.frame_of_debug_file()?;
        for (name, bytes) in &program.sections.named {
            if edit.sections.iter().all(|(other, _)| other != name) {
                edit.sections.push((name.clone(), bytes.to_vec()));
            }
        }
        let plan = frame.plan(Edit { keep_crc: false, ..edit })?;
        let mut draft = Draft::companion(&resolve(path)?, self.original.metadata().mode())?;
        if self.target.in_place {
            draft.copy_readers(self.original)?;
        }
        plan.map(|plan| draft.write_elf(plan)).transpose()?;
        let before = Input { elf: &frame, sections: program.sections };
        self.check(&draft, |after: &Contents| {
            compare::loaded(&before, compare::expect_elf(after)?, self.common)
        })?;
        let new = draft.read_back()?;
        let is_first = draft.publish_first()?;
        let file = ElfFile::open(path)?;
        if !is_first && file.bytes() != compare::expect_elf(&new)?.bytes() {
            let lacks = compare::on_disk(&before, path, &file)?;
            lacks.into_iter().next().map_or(Ok(()), |lack| Err(Error::OtherDebugFile(lack)))?;
        }
        Ok((file, is_first))
    }
}

/// The checker leaves the sections that it is told hold debug info to a comparison of their own.
/// Listing those that were edited, all empty, has it compare the rest of the program.
fn meant_to_change(program: &Input, edited: &[(String, Vec<u8>)]) -> Sections<'static> {
    let elf = program.elf;
    let is_edited = |index: u32| {
        let section = elf.sections().get(index as usize);
        section.is_some_and(|section| edited.iter().any(|(name, _)| *name == section.name))
    };
    let followers =
        elf.sections().iter().filter(|it| elf.relocates_debug(it) || is_edited(it.link));
    let names = edited.iter().map(|(name, _)| name).chain(followers.map(|section| &section.name));
    let named = names.map(|name| (name.clone(), Vec::new().into())).collect();
    program.sections.with(named)
}
