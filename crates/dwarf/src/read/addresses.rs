//! Finds the unit that describes an address.
//!
//! `.debug_aranges` is quick to read, but clang omits it, so a program may list all, some or none of
//! its units there. The others have to be asked one by one, and their answers are worth caching.
//! Where units overlap, the first wins: linkers keep the first copy of an inline function.

use std::collections::HashSet;
use std::ops::{ControlFlow, Range};

use gimli::constants as dw;

use super::header::Header;
use super::{DebugFile, Lookup, Offer, Result, SectionId};

#[derive(Default)]
pub(super) struct Addresses {
    listed: Lookup<u64>,
    unlisted: Lookup<u64>,
}

impl DebugFile {
    /// Many addresses are about to be looked up.
    pub fn expect_many_addresses(&self) {
        self.addresses.listed.expect_many();
        self.addresses.unlisted.expect_many();
    }

    /// The offset of the unit that `.debug_aranges` gives for an address.
    pub fn listed_unit_at(&self, address: u64) -> Result<Option<u64>> {
        self.addresses.listed.find(address, |offer| {
            self.scan_aranges(|unit, range| match self.is_live(&range) {
                true => offer(range, unit),
                false => ControlFlow::Continue(()),
            })
        })
    }

    /// The offset of a unit that covers an address, among those that `.debug_aranges` omits.
    /// The first call may read a little of every unit.
    pub fn unlisted_unit_at(&self, address: u64) -> Result<Option<u64>> {
        self.addresses.unlisted.find(address, |offer| {
            let Some((cache, name)) = self.section(SectionId::DebugInfo).cache_entry("addresses")
            else {
                return self.scan_unlisted(offer);
            };
            let saved = cache.read(&name);
            let (mut fresh, mut outcome) = (Vec::new(), Ok(()));
            let records = match saved.as_ref().and_then(|saved| checked(saved.as_ref(), &name)) {
                Some(records) => records,
                None => {
                    outcome = self.scan_unlisted(&mut |range, unit| {
                        fresh.extend(
                            [range.start, range.end, unit].map(u64::to_le_bytes).as_flattened(),
                        );
                        ControlFlow::Continue(())
                    });
                    if outcome.is_ok() {
                        let whole = [&checksum(&fresh, &name)[..], &fresh].concat();
                        // A cache that cannot be written only costs time.
                        let _ = cache.write(&name, |file| file.write_all(&whole));
                    }
                    &fresh
                }
            };
            let mut records = records.as_chunks().0.as_chunks().0.iter();
            let found = records.try_for_each(|record: &[_; 3]| {
                let [start, end, unit] = record.map(u64::from_le_bytes);
                offer(start..end, unit)
            });
            if found.is_break() { Ok(()) } else { outcome }
        })
    }

    pub(super) fn scan_aranges(
        &self,
        mut visit: impl FnMut(u64, Range<u64>) -> ControlFlow<()>,
    ) -> Result<()> {
        let section = self.section(SectionId::DebugAranges);
        section.stream(0..section.size()?, |offset, bytes| {
            let mut cursor = section.cursor(bytes);
            loop {
                let start = cursor.position();
                let (length, offset_size) = cursor.initial_length();
                let length_size = cursor.position().wrapping_sub(start);
                let mut set = section.cursor(cursor.take(length));
                if cursor.overran() {
                    return Ok(ControlFlow::Continue(start));
                }
                let (version, unit) = (set.uint(2), set.uint(offset_size));
                let (size, segment_size) = (set.byte(), set.byte());
                if length == 0 {
                    continue;
                } else if version != 2 || ![2, 4, 8].contains(&size) || segment_size != 0 {
                    return Err(section.damaged(offset + start as u64, "no table starts here"));
                }
                let header_size = length_size + set.position();
                set.seek(header_size.next_multiple_of(2 * usize::from(size)) - length_size);
                while !set.is_done() {
                    let (address, len) = (set.uint(size), set.uint(size));
                    if visit(unit, address..address.wrapping_add(len)).is_break() {
                        return Ok(ControlFlow::Break(()));
                    }
                }
            }
        })
    }

    fn scan_unlisted(&self, offer: Offer<u64>) -> Result<()> {
        let mut listed = HashSet::new();
        let mut last = None;
        // Past any damage in the table, units count as omitted.
        let _ = self.scan_aranges(|unit, range| {
            if !range.is_empty() && last.replace(unit) != Some(unit) {
                listed.insert(unit);
            }
            ControlFlow::Continue(())
        });
        let (mut ranges, mut tables, mut outcome) = (Vec::new(), HashSet::new(), Ok(()));
        for offset in self.unit_offsets() {
            let offset = offset?;
            if !listed.contains(&offset) {
                // A damaged unit must not hide those after it.
                outcome = outcome.and(self.unit_ranges(offset, &mut ranges, &mut tables));
            }
            if ranges.drain(..).try_for_each(|range| offer(range, offset)).is_break() {
                return Ok(());
            }
        }
        outcome
    }

    /// The rows of the line `tables` that have been read belong to earlier units.
    fn unit_ranges(
        &self,
        offset: u64,
        ranges: &mut Vec<Range<u64>>,
        tables: &mut HashSet<Option<u64>>,
    ) -> Result<()> {
        let header =
            Header::parse(self.section(SectionId::DebugInfo), SectionId::DebugInfo, offset)?;
        if header.holds_a_type() || header.kind == dw::DW_UT_partial || header.root == header.end {
            return Ok(());
        }
        let unit = self.unit(offset)?;
        let root = unit.root()?;
        if root.value(dw::DW_AT_ranges).or(root.value(dw::DW_AT_high_pc)).is_some() {
            root.code_ranges(ranges)
        } else if root.tag() != dw::DW_TAG_partial_unit
            && let Some(lines) = unit.lines()?
            && tables.insert(unit.data.line_table)
        {
            lines.code_ranges(ranges)
        } else {
            Ok(())
        }
    }
}

fn checksum(records: &[u8], name: &str) -> [u8; 4] {
    (crc32fast::hash(records) ^ crc32fast::hash(name.as_bytes())).to_le_bytes()
}

fn checked<'a>(saved: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let (sum, records) = saved.split_first_chunk()?;
    (*sum == checksum(records, name)).then_some(records)
}
