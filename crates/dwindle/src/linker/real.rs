//! Finds and runs the real linker.

use std::env::consts::ARCH;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::parent_id;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::{env, fs};

use anyhow::{Context, ensure};

const LINKER_VARIABLE: &str = "DWINDLE_LINKER";
/// Set for the real linker, to catch a script that leads back to us.
const RUNNING_VARIABLE: &str = "DWINDLE_IS_LINKING";
/// gcc lists its `-B` folders and its own here. They hold a cross linker, and rustc's lld.
const GCC_VARIABLE: &str = "COMPILER_PATH";
const SEARCH_VARIABLES: [&str; 2] = [GCC_VARIABLE, "PATH"];

pub fn run(
    chosen: Option<&OsStr>,
    default: &str,
    library_folders: &[PathBuf],
    arguments: &[OsString],
) -> anyhow::Result<ExitStatus> {
    ensure!(
        env::var_os(RUNNING_VARIABLE).is_none(),
        "the real linker leads back to dwindle: set {LINKER_VARIABLE} to its full path"
    );
    let from_environment = env::var_os(LINKER_VARIABLE).filter(|name| !name.is_empty());
    let chosen = chosen.or(from_environment.as_deref());
    let name = chosen.unwrap_or(default.as_ref());
    let cross = chosen.is_none().then(|| find_cross(default, library_folders)).flatten();
    let path = cross.or_else(|| find(name)).with_context(|| {
        format!("cannot find the linker {}: install it, or set {LINKER_VARIABLE}", name.display())
    })?;
    let status = Command::new(&path).args(arguments).env(RUNNING_VARIABLE, "1").status();
    status.with_context(|| format!("cannot run the linker {}", path.display()))
}

/// clang does not say which linker it would have run. But its target is in the names of its library
/// folders, such as `/usr/lib/gcc-cross/aarch64-linux-gnu/12`, and so of its linker.
fn find_cross(name: &str, library_folders: &[PathBuf]) -> Option<PathBuf> {
    if env::var_os(GCC_VARIABLE).is_some() {
        return None;
    }
    let words = library_folders.iter().flat_map(|folder| folder.iter().filter_map(OsStr::to_str));
    let mut targets = words.filter(|word| word.split('-').count() > 2 && !word.starts_with(ARCH));
    targets.find_map(|target| find(format!("{target}-{name}").as_ref()))
}

/// The first program of this name that is not one of our own names. `lld` and `gold` mean `ld.lld`
/// and `ld.gold`, as in `-fuse-ld`.
fn find(name: &OsStr) -> Option<PathBuf> {
    if name.as_bytes().contains(&b'/') {
        return Some(name.into());
    }
    let own_path = env::current_exe().ok();
    let mut folders = Vec::from_iter(folder_of_clang());
    for list in SEARCH_VARIABLES.into_iter().filter_map(env::var_os) {
        folders.extend(env::split_paths(&list));
    }
    let prefixed: OsString = [OsStr::new("ld."), name].into_iter().collect();
    [&prefixed, name].into_iter().find_map(|name| {
        let mut paths = folders.iter().map(|folder| folder.join(name));
        paths.find(|path| path.is_file() && fs::canonicalize(path).ok() != own_path)
    })
}

/// clang looks beside itself first, where the lld of its own version is, and tells nobody.
fn folder_of_clang() -> Option<PathBuf> {
    let driver = fs::read_link(format!("/proc/{}/exe", parent_id())).ok()?;
    driver.file_name()?.as_bytes().starts_with(b"clang").then(|| driver.with_file_name(""))
}
