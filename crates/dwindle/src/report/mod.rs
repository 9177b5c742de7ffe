//! Everything that the user sees. Results go to standard output; errors, hints and progress to
//! standard error.

pub mod json;
pub mod messages;
pub mod progress;
pub mod sizes;
pub mod table;
pub mod text;
mod totals;
