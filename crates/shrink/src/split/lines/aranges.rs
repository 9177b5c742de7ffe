//! The table from addresses to units, without which elfutils 0.188 finds no line.

use dwindle_dwarf::Sections;
use gimli::write::{EndianVec, Writer};

use super::Fault;

/// `.debug_aranges` for these sections, whose units have 32-bit offsets.
pub(super) fn write(sections: &Sections) -> Result<Vec<u8>, Fault> {
    let dwarf = sections.dwarf();
    let mut table = EndianVec::new(sections.endian);
    for header in dwarf.units() {
        let unit = dwarf.unit(header?)?;
        let (start, width) = (table.len(), unit.header.address_size());
        table.write_u32(0)?;
        table.write_u16(2)?;
        table.write_udata(unit.header.offset().0 as u64, 4)?;
        table.write(&[width, 0])?;
        while !(table.len() - start).is_multiple_of(2 * usize::from(width)) {
            table.write_u8(0)?;
        }
        let mut ranges = dwarf.unit_ranges(&unit)?;
        while let Some(range) = ranges.next()? {
            table.write_udata(range.begin, width)?;
            table.write_udata(range.end - range.begin, width)?;
        }
        table.write(&vec![0; 2 * usize::from(width)])?;
        table.write_udata_at(start, (table.len() - start - 4) as u64, 4)?;
    }
    Ok(table.into_vec())
}
