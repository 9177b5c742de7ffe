//! Range lists and location lists, in the encodings of DWARF 5, of DWARF 4 and of GNU's split DWARF 4.

use std::ops::Range;

use super::cursor::Cursor;
use super::{Entry, LazySection, Result, SectionId, Unit, Value};

/// The kinds of entry, numbered as in location lists.
mod kind {
    pub const END: u8 = 0;
    pub const BASE_INDEX: u8 = 1;
    pub const INDEX_INDEX: u8 = 2;
    pub const INDEX_LENGTH: u8 = 3;
    pub const OFFSET_PAIR: u8 = 4;
    /// Range lists lack this one, so their later numbers are one less.
    pub const DEFAULT: u8 = 5;
    pub const BASE: u8 = 6;
    pub const START_END: u8 = 7;
    pub const START_LENGTH: u8 = 8;
    pub const GNU_VIEW_PAIR: u8 = 9;
}

/// The range of an entry that applies wherever no other does.
const ELSEWHERE: Range<u64> = 0..u64::MAX;

impl<'d> Entry<'d> {
    /// The expressions of one of its location attributes, each with the code for which it holds. The
    /// first that covers an address applies. A lone expression covers all addresses.
    pub fn locations(self, location: Value<'d>) -> Result<Vec<(Range<u64>, &'d [u8])>> {
        if let Value::Block(expression) = location {
            return Ok(vec![(ELSEWHERE, expression)]);
        }
        let (unit, mut found) = (self.unit(), Vec::new());
        let (section, offset) = unit.locate_list(location, true)?;
        section.parse_terminated(offset, self.offset(), |cursor| {
            found.clear();
            unit.read_list::<true>(cursor, |range, expression| found.push((range, expression)))
        })?;
        found.sort_by_key(|(range, _)| *range == ELSEWHERE);
        Ok(found)
    }
}

impl<'d> Unit<'d> {
    pub(super) fn range_list(
        self,
        list: Value,
        entry: u64,
        ranges: &mut Vec<Range<u64>>,
    ) -> Result<()> {
        let (section, offset) = self.locate_list(list, false)?;
        let before = ranges.len();
        section.parse_terminated(offset, entry, |cursor| {
            ranges.truncate(before);
            self.read_list::<false>(cursor, |range, _| ranges.push(range))
        })
    }

    #[inline]
    pub(super) fn locate_list(
        self,
        list: Value,
        is_location: bool,
    ) -> Result<(&'d LazySection, u64)> {
        let (bases, is_new) = (&self.data.bases, self.encoding().version >= 5);
        let (id, base, shift) = match (is_location, is_new) {
            (false, true) => (SectionId::DebugRngLists, bases.range_lists, bases.range_shift),
            (false, false) => (SectionId::DebugRanges, 0, bases.range_shift),
            (true, true) => (SectionId::DebugLocLists, bases.location_lists, bases.location_shift),
            (true, false) => (SectionId::DebugLoc, 0, bases.location_shift),
        };
        let section = self.file.section(id);
        let offset = match (list, list.offset()) {
            (Value::ListIndex(index), _) => {
                base.saturating_add(section.element(base, index, self.encoding().offset_size)?)
            }
            (_, Some(offset)) => offset.saturating_add(shift),
            _ => return Err(self.damaged("an attribute that should name a list does not")),
        };
        Ok((section, offset))
    }

    #[inline]
    fn read_list<const IS_LOCATION: bool>(
        self,
        cursor: &mut Cursor<'d>,
        mut visit: impl FnMut(Range<u64>, &'d [u8]),
    ) -> Result<()> {
        let encoding = self.encoding();
        let (size, is_new) = (encoding.address_size, encoding.version >= 5);
        let has_kinds = is_new || (IS_LOCATION && self.data.bases.is_split);
        let indexed = |cursor: &mut Cursor| self.address(Value::AddressIndex(cursor.uleb()));
        let mut base = self.data.bases.code;
        // A base of 0 means that offsets are addresses, unless it was set for code that is now gone.
        let mut is_base_live = true;
        loop {
            let mut pair = None;
            let kind = if has_kinds {
                let kind = cursor.byte();
                kind.saturating_add(u8::from(!IS_LOCATION && kind >= kind::DEFAULT))
            } else {
                match *pair.insert((cursor.uint(size), cursor.uint(size))) {
                    (0, 0) => kind::END,
                    (first, _) if first == encoding.highest_address() => kind::BASE,
                    _ => kind::OFFSET_PAIR,
                }
            };
            let with_length = |start: u64, len: u64| start..start.wrapping_add(len);
            let range = match kind {
                _ if cursor.overran() => return Ok(()),
                kind::END => return Ok(()),
                kind::BASE | kind::BASE_INDEX => {
                    base = match pair {
                        Some((_, base)) => base,
                        None if kind == kind::BASE => cursor.uint(size),
                        None => indexed(cursor)?,
                    };
                    is_base_live =
                        self.file.is_live(&with_length(base, 1)) || (base == 0 && !is_new);
                    continue;
                }
                kind::OFFSET_PAIR => {
                    let (start, end) = pair.unwrap_or_else(|| (cursor.uleb(), cursor.uleb()));
                    if is_base_live {
                        base.wrapping_add(start)..base.wrapping_add(end)
                    } else {
                        0..0
                    }
                }
                kind::INDEX_INDEX => indexed(cursor)?..indexed(cursor)?,
                kind::INDEX_LENGTH if is_new => with_length(indexed(cursor)?, cursor.uleb()),
                kind::INDEX_LENGTH => with_length(indexed(cursor)?, cursor.uint(4)),
                kind::START_END => cursor.uint(size)..cursor.uint(size),
                kind::START_LENGTH => with_length(cursor.uint(size), cursor.uleb()),
                kind::DEFAULT => ELSEWHERE,
                kind::GNU_VIEW_PAIR if IS_LOCATION => {
                    let _views = (cursor.uleb(), cursor.uleb());
                    continue;
                }
                _ => return Err(self.damaged("a list of this unit has an unknown kind of entry")),
            };
            let len = match (IS_LOCATION, is_new) {
                (false, _) => 0,
                (true, true) => cursor.uleb(),
                (true, false) => cursor.uint(2),
            };
            let expression = cursor.take(len);
            if kind == kind::DEFAULT || self.file.is_live(&range) {
                visit(range, expression);
            }
        }
    }
}
