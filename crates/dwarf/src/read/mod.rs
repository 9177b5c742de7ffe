//! Reads DWARF on demand: only the sections, shards and units that a question touches.
//!
//! A [`DebugFile`] owns all that has been decoded so far, and can be shared between threads. A
//! [`Unit`] and an [`Entry`] are cheap handles into it.

mod abbrev;
mod addresses;
mod cursor;
mod directory;
mod entry;
mod error;
mod file;
mod header;
mod line;
mod lists;
mod lookup;
mod memo;
mod overlap;
mod prefetch;
mod section;
mod split;
mod unit;
mod value;
mod walk;

pub use abbrev::{Abbreviation, MAX_ATTRIBUTES};
pub use cursor::Cursor;
pub use entry::Entry;
pub use error::{Damage, Error, Result};
pub use file::DebugFile;
pub use line::{Lines, Row, SourceFile};
pub use lookup::{Lookup, Offer};
pub use memo::Memo;
pub use prefetch::prefetch_locations;
pub use section::{LazySection, SectionId};
pub use unit::Unit;
pub use value::{Attribute, Encoding, Value};
pub use walk::Entries;
