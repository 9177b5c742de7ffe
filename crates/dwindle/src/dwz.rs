//! The `dwz` drop-in: dwz's flags and exit statuses over `dedup`.

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::error::{ContextKind, ErrorKind};
use clap::{ArgAction, CommandFactory, Parser};
use dwindle_shrink::{Common, Error, Job, Link, Options, Outcome, Report, Skip, find_tasks};

use crate::process;
use crate::report::messages;
use crate::report::text::{self, complain};

pub const NAME: &str = "dwz";
/// For packaging tools, which pass on no flags of ours.
const COMPRESS_VARIABLE: &str = "DWINDLE_DWZ_COMPRESS";

// Scripts tell dwz's harmless outcomes from its failures by these phrases.
const NO_DEBUG_INFO: &str = ".debug_info section not present";
const NO_GAIN: &str = "DWARF compression not beneficial";
const NOTHING_SHARED: &str = "No suitable DWARF found for multifile optimization";

/// Deduplicates debug info, as `dwindle dedup` does. The result is verified, and uncompressed
#[derive(Parser)]
#[command(name = NAME, version = concat!("version 0.15 (dwindle ", env!("CARGO_PKG_VERSION"), ")"))]
#[command(disable_help_flag = true, disable_version_flag = true)]
#[command(args_override_self = true, infer_long_args = true)]
#[command(after_help = "Example:\n  dwz -m common.debug server client")]
struct Flags {
    #[arg(default_value = "a.out")]
    files: Vec<PathBuf>,
    /// Write here and keep the input
    #[arg(short, long)]
    output: Option<PathBuf>,
    /// Move what several of GCC's files share into this one
    #[arg(short, long)]
    multifile: Option<PathBuf>,
    /// The name that links to the multifile record [default: as given to -m]
    #[arg(short = 'M', long, value_name = "NAME")]
    multifile_name: Option<PathBuf>,
    /// Record the multifile's relative path from each file
    #[arg(short, long, conflicts_with = "multifile_name")]
    relative: bool,
    /// Threads to use
    #[arg(short, long, value_name = "N")]
    jobs: Option<usize>,
    /// Print only errors
    #[arg(short, long)]
    quiet: bool,
    /// Link the multifile by DWARF 5's .debug_sup, which only new debuggers read
    #[arg(short = '5', long)]
    dwarf_5: bool,
    #[command(flatten)]
    _ignored: Ignored,
    /// Print the version
    #[arg(short, long, action = ArgAction::Version)]
    version: (),
    /// Print this help
    #[arg(long, action = ArgAction::Help)]
    help: (),
}

/// Hard links always stay links, no file is too large, and the rest needs no choice.
#[derive(clap::Args)]
#[command(next_help_heading = "Accepted, to no effect")]
struct Ignored {
    #[arg(short, long)]
    hardlink: bool,
    #[arg(short, long, value_name = "COUNT", value_parser = limit)]
    low_mem_die_limit: Option<u64>,
    #[arg(short = 'L', long, value_name = "COUNT", value_parser = limit)]
    max_die_limit: Option<u64>,
    #[arg(short = 'p', long, value_name = "SIZE")]
    multifile_pointer_size: Option<String>,
    #[arg(short = 'e', long, value_name = "ORDER")]
    multifile_endian: Option<String>,
    #[arg(long)]
    odr: bool,
    #[arg(long)]
    no_odr: bool,
    #[arg(long, value_name = "MODE", value_parser = ["basic", "link"])]
    odr_mode: Option<String>,
    #[arg(long)]
    import_optimize: bool,
    #[arg(long)]
    no_import_optimize: bool,
}

fn limit(text: &str) -> Result<u64, std::num::ParseIntError> {
    if text == "none" { Ok(u64::MAX) } else { text.parse() }
}

/// dwz ends with 1 on any kind of failure.
pub fn run(arguments: Vec<OsString>) -> ExitCode {
    let has_passed = match Flags::try_parse_from([NAME.into()].into_iter().chain(arguments)) {
        Ok(flags) => dedup(flags).unwrap_or_else(|error| {
            complain(format_args!("{error:#}"));
            false
        }),
        Err(error) if error.kind() == ErrorKind::UnknownArgument => {
            let flag = error.get(ContextKind::InvalidArg).map(ToString::to_string);
            refuse_flag(&flag.unwrap_or_default());
            false
        }
        Err(error) => error.print().is_ok() && !error.use_stderr(),
    };
    if has_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// As getopt does, which also takes `-?` for a mistake.
fn refuse_flag(flag: &str) {
    match flag.strip_prefix('-') {
        Some("?") => {}
        Some(letter) if !letter.starts_with('-') => {
            complain(format_args!("invalid option -- '{letter}'"));
        }
        _ => complain(format_args!("unrecognized option '{flag}'")),
    }
    let _ = write!(io::stderr(), "{}", Flags::command().render_help());
}

fn dedup(flags: Flags) -> anyhow::Result<bool> {
    anyhow::ensure!(flags.output.is_none() || flags.files.len() == 1, "-o takes a single file");
    if let Some(folder) = flags.files.iter().find(|path| path.is_dir()) {
        anyhow::bail!("{} is a folder", text::path(folder));
    }
    let _tokens = process::start_pool(flags.jobs.and_then(NonZeroUsize::new), process::start())?;
    process::allow_many_files();
    let common = flags.multifile.map(|path| {
        let name = flags.multifile_name.or((!flags.relative).then(|| path.clone()));
        let link = if flags.dwarf_5 { Link::Standard } else { Link::Gnu };
        Common { path, name, gcc_only: true, link }
    });
    let (job, compress_strings) = match env::var(COMPRESS_VARIABLE).unwrap_or_default().as_str() {
        "" | "0" => (Job::Dedup, false),
        "strings" => (Job::Dedup, true),
        "1" => (Job::Shrink, false),
        _ => anyhow::bail!("{COMPRESS_VARIABLE} must be 0, 1 or strings"),
    };
    let options = Options {
        job,
        compress_strings,
        common,
        needs_debug_info: flags.output.is_some(),
        needs_plain_input: job == Job::Dedup,
        ..Options::default()
    };
    let tasks = find_tasks(&flags.files, flags.output.as_deref())?;
    let reports = dwindle_shrink::run(&tasks, &options, &())?;
    for report in reports.iter().filter(|report| !flags.quiet || has_failed(report)) {
        for remark in remarks(report) {
            complain(format_args!("{}: {remark}", text::path(&report.path)));
        }
    }
    if let Some(common) = options.common.filter(|common| !flags.quiet && !common.path.exists()) {
        complain(format_args!("{}: {NOTHING_SHARED}", text::path(&common.path)));
    }
    Ok(!reports.iter().any(has_failed))
}

fn has_failed(report: &Report) -> bool {
    matches!(report.outcome, Outcome::Failed(_))
}

fn remarks(report: &Report) -> Vec<String> {
    match &report.outcome {
        Outcome::Skipped(Skip::NoDebugInfo { .. }) | Outcome::Failed(Error::NoDebugInfo) => {
            vec![NO_DEBUG_INFO.into()]
        }
        Outcome::Unchanged(_) if report.notes.is_empty() => vec![NO_GAIN.into()],
        Outcome::Failed(error) => vec![messages::failure(error)],
        _ => messages::remarks(report).collect(),
    }
}
