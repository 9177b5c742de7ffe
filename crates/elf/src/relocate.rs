//! Makes the debug sections of an object file or kernel module readable, as if it had been linked.

use object::read::elf::{ElfFile as Parsed, FileHeader};
use object::{
    Endianness, Object, ObjectSection, ObjectSymbol, Relocation, RelocationFlags, RelocationKind,
    RelocationTarget, SectionIndex, elf,
};

use crate::{ElfFile, Error, Result, Section};

/// Far past any offset that someone could mean for the first section, and within 32 bits.
const OTHER_SECTIONS_START: u64 = 1 << 30;

impl ElfFile {
    /// The address of each section. In an object file all claim 0, so the first with code is left
    /// there and the others get addresses of their own.
    pub fn section_addresses(&self) -> Vec<u64> {
        let sections = self.sections();
        if self.file_type() != elf::ET_REL {
            return sections.iter().map(|section| section.address).collect();
        }
        let first = sections.iter().position(|it| it.is_executable() && it.size > 0);
        let mut next = OTHER_SECTIONS_START;
        let place = |(index, section): (usize, &Section)| {
            if Some(index) == first || !section.is_allocated() {
                return 0;
            }
            let address = next;
            next = next.wrapping_add(section.size | 15).wrapping_add(1);
            address
        };
        sections.iter().enumerate().map(place).collect()
    }

    /// The section at this index with its relocations applied, or `None` if it needs none.
    pub fn relocated_bytes(&self, index: usize) -> Result<Option<Vec<u8>>> {
        let applies = |other: &Section| other.is_relocations() && other.info as usize == index;
        if self.file_type() != elf::ET_REL || !self.sections().iter().any(applies) {
            return Ok(None);
        }
        let mut bytes = self.section_bytes(&self.sections()[index])?.into_owned();
        if self.is_64() {
            self.relocate::<elf::FileHeader64<Endianness>>(index, &mut bytes)?;
        } else {
            self.relocate::<elf::FileHeader32<Endianness>>(index, &mut bytes)?;
        }
        Ok(Some(bytes))
    }

    fn relocate<Header: FileHeader>(&self, index: usize, bytes: &mut [u8]) -> Result<()> {
        let parsed = Parsed::<Header>::parse(self.bytes())?;
        let (addresses, name) = (self.section_addresses(), &self.sections()[index].name);
        for (offset, relocation) in parsed.section_by_index(SectionIndex(index))?.relocations() {
            let Some(size) = self.field_size(&relocation, name)? else { continue };
            let mut value = relocation.addend() as u64;
            if let RelocationTarget::Symbol(symbol) = relocation.target() {
                let symbol = parsed.symbol_by_index(symbol)?;
                let base = symbol.section_index().and_then(|section| addresses.get(section.0));
                value = value.wrapping_add(symbol.address()).wrapping_add(*base.unwrap_or(&0));
            }
            let field = bytes.get_mut(offset as usize..).and_then(|rest| rest.get_mut(..size));
            let field =
                field.ok_or_else(|| Error::Corrupt(format!("a relocation lies outside {name}")))?;
            if relocation.has_implicit_addend() {
                value = value.wrapping_add(self.read_number(field));
            }
            self.write_number(field, value);
        }
        Ok(())
    }

    /// `None` for the relocations, such as those of thread-local variables, that place no code.
    fn field_size(&self, relocation: &Relocation, section: &str) -> Result<Option<usize>> {
        let computes_lengths = [elf::EM_RISCV, elf::EM_LOONGARCH].contains(&self.machine());
        match (relocation.kind(), relocation.flags()) {
            (RelocationKind::Absolute, _) => Ok(Some(usize::from(relocation.size() / 8).min(8))),
            (_, RelocationFlags::Elf { .. }) if computes_lengths => Err(Error::Unsupported(
                format!("the addresses in {section} are only known once the file is linked"),
            )),
            _ => Ok(None),
        }
    }
}
