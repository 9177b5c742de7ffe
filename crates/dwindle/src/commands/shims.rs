//! `shims DIR`.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::ExitCode;
use std::{env, fs, path};

use anyhow::{Context, ensure};
use serde_json::json;

use crate::cli::Style;
use crate::report::{conclude, text};
use crate::{dwz, linker};

pub fn run(folder: &Path, style: Style) -> anyhow::Result<ExitCode> {
    let program = env::current_exe().context("cannot find dwindle's own path")?;
    let folder = path::absolute(folder).with_context(|| text::path(folder))?;
    let names =
        linker::NAMES.iter().map(|(name, _)| *name).chain([linker::driver::NAME, dwz::NAME]);
    let names = names.chain(crate::symbolizer::DROP_INS.map(|(name, _)| name));
    let links: Vec<_> = names.map(|name| folder.join(name)).collect();
    for link in &links {
        let is_ours = fs::read_link(link).is_ok_and(|old| old.file_name() == program.file_name());
        ensure!(
            is_ours || link.symlink_metadata().is_err(),
            "{} is another program: give the shims a folder of their own",
            text::path(link)
        );
    }
    fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", text::path(&folder)))?;
    // Another run, or a build that uses the links, may be at work.
    let is_right = |link: &Path| fs::read_link(link).is_ok_and(|old| old == program);
    for link in &links {
        if link.is_symlink() && !is_right(link) {
            let _ = fs::remove_file(link);
        }
        let made =
            symlink(&program, link).or_else(|error| is_right(link).then_some(()).ok_or(error));
        made.with_context(|| format!("cannot make {}", text::path(link)))?;
    }
    let links: Vec<_> = links.iter().map(|link| link.to_string_lossy()).collect();
    let folder = text::path(&folder);
    let advice = format!(
        "To compress at link time, link with one of:\n  \
         gcc -B{folder}\n  clang -B{folder}\n  rustc -Clinker={folder}/cc.dwindle\n\
         To symbolize for perf and for sanitizers:\n  PATH={folder}:$PATH perf report\n  \
         ASAN_SYMBOLIZER_PATH={folder}/llvm-symbolizer\n"
    );
    conclude(style, json!({ "links": links }), &advice)
}
