//! `.debug_names`, as clang, lld and gdb write it.
//!
//! Each table keeps its units. gdb 13 aborts at the first reference between units if it has loaded
//! such a table, and it loads only a section with a single one. So the partial units get a table
//! of their own, unless a later gdb made the index, and a file that gdb 13 indexed gets none.

mod read;
mod write;

use gimli::constants::*;

pub use read::read;
pub use write::write;

use crate::read::Input;

pub struct Table<'a> {
    offset_size: u8,
    augmentation: &'a [u8],
    /// Indexes of input units.
    pub compile_units: Vec<usize>,
    type_units: Vec<usize>,
    /// The signatures of the type units in `.dwo` files.
    foreign_types: &'a [u8],
    entries: Vec<Entry>,
    /// The lists of attributes that need no change.
    details: Vec<Vec<(DwIdx, DwForm, u64)>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Name {
    hash: Option<u32>,
    /// Its offset in the input's `.debug_str`.
    string: u64,
}

#[derive(Clone, Copy)]
struct Entry {
    name: Name,
    tag: DwTag,
    /// The index of an input unit.
    unit: Option<usize>,
    /// An index into [`Table::foreign_types`].
    foreign_type: Option<u64>,
    /// Of the entry that it names, from the start of the unit. gdb 13 gives none.
    offset: Option<u64>,
    /// gdb counts that offset from the start of the section.
    is_in_section: bool,
    parent: Parent,
    details: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Parent {
    Unknown,
    NotIndexed,
    /// An index into the table's entries.
    Entry(usize, DwForm),
}

impl Table<'_> {
    pub fn is_by_old_gdb(&self) -> bool {
        self.augmentation == b"GDB\0"
    }
    pub fn positions(&self, input: &Input) -> impl Iterator<Item = u64> {
        self.entries.iter().filter_map(|entry| entry.position(input))
    }
}

impl Entry {
    /// `None` unless it names an entry of this file.
    fn position(&self, input: &Input) -> Option<u64> {
        let unit = &input.units[self.unit?];
        let is_here = self.foreign_type.is_none() && !unit.is_skeleton();
        self.offset.filter(|_| is_here).map(|offset| unit.start.saturating_add(offset))
    }
}

/// The bytes of a form that a table may use. 0 for `DW_FORM_flag_present`, `None` for LEB128.
fn fixed_width(form: DwForm, offset_size: u8) -> Option<u8> {
    Some(match form {
        DW_FORM_flag_present => 0,
        DW_FORM_data1 | DW_FORM_ref1 | DW_FORM_flag => 1,
        DW_FORM_data2 | DW_FORM_ref2 => 2,
        DW_FORM_data4 | DW_FORM_ref4 => 4,
        DW_FORM_data8 | DW_FORM_ref8 | DW_FORM_ref_sig8 => 8,
        DW_FORM_ref_addr => offset_size,
        _ => return None,
    })
}
