//! Reads `.debug_pubnames`, `.debug_pubtypes` and GNU's forms of them.

use dwindle_dwarf::Reader;
use gimli::{Format, Reader as _};

use super::{Indexes, Record};
use crate::digest::{mix_all, of_bytes};
use crate::error::Fault;
use crate::read::Program;

impl Indexes<'_> {
    /// Both flavours by hand: they differ by one byte, but gimli gives them unrelated types.
    pub(super) fn read_public_names(
        &mut self,
        program: &Program,
        section: &'static str,
    ) -> Result<(), Fault> {
        let has_kind = section.starts_with(".debug_gnu");
        let section_digest = of_bytes(section.as_bytes());
        let mut rest = Reader::new(program.sections.get(section), program.sections.endian);
        while !rest.is_empty() {
            let (length, format): (usize, Format) = rest.read_initial_length()?;
            let mut set = rest.split(length)?;
            let _version = set.read_u16()?;
            let unit = self.unit_at(program, section, set.read_word(format)? as u64);
            let _unit_length = set.read_word(format)?;
            let Some(unit) = unit else { continue };
            while let offset @ 1.. = set.read_word(format)? {
                let kind = if has_kind { set.read_u8()? } else { 0 };
                let name = of_bytes(&set.read_null_terminated_slice()?);
                let digest = mix_all([section_digest, name, kind.into()]);
                let record = Record { position: 0, digest, parent: None, section };
                self.add_record(program, unit, Some(offset as u64), record);
            }
        }
        Ok(())
    }
}
