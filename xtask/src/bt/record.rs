//! The figures and their tables.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::speed;
use crate::publish::{fill, renew};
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
    renew(["xtask/backtraces.json", "docs/backtrace-benchmarks.md"], |record: &mut Record, page| {
        change(record);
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
            fill(page, name, &lines.concat())?;
        }
        Ok(())
    })
}
