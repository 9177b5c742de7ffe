//! Abbreviation tables, with each attribute's meaning worked out once.

use gimli::constants::*;
use hashbrown::HashMap;

use super::{Cursor, Kind};
use crate::error::{Result, corrupt};

#[derive(Clone, Copy)]
pub struct Specification {
    pub name: DwAt,
    pub form: DwForm,
    pub kind: Kind,
    pub implicit_const: i64,
}

pub struct Abbreviation {
    pub tag: DwTag,
    pub has_children: bool,
    pub attributes: Box<[Specification]>,
}

#[derive(Default)]
pub struct Abbreviations {
    /// Codes 1, 2, 3 and so on, which is how compilers number them.
    consecutive: Vec<Abbreviation>,
    scattered: HashMap<u64, Abbreviation>,
}

impl Abbreviations {
    pub fn parse(mut cursor: Cursor, version: u16) -> Result<Self> {
        let start = cursor.position();
        let mut table = Abbreviations::default();
        let mut attributes = Vec::new();
        let narrow = |number: u64| {
            u16::try_from(number)
                .map_err(|_| corrupt!("the table at {start:#x} of .debug_abbrev is malformed"))
        };
        while !cursor.at_end() {
            let code = cursor.uleb();
            if code == 0 {
                break;
            }
            let tag = DwTag(narrow(cursor.uleb())?);
            let has_children = cursor.u8() != 0;
            attributes.clear();
            loop {
                let (name, form) = (DwAt(narrow(cursor.uleb())?), DwForm(narrow(cursor.uleb())?));
                if form.0 == 0 {
                    break;
                }
                let implicit_const = if form == DW_FORM_implicit_const { cursor.sleb() } else { 0 };
                let kind = Kind::of(name, form, version);
                attributes.push(Specification { name, form, kind, implicit_const });
            }
            let abbreviation =
                Abbreviation { tag, has_children, attributes: attributes[..].into() };
            if code == table.consecutive.len() as u64 + 1 {
                table.consecutive.push(abbreviation);
            } else {
                table.scattered.insert(code, abbreviation);
            }
        }
        if cursor.overran() {
            return Err(corrupt!(".debug_abbrev ends inside the table at {start:#x}"));
        }
        Ok(table)
    }

    #[inline]
    pub fn get(&self, code: u64) -> Option<&Abbreviation> {
        self.consecutive.get(code.wrapping_sub(1) as usize).or_else(|| self.scattered.get(&code))
    }
}
