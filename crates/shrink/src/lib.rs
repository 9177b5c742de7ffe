//! The pipeline over files and folders: deduplicate, compress, verify, swap.
//!
//! ```no_run
//! use dwindle_shrink::{Options, find_tasks, run};
//!
//! let tasks = find_tasks(&["build".into()], None)?;
//! for report in run(&tasks, &Options::default(), &()) {
//!     println!("{}: {:?}", report.path.display(), report.outcome);
//! }
//! # Ok::<(), dwindle_shrink::Error>(())
//! ```

mod budget;
mod compare;
mod error;
mod options;
mod pipeline;
mod report;
mod rewrite;
mod schedule;
mod tasks;

pub use compare::compare_files;
pub use dwindle_elf::{Format, Level};
pub use error::Error;
pub use options::{Job, Options};
pub use report::{Note, Observer, Outcome, Report, Sizes, Skip, Step};
pub use schedule::run;
pub use tasks::{Task, find_tasks};
