//! What a file is for, as far as that limits how it may be changed.

use std::ops::Range;

use object::elf;

use crate::{ElfFile, Result, Section};

/// A signed kernel module ends with the signature, a header that gives its length, and this.
const MODULE_SIGNATURE_MAGIC: &[u8] = b"~Module signature appended~\n";
const MODULE_SIGNATURE_HEADER_SIZE: u64 = 12;

/// Processors that only ever run firmware.
const MICROCONTROLLERS: [elf::Machine; 2] = [elf::EM_AVR, elf::EM_MSP430];
/// Processors that run firmware when the file is 32-bit and shows no sign of an operating system.
const SOMETIMES_MICROCONTROLLERS: [elf::Machine; 3] = [elf::EM_ARM, elf::EM_RISCV, elf::EM_XTENSA];
/// Sections that a program or kernel for an operating system has.
const HOSTED_SECTIONS: [&str; 6] =
    [".interp", ".dynamic", ".note.ABI-tag", ".note.android.ident", ".gopclntab", "__ex_table"];

impl ElfFile {
    /// Whether this is an executable, a shared library or the debug file of one.
    pub fn is_linked(&self) -> bool {
        [elf::ET_EXEC, elf::ET_DYN].contains(&self.file_type())
    }

    /// Whether this is the debug half of a program: its code is listed but not stored.
    pub fn is_separate_debug_file(&self) -> bool {
        let allocated = || self.sections().iter().filter(|section| section.is_allocated());
        let is_stored = |section: &Section| section.has_bytes() && section.size > 0;
        let mut code = allocated().filter(|section| section.is_executable()).peekable();
        match code.peek() {
            Some(_) => !code.any(is_stored),
            None => !allocated().any(|section| is_stored(section) && section.kind != elf::SHT_NOTE),
        }
    }

    /// Whether other files point into this one by offset: dwz's common file, or a DWARF 5
    /// supplementary file.
    pub fn is_common_file(&self) -> Result<bool> {
        if let Some(link) = self.section(".debug_sup") {
            let is_supplementary = self.section_bytes(link)?.get(2).copied();
            return Ok(is_supplementary == Some(1));
        }
        let is_program =
            |section: &Section| section.is_allocated() && section.kind != elf::SHT_NOTE;
        Ok(self.section(".note.gnu.build-id").is_some() && !self.sections().iter().any(is_program))
    }

    /// Whether this is an image for a microcontroller, or logs through defmt.
    pub fn is_firmware(&self) -> bool {
        let has = |name: &str| self.sections().iter().any(|section| section.name == name);
        let is_bare = !self.is_64()
            && SOMETIMES_MICROCONTROLLERS.contains(&self.machine())
            && !HOSTED_SECTIONS.into_iter().any(has);
        let is_image = self.file_type() == elf::ET_EXEC;
        has(".defmt") || (is_image && (is_bare || MICROCONTROLLERS.contains(&self.machine())))
    }

    /// Whether debug sections lie before loaded data, as patchelf leaves them. Loaded data does
    /// not move, so such a file cannot get smaller.
    pub fn has_debug_sections_before_loaded_data(&self) -> bool {
        self.first_debug_offset().is_some_and(|offset| offset < self.fixed_end())
    }

    /// The bytes that follow everything the ELF headers describe.
    pub fn payload(&self) -> Range<u64> {
        let ends = self.sections().iter().map(|section| section.file_range().end);
        let start = ends.fold(self.fixed_end().max(self.section_table_end), u64::max);
        start.min(self.source.len())..self.source.len()
    }

    /// Whether data was appended to a program, which may look for it at a fixed offset. Zeros and
    /// a signature do not count.
    pub fn is_program_with_payload(&self) -> bool {
        let payload = self.payload_without_signature();
        let bytes = &self.bytes()[payload.start as usize..payload.end as usize];
        self.is_linked() && !self.is_separate_debug_file() && bytes.iter().any(|&byte| byte != 0)
    }

    pub(crate) fn payload_without_signature(&self) -> Range<u64> {
        let payload = self.payload();
        payload.start..self.signature_start().unwrap_or(payload.end)
    }

    /// Where the signature of a kernel module starts.
    pub(crate) fn signature_start(&self) -> Option<u64> {
        let payload = self.payload();
        let signed = self.bytes()[payload.start as usize..].strip_suffix(MODULE_SIGNATURE_MAGIC)?;
        let length = u64::from(u32::from_be_bytes(*signed.last_chunk()?));
        let unsigned = (signed.len() as u64).saturating_sub(MODULE_SIGNATURE_HEADER_SIZE + length);
        Some(payload.start + unsigned)
    }

    /// The end of the part of the file that must stay where it is: headers and loaded bytes.
    pub(crate) fn fixed_end(&self) -> u64 {
        let movable = self.attributes_segment();
        let fixed = self.segments().iter().enumerate().filter(|(index, _)| Some(*index) != movable);
        let stored = fixed.map(|(_, segment)| segment).filter(|segment| segment.file_size > 0);
        let ends = stored.map(|segment| segment.offset.saturating_add(segment.file_size));
        let mut loaded_end = ends.max().unwrap_or(0);
        // eu-strip copies the program's headers into the debug file, where they describe nothing.
        if self.is_separate_debug_file() {
            loaded_end = loaded_end.min(self.first_debug_offset().unwrap_or(self.source.len()));
        }
        loaded_end.max(self.headers_end)
    }

    /// The index of the segment that points to RISC-V's attributes. They are never loaded, and lld
    /// puts them after the debug sections, so the segment follows them when they move.
    pub(crate) fn attributes_segment(&self) -> Option<usize> {
        let index = self.segments().iter().position(|it| it.kind == elf::PT_RISCV_ATTRIBUTES)?;
        let section = self.sections().iter().find(|section| section.is_riscv_attributes())?;
        let segment = &self.segments()[index];
        let is_exact = (section.offset, section.size) == (segment.offset, segment.file_size);
        (self.machine() == elf::EM_RISCV && is_exact).then_some(index)
    }

    fn first_debug_offset(&self) -> Option<u64> {
        let debug = self.debug_sections().filter(|section| section.size > 0);
        debug.map(|section| section.offset).min()
    }
}
