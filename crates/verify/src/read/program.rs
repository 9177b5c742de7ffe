//! One file's units, in one space of positions.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use dwindle_dwarf::{Reader, Sections};
use gimli::{Dwarf, UnitHeader, UnitType};
use rayon::prelude::*;

use super::liveness::Liveness;
use super::macros::SharedMacros;
use super::patience::Patience;
use super::strings::Strings;
use super::tables::{Opened, open_alike, share_abbreviations};
use super::{Entry, Linked, Links, Tree, Unit, lower};
use crate::error::{Error, Fault, Result, Side};

/// Where an entry starts, counting through the common file, `.debug_info` and `.debug_types`.
///
/// The common file comes first, in positions and in unit numbers, so that what is read from it
/// holds for every file that links it.
pub type Position = u64;

/// The search for the unit around a position starts from a table with a row for this many bytes.
const STRIDE: u64 = 1024;
/// A unit that is wanted again after so many releases stays, so that time is linear.
const MAX_RELEASES: u8 = 2;

/// A file, and the common file that it links if that is to be followed.
pub struct Program<'data> {
    pub side: Side,
    pub sections: &'data Sections<'data>,
    pub dwarf: Dwarf<Reader<'data>>,
    pub common: Option<&'data Program<'data>>,
    pub liveness: Liveness,
    /// Of its `.debug_info`.
    pub positions: Range<Position>,
    pub(super) strings: Strings<'data>,
    pub(super) macros: SharedMacros,
    /// For all but the abbreviations and `strings`.
    pub patience: Patience,
    first_unit: u32,
    /// One for each unit, and the position after the last.
    starts: Vec<Position>,
    units_by_stride: Vec<u32>,
    units: Vec<Slot<'data>>,
    bytes_ever_kept: AtomicU64,
}

struct Slot<'data> {
    // The default for the offset type would make the lifetime invariant.
    header: UnitHeader<Reader<'data>, usize>,
    is_partial: bool,
    /// Another unit whose root is the same.
    twin: Option<Arc<Opened<'data>>>,
    rank: u32,
    releases: u8,
    /// Filled only for units that others import or point into.
    tree: OnceLock<Result<Tree>>,
    links: OnceLock<Result<Links>>,
}

impl<'data> Program<'data> {
    pub fn new(
        side: Side,
        sections: &'data Sections<'data>,
        common: Option<&'data Program<'data>>,
    ) -> Result<Self> {
        let mut dwarf = sections.dwarf();
        share_abbreviations(&mut dwarf).map_err(|cause| Error::Section {
            side,
            section: ".debug_abbrev",
            cause,
        })?;
        if let Some(common) = common {
            dwarf.set_sup(common.sections.dwarf());
        }
        let patience = Patience::for_size(sections.total_size());
        let mut units = slots(side, &dwarf, &patience)?;
        let start = common.map_or(0, Program::end);
        let (mut starts, mut units_by_stride) = (vec![start], Vec::new());
        let (mut length, mut rank) = (0, 0);
        for (index, slot) in (0..).zip(&mut units) {
            length += slot.header.length_including_self() as u64;
            starts.push(start + length);
            units_by_stride.resize(length.div_ceil(STRIDE) as usize, index);
            slot.rank = rank;
            rank += u32::from(!slot.is_partial);
        }
        Ok(Self {
            side,
            sections,
            dwarf,
            common,
            liveness: Liveness::new(&sections.regions),
            positions: start..start + sections.get(".debug_info").len() as u64,
            strings: Strings::new(sections.get(".debug_str")),
            macros: Default::default(),
            patience,
            first_unit: common.map_or(0, Program::unit_count),
            starts,
            units_by_stride,
            units,
            bytes_ever_kept: AtomicU64::new(0),
        })
    }

    pub fn is_in_common_file(&self, unit: u32) -> bool {
        unit < self.first_unit
    }

    /// The file that holds a unit, and the unit's place in it.
    #[inline]
    fn home(&self, unit: u32) -> (&Program<'data>, usize) {
        match self.common {
            Some(common) if self.is_in_common_file(unit) => (common, unit as usize),
            _ => (self, (unit - self.first_unit) as usize),
        }
    }

