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
        let is_compressed = |section| matches!(elf.compression(section), Ok(Some(_)));
        self.needs_plain_input && elf.debug_sections().any(is_compressed)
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
        } else {
            None
        }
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
