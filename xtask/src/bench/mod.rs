//! Runs dwindle and its peers side by side.

pub mod measure;
pub mod tables;

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use clap::builder::PossibleValuesParser;

use crate::inputs::{Input, Kind};
use crate::results::Results;
use crate::shell::Shell;
use crate::{addresses, is_selected};
use tables::TABLES;

const ADDRESSES: usize = 1000;

const DESCRIBE_SETTING: &str = r#"
    version() { "$1" --version 2>&1 | grep -Eo '[0-9]+\.[0-9.]+' | head -n 1; }
    printf '%s cores of an %s, %s. Versions:' "$(nproc)" \
        "$(sed -n 's/^model name.*: //p' /proc/cpuinfo | head -n 1)" \
        "$(. /etc/os-release; echo "$PRETTY_NAME")"
    for tool in dwz objcopy eu-elfcompress clang mold pigz gdb; do
        printf ' %s %s,' $tool "$(version $tool)"
    done
    echo " rustc $(version rustc)."
"#;

pub fn table_names() -> PossibleValuesParser {
    PossibleValuesParser::new(TABLES.iter().map(|table| table.name))
}

pub fn run(shell: &Shell, inputs: &[&Input], selection: &[String], runs: usize) -> Result<()> {
    let setting = shell.run(DESCRIBE_SETTING)?;
    for input in inputs {
        let tables = TABLES.iter().filter(|table| is_selected(selection, table.name));
        // Tables share commands, and one measurement serves them all.
        let mut measured = HashMap::new();
        for table in tables.filter(|table| table.covers(input)) {
            let shell = prepare(shell, input)?;
            shell.run(table.setup)?;
            let mut row = BTreeMap::new();
            for tool in table.tools() {
                let cost = match measured.get(tool.line) {
                    Some(known) => Clone::clone(known),
                    None => measure::fastest(&shell, table.reset, tool, runs)?,
                };
                let shown = cost.as_ref().map(|cost| format!("{:.2} s", cost.wall_seconds));
                eprintln!("{}, {}: {}", input.name, tool.name, shown.unwrap_or_else(String::clone));
                measured.insert(tool.line, cost.clone());
                row.insert(tool.name.to_owned(), cost);
            }
            shell.run("rm -rf prepared out between addresses")?;
            Results::record(|results| {
                results.setting.clone_from(&setting);
                results.tables.entry(table.name.into()).or_default().insert(input.name.into(), row);
            })?;
        }
    }
    Ok(())
}

/// Sets the variables and writes the files that the tables' commands use.
fn prepare(shell: &Shell, input: &Input) -> Result<Shell> {
    let shell = input.prepare(shell)?.with("DWZ_FLAGS", input.dwz_flags);
    // Reading it brings it into the page cache for the first tool too.
    shell.run(r#"find -L "$IN" -type f -exec cat {} + > /dev/null"#)?;
    let Kind::Program { function, arguments } = input.kind else { return Ok(shell) };
    addresses::write_sample(&input.path(&shell), ADDRESSES, &shell.path("addresses"))?;
    let [gdb, lldb] = match arguments {
        Some(arguments) => {
            ["run", "process launch -X false --"].map(|run| format!("{run} {arguments}\nbt"))
        }
        None => ["info scope", "image lookup -v -n"].map(|command| format!("{command} {function}")),
    };
    std::fs::write(shell.path("for-gdb"), format!("break {function}\n{gdb}\n"))?;
    std::fs::write(shell.path("for-lldb"), format!("b {function}\n{lldb}\n"))?;
    Ok(shell)
}
