//! What `pgo check` prints.

use std::collections::BTreeSet;
use std::fmt::Write;

use dwindle_flow::names;
use dwindle_profile::check::{Cause, Loss, Report};
use dwindle_symbolize::Demangler;
use serde_json::{Value, json};

use crate::report::text;

const MAX_LOSSES: usize = 10;
const MAX_NEVER_RUN: usize = 3;
const MAX_NAME: usize = 110;
const NEVER_RUN_CURE: &str =
    "If one matters for speed, and is not always inlined, train on work that runs it.";

fn name(cause: Cause) -> &'static str {
    match cause {
        Cause::DifferingCopies => "differing copies",
        Cause::ChangedSource => "changed source",
        Cause::ChangedSettings => "changed settings",
    }
}

fn cure(cause: Cause, report: &Report, is_stock: bool) -> String {
    let list =
        |flags: &BTreeSet<String>| flags.iter().map(String::as_str).collect::<Vec<_>>().join(" ");
    let mut cure = String::from(match (cause, is_stock) {
        (Cause::DifferingCopies, true) => {
            "Train and build through `dwindle cc` or `dwindle cargo`, where every copy keeps its counts."
        }
        (Cause::DifferingCopies, false) => {
            "The copies have different source: compile their files with the same macros."
        }
        (Cause::ChangedSource, true) => {
            "Train again. Trained and built through dwindle, an edited function keeps its counts."
        }
        (Cause::ChangedSource, false) => "Train again.",
        (Cause::ChangedSettings, true) => {
            "Train with the settings, paths and crate versions of this build. Or train and build through dwindle, which carries counts over."
        }
        (Cause::ChangedSettings, false) => "Train with the settings of this build.",
    });
    for (lead, flags) in
        [("Training had", &report.training_flags), ("This build has", &report.new_flags)]
    {
        if cause == Cause::ChangedSettings && !flags.is_empty() {
            let _ = write!(cure, " {lead} {}.", list(flags));
        }
    }
    cure
}

/// Never rounds a loss away.
pub fn share(report: &Report, counts: u64) -> String {
    match report.percent(counts) {
        percent if counts > 0 && percent < 0.01 => "<0.01%".into(),
        percent if counts < report.counts && percent > 99.99 => ">99.99%".into(),
        percent => format!("{percent:.2}%"),
    }
}

fn readable(name: &str, demangler: &mut Demangler) -> String {
    let symbol = names::original(names::symbol(name));
    String::from_utf8_lossy(demangler.demangle(symbol.as_bytes())).into()
}

pub fn to_text(report: &Report, is_stock: bool) -> String {
    let mut demangler = Demangler::default();
    let mut short = |name: &str| {
        let name = readable(name, &mut demangler);
        let cut = name.char_indices().nth(MAX_NAME).map(|(at, _)| format!("{}...", &name[..at]));
        text::escape(&cut.unwrap_or(name))
    };
    let lost = report.lost();
    let mut out = format!(
        "The {} uses {} of the profile's {} counts",
        if is_stock { "stock build" } else { "build through dwindle" },
        share(report, report.counts.saturating_sub(lost)),
        report.counts
    );
    if report.carried > 0 {
        let _ = write!(out, "; {} are carried over", share(report, report.carried));
    }
    out += if lost == 0 {
        ". None are lost.\n"
    } else {
        ".\n\n    lost  cause             function\n"
    };
    for loss in report.losses.iter().take(MAX_LOSSES) {
        let _ = writeln!(
            out,
            "{:>8}  {:<16}  {}",
            share(report, loss.lost),
            name(loss.cause),
            short(&loss.function)
        );
    }
    if report.losses.len() > MAX_LOSSES {
        let _ = writeln!(out, "and {} more; --json lists them", report.losses.len() - MAX_LOSSES);
    }
    for cause in report.losses.iter().map(|loss| loss.cause).collect::<BTreeSet<_>>() {
        let of_cause = report.losses.iter().filter(|loss| loss.cause == cause);
        let lost = share(report, of_cause.fold(0, |sum, loss| loss.lost.saturating_add(sum)));
        let _ = writeln!(
            out,
            "\n{}, {lost}: {}",
            name(cause),
            text::escape(&cure(cause, report, is_stock))
        );
    }
    if let count @ 1.. = report.never_run.len() {
        let _ = writeln!(out, "\nnever run, {count} of the build's functions: {NEVER_RUN_CURE}");
        // Short names are the project's own more often than those of templates.
        let mut names: Vec<_> = report.never_run.iter().collect();
        names.sort_by_key(|name| names::symbol(name).len());
        for name in names.into_iter().take(MAX_NEVER_RUN) {
            let _ = writeln!(out, "  {}", short(name));
        }
        if count > MAX_NEVER_RUN {
            let _ = writeln!(out, "  and {} more; --json lists them", count - MAX_NEVER_RUN);
        }
    }
    out
}

pub fn to_json(report: &Report, is_stock: bool, is_over_limit: bool) -> Value {
    let mut demangler = Demangler::default();
    let loss = |loss: &Loss| {
        json!({
            "function": readable(&loss.function, &mut demangler),
            "record": loss.function,
            "counts": loss.counts,
            "lost": loss.lost,
            "cause": name(loss.cause),
            "cure": cure(loss.cause, report, is_stock),
        })
    };
    let losses: Vec<_> = report.losses.iter().map(loss).collect();
    let never_run =
        |name: &String| json!({ "function": readable(name, &mut demangler), "record": name });
    let (lost, used) = (report.lost(), report.counts.saturating_sub(report.lost()));
    json!({
        "status": if is_over_limit { "over_limit" } else { "checked" },
        "build": if is_stock { "stock" } else { "dwindle" },
        "counts": report.counts,
        "used": used,
        "carried": report.carried,
        "lost": lost,
        "used_percent": report.percent(used),
        "lost_percent": report.percent(lost),
        "losses": losses,
        "never_run": report.never_run.iter().map(never_run).collect::<Vec<_>>(),
    })
}
