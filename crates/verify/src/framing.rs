//! Checks the headers of the tables that entries point into.
//!
//! An offset leads past them, so they change nothing that is compared. But some readers start from
//! them, and give up on a table whose header is wrong.

use dwindle_dwarf::{Reader, Sections};
use gimli::{Format, Reader as _};

/// Whether the rest of a table is sound, given its format and the sizes of the file's addresses.
type Check = fn(Reader, Format, &[u8]) -> gimli::Result<bool>;

const TABLES: [(&str, Check); 5] = [
    (".debug_rnglists", lists),
    (".debug_loclists", lists),
    (".debug_addr", addresses),
    (".debug_str_offsets", |mut table, _, _| Ok(table.read_u16()? == 5)),
    (".debug_aranges", address_ranges),
];

/// The sections that are not a row of sound tables. Before DWARF 5, some never are.
pub fn broken_sections(sections: &Sections, address_sizes: &[u8]) -> Vec<&'static str> {
    let is_sound = |name, check: Check| {
        let mut rest = Reader::new(sections.get(name), sections.endian);
        while !rest.is_empty() {
            let (length, format) = rest.read_initial_length()?;
            if !check(rest.split(length)?, format, address_sizes)? {
                return Ok(false);
            }
        }
        gimli::Result::Ok(true)
    };
    let broken = TABLES.into_iter().filter(|&(name, check)| is_sound(name, check) != Ok(true));
    broken.map(|(name, _)| name).collect()
}

fn addresses(mut table: Reader, _: Format, sizes: &[u8]) -> gimli::Result<bool> {
    Ok(table.read_u16()? == 5 && sizes.contains(&table.read_u8()?) && table.read_u8()? == 0)
}

fn lists(table: Reader, format: Format, sizes: &[u8]) -> gimli::Result<bool> {
    let mut rest = table;
    rest.skip(4)?;
    let offset_count = rest.read_u32()? as usize;
    Ok(addresses(table, format, sizes)?
        && offset_count <= rest.len() / usize::from(format.word_size()))
}

/// A pair of zeros must end it.
fn address_ranges(mut table: Reader, format: Format, sizes: &[u8]) -> gimli::Result<bool> {
    table.skip(2 + usize::from(format.word_size()))?;
    let size = table.read_u8()?;
    let last = table.len().checked_sub(2 * usize::from(size));
    Ok(sizes.contains(&size) && last.is_some_and(|last| table[last..].iter().all(|&it| it == 0)))
}
