//! What the options mean for one ELF file.

use dwindle_elf::ElfFile;

use crate::error::Result;
use crate::{Job, Options, Skip};

pub(crate) const COMMON_LINK: &str = ".gnu_debugaltlink";
pub(crate) const STANDARD_COMMON_LINK: &str = ".debug_sup";
pub(crate) const DEBUG_LINK: &str = ".gnu_debuglink";

impl Options {
    pub(crate) fn is_compat(&self, elf: &ElfFile) -> bool {
        self.compat.unwrap_or_else(|| elf.is_firmware())
    }

    pub(crate) fn refuses_as_compressed(&self, elf: &ElfFile) -> bool {
        let would_grow = |section| {
            matches!(elf.compression(section), Ok(Some(_)))
                && self.encoding(self.is_compat(elf)).of(section).is_none()
        };
        self.needs_plain_input && elf.debug_sections().any(would_grow)
    }

    /// Why the file must be left alone, if it must.
    pub(crate) fn skip(&self, elf: &ElfFile) -> Option<Skip> {
        if self.job != Job::Decompress && elf.has_debug_sections_before_loaded_data() {
            let reason = "loaded data follows the debug sections, so the file cannot get smaller: \
                          run dwindle before patchelf";
            Some(Skip::Unsupported(reason.into()))
        } else if self.job == Job::Compress && self.compat.is_none() && elf.is_firmware() {
            Some(Skip::Firmware)
        } else if self.split.is_some() && elf.section(DEBUG_LINK).is_some() {
            Some(Skip::AlreadySplit)
        } else if !self.move_appended && elf.is_program_with_payload() {
            Some(Skip::AppendedData)
        } else {
            None
        }
    }

    /// Whether leaving this file alone would ship debug info that was to be split off.
    pub(crate) fn must_split(&self, elf: &ElfFile) -> bool {
        self.split.as_ref().is_some_and(|split| split.place(elf).is_some())
            && elf.debug_size() > 0
            && elf.section(DEBUG_LINK).is_none()
    }
}

pub(crate) fn why_not_deduplicated(elf: &ElfFile) -> Result<Option<&'static str>> {
    Ok(if elf.is_common_file()? {
        Some("a common file, which other files point into")
    } else if !elf.is_linked() {
        Some("not a linked program or library")
    } else {
        None
    })
}
