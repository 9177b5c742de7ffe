//! Opens ELF files and archives, lends their sections, rewrites them, and swaps the result in.
//!
//! To read, use [`ElfFile`]. To change a file, open it as an [`Original`], write a [`Plan`] into a
//! [`Draft`], and let the draft replace it.
//!
//! ```
//! # let scratch = dwindle_testkit::Scratch::entered();
//! # scratch.sample("cc -g", "server");
//! use dwindle_elf::{Draft, Edit, ElfFile, Encoding, Format, Level, Original};
//!
//! let path = std::fs::canonicalize("server")?;
//! let (original, file) = (Original::open(&path)?, ElfFile::open(&path)?);
//! let encoding = Encoding::Compressed(Format::Zlib, Level::Default);
//! if let Some(plan) = file.plan(Edit { encoding, ..Edit::default() })? {
//!     let mut draft = Draft::replacing(&path)?;
//!     draft.write_elf(plan)?;
//!     draft.replace(&original, &[], true)?;
//! }
//! assert!(ElfFile::open(&path)?.debug_size() < file.debug_size());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod archive;
mod cache;
mod compressed;
mod crc;
mod error;
mod file;
mod find;
mod relocate;
mod rewrite;
mod role;
mod section;
mod source;
mod swap;
mod symbols;
mod thin;

pub use archive::Archive;
pub use cache::{Cache, CacheEntry, CachedBytes};
pub use dwindle_codec::{Format, LazyBytes, Level};
pub use error::{Error, Result};
pub use file::{ElfFile, Segment};
pub use find::{
    Debuginfod, Found, Judge, NotFound, Place, Search, SupplementLink, build_id_path, hex,
};
pub use rewrite::{Edit, Encoding, Plan, Written};
pub use section::Section;
pub use swap::{
    Contents, Draft, Original, Readers, is_draft_name, remove_if_stale, remove_stale_draft,
};
pub use symbols::Symbol;
pub use thin::update_thin_archive;
