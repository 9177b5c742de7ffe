//! `verify BEFORE AFTER`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use dwindle_shrink::{Error, Search, compare_files};
use serde_json::json;

use crate::cli::Style;
use crate::report::{json, text};

pub fn run(
    before: &Path,
    after: &Path,
    debug_dirs: &[PathBuf],
    style: Style,
) -> anyhow::Result<ExitCode> {
    let search = Search { debug_dirs: debug_dirs.into(), ..Search::default() };
    let names = format!("{} against {}", text::path(after), text::path(before));
    let differences = compare_files(before, after, &search).map_err(|error| match error {
        Error::In { .. } => anyhow::Error::from(error),
        error => anyhow::Error::from(error).context(names.clone()),
    })?;
    if style.json {
        let status = if differences.is_empty() { "same" } else { "different" };
        text::print(&json::to_text(&json!({ "status": status, "differences": differences })))?;
    } else if !differences.is_empty() {
        let lines =
            differences.iter().map(|difference| format!("  {}\n", text::escape(difference)));
        text::print(&format!("{names}: they differ\n{}", lines.collect::<String>()))?;
    } else if !style.quiet {
        text::print(&format!("{names}: nothing was lost\n"))?;
    }
    Ok(if differences.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
