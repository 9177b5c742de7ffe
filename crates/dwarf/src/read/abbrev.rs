//! Abbreviation tables, decoded into plans that pass over an entry in a few steps.

use std::ops::Range;

use gimli::{DwAt, DwForm, DwTag, constants as dw};

use super::cursor::Cursor;
use super::value::{self, Encoding};
use super::{LazySection, Result};

/// Compilers write a few dozen. Some take no bytes, so an entry's size does not bound its cost.
pub const MAX_ATTRIBUTES: usize = 256;

/// What entries of one kind have in common.
pub struct Abbreviation {
    code: u64,
    pub tag: DwTag,
    pub has_children: bool,
    /// Whether it has `DW_AT_low_pc` or `DW_AT_ranges`.
    pub has_addresses: bool,
    /// Whether it has `DW_AT_location`.
    pub has_location: bool,
    specs: Range<u32>,
    steps: Range<u32>,
    /// The size of the fixed attributes after the last step.
    tail: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Spec {
    pub name: DwAt,
    pub form: DwForm,
    pub implicit: i64,
}

/// Attributes of fixed size, and then one whose size varies.
#[derive(Clone, Copy)]
struct Step {
    fixed: u32,
    form: DwForm,
}

pub(super) struct Table {
    encoding: Encoding,
    /// By code.
    all: Vec<Abbreviation>,
    specs: Vec<Spec>,
    steps: Vec<Step>,
}

impl Table {
    pub fn parse(section: &LazySection, offset: u64, encoding: Encoding) -> Result<Self> {
        let mut table = Self { encoding, all: Vec::new(), specs: Vec::new(), steps: Vec::new() };
        let mut parsed = 0;
        section.parse_terminated(offset, 0, |cursor| {
            cursor.seek(parsed);
            while table.parse_one(cursor) {
                parsed = cursor.position();
            }
            Ok(())
        })?;
        if !table.all.is_sorted_by_key(|abbreviation| abbreviation.code) {
            table.all.sort_by_key(|abbreviation| abbreviation.code);
        }
        Ok(table)
    }

    fn parse_one(&mut self, cursor: &mut Cursor) -> bool {
        let code = cursor.uleb();
        if code == 0 {
            return false;
        }
        let (tag, has_children) = (DwTag(cursor.uleb() as u16), cursor.byte() != 0);
        let (first_spec, first_step) = (self.specs.len() as u32, self.steps.len() as u32);
        let (mut fixed, mut has_addresses, mut has_location) = (0u32, false, false);
        loop {
            let (name, form) = (DwAt(cursor.uleb() as u16), DwForm(cursor.uleb() as u16));
            if name.0 == 0 && form.0 == 0 {
                break;
            }
            let implicit = if form == dw::DW_FORM_implicit_const { cursor.sleb() } else { 0 };
            self.specs.push(Spec { name, form, implicit });
            has_addresses |= name == dw::DW_AT_low_pc || name == dw::DW_AT_ranges;
            has_location |= name == dw::DW_AT_location;
            match self.encoding.size_of(form) {
                Some(size) => fixed = fixed.saturating_add(size.into()),
                None => self.steps.push(Step { fixed: std::mem::take(&mut fixed), form }),
            }
        }
        if cursor.overran() {
            return false;
        }
        // Entries with this code will count as damaged.
        if self.specs.len() - first_spec as usize > MAX_ATTRIBUTES {
            return true;
        }
        self.all.push(Abbreviation {
            code,
            tag,
            has_children,
            has_addresses,
            has_location,
            specs: first_spec..self.specs.len() as u32,
            steps: first_step..self.steps.len() as u32,
            tail: fixed,
        });
        true
    }

    #[inline]
    pub fn get(&self, code: u64) -> Option<&Abbreviation> {
        // Nearly every table counts up from 1.
        match self.all.get(code.wrapping_sub(1) as usize) {
            Some(abbreviation) if abbreviation.code == code => Some(abbreviation),
            _ => self.search(code),
        }
    }

    #[inline(never)]
    fn search(&self, code: u64) -> Option<&Abbreviation> {
        self.all.binary_search_by_key(&code, |it| it.code).ok().map(|index| &self.all[index])
    }

    #[inline]
    pub fn specs(&self, abbreviation: &Abbreviation) -> &[Spec] {
        &self.specs[abbreviation.specs.start as usize..abbreviation.specs.end as usize]
    }

    /// Passes over an entry's attributes. `None` if one has an unknown form.
    #[inline(always)]
    pub fn skip(&self, abbreviation: &Abbreviation, cursor: &mut Cursor) -> Option<()> {
        for index in abbreviation.steps.clone() {
            let Step { fixed, form } = self.steps[index as usize];
            cursor.skip(fixed.into());
            if form == dw::DW_FORM_exprloc {
                let len = cursor.uleb();
                cursor.skip(len);
            } else if form == dw::DW_FORM_string {
                // Compilers put only the shortest strings inline.
                while cursor.byte() != 0 {}
            } else if value::is_leb(form) {
                while cursor.byte() >= 0x80 {}
            } else {
                *cursor = self.skip_rare(*cursor, form)?;
            }
        }
        cursor.skip(abbreviation.tail.into());
        Some(())
    }

    /// Takes the cursor by value, which lets the caller keep its own in registers.
    #[inline(never)]
    fn skip_rare<'a>(&self, mut cursor: Cursor<'a>, form: DwForm) -> Option<Cursor<'a>> {
        (value::read(&mut cursor, form, self.encoding).is_some() || cursor.overran())
            .then_some(cursor)
    }
}
