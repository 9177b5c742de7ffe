//! `cc.dwindle`: the C compiler, with the folder of the shims first among its `-B` folders.
//!
//! rustc puts the folder of its own lld before any `-Clink-arg`, so a flag cannot do this.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, ensure};

pub const NAME: &str = "cc.dwindle";
const COMPILER_VARIABLE: &str = "DWINDLE_CC";

/// Returns only if the compiler cannot be started.
pub fn run(called_as: &Path, arguments: Vec<OsString>) -> anyhow::Result<ExitCode> {
    let folder = own_folder(called_as).context("cannot find the folder of the shims")?;
    let compiler = env::var_os(COMPILER_VARIABLE).filter(|name| !name.is_empty());
    let compiler = compiler.unwrap_or("cc".into());
    ensure!(!Path::new(&compiler).ends_with(NAME), "{COMPILER_VARIABLE} must name a real compiler");
    let flag: OsString = [OsStr::new("-B"), folder.as_os_str()].into_iter().collect();
    let error = Command::new(&compiler).arg(flag).args(arguments).exec();
    Err(error).with_context(|| format!("cannot run the compiler {}", compiler.display()))
}

fn own_folder(called_as: &Path) -> Option<PathBuf> {
    match called_as.parent().filter(|folder| !folder.as_os_str().is_empty()) {
        Some(folder) => Some(folder.into()),
        None => env::split_paths(&env::var_os("PATH")?).find(|folder| folder.join(NAME).exists()),
    }
}
