//! Writes the recorded figures into the docs.

mod chart;
mod markdown;

use std::fs;

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::bench::tables::TABLES;
use crate::repository;
use crate::results::Results;

pub fn all(results: &Results, page: &mut String) -> Result<()> {
    fill(page, "setting", &format!("{}\n", results.setting))?;
    fill(page, "judge", &markdown::verdicts(&results.verdicts))?;
    for table in TABLES {
        if let Some(grid) = results.tables.get(table.name) {
            fill(page, table.name, &markdown::costs(table, grid))?;
        }
    }
    if let Some(grid) = results.tables.get("shrink") {
        fs::write(repository().join("docs/shrink.svg"), chart::render(grid))?;
    }
    Ok(())
}

/// Changes a record of figures, which is kept so that a run may renew only some, and its page.
pub fn renew<Record: Serialize + DeserializeOwned>(
    [record_path, page_path]: [&str; 2],
    change: impl FnOnce(&mut Record, &mut String) -> Result<()>,
) -> Result<()> {
    let [record_path, page_path] = [record_path, page_path].map(|it| repository().join(it));
    let mut record = serde_json::from_slice(&fs::read(&record_path)?)?;
    let mut page = fs::read_to_string(&page_path)?;
    change(&mut record, &mut page)?;
    fs::write(page_path, page)?;
    Ok(fs::write(record_path, serde_json::to_string_pretty(&record)? + "\n")?)
}

/// Prints a table that is always measured whole, and puts it on its page.
pub fn show(page_path: &str, name: &str, table: &str) -> Result<()> {
    eprint!("{table}");
    let page_path = repository().join(page_path);
    let mut page = fs::read_to_string(&page_path)?;
    fill(&mut page, name, table)?;
    Ok(fs::write(page_path, page)?)
}

/// Replaces what stands between `<!-- NAME -->` and the next `<!-- end -->`.
pub fn fill(page: &mut String, name: &str, text: &str) -> Result<()> {
    let marker = format!("<!-- {name} -->\n");
    let start = page.find(&marker).map(|start| start + marker.len());
    let range = start.and_then(|start| Some(start..start + page[start..].find("<!-- end -->")?));
    let range = range.with_context(|| format!("the page has no place for {name}"))?;
    page.replace_range(range, &format!("\n{text}\n"));
    Ok(())
}

/// About three significant digits.
pub fn number(value: f64) -> String {
    let decimals = [100.0, 10.0, 0.1].iter().filter(|&&bound| value < bound).count();
    format!("{value:.decimals$}")
}
