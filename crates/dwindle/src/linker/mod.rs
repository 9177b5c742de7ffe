//! `ld.dwindle`: runs the real linker without compression, then compresses its output in place.

mod arguments;
pub mod driver;
mod real;

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::ExitCode;

use dwindle_shrink::{Options, Outcome, find_tasks};

use crate::process;
use crate::report::messages;
use arguments::Link;

/// The names under which this program is a linker, each with the real linker that it runs. gcc
/// knows no `--ld-path`, and looks in its `-B` folders for the usual names.
pub const NAMES: [(&str, &str); 6] = [
    ("ld.dwindle", "ld"),
    ("ld", "ld"),
    ("ld.bfd", "ld.bfd"),
    ("ld.gold", "ld.gold"),
    ("ld.lld", "ld.lld"),
    ("ld.mold", "ld.mold"),
];

pub fn run(default_linker: &str, arguments: Vec<OsString>) -> anyhow::Result<ExitCode> {
    let link = Link::parse(arguments)?;
    let old_output = stamp(&link.output);
    let status =
        real::run(link.linker.as_deref(), default_linker, &link.library_folders, &link.passed_on)?;
    let options = link.options();
    let output = link.into_output();
    if !status.success() {
        return Ok(process::end_like(status));
    }
    match options {
        // `--version` and `-o /dev/null` make no file, and an older one is not ours to change.
        Some(options) if stamp(&output).is_some_and(|new| Some(new) != old_output) => {
            rewrite(&output, &options)
        }
        _ => Ok(ExitCode::SUCCESS),
    }
}

/// Tells a regular file from whatever had its name before.
fn stamp(path: &Path) -> Option<(u64, i64, i64)> {
    let file = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
    Some((file.ino(), file.ctime(), file.ctime_nsec()))
}

fn rewrite(output: &Path, options: &Options) -> anyhow::Result<ExitCode> {
    // Only now, so that the real linker inherits the signals and the jobserver as we got them.
    let _tokens = process::start_pool(None, process::start())?;
    let mut reports = dwindle_shrink::run(&find_tasks(&[output.into()], None)?, options, &())?;
    // `--oformat binary` is no fault.
    reports
        .retain(|report| matches!(&report.outcome, Outcome::Failed(error) if !error.is_not_elf()));
    messages::tell_failures(&reports);
    Ok(if reports.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
