//! A unit's range lists and location lists. Equal lists are written once.

use gimli::constants::*;
use hashbrown::HashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::Buffer;
use super::buffer::OpenTable;
use super::draft::Fragment;
use super::unit::UnitWriter;
use crate::error::{Result, unsupported};
use crate::read::{AddressRange, Encoding, ListEntry, ListKind, Operations, Unit};

/// Further from the base address than this, a range takes a new base.
const FARTHEST_FROM_BASE: u64 = 1 << 21;

/// The unit's part of one section.
struct ListTable {
    kind: ListKind,
    encoding: Encoding,
    content: Fragment,
    header: Option<OpenTable>,
    /// From the digest of a list to its offset.
    known: HashMap<u64, u32>,
    /// The base address in force in the list being written.
    base: u64,
}

pub struct Lists<'a> {
    pub base_address: u64,
    ranges: ListTable,
    locations: ListTable,
    entries: Vec<ListEntry<'a>>,
    /// Where the entries of the newest range list start, and where those of the next do.
    entry_starts: [Vec<usize>; 2],
}

impl<'a> Lists<'a> {
    pub fn new(buffer: &Buffer, unit: &Unit) -> Self {
        let table = |kind| ListTable {
            kind,
            encoding: unit.encoding,
            content: Fragment::new(buffer.sibling()),
            header: None,
            known: HashMap::new(),
            base: 0,
        };
        Lists {
            base_address: unit.base_address,
            ranges: table(ListKind::Ranges),
            locations: table(ListKind::Locations),
            entries: Vec::new(),
            entry_starts: Default::default(),
        }
    }

    pub fn copy_ranges(&mut self, unit: &Unit<'a>, offset: u64) -> Result<u32> {
        let mut entries = std::mem::take(&mut self.entries);
        unit.list(ListKind::Ranges, offset, &mut entries)?;
        let offset = self.add_ranges(&entries);
        self.entries = entries;
        Ok(offset)
    }

    pub fn add_ranges(&mut self, entries: &[ListEntry]) -> u32 {
        let start = self.ranges.begin(self.base_address);
        let [newest, starts] = &mut self.entry_starts;
        starts.clear();
        for index in 0..entries.len() {
            starts.push(self.ranges.content.buffer.len());
            self.ranges.range(&entries[index..]);
        }
        self.ranges.terminate();
        // A block's ranges are often the last few of the block around it.
        let bytes = &mut self.ranges.content.buffer.bytes;
        let (earlier, list) = bytes.split_at(start);
        let tail = start.wrapping_sub(list.len());
        if newest.binary_search(&tail).is_ok() && earlier.ends_with(list) {
            bytes.truncate(start);
            return tail as u32;
        }
        let offset = self.ranges.first_copy(start);
        if offset as usize == start {
            std::mem::swap(newest, starts);
        }
        offset
    }

    /// Gives the location lists and the range lists.
    pub fn finish(self) -> Result<(Fragment, Fragment)> {
        Ok((self.locations.finish()?, self.ranges.finish()?))
    }
}

impl<'a> UnitWriter<'_, 'a> {
    /// Gives the offsets of the list and of its views, which readers expect just before it.
    pub fn location_list(
        &mut self,
        unit: &Unit<'a>,
        offset: u64,
        views: Option<u64>,
    ) -> Result<(u32, u32)> {
        let mut entries = std::mem::take(&mut self.lists.entries);
        unit.list(ListKind::Locations, offset, &mut entries)?;
        let views =
            views.map(|offset| unit.views(offset, &entries)).transpose()?.unwrap_or_default();
        let start = self.lists.locations.begin(self.lists.base_address);
        self.lists.locations.content.buffer.extend(views);
        for (index, entry) in entries.iter().enumerate() {
            self.rewrite_expression(Operations::new(unit, entry.expression))?;
            let table = &mut self.lists.locations;
            table.range(&entries[index..]);
            let length = self.expression.buffer.len() as u64;
            match self.encoding.version {
                5.. => table.content.buffer.uleb(length),
                _ => table.content.buffer.offset(length, 2)?,
            }
            table.content.append(&self.expression);
        }
        self.lists.entries = entries;
        self.lists.locations.terminate();
        let start = self.lists.locations.first_copy(start);
        Ok((start + views.len() as u32, start))
    }
}

