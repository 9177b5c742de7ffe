//! The header of a unit.

use gimli::{DwUt, constants as dw};

use super::value::Encoding;
use super::{LazySection, Result, SectionId};

#[derive(Clone, Copy, Debug)]
pub(super) struct Header {
    pub section: SectionId,
    pub start: u64,
    /// The offset of the first entry.
    pub root: u64,
    pub end: u64,
    pub encoding: Encoding,
    pub kind: DwUt,
    pub abbreviations: u64,
    /// The signature of a type unit, or the ID that ties a skeleton to its split unit.
    pub id: Option<u64>,
    /// In a type unit, where its type is.
    pub type_offset: u64,
}

impl Header {
    /// Where the unit at `start` ends. This may be known of a unit that is otherwise damaged.
    pub fn end_of(section: &LazySection, start: u64) -> Result<u64> {
        let end = section.parse(start, |cursor| {
            let (length, _) = cursor.initial_length();
            Ok(length.saturating_add(start + cursor.position() as u64))
        })?;
        let fits = end <= section.size()?;
        fits.then_some(end).ok_or_else(|| section.damaged(start, "the unit runs past its end"))
    }

    pub fn parse(section: &LazySection, id: SectionId, start: u64) -> Result<Self> {
        let end = Self::end_of(section, start)?;
        let header = section.parse(start, |cursor| {
            let ((_, offset_size), version) = (cursor.initial_length(), cursor.uint(2) as u16);
            let (kind, address_size, abbreviations) = if version >= 5 {
                (DwUt(cursor.byte()), cursor.byte(), cursor.uint(offset_size))
            } else {
                let kind =
                    if id == SectionId::DebugTypes { dw::DW_UT_type } else { dw::DW_UT_compile };
                let abbreviations = cursor.uint(offset_size);
                (kind, cursor.byte(), abbreviations)
            };
            let (unit_id, type_offset) = match kind {
                dw::DW_UT_type | dw::DW_UT_split_type => {
                    (Some(cursor.uint(8)), cursor.uint(offset_size))
                }
                dw::DW_UT_skeleton | dw::DW_UT_split_compile => (Some(cursor.uint(8)), 0),
                _ => (None, 0),
            };
            let root = start + cursor.position() as u64;
            let encoding = Encoding { version, address_size, offset_size };
            Ok(Self {
                section: id,
                start,
                root,
                end,
                encoding,
                kind,
                abbreviations,
                id: unit_id,
                type_offset,
            })
        })?;
        let Encoding { version, address_size, .. } = header.encoding;
        let is_sound = (2..=5).contains(&version)
            && [2, 4, 8].contains(&address_size)
            && (1..=6).contains(&header.kind.0)
            && header.root <= end;
        is_sound.then_some(header).ok_or_else(|| section.damaged(start, "no unit starts here"))
    }

    pub fn holds_a_type(&self) -> bool {
        self.kind == dw::DW_UT_type || self.kind == dw::DW_UT_split_type
    }
}
