//! `cargo ARGS...`: makes dwindle cargo's rustc wrapper. `RUSTFLAGS` would replace the project's own.

use std::env;
use std::ffi::OsString;
use std::process::{Command, ExitCode};

use anyhow::Context;
use clap::Args;
use dwindle_plugin::{Compiler, Plugin};

use super::rustc::{INNER_WRAPPER, TASK};
use super::{JobFlags, become_program};

const WRAPPER: &str = "RUSTC_WRAPPER";

#[derive(Args)]
pub struct Flags {
    #[command(flatten)]
    job: JobFlags,
    /// What you would give cargo
    #[arg(required = true, trailing_var_arg = true, value_name = "CARGO-ARGS")]
    arguments: Vec<OsString>,
}

pub fn run(flags: &Flags) -> anyhow::Result<ExitCode> {
    let toolchain =
        flags.arguments.first().filter(|word| word.as_encoded_bytes().starts_with(b"+"));
    let compiler = match env::var_os("RUSTC") {
        Some(rustc) => Compiler::identify(rustc)?,
        None => Compiler::identify_with("rustc", toolchain.map(AsRef::as_ref))?,
    };
    Plugin::find(&compiler)?;
    let job = flags.job.job()?;
    let mut cargo = command(&job.fingerprint.to_string())?;
    Err(become_program(cargo.args(&flags.arguments).envs(job.environment)))
}

/// A cargo whose compilations come back to [`super::rustc::run`], with this task.
pub fn command(task: &str) -> anyhow::Result<Command> {
    let mut cargo = Command::new("cargo");
    // Under another `dwindle cargo`, the wrapper is dwindle and the user's is already saved.
    if env::var_os(TASK).is_none() {
        cargo.env(INNER_WRAPPER, env::var_os(WRAPPER).unwrap_or_default());
    }
    cargo.env(WRAPPER, env::current_exe().context("cannot find dwindle's own path")?);
    cargo.env(TASK, task);
    Ok(cargo)
}