impl ListTable {
    fn begin(&mut self, base: u64) -> usize {
        let buffer = &mut self.content.buffer;
        if self.encoding.version >= 5 && self.header.is_none() {
            self.header = Some(buffer.open_table(self.encoding.offset_size));
            buffer.uint(5, 2);
            // No segments, and no table of offsets.
            buffer.extend(&[self.encoding.address_size, 0, 0, 0, 0, 0]);
        }
        self.base = base;
        buffer.len()
    }

    /// Writes the range of the first of `rest`, the entries of the list that are still to come.
    #[inline]
    fn range(&mut self, rest: &[ListEntry]) {
        let (width, highest) = (self.encoding.address_size, self.encoding.highest_address());
        let Some(AddressRange { start, end }) = rest[0].range else {
            return self.content.buffer.u8(DW_LLE_default_location.0);
        };
        if self.encoding.version < 5 {
            let buffer = &mut self.content.buffer;
            if std::mem::replace(&mut self.base, rest[0].base) != self.base {
                buffer.uint(highest, width);
                buffer.uint(self.base, width);
            }
            buffer.uint(start.wrapping_sub(self.base), width);
            return buffer.uint(end.wrapping_sub(self.base), width);
        }
        let is_near =
            |base: u64, start: u64| base != 0 && start.wrapping_sub(base) < FARTHEST_FROM_BASE;
        if end < start {
            self.code(DW_LLE_start_end).uint(start, width);
            return self.content.buffer.uint(end, width);
        }
        if !is_near(self.base, start) {
            let next = rest.get(1).and_then(|entry| entry.range);
            if !next.is_some_and(|next| is_near(start, next.start)) {
                self.code(DW_LLE_start_length).uint(start, width);
                return self.content.buffer.uleb(end - start);
            }
            self.base = start;
            self.code(DW_LLE_base_address).uint(start, width);
        }
        let base = self.base;
        self.code(DW_LLE_offset_pair).uleb(start - base);
        self.content.buffer.uleb(end - base);
    }

    #[inline]
    fn code(&mut self, code: DwLle) -> &mut Buffer {
        let skipped = self.kind == ListKind::Ranges && code.0 > DW_LLE_default_location.0;
        self.content.buffer.u8(code.0 - u8::from(skipped));
        &mut self.content.buffer
    }

    fn terminate(&mut self) {
        let length = if self.encoding.version < 5 { 2 * self.encoding.address_size } else { 1 };
        self.content.buffer.extend(&[0; 16][..length.into()]);
    }

    /// Takes back the list at `start` if it repeats another, and gives the offset of the one left.
    fn first_copy(&mut self, start: usize) -> u32 {
        let Fragment { buffer, fixups } = &mut self.content;
        if fixups.last().is_some_and(|fixup| fixup.at as usize >= start) {
            return start as u32;
        }
        let list = &buffer.bytes[start..];
        let first = *self.known.entry(xxh3_64(list)).or_insert(start as u32);
        if first as usize == start || !buffer.bytes[first as usize..].starts_with(list) {
            return start as u32;
        }
        buffer.bytes.truncate(start);
        first
    }

    fn finish(mut self) -> Result<Fragment> {
        if self.content.buffer.len() > u32::MAX as usize {
            return Err(unsupported!("a unit's lists would be larger than 4 GiB"));
        }
        if let Some(header) = &self.header {
            self.content.buffer.close_table(header)?;
        }
        Ok(self.content)
    }
}
