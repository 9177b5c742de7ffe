//! Builds a CMake or a Cargo project through `dwindle cc` or `dwindle cargo`.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, io, thread};

use anyhow::{Context, ensure};
use clap::Args;
use dwindle_plugin::{BuildTools, Compiler, Plugin};

use super::cmake::{self, BuildFolder};
use crate::cli::Style;
use crate::report::text;
use crate::{scratch, wrap};

/// Tells an instrumented program where to write.
pub const RAW_PROFILES: &str = "LLVM_PROFILE_FILE";

#[derive(Args)]
pub struct Flags {
    /// A CMake build or source folder, or the folder of a Cargo.toml
    project: PathBuf,
    /// An argument for `cargo build` or `cmake --build`; give it once for each
    #[arg(long, value_name = "ARG", allow_hyphen_values = true)]
    build_arg: Vec<OsString>,
}

enum System {
    Cargo(PathBuf),
    CMake(BuildFolder),
}

pub struct Project<'a> {
    system: System,
    pub compiler: Compiler,
    arguments: &'a [OsString],
    style: Style,
    jobs: Option<NonZeroUsize>,
}

impl<'a> Project<'a> {
    /// Builds the plugin too, the first time.
    pub fn open(
        flags: &'a Flags,
        style: Style,
        jobs: Option<NonZeroUsize>,
    ) -> anyhow::Result<Self> {
        let system = match cargo_root(&flags.project) {
            Some(folder) => System::Cargo(folder),
            None => System::CMake(BuildFolder::find_or_make(&flags.project)?),
        };
        let compiler = match &system {
            System::Cargo(folder) => wrap::cargo::compiler_in(folder)?,
            System::CMake(folder) => folder.compiler()?,
        };
        if Plugin::find(&compiler).is_err() {
            Plugin::build(&compiler, &BuildTools { llvm_config: None, cxx: "c++".into() })?;
        }
        Ok(Self { system, compiler, arguments: &flags.build_arg, style, jobs })
    }

    /// `job` holds flags of `cc` and `cargo`.
    pub fn build(&self, job: &[OsString], raw_profiles: Option<&Path>) -> anyhow::Result<()> {
        let dwindle = env::current_exe().context("cannot find dwindle's own path")?;
        let mut build;
        match &self.system {
            System::CMake(folder) => {
                folder.set_launcher(&[&[dwindle.into(), "cc".into()], job].concat())?;
                let jobs =
                    self.jobs.or(thread::available_parallelism().ok()).unwrap_or(NonZeroUsize::MIN);
                // make does not notice another launcher, nor does ninja another profile.
                build = Command::new("cmake");
                build
                    .arg("--build")
                    .arg(&folder.path)
                    .arg("--clean-first")
                    .arg(format!("-j{jobs}"));
                let has_config =
                    self.arguments.iter().any(|it| it.as_encoded_bytes().starts_with(b"--config"));
                if folder.offers_release() && !has_config {
                    build.args(["--config", "Release"]);
                }
            }
            System::Cargo(folder) => {
                let words = self.arguments.iter().map(|word| word.to_string_lossy());
                let has_profile = words
                    .into_iter()
                    .any(|it| it.starts_with("--profile") || it == "--release" || it == "-r");
                build = Command::new(dwindle);
                build.current_dir(folder).arg("cargo").args(job).arg("build");
                build.args((!has_profile).then_some("--release"));
                build.args(self.jobs.map(|jobs| format!("-j{jobs}")));
                build.args(self.style.quiet.then_some("-q"));
            }
        }
        build.args(self.arguments).envs(raw_profiles.map(|path| (RAW_PROFILES, path)));
        run(&mut build, self.style).context("the build failed")
    }
}

/// The folder, if the path is a `Cargo.toml` or holds one.
pub fn cargo_root(path: &Path) -> Option<PathBuf> {
    let folder = if path.ends_with("Cargo.toml") { path.with_file_name(".") } else { path.into() };
    (folder.join("Cargo.toml").is_file() && !path.join(cmake::CACHE).exists()).then_some(folder)
}

/// Runs a command that must succeed. What it prints stays out of a report for scripts.
pub fn run(command: &mut Command, style: Style) -> anyhow::Result<()> {
    if style.quiet {
        command.stdout(Stdio::null());
    } else if style.json {
        command.stdout(io::stderr());
    }
    let program = text::path(command.get_program().as_ref());
    let status = scratch::wait_for(command).with_context(|| format!("cannot run {program}"))?;
    ensure!(status.success(), "{program} ended with {status}");
    Ok(())
}
