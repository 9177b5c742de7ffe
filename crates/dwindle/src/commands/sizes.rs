//! `sizes FILE`.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use clap::Args;
use dwindle_elf::Original;

use crate::cli::Style;
use crate::report::{sizes, text};

#[derive(Args)]
pub struct Flags {
    /// An ELF file
    file: PathBuf,
    /// Also write a page with treemaps
    #[arg(long, value_name = "OUT")]
    html: Option<PathBuf>,
    /// Also weigh each result inside an xz and a zstd package; as slow as making those
    #[arg(long)]
    packages: bool,
    /// How many rows each list gets
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
}

pub fn run(flags: &Flags, style: Style) -> anyhow::Result<ExitCode> {
    if let Some(path) = flags.html.as_ref().filter(|path| path.is_file()) {
        let is_binary = Original::open(path).is_ok_and(|old| old.contents().is_ok());
        ensure!(!is_binary, "--html would write over {}, which is no page", text::path(path));
    }
    let survey = dwindle_shrink::survey(&flags.file, flags.packages)?;
    if let Some(path) = &flags.html {
        let page = sizes::html::render(&text::path(&flags.file), &survey);
        fs::write(path, page).with_context(|| format!("cannot write {}", text::path(path)))?;
    }
    if style.json {
        text::print(&sizes::json(&survey, flags.top))?;
    } else if !style.quiet {
        text::print(&sizes::tables(&survey, flags.top))?;
    }
    Ok(ExitCode::SUCCESS)
}
