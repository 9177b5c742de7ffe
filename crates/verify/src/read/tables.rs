//! Decodes once the abbreviations and the file tables that many units share.

use std::sync::Arc;

use dwindle_dwarf::Reader;
use gimli::{Dwarf, IncompleteLineProgram, Reader as _, Section as _, UnitHeader};
use rayon::prelude::*;

use super::patience::Patience;
use crate::error::Fault;

/// Decoded abbreviations take many times their size.
const STEPS_PER_ABBREVIATION_BYTE: usize = 4;
/// A file table with fewer users is not worth its memory.
const MANY_USERS: usize = 64;

/// Refuses tables that run into each other.
pub fn share_abbreviations(dwarf: &mut Dwarf<Reader>) -> Result<(), Fault> {
    let section = *dwarf.debug_abbrev.reader();
    let patience = Patience::for_size(section.len() as u64);
    let headers =
        dwarf.units().map_while(Result::ok).chain(dwarf.type_units().map_while(Result::ok));
    let mut offsets: Vec<_> = headers.map(|header| header.debug_abbrev_offset().0).collect();
    offsets.sort_unstable();
    for users in offsets.chunk_by(usize::eq) {
        let mut rest = section;
        // Any other fault comes up when the table is decoded.
        let _ = rest.skip(users[0]).and_then(|()| skip_abbreviations(&mut rest));
        let length = (section.len() - rest.len()).saturating_sub(users[0]);
        patience.spend(length * STEPS_PER_ABBREVIATION_BYTE)?;
        if users.len() > 1 {
            let offset = gimli::DebugAbbrevOffset(users[0]);
            dwarf
                .abbreviations_cache
                .set::<Reader>(offset, dwarf.debug_abbrev.abbreviations(offset)?.into());
        }
    }
    Ok(())
}

fn skip_abbreviations(rest: &mut Reader) -> gimli::Result<()> {
    while rest.read_uleb128()? != 0 {
        let _tag_and_children = (rest.read_uleb128()?, rest.read_u8()?);
        while let (name, form) = (rest.read_uleb128()?, rest.read_uleb128()?)
            && name | form != 0
        {
            if form == gimli::DW_FORM_implicit_const.0.into() {
                rest.skip_leb128()?;
            }
        }
    }
    Ok(())
}

/// What a unit's root leads to.
pub struct Opened<'data> {
    /// Without its line table.
    pub unit: gimli::Unit<Reader<'data>, usize>,
    pub lines: Option<Arc<IncompleteLineProgram<Reader<'data>, usize>>>,
}

impl<'data> Opened<'data> {
    pub fn new(
        dwarf: &Dwarf<Reader<'data>>,
        header: UnitHeader<Reader<'data>>,
        patience: &Patience,
    ) -> Result<Self, Fault> {
        const FILES_PER_STEP: usize = 4;
        patience.check()?;
        let mut unit = dwarf.unit(header)?;
        let lines = unit.line_program.take().map(Arc::new);
        patience.spend(
            lines.as_ref().map_or(0, |it| it.header().file_names().len()) / FILES_PER_STEP,
        )?;
        for text in [unit.name, unit.comp_dir].into_iter().flatten() {
            patience.spend_on_text(&text)?;
        }
        Ok(Self { unit, lines })
    }

    /// For a unit that [`open_alike`] gave this one to.
    pub fn lend(
        &self,
        dwarf: &Dwarf<Reader<'data>>,
        header: UnitHeader<Reader<'data>>,
        patience: &Patience,
    ) -> Result<Self, Fault> {
        const FILES_PER_STEP: usize = 64;
        patience.spend(
            self.lines.as_ref().map_or(0, |it| it.header().file_names().len()) / FILES_PER_STEP,
        )?;
        let abbreviations = dwarf.abbreviations(&header)?;
        let unit = gimli::Unit { header, abbreviations, line_program: None, ..self.unit };
        Ok(Self { unit, lines: self.lines.clone() })
    }
}

/// Type units and partial units borrow a compile unit's file table, by the thousand. Where many of
/// the numbered `borrowers` have equal roots, this opens one for all.
pub fn open_alike<'data>(
    dwarf: &Dwarf<Reader<'data>>,
    borrowers: &[(usize, UnitHeader<Reader<'data>>)],
    patience: &Patience,
) -> Vec<(usize, Arc<Opened<'data>>)> {
    let with_root = |&(number, header): &(usize, UnitHeader<Reader<'data>>)| {
        let abbreviations = dwarf.abbreviations(&header).ok()?;
        let root = header.entry(&abbreviations, header.root_offset()).ok()?;
        let table = root.attr_value_raw(gimli::DW_AT_stmt_list)?;
        let table = table.offset_value().or(table.udata_value().map(|it| it as usize))?;
        let said = root.attrs().iter().filter(|it| it.name() != gimli::DW_AT_GNU_odr_signature);
        Some((table, number, header, said.copied().collect::<Vec<_>>()))
    };
    let mut roots: Vec<_> = borrowers.par_iter().filter_map(with_root).collect();
    roots.sort_by_key(|&(table, ..)| table);
    let tables = roots.par_chunk_by(|one, other| one.0 == other.0);
    let shared = tables.filter(|users| users.len() >= MANY_USERS).filter_map(|users| {
        let (_, _, first, root) = &users[0];
        let opened = Arc::new(Opened::new(dwarf, *first, patience).ok()?);
        let alike =
            users.iter().filter(move |it| (it.2.encoding(), &it.3) == (first.encoding(), root));
        Some(alike.map(move |it| (it.1, opened.clone())))
    });
    shared.flatten_iter().collect()
}
