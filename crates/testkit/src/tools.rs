//! Finds outside tools.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs, io, thread};

/// `PATH`, led by the newest LLVM that Debian installed, so that `clang` and `lldb` need no suffix.
pub fn search_path() -> OsString {
    let newest_llvm =
        fs::read_dir("/usr/lib").into_iter().flatten().flatten().filter_map(|entry| {
            let version: u32 = entry.file_name().to_str()?.strip_prefix("llvm-")?.parse().ok()?;
            Some((version, entry.path().join("bin")))
        });
    let newest_llvm = newest_llvm.max().map(|(_, folder)| folder);
    let path = env::var_os("PATH").unwrap_or_default();
    env::join_paths(newest_llvm.into_iter().chain(env::split_paths(&path))).expect("a valid PATH")
}

pub fn find_tool(name: &str) -> Option<PathBuf> {
    env::split_paths(&search_path()).map(|folder| folder.join(name)).find(|path| path.is_file())
}

/// Whether all these tools are installed. If one is not, calls [`skip`].
pub fn has_tools(names: &[&str]) -> bool {
    let missing = names.iter().find(|name| find_tool(name).is_none());
    missing.inspect(|name| skip(&format!("{name} is not installed"))).is_none()
}

/// Starts a shell line that may mount, and whose mounts nothing else sees. Where the system does not
/// allow that, calls [`skip`].
pub fn own_mounts() -> Option<&'static str> {
    let trial = Command::new("unshare").args(["-rm", "true"]).output();
    if !trial.is_ok_and(|trial| trial.status.success()) {
        skip("no mount namespace can be made");
        return None;
    }
    Some("unshare -rm sh -ec")
}

/// Says that the current test is skipped. When the variable `CI` is set, fails it instead.
pub fn skip(reason: &str) {
    assert!(env::var_os("CI").is_none(), "{reason}, and no test may be skipped in CI");
    // The test harness would swallow `eprintln!`.
    let _ = writeln!(io::stderr(), "skipped {}: {reason}", thread::current().name().unwrap_or(""));
}
