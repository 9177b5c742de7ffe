//! One file's units, in one space of positions.

use std::sync::OnceLock;

use dwindle_dwarf::{Reader, Sections};
use gimli::{AbbreviationsCacheStrategy, Dwarf, UnitHeader, UnitType};
use rayon::prelude::*;

use super::liveness::Liveness;
use super::macros::SharedMacros;
use super::{Entry, Tree, Unit, lower};
use crate::error::{Error, Fault, Result, Side};

/// Where an entry starts, counting through `.debug_info`, `.debug_types` and the common file.
pub type Position = u64;

/// A file, and the common file that it links if that is to be followed.
pub struct Program<'data> {
    pub side: Side,
    pub main: File<'data>,
    pub(super) common: Option<File<'data>>,
    pub liveness: Liveness,
    pub(super) macros: SharedMacros,
    starts: Vec<Position>,
    units: Vec<Slot<'data>>,
}

pub struct File<'data> {
    pub sections: &'data Sections<'data>,
    pub dwarf: Dwarf<Reader<'data>>,
    /// The position of its `.debug_info`.
    pub start: Position,
}

struct Slot<'data> {
    // The default for the offset type would make the lifetime invariant.
    header: UnitHeader<Reader<'data>, usize>,
    is_partial: bool,
    rank: u32,
    /// Filled only for units that others import or point into.
    tree: OnceLock<Result<Tree>>,
}

impl<'data> File<'data> {
    fn new(sections: &'data Sections<'data>, start: Position) -> Self {
        let mut dwarf = sections.dwarf();
        dwarf.populate_abbreviations_cache(AbbreviationsCacheStrategy::Duplicates);
        Self { sections, dwarf, start }
    }

    fn slots(&self, side: Side, is_common: bool) -> Result<Vec<Slot<'data>>> {
        let fail =
            |section| move |cause| Error::Section { side, section, cause: Fault::from(cause) };
        let info = self.dwarf.units().map(|header| header.map_err(fail(".debug_info")));
        let types = self.dwarf.type_units().map(|header| header.map_err(fail(".debug_types")));
        let headers: Vec<_> = info.chain(types).collect::<Result<_>>()?;
        let slot = |header| Slot {
            is_partial: is_common || is_partial(&self.dwarf, &header),
            rank: 0,
            header,
            tree: OnceLock::new(),
        };
        Ok(headers.into_par_iter().map(slot).collect())
    }
}

impl<'data> Program<'data> {
    pub fn new(
        side: Side,
        sections: &'data Sections<'data>,
        common: Option<&'data Sections<'data>>,
    ) -> Result<Self> {
        let length = |slot: &Slot| slot.header.length_including_self() as u64;
        let mut main = File::new(sections, 0);
        let mut units = main.slots(side, false)?;
        let common = common.map(|common| File::new(common, units.iter().map(length).sum()));
        if let Some(common) = &common {
            main.dwarf.set_sup(common.sections.dwarf());
            units.extend(common.slots(side, true)?);
        }
        let (mut starts, mut start, mut rank) = (Vec::new(), 0, 0);
        for slot in &mut units {
            starts.push(start);
            slot.rank = rank;
            start += length(slot);
            rank += u32::from(!slot.is_partial);
        }
        Ok(Self {
            side,
            main,
            common,
            liveness: Liveness::new(&sections.regions),
            macros: Default::default(),
            starts,
            units,
        })
    }

    pub fn is_in_common_file(&self, unit: u32) -> bool {
        self.common.as_ref().is_some_and(|common| self.start(unit) >= common.start)
    }

    pub fn unit_count(&self) -> usize {
        self.units.len()
    }

    /// The position after the last unit.
    pub fn end(&self) -> Position {
        let last = self.starts.last().zip(self.units.last());
        last.map_or(0, |(start, slot)| start + slot.header.length_including_self() as u64)
    }

    pub fn header(&self, unit: u32) -> &UnitHeader<Reader<'data>> {
        &self.units[unit as usize].header
    }

    pub fn start(&self, unit: u32) -> Position {
        self.starts[unit as usize]
    }

    pub fn is_partial(&self, unit: u32) -> bool {
        self.units[unit as usize].is_partial
    }

    /// How many compile, skeleton and type units precede this one.
    pub fn rank(&self, unit: u32) -> u32 {
        self.units[unit as usize].rank
    }

    pub fn partial_units(&self) -> Vec<u32> {
        (0..self.units.len() as u32).filter(|&unit| self.is_partial(unit)).collect()
    }

    /// The compile, skeleton and type units.
    pub fn full_units(&self) -> Vec<u32> {
        (0..self.units.len() as u32).filter(|&unit| !self.is_partial(unit)).collect()
    }

    pub fn unit_starting_at(&self, position: Position) -> Option<u32> {
        self.starts.binary_search(&position).ok().map(|unit| unit as u32)
    }

    /// The last unit that starts at or before a position.
    pub fn unit_around(&self, position: Position) -> u32 {
        self.starts.partition_point(|&start| start <= position).saturating_sub(1) as u32
    }

    pub fn error(&self, unit: u32, cause: Fault) -> Error {
        Error::Unit { side: self.side, offset: self.header(unit).offset().0 as u64, cause }
    }

    pub fn open(&self, unit: u32) -> Result<Unit<'_>> {
        Unit::new(self, unit).map_err(|cause| self.error(unit, cause))
    }

    /// A unit's tree, kept from now on.
    pub fn tree(&self, unit: u32) -> Result<&Tree> {
        let tree = self.units[unit as usize].tree.get_or_init(|| {
            let mut tree = self.open(unit)?.tree()?;
            tree.shrink_to_fit();
            Ok(tree)
        });
        tree.as_ref().map_err(Error::clone)
    }

    /// The entry at a position, if one starts there. Its unit's tree is kept from now on.
    pub fn entry(&self, position: Position) -> Result<Option<Entry<'_>>> {
        Ok(Entry::at(self, self.tree(self.unit_around(position))?, position))
    }
}

impl Unit<'_> {
    pub fn tree(&self) -> Result<Tree> {
        lower::lower(self).map_err(|cause| self.error(cause))
    }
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