    #[inline]
    fn slot(&self, unit: u32) -> &Slot<'data> {
        let (home, index) = self.home(unit);
        &home.units[index]
    }

    /// With those of the common file.
    pub fn unit_count(&self) -> u32 {
        self.first_unit + self.units.len() as u32
    }

    /// The position after the last unit.
    pub fn end(&self) -> Position {
        self.starts[self.units.len()]
    }

    pub fn header(&self, unit: u32) -> &UnitHeader<Reader<'data>> {
        &self.slot(unit).header
    }

    pub(super) fn twin(&self, unit: u32) -> Option<&Opened<'data>> {
        self.slot(unit).twin.as_deref()
    }

    pub fn start(&self, unit: u32) -> Position {
        let (home, index) = self.home(unit);
        home.starts[index]
    }

    pub fn is_partial(&self, unit: u32) -> bool {
        self.slot(unit).is_partial
    }

    /// How many compile, skeleton and type units precede this one.
    pub fn rank(&self, unit: u32) -> u32 {
        self.slot(unit).rank
    }

    /// Without those of the common file.
    pub fn own_units(&self) -> Range<u32> {
        self.first_unit..self.unit_count()
    }

    /// Without those of the common file.
    pub fn partial_units(&self) -> Vec<u32> {
        self.own_units().filter(|&unit| self.is_partial(unit)).collect()
    }

    /// The compile, skeleton and type units.
    pub fn full_units(&self) -> Vec<u32> {
        self.own_units().filter(|&unit| !self.is_partial(unit)).collect()
    }

    /// The position of an offset in this file's `.debug_info`. One outside it is in no unit.
    #[inline]
    pub fn position_of(&self, offset: u64) -> Position {
        let position = self.positions.start.saturating_add(offset);
        if position < self.positions.end { position } else { Position::MAX }
    }

    pub fn unit_at_offset(&self, offset: u64) -> Option<u32> {
        let position = self.position_of(offset);
        self.unit_around(position).filter(|&unit| self.start(unit) == position)
    }

    #[inline]
    pub fn unit_around(&self, position: Position) -> Option<u32> {
        let home = self.common.filter(|_| position < self.positions.start).unwrap_or(self);
        let row = usize::try_from(position.checked_sub(home.positions.start)? / STRIDE).ok()?;
        let mut index = *home.units_by_stride.get(row)?;
        while *home.starts.get(index as usize + 1)? <= position {
            index += 1;
        }
        Some(home.first_unit + index)
    }

    pub fn error(&self, unit: u32, cause: Fault) -> Error {
        let offset = self.header(unit).offset().0 as u64;
        Error::Unit { side: self.home(unit).0.side, offset, cause }
    }

    pub fn open(&self, unit: u32) -> Result<Unit<'_>> {
        Unit::new(self.home(unit).0, unit).map_err(|cause| self.error(unit, cause))
    }

    /// A unit's root. Its tree is kept until released.
    #[inline]
    pub fn root(&self, unit: u32) -> Result<Entry<'_>> {
        let tree = self.slot(unit).tree.get_or_init(|| {
            let mut tree = Tree::default();
            self.open(unit)?.read_into(&mut tree)?;
            tree.shrink_to_fit();
            if !self.is_partial(unit) {
                self.bytes_ever_kept
                    .fetch_add(self.header(unit).length_including_self() as u64, Relaxed);
            }
            Ok(tree)
        });
        Ok(Entry::root(self, tree.as_ref().map_err(Error::clone)?))
    }

    /// The size of the full units that others have pointed into, released ones included.
    pub fn bytes_ever_kept(&self) -> u64 {
        self.bytes_ever_kept.load(Relaxed)
    }

    /// Frees the tree of one of this file's own units, and says whether it did.
    pub fn release(&mut self, unit: u32) -> bool {
        let slot = &mut self.units[(unit - self.first_unit) as usize];
        let is_released = slot.releases < MAX_RELEASES && slot.tree.take().is_some();
        if is_released {
            slot.links.take();
            slot.releases += 1;
        }
        is_released
    }

    /// Whether another unit has pointed into this one.
    pub fn is_kept(&self, unit: u32) -> bool {
        self.slot(unit).tree.get().is_some()
    }

    /// As [`Self::root`], with the links too.
    #[inline]
    pub fn linked_root(&self, unit: u32) -> Result<Linked<'_>> {
        let root = self.root(unit)?;
        let links = self.slot(unit).links.get_or_init(|| {
            let mut links = Links::default();
            links.fill(root)?;
            Ok(links)
        });
        Ok(Linked::new(root, links.as_ref().map_err(Error::clone)?))
    }

    /// The entry at a position, if one starts there. Its unit's tree is kept until released.
    #[inline]
    pub fn entry(&self, position: Position) -> Result<Option<Entry<'_>>> {
        let Some(unit) = self.unit_around(position) else { return Ok(None) };
        Ok(self.root(unit)?.at(position))
    }
}

impl Unit<'_> {
    /// Replaces what the tree held, and reuses its memory.
    pub fn read_into(&self, tree: &mut Tree) -> Result<()> {
        lower::lower(self, tree).map_err(|cause| self.error(cause))
    }
}

fn slots<'data>(
    side: Side,
    dwarf: &Dwarf<Reader<'data>>,
    patience: &Patience,
) -> Result<Vec<Slot<'data>>> {
    let fail = |section| move |cause| Error::Section { side, section, cause: Fault::from(cause) };
    let info = dwarf.units().map(|header| header.map_err(fail(".debug_info")));
    let types = dwarf.type_units().map(|header| header.map_err(fail(".debug_types")));
    let headers: Vec<_> = info.chain(types).collect::<Result<_>>()?;
    let slot = |header| Slot {
        is_partial: side == Side::Common || is_partial(dwarf, &header),
        twin: None,
        rank: 0,
        releases: 0,
        header,
        tree: OnceLock::new(),
        links: OnceLock::new(),
    };
    let mut slots: Vec<_> = headers.into_par_iter().map(slot).collect();
    let borrows = |it: &Slot| it.is_partial || matches!(it.header.type_(), UnitType::Type { .. });
    let borrowers = slots.iter().enumerate().filter(|(_, slot)| borrows(slot));
    let borrowers: Vec<_> = borrowers.map(|(index, slot)| (index, slot.header)).collect();
    for (index, twin) in open_alike(dwarf, &borrowers, patience) {
        slots[index].twin = Some(twin);
    }
    Ok(slots)
}

/// Before DWARF 5 only the root's tag tells. A unit that cannot be read fails later, when opened.
fn is_partial(dwarf: &Dwarf<Reader>, header: &UnitHeader<Reader>) -> bool {
    let root_tag = || {
        let abbreviations = dwarf.abbreviations(header).ok()?;
        let mut entries = header.entries_raw(&abbreviations, None).ok()?;
        Some(entries.read_abbreviation().ok()??.tag())
    };
    match header.type_() {
        UnitType::Partial => true,
        UnitType::Compilation if header.version() < 5 => {
            root_tag() == Some(gimli::DW_TAG_partial_unit)
        }
        _ => false,
    }
}
