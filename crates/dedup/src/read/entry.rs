//! Decodes a unit's entries one after another.

use gimli::constants::*;

use super::abbrev::Specification;
use super::unit::Indexed;
use super::{Attribute, Cursor, Kind, Unit};
use crate::error::{Error, Result, corrupt, unsupported};

#[derive(Clone)]
pub struct Entry {
    pub position: u64,
    pub tag: DwTag,
    pub has_children: bool,
    pub attributes: Vec<Attribute>,
}

impl Default for Entry {
    fn default() -> Self {
        Entry { position: 0, tag: DW_TAG_null, has_children: false, attributes: Vec::new() }
    }
}

impl Entry {
    #[inline]
    pub fn find(&self, name: DwAt) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| attribute.name == name)
    }

    pub fn has(&self, name: DwAt) -> bool {
        self.find(name).is_some()
    }

    pub fn flag(&self, name: DwAt) -> bool {
        self.find(name).is_some_and(|flag| flag.value != 0)
    }

    pub fn name(&self) -> Option<&Attribute> {
        self.find(DW_AT_name).filter(|name| name.kind == Kind::Text)
    }

    /// The entry of this file that it completes, or is an instance of.
    pub fn origin(&self) -> Option<&Attribute> {
        let found = self.find(DW_AT_specification).or_else(|| self.find(DW_AT_abstract_origin));
        found.filter(|origin| origin.kind == Kind::Reference)
    }

    pub fn linkage_name(&self) -> Option<&Attribute> {
        let found = self.find(DW_AT_linkage_name).or_else(|| self.find(DW_AT_MIPS_linkage_name));
        found.filter(|name| name.kind == Kind::Text)
    }
}

pub struct Entries<'u, 'a> {
    unit: &'u Unit<'a>,
    cursor: Cursor<'a>,
}

impl<'u, 'a> Entries<'u, 'a> {
    pub(super) fn new(unit: &'u Unit<'a>, position: u64) -> Self {
        Entries { unit, cursor: unit.cursor(unit.data, position - unit.origin) }
    }

    pub fn position(&self) -> u64 {
        self.unit.origin + self.cursor.position() as u64
    }

    pub fn seek(&mut self, position: u64) {
        self.cursor.seek((position - self.unit.origin) as usize);
    }

    pub fn is_done(&self) -> bool {
        self.cursor.is_done()
    }

    /// Decodes the next entry into `entry`. Gives `false` at the end of a list of children.
    pub fn next(&mut self, entry: &mut Entry) -> Result<bool> {
        self.decode::<true>(entry)
    }

    /// Like [`Entries::next`], but leaves indexes into tables as they are.
    pub(super) fn next_unresolved(&mut self, entry: &mut Entry) -> Result<bool> {
        self.decode::<false>(entry)
    }

    #[inline(always)]
    fn decode<const RESOLVE: bool>(&mut self, entry: &mut Entry) -> Result<bool> {
        // Some producers leave out the zeros that would end the unit.
        if self.is_done() {
            return Ok(false);
        }
        let (unit, position) = (self.unit, self.position());
        let mut cursor = self.cursor;
        let code = cursor.uleb();
        if code == 0 {
            self.cursor = cursor;
            return Ok(false);
        }
        let Some(abbreviation) = unit.abbreviations.get(code) else {
            return Err(corrupt!("the entry at {position:#x} in {unit} has no abbreviation"));
        };
        entry.position = position;
        entry.tag = abbreviation.tag;
        entry.has_children = abbreviation.has_children;
        entry.attributes.clear();
        for &Specification { name, form, kind, width, is_relative, implicit } in
            &abbreviation.attributes
        {
            if let Some(width) = width {
                let base = implicit | (unit.start * u64::from(is_relative));
                let value = base.wrapping_add(cursor.uint(width));
                entry.attributes.push(Attribute { name, form, kind, value, length: 0 });
            } else {
                // A copy, so that the cursor itself stays in registers.
                let mut rest = cursor;
                let attribute =
                    entry.attributes.push_mut(Attribute { name, form, kind, value: 0, length: 0 });
                attribute.value = less_common_value(unit, &mut rest, attribute, RESOLVE)?;
                cursor = rest;
            }
        }
        self.cursor = cursor;
        if cursor.overran() {
            return Err(corrupt!("{unit} ends inside the entry at {position:#x}"));
        }
        Ok(true)
    }
}

