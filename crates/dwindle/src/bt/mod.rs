//! `bt (--pid PID | CORE)`.

mod json;
mod layout;

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail};
use clap::Args;
use dwindle_backtrace::{Options, Report, Values};

use crate::cli::Style;
use crate::report::text;
use crate::symbolizer::SearchFlags;

#[derive(Args)]
pub struct Flags {
    /// A core file, plain or compressed with zstd, xz or lz4; `-` for standard input
    #[arg(required_unless_present = "pid")]
    core: Option<PathBuf>,
    /// A running process; it is stopped only while its stacks are copied
    #[arg(short, long, conflicts_with = "core")]
    pid: Option<u32>,
    /// The program, if it is not where the process had it
    #[arg(short, long, value_name = "EXE")]
    exe: Option<PathBuf>,
    /// Show locals too, and the members of structures and arrays
    #[arg(long)]
    full: bool,
    /// Show no arguments, for a report that must hold no secrets
    #[arg(long, conflicts_with = "full")]
    no_values: bool,
    /// Show each thread alone, even if others have the same stack
    #[arg(long)]
    each_thread: bool,
    #[command(flatten)]
    search: SearchFlags,
}

pub fn run(flags: &Flags, style: Style) -> anyhow::Result<ExitCode> {
    crate::process::keep_freed_memory();
    let values = match (flags.full, flags.no_values) {
        (true, _) => Values::Full,
        (_, true) => Values::None,
        _ => Values::Arguments,
    };
    let (search, executable) = (flags.search.search(), flags.exe.clone());
    let options = Options { search, executable, values, each_thread: flags.each_thread };
    let report = match (flags.pid, &flags.core) {
        (Some(pid), _) => dwindle_backtrace::of_process(pid, &options)
            .with_context(|| format!("process {pid}"))?,
        (None, Some(core)) => of_core(core, &options).with_context(|| text::path(core))?,
        (None, None) => bail!("name a core, or a process with --pid"),
    };
    if style.json {
        text::print(&json::report(&report))?;
    } else {
        let is_wanted = std::env::var_os("NO_COLOR").is_none_or(|it| it.is_empty());
        text::print(&layout::report(&report, is_wanted && io::stdout().is_terminal()))?;
        report.notes.iter().filter(|_| !style.quiet).for_each(text::complain);
    }
    Ok(ExitCode::SUCCESS)
}

fn of_core(path: &Path, options: &Options) -> anyhow::Result<Report> {
    let file = match path.to_str() {
        Some("-") => io::stdin().as_fd().try_clone_to_owned()?.into(),
        _ => File::open(path)?,
    };
    Ok(dwindle_backtrace::of_core(file, options)?)
}
