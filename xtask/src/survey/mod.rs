//! Runs dwindle over much that others wrote, for the evidence in `docs/deduplication.md`.

mod debian;
mod gdb;
mod growth;

use anyhow::Result;
use clap::builder::PossibleValuesParser;

use crate::shell::Shell;
use crate::{is_selected, publish};

type Survey = fn(&Shell) -> Result<String>;

const SURVEYS: [(&str, Survey); 3] =
    [("debian", debian::survey), ("gdb", gdb::survey), ("growth", growth::survey)];

pub fn table_names() -> PossibleValuesParser {
    SURVEYS.map(|(name, _)| name).into()
}

pub fn run(shell: &Shell, tables: &[String]) -> Result<()> {
    for (name, survey) in SURVEYS.into_iter().filter(|(name, _)| is_selected(tables, name)) {
        let table = survey(&shell.inside(&format!("survey/{name}"))?)?;
        publish::show("docs/deduplication.md", name, &table)?;
    }
    Ok(())
}
