//! Abbreviation tables, with each attribute's meaning worked out once.

use dwindle_dwarf::read::MAX_ATTRIBUTES;
use gimli::constants::*;
use hashbrown::HashMap;

use super::{Cursor, Encoding, Kind};
use crate::error::{Result, corrupt, unsupported};

#[derive(Clone, Copy)]
pub struct Specification {
    pub name: DwAt,
    pub form: DwForm,
    pub kind: Kind,
    /// The bytes of a form whose value is a plain number of fixed size.
    pub width: Option<u8>,
    /// Whether that number counts from the start of the unit.
    pub is_relative: bool,
    /// What the abbreviation itself adds to the number.
    pub implicit: u64,
}

impl Specification {
    fn new(name: DwAt, form: DwForm, implicit: u64, encoding: Encoding) -> Self {
        let kind = Kind::of(name, form, encoding.version);
        let width = match form {
            _ if kind == Kind::Unknown => None,
            DW_FORM_flag_present | DW_FORM_implicit_const => Some(0),
            DW_FORM_data1 | DW_FORM_flag => Some(1),
            DW_FORM_data2 => Some(2),
            DW_FORM_data4 | DW_FORM_ref4 => Some(4),
            DW_FORM_data8 => Some(8),
            DW_FORM_strp | DW_FORM_sec_offset => Some(encoding.offset_size),
            DW_FORM_addr => Some(encoding.address_size),
            _ => None,
        };
        Specification { name, form, kind, width, is_relative: form == DW_FORM_ref4, implicit }
    }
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
    pub has_wide_references: bool,
    pub has_implicit_constants: bool,
}

impl Abbreviations {
    pub fn parse(cursor: &mut Cursor, encoding: Encoding) -> Result<Self> {
        let start = cursor.position();
        let mut table = Abbreviations::default();
        let mut attributes = Vec::new();
        let narrow = |number: u64| {
            u16::try_from(number)
                .map_err(|_| corrupt!("the table at {start:#x} of .debug_abbrev is malformed"))
        };
        while !cursor.is_done() {
            let code = cursor.uleb();
            if code == 0 {
                break;
            }
            let tag = DwTag(narrow(cursor.uleb())?);
            let has_children = cursor.byte() != 0;
            attributes.clear();
            loop {
                let (name, form) = (DwAt(narrow(cursor.uleb())?), DwForm(narrow(cursor.uleb())?));
                if form.0 == 0 {
                    break;
                }
                if attributes.len() == MAX_ATTRIBUTES {
                    return Err(unsupported!("an entry has more than {MAX_ATTRIBUTES} attributes"));
                }
                let implicit = match form {
                    DW_FORM_implicit_const => cursor.sleb() as u64,
                    _ => (form == DW_FORM_flag_present).into(),
                };
                table.has_wide_references |= matches!(form, DW_FORM_ref4 | DW_FORM_ref8);
                table.has_implicit_constants |= form == DW_FORM_implicit_const;
                attributes.push(Specification::new(name, form, implicit, encoding));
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
