//! Turns one file's DWARF into digests of what it means, whatever the encoding.

mod attributes;
mod entry;
mod expression;
mod lines;
mod liveness;
mod locations;
mod lower;
mod macros;
mod names;
mod paths;
mod program;
mod tree;
mod unit;

pub use attributes::describe_attributes;
pub use entry::Entry;
pub use lines::Sequence;
pub use program::{Position, Program};
pub use tree::{Flags, Kind, Reference, Tree};
pub use unit::Unit;
