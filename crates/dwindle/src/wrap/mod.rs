//! Runs compilers with the plugin loaded. Only [`JobFlags`] knows what the plugin can do.

pub mod cargo;
pub mod cc;
pub mod rustc;

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use clap::{Args, ValueEnum};
use dwindle_plugin::{Error, Inlining, Job};

use crate::report::text::complain;

#[derive(Args)]
struct JobFlags {
    /// Let a learned policy decide which calls to inline
    #[arg(long, value_enum, value_name = "GOAL")]
    inline: Goal,
    /// Use this model [default: the one built in]
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// Decisions for this project, which override the model
    #[arg(long, value_name = "FILE")]
    decisions: Option<PathBuf>,
    /// Append each decision and its features to this file, as a line of JSON
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Goal {
    /// For code built with -Oz or -Os
    Size,
}

impl JobFlags {
    fn job(&self) -> Result<Job, Error> {
        let [model, decisions, log] =
            [&self.model, &self.decisions, &self.log].map(Option::as_deref);
        match self.inline {
            Goal::Size => Job::inline_for_size(Inlining { model, decisions, log }),
        }
    }
}

/// Code that is optimized for speed is left to LLVM, which should not come as a surprise.
fn warn_of_speed_level(level: &str, cure: &str) {
    if matches!(level, "" | "1" | "2" | "3" | "fast") {
        complain(format_args!("warning: --inline size changes only code built with {cure}"));
    }
}

/// Returns only if the program cannot be started.
fn become_program(command: &mut Command) -> anyhow::Error {
    let cause = command.exec();
    Error::CannotRun { program: command.get_program().into(), cause }.into()
}
