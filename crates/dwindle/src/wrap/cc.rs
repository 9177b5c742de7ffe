//! `cc COMPILER ARGS...`.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, ensure};
use clap::Args;
use dwindle_flow::variables;
use dwindle_plugin::{Compiler, Family, Job, Plugin, clang};

use super::{JobFlags, become_program, warn_of_speed_level};
use crate::response;

/// It takes the compiler as its first argument.
pub const LAUNCHER: &str = "ccache";

#[derive(Args)]
pub struct Flags {
    #[command(flatten)]
    job: JobFlags,
    /// clang and its arguments, after ccache if you use it
    #[arg(required = true, trailing_var_arg = true, value_name = "COMPILER")]
    command: Vec<OsString>,
}

pub fn run(flags: &Flags) -> anyhow::Result<ExitCode> {
    let is_launcher = Path::new(&flags.command[0]).ends_with(LAUNCHER);
    let (programs, arguments) = (flags.command.split_at_checked(1 + usize::from(is_launcher)))
        .context("name the compiler after its launcher")?;
    let compiler = Compiler::identify(&programs[programs.len() - 1])?;
    ensure!(
        compiler.family == Family::Clang,
        "`dwindle cc` runs clang; for Rust, use `dwindle cargo`"
    );
    let job = flags.job.job(&compiler)?;
    Err(become_program(&mut command(programs, &compiler, job, arguments)?))
}

/// `programs` is the compiler, after its launcher if it has one.
pub fn command(
    programs: &[OsString],
    compiler: &Compiler,
    job: Job,
    arguments: &[OsString],
) -> anyhow::Result<Command> {
    let plugin = Plugin::find(compiler)?;
    let words = response::expand_all(arguments)?;
    let level = words.iter().rev().find_map(|word| word.to_str()?.strip_prefix("-O"));
    if let Some(level) = level.filter(|_| job.inlines()) {
        warn_of_speed_level(level, "-Oz or -Os");
    }
    let mut command = Command::new(&programs[0]);
    command.args(&programs[1..]).args(clang::flags(compiler, &plugin, &job, &words)?);
    if job.pgo_flag().is_some() {
        command.env(variables::SETTINGS, clang::settings(&words));
    }
    command.args(arguments).envs(job.environment);
    Ok(command)
}
