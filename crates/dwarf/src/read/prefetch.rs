//! Decompresses together what a few hundred questions are about to read.
//!
//! Shards inflate twice as quickly side by side as alone, and on every thread. A stream without shards
//! inflates on one thread only, so another meanwhile works through the other sections. All this only
//! saves time: a fault comes up again for whoever needs those bytes.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use gimli::constants as dw;
use rayon::prelude::*;

use super::header::Header;
use super::{Attribute, DebugFile, Entry, LazySection, SectionId, Unit, Value};

/// How much of one section's units or line tables is kept. Others are read without being kept.
const MAX_KEPT: u64 = 128 << 20;
const SMALL_SECTION: u64 = 2 << 20;
/// A unit's range lists lie around that of its root.
const RANGE_LISTS: u64 = 64 << 10;
const LOCATION_LIST: u64 = 1 << 10;
const STRING: u64 = 2 << 10;
const UNIT_START: u64 = 64;
/// From a parameter to its origin, to its type, and to what that points to.
const MAX_ROUNDS: usize = 3;

const MUCH_READ: [SectionId; 6] = [
    SectionId::DebugStr,
    SectionId::DebugAbbrev,
    SectionId::DebugLine,
    SectionId::DebugRngLists,
    SectionId::DebugRanges,
    SectionId::DebugLineStr,
];
const LOCATIONS: [SectionId; 2] = [SectionId::DebugLocLists, SectionId::DebugLoc];

impl DebugFile {
    /// Gets ready the units at these offsets, with their lines and ranges. Uses the rayon pool.
    pub fn prefetch_units(&self, offsets: &[u64], wants_locations: bool) {
        let (info, is_done) = (self.section(SectionId::DebugInfo), AtomicBool::new(false));
        self.directory.expects_neighbours.store(true, Ordering::Relaxed);
        let others = MUCH_READ.iter().chain(LOCATIONS.iter().filter(|_| wants_locations));
        rayon::join(
            || {
                info.prefetch_records(offsets);
                is_done.store(true, Ordering::Relaxed);
            },
            || {
                for bytes in others.filter_map(|&id| self.section(id).compressed()) {
                    bytes.scout(|| !is_done.load(Ordering::Relaxed));
                }
            },
        );
        let abbreviations = self.section(SectionId::DebugAbbrev);
        if abbreviations.size().is_ok_and(|size| size <= SMALL_SECTION) {
            abbreviations.expect_many();
        }
        let units: Vec<_> = offsets.par_iter().filter_map(|&it| self.unit(it).ok()).collect();
        let tables: Vec<_> = units.iter().filter_map(|unit| unit.data.line_table).collect();
        let lists = units.iter().filter_map(|unit| {
            let (section, at) =
                unit.locate_list(unit.root().ok()?.value(dw::DW_AT_ranges)?, false).ok()?;
            Some((section, at.saturating_sub(RANGE_LISTS)..at.saturating_add(RANGE_LISTS)))
        });
        let folder = |unit: &Unit| self.string(unit.root().ok()?.value(dw::DW_AT_comp_dir)?);
        let lists = lists.chain(units.iter().filter_map(folder));
        let lines = self.section(SectionId::DebugLine);
        rayon::join(|| lines.prefetch_records(&tables), || prefetch_parts(lists.collect()));
    }

