//! What `sizes` prints.

pub mod html;
mod treemap;

use std::fmt::Write;

use dwindle_shrink::{Survey, Trial, Weight};
use serde_json::{Value, json};

use super::table::size;
use super::text;

/// Template instances have names of thousands of characters.
const MAX_NAME_WIDTH: usize = 100;

struct List<'a> {
    key: &'static str,
    title: &'static str,
    weights: &'a [Weight],
}

fn lists(survey: &Survey) -> [List<'_>; 5] {
    let list = |key, title, weights| List { key, title, weights };
    [
        list("sections", "sections, as stored", &survey.sections),
        list("kinds", "kinds of debug entry", &survey.kinds),
        list("units", "units", &survey.units),
        list("types", "types, with all their copies", &survey.types),
        list("namespaces", "crates and namespaces", &survey.namespaces),
    ]
}

pub fn tables(survey: &Survey, top: usize) -> String {
    let mut tables = String::new();
    for List { title, weights, .. } in lists(survey).iter().filter(|it| !it.weights.is_empty()) {
        let _ = writeln!(tables, "{:>9} {:>9}  {title}", "size", "count");
        for Weight { name, bytes, count } in with_rest(weights, top) {
            let mut name = text::escape(&name);
            if let Some((cut, _)) = name.char_indices().nth(MAX_NAME_WIDTH) {
                name.replace_range(cut.., "...");
            }
            let _ = writeln!(tables, "{:>9} {count:>9}  {name}", size(bytes));
        }
        tables.push('\n');
    }
    for row in trial_rows(&survey.trials) {
        let (name, cells) = row.split_last().expect("a name");
        let cells: String = cells.iter().map(|cell| format!("{cell:>17} ")).collect();
        let _ = writeln!(tables, "{cells} {name}");
    }
    tables
}

pub fn json(survey: &Survey, top: usize) -> String {
    let weight = |it: &Weight| json!({ "name": it.name, "bytes": it.bytes, "count": it.count });
    let mut report = json!({});
    for List { key, weights, .. } in lists(survey) {
        report[key] = weights.iter().take(top).map(weight).collect();
    }
    let trial = |it: &Trial| {
        let (xz, zstd) = it.packed.map(|packed| (packed.xz, packed.zstd)).unzip();
        json!({ "name": it.name, "bytes": it.bytes, "xz_bytes": xz, "zstd_bytes": zstd })
    };
    report["results"] = Value::from_iter(survey.trials.iter().map(trial));
    super::json::to_text(&report)
}

/// The heaviest, and then all others as one.
fn with_rest(weights: &[Weight], top: usize) -> Vec<Weight> {
    let (shown, rest) = weights.split_at(top.min(weights.len()));
    let rest = (!rest.is_empty()).then(|| Weight {
        name: format!("({} more)", rest.len()),
        bytes: rest.iter().map(|weight| weight.bytes).sum(),
        count: rest.iter().map(|weight| weight.count).sum(),
    });
    shown.iter().cloned().chain(rest).collect()
}

/// The headings, and then each trial: its sizes beside those of the first, and its name.
fn trial_rows(trials: &[Trial]) -> Vec<Vec<String>> {
    let sizes = |trial: &Trial| -> Vec<u64> {
        [trial.bytes]
            .into_iter()
            .chain(trial.packed.iter().flat_map(|it| [it.xz, it.zstd]))
            .collect()
    };
    let first = trials.first().map(sizes).unwrap_or_default();
    let cell = |(&bytes, &first): (&u64, &u64)| {
        format!("{} ({:.0}%)", size(bytes), 100.0 * bytes as f64 / first as f64)
    };
    let row = |trial: &Trial| {
        sizes(trial).iter().zip(&first).map(cell).chain([trial.name.into()]).collect()
    };
    let headings = ["on disk", "inside xz", "inside zstd"].into_iter().take(first.len());
    let headings = headings.chain(["the whole file after"]).map(String::from).collect();
    [headings].into_iter().chain(trials.iter().map(row)).collect()
}
