//! The report for scripts.

use std::fmt::Write as _;
use std::fs::File;
use std::io::{self, Write as _};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use dwindle_shrink::{Outcome, Report, Sizes};
use serde_json::{Value, json};

use super::text;
use super::totals::{Totals, is_passed_over, sizes};

static IS_WANTED: AtomicBool = AtomicBool::new(false);

pub fn render(reports: &[Report], elapsed: Duration) -> String {
    let totals = Totals::of(reports);
    let files: Vec<_> = reports.iter().filter(|report| !is_passed_over(report)).map(file).collect();
    to_text(&json!({
        "files": files,
        "total": {
            "rewritten": totals.rewritten,
            "created": totals.created,
            "unchanged": totals.unchanged,
            "skipped": totals.skipped,
            "failed": totals.failed,
            "passed_over": totals.passed_over,
            "before": bytes(totals.before),
            "after": bytes(totals.after),
            "seconds": elapsed.as_secs_f64(),
        },
    }))
}

pub fn want_failures(is_wanted: bool) {
    IS_WANTED.store(is_wanted, Relaxed);
}

/// On one line, as `symbolize` prints all its objects.
pub fn print_failure(reason: &str) {
    if !IS_WANTED.load(Relaxed) {
        return;
    }
    let line = to_line(&json!({ "status": "failed", "reason": reason }));
    // Past the lock, which a thread that a signal has stopped may hold. The reason also goes to
    // standard error.
    let stdout = io::stdout().as_fd().try_clone_to_owned();
    let _ = stdout.and_then(|stdout| File::from(stdout).write_all(line.as_bytes()));
}

/// JSON in which no character is a command to a terminal. serde escapes only those below a space.
pub fn to_text(value: &Value) -> String {
    harmless(&format!("{value:#}\n"))
}

/// Like [`to_text`], on one line.
pub fn to_line(value: &Value) -> String {
    harmless(&format!("{value}\n"))
}

fn harmless(json: &str) -> String {
    let mut escaped = String::new();
    for character in json.chars() {
        if character > ' ' && text::is_command(character) {
            let _ = write!(escaped, "\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped
}

fn file(report: &Report) -> Value {
    let mut file = match &report.outcome {
        Outcome::Rewritten { verified, .. } => {
            json!({ "status": "rewritten", "verified": verified })
        }
        Outcome::Created(_) => json!({ "status": "created" }),
        Outcome::Unchanged(_) => json!({ "status": "unchanged" }),
        Outcome::Skipped(skip) => json!({ "status": "skipped", "reason": skip.to_string() }),
        Outcome::Failed(error) => json!({ "status": "failed", "reason": error.to_string() }),
    };
    file["path"] = report.path.to_string_lossy().into();
    if report.path.to_str().is_none() {
        file["path_bytes"] = report.path.as_os_str().as_bytes().into();
    }
    if let Some((before, after)) = sizes(report) {
        file["before"] = bytes(before);
        file["after"] = bytes(after);
    }
    file["notes"] = report.notes.iter().map(ToString::to_string).collect();
    file["seconds"] = report.elapsed.as_secs_f64().into();
    file
}

fn bytes(sizes: Sizes) -> Value {
    json!({ "file_bytes": sizes.file, "debug_bytes": sizes.debug })
}
