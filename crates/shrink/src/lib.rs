//! The pipeline over files and folders: deduplicate, compress, verify, swap.
//!
//! ```no_run
//! use dwindle_shrink::{Options, find_tasks, run};
//!
//! let tasks = find_tasks(&["build".into()], None)?;
//! for report in run(&tasks, &Options::default(), &())? {
//!     println!("{}: {:?}", report.path.display(), report.outcome);
//! }
//! # Ok::<(), dwindle_shrink::Error>(())
//! ```

mod budget;
mod compare;
mod error;
mod link;
mod options;
mod pipeline;
mod report;
mod rewrite;
mod rules;
mod schedule;
mod share;
mod split;
mod survey;
mod tasks;

pub use compare::compare_files;
pub use dwindle_elf::{Format, Level, Search};
pub use error::Error;
pub use options::{Common, Job, Keep, Link, Options, Split};
pub use report::{Note, Observer, Outcome, Report, Sizes, Skip, Step};
pub use schedule::run;
pub use survey::{Packed, Survey, Trial, Weight, survey};
pub use tasks::{Task, find_tasks};
