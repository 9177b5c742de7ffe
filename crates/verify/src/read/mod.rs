//! Turns one file's DWARF into digests of what it means, whatever the encoding.

mod attributes;
mod classify;
mod describe;
mod entry;
mod expression;
mod lines;
mod links;
mod liveness;
mod locations;
mod lower;
mod macros;
mod names;
mod paths;
mod patience;
mod plan;
mod program;
mod roles;
mod strings;
mod tables;
mod tree;
mod unit;

pub use describe::describe_attributes;
pub use entry::{Entry, Id};
pub use lines::Sequence;
pub use links::{Edge, Linked, Links};
pub use program::{Position, Program};
pub use tree::{Flags, Kind, Reference, Tree};
pub use unit::{Unit, printable};
