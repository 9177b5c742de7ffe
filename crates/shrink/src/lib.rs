//! The pipeline over files and folders: deduplicate, compress, verify, swap.
//!
//! ```
//! # let scratch = dwindle_testkit::Scratch::entered();
//! # scratch.sample("cc -g", "server");
//! use dwindle_shrink::{Options, Outcome, find_tasks, run};
//!
//! let tasks = find_tasks(&["server".into()], None)?;
//! let reports = run(&tasks, &Options::default(), &())?;
//! let Outcome::Rewritten { before, after, verified } = reports[0].outcome else {
//!     panic!("{:?}", reports[0].outcome)
//! };
//! assert!(verified && after.debug < before.debug / 2);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod budget;
mod compare;
mod error;
mod link;
mod options;
mod paths;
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
pub use dwindle_dedup::Link;
pub use dwindle_elf::{Format, Level, Search};
pub use error::Error;
pub use options::{Common, Job, Keep, Options, Split};
pub use report::{Note, Observer, Outcome, Report, Sizes, Skip, Step};
pub use schedule::run;
pub use survey::{Packed, Survey, Trial, Weight, survey};
pub use tasks::{Task, find_tasks};
