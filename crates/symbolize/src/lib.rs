//! From an address to its function, file, line and inline chain, reading only what that needs.
//!
//! ```no_run
//! use dwindle_symbolize::{Demangler, Search, Symbolizer};
//!
//! let program = Symbolizer::open("server".as_ref(), Search::from_environment().into())?;
//! let mut demangler = Demangler::default();
//! for frame in program.code(0x4a10).frames {
//!     let name = demangler.demangle(frame.function.unwrap_or(b"??"));
//!     println!("{}, line {}", name.escape_ascii(), frame.line);
//! }
//! program.save_to_cache()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bulk;
mod code;
mod data;
mod demangle;
mod inlines;
mod locals;
mod program;
mod symbols;

pub use code::{Code, Frame};
pub use data::{Data, Declaration};
pub use demangle::Demangler;
pub use dwindle_dwarf::read::{Entry, Error, SourceFile};
pub use dwindle_elf::{Cache, CacheEntry, Debuginfod, Error as FileError, NotFound, Search};
pub use locals::Local;
pub use program::Symbolizer;
pub use symbols::Symbol;