    /// Gets ready the origins, types and names of some of this file's entries. Uses the rayon pool.
    pub fn prefetch_links<'d>(&'d self, mut entries: Vec<Entry<'d>>) {
        let info = self.section(SectionId::DebugInfo);
        let Some(bytes) = info.compressed() else { return };
        let (mut seen, mut strings) = (HashSet::new(), Vec::new());
        for _ in 0..MAX_ROUNDS {
            let (mut far, mut parts) = (Vec::new(), Vec::new());
            while let Some(entry) = entries.pop() {
                let unit = entry.unit;
                if !std::ptr::eq(unit.file, self) || !seen.insert(entry.offset) {
                    continue;
                }
                for Attribute { name, value, .. } in entry.attributes() {
                    match (name, value) {
                        (dw::DW_AT_name | dw::DW_AT_linkage_name, _) if is_named(entry) => {
                            strings.extend(self.string(value));
                        }
                        (dw::DW_AT_type, _) if entry.tag() == dw::DW_TAG_subprogram => {}
                        (
                            dw::DW_AT_abstract_origin | dw::DW_AT_specification | dw::DW_AT_type,
                            _,
                        ) => {
                            let Some(offset) = unit.offset_of(value) else { continue };
                            let start = self.likely_unit_start(offset, unit).unwrap_or(offset);
                            if [start, offset].iter().all(|&it| {
                                bytes.holds(it as usize..(it as usize).saturating_add(1))
                            }) {
                                entries.extend(unit.follow(value));
                            } else {
                                let chunk = bytes.chunk_around(offset as usize);
                                parts.push(chunk.start as u64..chunk.end as u64);
                                parts.push(start..start.saturating_add(UNIT_START));
                                far.push((unit, value));
                            }
                        }
                        _ => {}
                    }
                }
            }
            info.prefetch(parts.into_iter());
            entries.extend(far.into_iter().flat_map(|(unit, link)| unit.follow(link)));
        }
        prefetch_parts(strings);
    }

    fn string(&self, value: Value) -> Option<(&LazySection, Range<u64>)> {
        let Value::StringOffset(start) = value else { return None };
        Some((self.section(SectionId::DebugStr), start..start.saturating_add(STRING)))
    }
}

/// Whether its name is likely to be read.
fn is_named(entry: Entry) -> bool {
    matches!(
        entry.tag(),
        dw::DW_TAG_subprogram
            | dw::DW_TAG_formal_parameter
            | dw::DW_TAG_structure_type
            | dw::DW_TAG_class_type
    )
}

impl Unit<'_> {
    /// Where a reference within this file's `.debug_info` leads.
    fn offset_of(self, reference: Value) -> Option<u64> {
        match reference {
            Value::UnitReference(offset) => self.span().start.checked_add(offset),
            Value::FileReference(offset) => Some(offset),
            _ => None,
        }
    }
}

/// Gets ready the location lists among these values of `DW_AT_location`. Uses the rayon pool.
pub fn prefetch_locations<'d>(values: impl Iterator<Item = (Unit<'d>, Value<'d>)>) {
    let lists = values.filter(|(_, value)| !matches!(value, Value::Block(_)));
    let places = lists.filter_map(|(unit, list)| unit.locate_list(list, true).ok());
    prefetch_parts(places.map(|(it, at)| (it, at..at.saturating_add(LOCATION_LIST))).collect());
}

fn prefetch_parts(mut parts: Vec<(&LazySection, Range<u64>)>) {
    parts.sort_by_key(|&(section, _)| std::ptr::from_ref(section));
    parts.par_chunk_by(|one, next| std::ptr::eq(one.0, next.0)).for_each(|parts| {
        parts[0].0.prefetch(parts.iter().map(|(_, part)| part.clone()));
    });
}

impl LazySection {
    fn prefetch(&self, parts: impl Iterator<Item = Range<u64>>) {
        let Some(bytes) = self.compressed() else { return };
        let inside = |offset: u64| offset.min(bytes.len() as u64) as usize;
        let parts: Vec<_> = parts.map(|part| inside(part.start)..inside(part.end)).collect();
        let _ = bytes.prefetch_parts(&parts);
    }

    /// For records that start with their length.
    fn prefetch_records(&self, offsets: &[u64]) {
        let Some(bytes) = self.compressed() else { return };
        self.prefetch(
            offsets.iter().map(|&start| start..bytes.chunk_around(start as usize).end as u64),
        );
        let mut room = MAX_KEPT;
        self.prefetch(offsets.iter().filter_map(|&start| {
            let end = Header::end_of(self, start).ok()?;
            room = room.checked_sub(end - start)?;
            Some(start..end)
        }));
    }
}
