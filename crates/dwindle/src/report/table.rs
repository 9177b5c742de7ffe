//! The short table that ends a run.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::Write;
use std::time::Duration;

use dwindle_shrink::{Report, Sizes};

use super::totals::{Totals, is_passed_over, sizes};
use super::{messages, text};

/// Past this many files, only those that saved most get a row.
const MAX_ROWS: usize = 10;
/// Past this many files with the same remark, the others are counted.
const MAX_FILES_PER_REMARK: usize = 5;

pub fn render(reports: &[Report], elapsed: Duration) -> String {
    let totals = Totals::of(reports);
    let mut rows: Vec<_> =
        reports.iter().filter_map(|report| Some((report, sizes(report)?))).collect();
    let count = rows.len();
    if count > MAX_ROWS {
        rows.sort_by_key(|(_, (before, after))| Reverse(before.file.abs_diff(after.file)));
        rows.truncate(MAX_ROWS);
    }
    let mut table = String::new();
    if count > 0 {
        push_cells(
            &mut table,
            ["debug info", "after", "change", "whole file", "after", "time"],
            "file",
        );
    }
    for &(report, (before, after)) in &rows {
        push_row(&mut table, before, after, report.elapsed, &text::path(&report.path));
    }
    if count > 1 {
        let hidden = count - rows.len();
        let label = if hidden > 0 { format!("total, with {hidden} more") } else { "total".into() };
        push_row(&mut table, totals.before, totals.after, elapsed, &label);
    }
    push_remarks(&mut table, reports);
    table + &summary(&totals)
}

fn push_row(table: &mut String, before: Sizes, after: Sizes, time: Duration, name: &str) {
    let change = if before == after {
        "none".into()
    } else if before.file == 0 {
        "new".into()
    } else {
        format!("{:+.1}%", (after.debug as f64 / before.debug as f64 - 1.0) * 100.0)
    };
    let time = format!("{:.2} s", time.as_secs_f64());
    let cells = [
        &size(before.debug),
        &size(after.debug),
        &change,
        &size(before.file),
        &size(after.file),
        &time,
    ];
    push_cells(table, cells.map(String::as_str), name);
}

fn push_cells(table: &mut String, [a, b, c, d, e, f]: [&str; 6], name: &str) {
    let _ = writeln!(table, "{a:>10} {b:>9} {c:>8} {d:>11} {e:>9} {f:>8}  {name}");
}

pub(super) fn size(bytes: u64) -> String {
    match bytes as f64 {
        ..1e3 => format!("{bytes} B"),
        size @ ..999_950.0 => format!("{:.1} kB", size / 1e3),
        size @ ..999_950_000.0 => format!("{:.1} MB", size / 1e6),
        size => format!("{:.2} GB", size / 1e9),
    }
}

/// What was skipped and why, and the notes.
fn push_remarks(table: &mut String, reports: &[Report]) {
    let mut files_by_remark: BTreeMap<String, Vec<&Report>> = BTreeMap::new();
    for report in reports.iter().filter(|report| !is_passed_over(report)) {
        for remark in messages::remarks(report) {
            files_by_remark.entry(text::escape(&remark)).or_default().push(report);
        }
    }
    for (remark, files) in files_by_remark {
        for report in files.iter().take(MAX_FILES_PER_REMARK) {
            let _ = writeln!(table, "{}: {remark}", text::path(&report.path));
        }
        if files.len() > MAX_FILES_PER_REMARK {
            let others = files.len() - MAX_FILES_PER_REMARK;
            let _ = writeln!(table, "  and {others} more like it; --json lists them");
        }
    }
}

fn summary(totals: &Totals) -> String {
    let counts = [
        (totals.verified, "rewritten and verified"),
        (totals.rewritten - totals.verified, "rewritten"),
        (totals.created, "created"),
        (totals.unchanged, "with nothing left to do"),
        (totals.skipped, "skipped"),
        (totals.failed, "failed"),
        (totals.passed_over, "passed over (not ELF, or no debug info)"),
    ];
    let parts = counts.iter().filter(|(count, _)| *count > 0);
    let parts: Vec<_> = parts.map(|(count, what)| format!("{count} {what}")).collect();
    if parts.is_empty() {
        "No files found.\n".into()
    } else {
        format!("Files: {}.\n", parts.join(", "))
    }
}
