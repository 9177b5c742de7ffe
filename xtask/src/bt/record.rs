//! The figures, which are kept so that a run may renew only some, and their tables.

use std::collections::BTreeMap;
use std::fs;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::speed;
use crate::publish::fill;
use crate::repository;
use crate::results::Cost;

#[derive(Default, Serialize, Deserialize)]
pub struct Record {
    /// By server and source, and then by tool.
    pub speed: BTreeMap<String, BTreeMap<String, Cost>>,
    /// The others hold the cells of each row, by its first.
    pub agreement: BTreeMap<String, String>,
    pub pause: BTreeMap<String, String>,
    pub scale: BTreeMap<String, String>,
}

pub fn record(change: impl FnOnce(&mut Record)) -> Result<()> {
    let [record_path, page_path] =
        ["xtask/backtraces.json", "docs/backtrace-benchmarks.md"].map(|it| repository().join(it));
    let mut record: Record = serde_json::from_slice(&fs::read(&record_path)?)?;
    change(&mut record);
    let mut page = fs::read_to_string(&page_path)?;
    let (costs, ratios) = (speed::costs(&record.speed), speed::ratios(&record.speed));
    let rows = |rows: &BTreeMap<String, String>| -> Vec<_> {
        rows.iter().map(|(name, cells)| format!("{name} | {cells}")).collect()
    };
    let headed = |head: &str, rows: Vec<String>| [vec![head.to_string()], rows].concat();
    for (name, rows) in [
        ("ratios", ratios),
        ("costs", costs),
        (
            "agreement",
            headed(
                "server | files | gdb's frames | others | gdb's values | wrong",
                rows(&record.agreement),
            ),
        ),
        ("pause", headed("tool | median ms | worst ms", rows(&record.pause))),
        ("scale", headed("case | ms | peak MB", rows(&record.scale))),
    ] {
        let mut lines: Vec<_> = rows.iter().map(|row| format!("| {row} |\n")).collect();
        lines.insert(1, format!("|---|{}\n", "--:|".repeat(rows[0].matches('|').count())));
        fill(&mut page, name, &lines.concat())?;
    }
    fs::write(page_path, page)?;
    Ok(fs::write(record_path, serde_json::to_string_pretty(&record)? + "\n")?)
}
