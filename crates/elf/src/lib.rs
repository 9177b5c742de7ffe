//! Opens ELF files and lends their sections.

mod compressed;
mod error;
mod file;
mod section;
mod source;

pub use error::{Error, Result};
pub use file::{ElfFile, Segment};
pub use section::Section;
