//! Loads debug sections. Never decides what is equal or live, nor how to encode.

mod load;
mod sections;

pub use sections::{Reader, Region, Sections};
