//! Loads the plugin into stable rustc.

use std::env;
use std::process::Command;

use crate::{Compiler, Family, Job, Plugin, clang};

const BOOTSTRAP: &str = "RUSTC_BOOTSTRAP";

/// Adds to the command that compiles the crate of this name.
pub fn load(command: &mut Command, compiler: &Compiler, plugin: &Plugin, job: &Job, name: &str) {
    command.arg(clang::with_path("-Zllvm-plugins=", plugin));
    command.arg(format!("-Cllvm-args={}", job.llvm_cache_key()));
    let unlocked = env::var(BOOTSTRAP).unwrap_or_default();
    let is_nightly = compiler.family == Family::Rustc { is_nightly: true } && unlocked != "-1";
    if !is_nightly && unlocked != "1" && !unlocked.split(',').any(|other| other == name) {
        // The first unlocks -Z flags for this crate; the second locks its `#![feature]`s again.
        command.env(BOOTSTRAP, name).arg("-Zallow-features=");
    }
}
