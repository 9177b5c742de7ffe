//! Puts a new file in the place of an old one, so that a crash at any moment leaves one of the two.
//!
//! A draft is written with no name (`O_TMPFILE`), synced, linked under a temporary name and renamed.
//! Where the file system has no nameless files, it bears that name from the start. The name follows
//! from the target's, and the draft is locked while its writer lives. So the next run finds what a
//! killed run left, and knows that it may remove it.

mod attributes;
mod draft;
mod draft_name;
mod original;

pub use draft::Draft;
pub use draft_name::{is_draft_name, remove_if_stale, remove_stale_draft};
pub use original::{Contents, Original, Readers};
