//! One module for each kind of command.

pub mod rewrite;
pub mod shims;
pub mod verify;
