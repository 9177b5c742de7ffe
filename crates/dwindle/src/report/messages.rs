//! Errors and hints.

use dwindle_shrink::{Error, Outcome, Report, Skip};

use super::text::{self, complain};
use super::totals::is_passed_over;

pub fn tell_failures(reports: &[Report]) {
    for report in reports {
        if let Outcome::Failed(error) = &report.outcome {
            complain(format_args!("{}: {}", text::path(&report.path), failure(error)));
        }
    }
}

pub fn failure(error: &Error) -> String {
    format!("{error}; file left unchanged")
}

/// Why the file was skipped, and its notes.
pub fn remarks(report: &Report) -> impl Iterator<Item = String> {
    let skip = match &report.outcome {
        Outcome::Skipped(skip) => Some(format!("skipped: {skip}")),
        _ => None,
    };
    skip.into_iter().chain(report.notes.iter().map(ToString::to_string))
}

/// Says once for each kind of skip what the user can do about it.
pub fn give_hints(reports: &[Report]) {
    let mut given = Vec::new();
    for report in reports.iter().filter(|report| !is_passed_over(report)) {
        let (Outcome::Skipped(skip) | Outcome::Failed(Error::SkippedNotSplit(skip))) =
            &report.outcome
        else {
            continue;
        };
        if let Some(hint) = hint(skip).filter(|hint| !given.contains(hint)) {
            complain(format_args!("hint: {}: {hint}", text::path(&report.path)));
            given.push(hint);
        }
    }
}

fn hint(skip: &Skip) -> Option<&'static str> {
    Some(match skip {
        Skip::NoDebugInfo { has_debuglink: true } => {
            "its debug info is in a separate file, which `readelf -p .gnu_debuglink` names; \
             run dwindle on that"
        }
        Skip::NoDebugInfo { has_debuglink: false } => {
            "to get debug info, compile with -g (for cargo, set `debug = true` in the profile) \
             and do not strip"
        }
        Skip::Signed => "run dwindle before signing, or pass --drop-signature and sign again",
        Skip::AppendedData => "run dwindle before the data is appended, or try --move-appended",
        Skip::Firmware => "pass --no-compat to compress it all the same",
        Skip::NotElf | Skip::AlreadySplit | Skip::Unsupported(_) => return None,
    })
}