fn less_common_value<'a>(
    unit: &Unit<'a>,
    cursor: &mut Cursor<'a>,
    attribute: &mut Attribute,
    resolve: bool,
) -> Result<u64> {
    let encoding = unit.encoding;
    if attribute.form == DW_FORM_indirect {
        attribute.form = DwForm(cursor.uleb() as u16);
        attribute.kind = Kind::of(attribute.name, attribute.form, encoding.version);
    }
    let form = attribute.form;
    let number = match form {
        _ if attribute.kind == Kind::Unknown => return Err(unknown(unit, attribute)),
        DW_FORM_string => {
            let start = cursor.position();
            attribute.length = cursor.text().len() as u32;
            return Ok(start as u64);
        }
        DW_FORM_flag_present => 1,
        DW_FORM_data16 => 16,
        DW_FORM_data1 | DW_FORM_flag | DW_FORM_ref1 | DW_FORM_block1 | DW_FORM_strx1
        | DW_FORM_addrx1 => cursor.uint(1),
        DW_FORM_data2 | DW_FORM_ref2 | DW_FORM_block2 | DW_FORM_strx2 | DW_FORM_addrx2 => {
            cursor.uint(2)
        }
        DW_FORM_strx3 | DW_FORM_addrx3 => cursor.uint(3),
        DW_FORM_data4 | DW_FORM_ref4 | DW_FORM_block4 | DW_FORM_strx4 | DW_FORM_addrx4
        | DW_FORM_ref_sup4 => cursor.uint(4),
        DW_FORM_data8 | DW_FORM_ref8 | DW_FORM_ref_sig8 | DW_FORM_ref_sup8 => cursor.uint(8),
        DW_FORM_addr => cursor.uint(encoding.address_size),
        DW_FORM_ref_addr => {
            return Ok(unit
                .program_origin()
                .saturating_add(cursor.uint(encoding.reference_size())));
        }
        DW_FORM_strp | DW_FORM_line_strp | DW_FORM_sec_offset | DW_FORM_strp_sup
        | DW_FORM_GNU_strp_alt | DW_FORM_GNU_ref_alt => cursor.uint(encoding.offset_size),
        DW_FORM_sdata | DW_FORM_implicit_const => cursor.sleb() as u64,
        _ => cursor.uleb(),
    };
    let list = |lists: Indexed<'a>| {
        Ok(lists.base.saturating_add(unit.element(lists, number, encoding.offset_size)?))
    };
    match (attribute.kind, form) {
        (Kind::Reference | Kind::Sibling, _) => Ok(unit.start.saturating_add(number)),
        (Kind::Block | Kind::Expression, _) => {
            let start = cursor.position();
            attribute.length = cursor.take(number).len() as u32;
            Ok(start as u64)
        }
        _ if !resolve => Ok(number),
        (_, DW_FORM_strx | DW_FORM_strx1 | DW_FORM_strx2 | DW_FORM_strx3 | DW_FORM_strx4) => {
            attribute.form = DW_FORM_strp;
            unit.string_offset(number)
        }
        (Kind::Address, _) if form != DW_FORM_addr => unit.address(number),
        (_, DW_FORM_loclistx) => list(unit.location_lists),
        (_, DW_FORM_rnglistx) => list(unit.range_lists),
        _ => Ok(number),
    }
}

#[cold]
fn unknown(unit: &Unit, attribute: &Attribute) -> Error {
    unsupported!("{unit} holds a {} in {}", attribute.name, attribute.form)
}
