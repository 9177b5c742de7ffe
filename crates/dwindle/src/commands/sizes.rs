//! `sizes FILE`.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use clap::Args;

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
    let identity = |path: &PathBuf| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    let page = flags.html.as_ref().and_then(identity);
    ensure!(page.is_none() || page != identity(&flags.file), "--html would write over the input");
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
