//! Runs shell lines in the work folder, with LLVM's tools and a fresh dwindle on the path.

use std::ffi::{OsStr, OsString};
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::repository;

/// The exit status of `timeout` when the time is up.
pub const TIMED_OUT: i32 = 124;

#[derive(Clone)]
pub struct Shell {
    folder: PathBuf,
    variables: Vec<(&'static str, OsString)>,
}

impl Shell {
    pub fn new(folder: &Path) -> Result<Self> {
        let folder = path::absolute(folder)?;
        fs::create_dir_all(&folder)?;
        let search = dwindle_testkit::search_path();
        let path = [folder.join("bin")].into_iter().chain(env::split_paths(&search));
        let path = env::join_paths(path)?;
        let shell = Self { folder, variables: Vec::new() };
        Ok(shell.with("PATH", path).with("REPOSITORY", repository()).with("DEBUGINFOD_URLS", ""))
    }

    /// Builds dwindle as a user's `cargo install` would, unless one is given, and makes its shims.
    pub fn with_dwindle(folder: &Path, given: Option<&Path>) -> Result<Self> {
        let shell = Self::new(folder)?;
        match given {
            Some(given) => shell
                .with("GIVEN", path::absolute(given)?)
                .run(r#"install -DC "$GIVEN" bin/dwindle"#),
            None => shell.run(
                r#"cargo install --quiet --locked --force --root . \
                       --path "$REPOSITORY/crates/dwindle""#,
            ),
        }?;
        shell.run("dwindle shims -q shims")?;
        Ok(shell)
    }

    /// A shell with one more variable.
    pub fn with(&self, name: &'static str, value: impl AsRef<OsStr>) -> Self {
        let mut shell = self.clone();
        shell.variables.push((name, value.as_ref().into()));
        shell
    }

    /// A shell in a folder below this one's.
    pub fn inside(&self, name: &str) -> Result<Self> {
        fs::create_dir_all(self.path(name))?;
        Ok(Self { folder: self.path(name), ..self.clone() })
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.join(name)
    }

    /// Stops at the first command that fails, or after this many seconds if they are not zero.
    pub fn command(&self, line: &str, seconds: u32) -> Command {
        let mut command = self.direct("timeout");
        command.args([&seconds.to_string(), "sh", "-ec", line]);
        command
    }

    /// A program, with this shell's folder and variables but without the shell.
    pub fn direct(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.folder).envs(self.variables.iter().cloned()).stdin(Stdio::null());
        command
    }

    /// Runs a line that must succeed, and returns what it printed.
    pub fn run(&self, line: &str) -> Result<String> {
        let output = self.command(line, 0).stderr(Stdio::inherit()).output();
        let output = output.context("cannot run timeout")?;
        ensure!(output.status.success(), "this failed with {}:\n{line}", output.status);
        Ok(String::from_utf8_lossy(&output.stdout).trim_end().into())
    }
}
