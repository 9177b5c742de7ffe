//! Refuses a file whose parts lie so that a rewrite would damage one.

use object::elf;

use super::headers::encoder;
use crate::{ElfFile, Error, Result, Section};

impl ElfFile {
    /// Refuses a file whose parts overlap or are missing: no new layout would mean the same.
    pub(super) fn check_layout(&self) -> Result<()> {
        if self.fixed_end() > self.source.len() {
            return Err(Error::Corrupt("the file ends inside a segment".into()));
        } else if self.sections().is_empty() {
            return Err(Error::Unsupported("it has no section table".into()));
        } else if self.sections()[0].has_bytes() {
            return Err(Error::Corrupt("its first section is not the null one".into()));
        }
        // Such a table must stay readable as it is.
        let symbols = self.sections().iter().filter(|section| section.kind == elf::SHT_SYMTAB);
        let tables = symbols.map(|symbols| symbols.link as usize).chain([self.names_index]);
        if let Some(table) =
            tables.filter_map(|at| self.sections().get(at)).find(|it| it.is_debug())
        {
            return Err(Error::Corrupt(format!("{} holds the names of other parts", table.name)));
        }
        let mut stored: Vec<_> =
            self.sections().iter().filter(|section| !section.file_range().is_empty()).collect();
        stored.sort_by_key(|section| section.offset);
        let header_size = encoder(self).file_header_size();
        if let Some(first) = stored.first().filter(|first| first.offset < header_size) {
            return Err(Error::Corrupt(format!("{} overlaps the ELF header", first.name)));
        }
        let fixed_end = self.fixed_end();
        let may_move =
            |section: &Section| section.is_debug() || section.file_range().end > fixed_end;
        for [first, second] in stored.array_windows() {
            if second.offset < first.file_range().end && (may_move(first) || may_move(second)) {
                return Err(Error::Corrupt(format!("{} overlaps {}", first.name, second.name)));
            }
        }
        Ok(())
    }
}
