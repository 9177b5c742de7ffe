//! Decodes the input. Keeps forms and raw bytes within reach, which rewriting needs and gimli hides.

mod abbrev;
mod allowance;
mod attribute;
mod code;
mod entry;
mod expression;
mod input;
mod lines;
mod lists;
mod pages;
mod program;
mod strings;
mod unit;

pub use allowance::Allowance;
pub use attribute::{Attribute, Kind};
pub use code::{AddressRange, CodeMap};
pub use dwindle_dwarf::read::{Cursor, Encoding};
pub use entry::{Entries, Entry};
pub use expression::{Operand, Operations, Reach};
pub use input::Input;
pub use lines::LineTable;
pub use lists::{ListEntry, ListKind};
pub use pages::PageReleaser;
pub use program::{Program, has_common_file};
pub use unit::{Family, Role, Unit};
