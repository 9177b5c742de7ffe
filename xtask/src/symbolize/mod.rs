//! Measures `dwindle symbolize` beside its peers, checks its frames, and writes its benchmark page.

mod agreement;
mod partial_units;
mod speed;

use std::collections::BTreeMap;

use anyhow::Result;
use clap::builder::PossibleValuesParser;

use crate::inputs::Input;
use crate::publish::{fill, renew};
use crate::shell::Shell;
use crate::{addresses, is_selected};
pub use speed::build_small;

const INPUTS: [&str; 4] = ["ceph-osd", "jvm", "vmlinux", "rust-dev"];
const ADDRESSES: usize = 100_000;

/// The rows of each table, by input.
type Record = BTreeMap<String, BTreeMap<String, String>>;

pub fn table_names() -> PossibleValuesParser {
    let others = ["agreement", "small", "partial-units"];
    PossibleValuesParser::new(speed::CASES.iter().map(|case| case.name).chain(others))
}

pub fn run(shell: &Shell, inputs: &[&Input], tables: &[String]) -> Result<()> {
    let shell = shell.with("DWINDLE_CACHE_DIR", shell.path("cache"));
    for input in inputs.iter().filter(|input| INPUTS.contains(&input.name)) {
        let prepare = || {
            let shell = input.prepare(&shell)?;
            addresses::write_sample(&input.path(&shell), ADDRESSES, &shell.path("addresses"))?;
            anyhow::Ok(shell)
        };
        for case in speed::CASES.iter().filter(|case| is_selected(tables, case.name)) {
            record(case.name, input.name, speed::measure(&prepare()?, case)?)?;
        }
        if is_selected(tables, "agreement") {
            record("agreement", input.name, agreement::check(&prepare()?, &input.path(&shell))?)?;
        }
    }
    if is_selected(tables, "small") {
        record("small", "one C file", speed::measure_small(&shell)?)?;
    }
    if is_selected(tables, "partial-units") {
        for count in partial_units::COUNTS {
            record("partial-units", &format!("{count:6}"), partial_units::measure(&shell, count)?)?;
        }
    }
    Ok(())
}

fn record(table: &str, input: &str, cells: String) -> Result<()> {
    eprintln!("{table}, {input}: {cells}");
    renew(["xtask/symbolize.json", "docs/symbolize-benchmarks.md"], |record: &mut Record, page| {
        let rows = record.entry(table.into()).or_default();
        rows.insert(input.into(), cells);
        let head = match table {
            "agreement" => agreement::HEAD,
            _ => speed::HEAD,
        };
        let mut text = format!("| {head} |\n|---|{}\n", "--:|".repeat(head.matches('|').count()));
        text.extend(rows.iter().map(|(input, cells)| format!("| {} | {cells} |\n", input.trim())));
        fill(page, table, &text)
    })
}
