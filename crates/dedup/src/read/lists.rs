//! Range lists and location lists, in the encodings before and since DWARF 5.

use gimli::constants::*;

use super::{AddressRange, Entry, Kind, Unit};
use crate::error::{Result, corrupt, unsupported};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ListKind {
    Ranges,
    Locations,
}

#[derive(Clone, Copy)]
pub struct ListEntry<'a> {
    /// `None` for a default location.
    pub range: Option<AddressRange>,
    /// The base address in force.
    pub base: u64,
    pub expression: &'a [u8],
}

impl<'a> Unit<'a> {
    /// Replaces the content of `entries` with the list at `offset`.
    pub fn list(
        &self,
        kind: ListKind,
        offset: u64,
        entries: &mut Vec<ListEntry<'a>>,
    ) -> Result<()> {
        let lists = if kind == ListKind::Ranges { self.range_lists } else { self.location_lists };
        let mut cursor = self.cursor(lists.section, offset);
        let (width, highest) = (self.encoding.address_size, self.encoding.highest_address());
        let is_old = self.encoding.version < 5;
        let mut base = self.base_address;
        entries.clear();
        loop {
            let from = |start: u64, offset: u64| start.wrapping_add(offset) & highest;
            let range = if is_old {
                match (cursor.uint(width), cursor.uint(width)) {
                    (0, 0) => break,
                    (marker, address) if marker == highest => {
                        base = address;
                        continue;
                    }
                    (start, end) => Some((from(base, start), from(base, end))),
                }
            } else {
                // Range lists number their entries the same, but for lacking a default.
                let code = cursor.byte();
                let skipped = kind == ListKind::Ranges && code >= DW_LLE_default_location.0;
                match DwLle(code.saturating_add(skipped.into())) {
                    DW_LLE_end_of_list => break,
                    DW_LLE_offset_pair => {
                        Some((from(base, cursor.uleb()), from(base, cursor.uleb())))
                    }
                    DW_LLE_base_address => {
                        base = cursor.uint(width);
                        continue;
                    }
                    DW_LLE_base_addressx => {
                        base = self.address(cursor.uleb())?;
                        continue;
                    }
                    DW_LLE_startx_endx => {
                        Some((self.address(cursor.uleb())?, self.address(cursor.uleb())?))
                    }
                    DW_LLE_startx_length => {
                        let start = self.address(cursor.uleb())?;
                        Some((start, from(start, cursor.uleb())))
                    }
                    DW_LLE_start_end => Some((cursor.uint(width), cursor.uint(width))),
                    DW_LLE_start_length => {
                        let start = cursor.uint(width);
                        Some((start, from(start, cursor.uleb())))
                    }
                    DW_LLE_default_location => None,
                    _ => return Err(unsupported!("a list of {self} has an entry of kind {code}")),
                }
            };
            let length = match kind {
                ListKind::Ranges => 0,
                ListKind::Locations if is_old => cursor.uint(2),
                ListKind::Locations => cursor.uleb(),
            };
            let range = range.map(|(start, end)| AddressRange { start, end });
            entries.push(ListEntry { range, base, expression: cursor.take(length) });
        }
        if cursor.overran() {
            return Err(corrupt!("the list at {offset:#x} of {self} runs past its section's end"));
        }
        self.allowance.spend(cursor.position() - offset as usize)
    }

    /// The bytes of the view pairs at `offset`, one pair for each range of `entries`.
    pub fn views(&self, offset: u64, entries: &[ListEntry]) -> Result<&'a [u8]> {
        let mut cursor = self.cursor(self.location_lists.section, offset);
        let start = cursor.position();
        for _ in entries.iter().filter(|entry| entry.range.is_some()) {
            cursor.uleb();
            cursor.uleb();
        }
        if cursor.overran() {
            return Err(corrupt!(
                "the views at {offset:#x} of {self} run past their section's end"
            ));
        }
        self.allowance.spend(cursor.position() - start)?;
        Ok(cursor.since(start))
    }

    /// The addresses of an entry's code, whether or not the linker kept it.
    pub fn code_ranges(&self, entry: &Entry) -> Result<Vec<AddressRange>> {
        if let Some(list) = entry.find(DW_AT_ranges).filter(|list| list.kind == Kind::Ranges) {
            let mut entries = Vec::new();
            self.list(ListKind::Ranges, list.value, &mut entries)?;
            return Ok(entries.iter().filter_map(|entry| entry.range).collect());
        }
        let Some(start) = entry.find(DW_AT_low_pc).map(|low| low.value) else { return Ok(vec![]) };
        let end = match entry.find(DW_AT_high_pc) {
            Some(high) if high.kind == Kind::Address => high.value,
            Some(length) => start.wrapping_add(length.value),
            None => start,
        };
        Ok(vec![AddressRange { start, end }])
    }
}
