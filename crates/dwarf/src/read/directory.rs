//! Finds units by offset and by signature.
//!
//! Only a unit's header says where the next unit starts, and reading all headers would inflate most
//! shards. So the search for the unit behind a reference starts at the nearest unit already known.
//! The referring unit's imports usually name the very one, and `.debug_aranges` names those with code.

use std::collections::{BTreeMap, HashMap};
use std::iter;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{OnceLock, PoisonError, RwLock};

use gimli::constants as dw;

use super::header::Header;
use super::unit::{Bases, UnitData};
use super::{DebugFile, Encoding, Entry, Error, Memo, Result, SectionId, Unit, Value};

#[derive(Default)]
pub(super) struct Directory {
    pub units: Memo<(SectionId, u64), Result<UnitData>>,
    landmarks: RwLock<BTreeMap<u64, Landmark>>,
    listed_noted: OnceLock<()>,
    /// Whether an entry in another unit is seldom the only one that is read around there.
    pub expects_neighbours: AtomicBool,
    types: OnceLock<HashMap<u64, Header>>,
}

/// A place in `.debug_info` where a unit starts.
#[derive(Clone, Copy)]
enum Landmark {
    EndsAt(u64),
    /// Not checked yet. An import names only the root, so the size of its header is a guess.
    Claimed {
        root: Option<u64>,
    },
}

impl DebugFile {
    /// The unit that starts at an offset in `.debug_info`.
    pub fn unit(&self, offset: u64) -> Result<Unit<'_>> {
        self.unit_in(SectionId::DebugInfo, offset)
    }

    fn unit_in(&self, id: SectionId, offset: u64) -> Result<Unit<'_>> {
        let parse =
            || UnitData::new(self, Header::parse(self.section(id), id, offset)?, Bases::default());
        let data = self.directory.units.get((id, offset), parse).as_ref().map_err(Error::clone)?;
        Ok(Unit { file: self, data })
    }

    /// Where each unit of `.debug_info` starts. An error ends the list.
    pub fn unit_offsets(&self) -> impl Iterator<Item = Result<u64>> {
        self.unit_offsets_in(SectionId::DebugInfo)
    }

    fn unit_offsets_in(&self, id: SectionId) -> impl Iterator<Item = Result<u64>> {
        let (section, mut next) = (self.section(id), Some(0));
        iter::from_fn(move || {
            let start =
                next.take().filter(|&start| section.size().map_or(true, |size| start < size))?;
            Some(Header::end_of(section, start).map(|end| {
                next = Some(end);
                start
            }))
        })
    }

    pub(super) fn headers(&self, id: SectionId) -> impl Iterator<Item = Header> {
        let offsets = self.unit_offsets_in(id).flatten();
        offsets.filter_map(move |offset| Header::parse(self.section(id), id, offset).ok())
    }

    pub(super) fn unit_holding(&self, offset: u64, referrer: Unit) -> Result<Unit<'_>> {
        if let Some((start, Landmark::EndsAt(end))) = self.landmark_before(offset)
            && offset < end
        {
            return self.unit(start);
        }
        referrer.data.imports_noted.get_or_init(|| referrer.note_imports());
        let info = self.section(SectionId::DebugInfo);
        if self.directory.expects_neighbours.load(Ordering::Relaxed) {
            info.expect_rereading(offset);
        }
        loop {
            let start = match self.landmark_before(offset) {
                Some((start, Landmark::EndsAt(end))) if offset < end => return self.unit(start),
                Some((start, Landmark::Claimed { root })) => {
                    let header = Header::parse(info, SectionId::DebugInfo, start);
                    if !header.is_ok_and(|header| root.is_none_or(|root| root == header.root)) {
                        self.landmarks().remove(&start);
                        continue;
                    }
                    start
                }
                _ if self.directory.listed_noted.get().is_none() => {
                    self.directory.listed_noted.get_or_init(|| self.note_listed_units());
                    continue;
                }
                Some((_, Landmark::EndsAt(end))) => end,
                None => 0,
            };
            let end = Header::end_of(info, start)?;
            let mut landmarks = self.landmarks();
            // Nothing starts inside a unit, whatever a damaged import says.
            landmarks.extract_if(start..end, |_, _| true).for_each(drop);
            landmarks.insert(start, Landmark::EndsAt(end));
        }
    }

    /// A guess at where the unit that holds an offset starts, which reads only the referrer.
    pub(super) fn likely_unit_start(&self, offset: u64, referrer: Unit) -> Option<u64> {
        if referrer.span().contains(&offset) {
            return Some(referrer.span().start);
        }
        referrer.data.imports_noted.get_or_init(|| referrer.note_imports());
        Some(self.landmark_before(offset)?.0)
    }

    /// This only saves time, so it may fail.
    fn note_listed_units(&self) {
        let mut last = None;
        let _ = self.scan_aranges(|start, _| {
            if last.replace(start) != Some(start) {
                self.landmarks().entry(start).or_insert(Landmark::Claimed { root: None });
            }
            ControlFlow::Continue(())
        });
    }

    fn landmark_before(&self, offset: u64) -> Option<(u64, Landmark)> {
        let landmarks = self.directory.landmarks.read().unwrap_or_else(PoisonError::into_inner);
        landmarks.range(..=offset).next_back().map(|(&start, &landmark)| (start, landmark))
    }

    fn landmarks(&self) -> std::sync::RwLockWriteGuard<'_, BTreeMap<u64, Landmark>> {
        self.directory.landmarks.write().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn type_header(&self, signature: u64) -> Option<Header> {
        let list = || {
            let headers = [SectionId::DebugInfo, SectionId::DebugTypes].map(|id| self.headers(id));
            let types = headers.into_iter().flatten().filter(Header::holds_a_type);
            types.filter_map(|header| Some((header.id?, header))).collect()
        };
        self.directory.types.get_or_init(list).get(&signature).copied()
    }
}

impl<'d> Unit<'d> {
    /// Tools put a unit's imports before its other entries. This only saves time, so it may fail.
    fn note_imports(self) {
        let Ok(root) = self.root() else { return };
        let Encoding { version, offset_size, .. } = self.encoding();
        let header_size =
            u64::from(if offset_size == 4 { 11u8 } else { 23 }) + u64::from(version >= 5);
        let mut tree = root.tree();
        let _root = tree.next_entry();
        while let Ok(Some((_, entry))) = tree.next_entry()
            && entry.tag() == dw::DW_TAG_imported_unit
        {
            let (file, root) = match entry.value(dw::DW_AT_import) {
                Some(Value::FileReference(root)) => (Some(self.file), root),
                Some(Value::SupplementReference(root)) => (self.file.supplement().ok(), root),
                _ => continue,
            };
            if let Some((file, start)) = file.zip(root.checked_sub(header_size)) {
                file.landmarks().entry(start).or_insert(Landmark::Claimed { root: Some(root) });
            }
        }
    }

    pub(super) fn type_with_signature(self, signature: u64) -> Result<Entry<'d>> {
        let unit = if self.data.bases.is_split {
            self.split_type_unit(signature)?
        } else {
            let header = self.file.type_header(signature);
            header.map(|header| self.file.unit_in(header.section, header.start)).transpose()?
        };
        let unit = unit.ok_or_else(|| self.damaged("it refers to a type unit that is missing"))?;
        unit.follow(Value::UnitReference(unit.data.header.type_offset))
    }
}
