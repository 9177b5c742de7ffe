//! Loads debug sections. Never decides what is equal or live, nor how to encode.
//!
//! To go through all of a file, load its [`Sections`]. To ask it a few questions, use [`read`].

mod load;
pub mod read;
mod sections;

pub use sections::{Reader, Region, Sections};
