//! dwindle as cargo's rustc wrapper.
//!
//! Cargo does not know that a wrapper changes its output, so it is told in two ways. A line added
//! to `rustc -vV` keeps our artifacts apart from those of plain cargo. That line goes into symbol
//! names, so it is constant; the job is a variable that each crate is recorded to depend on.

use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};

use anyhow::{Context, ensure};
use clap::Subcommand;
use dwindle_flow::variables;
use dwindle_plugin::{Compiler, Error, Job, Plugin, rustc};
use dwindle_profile::trace;

use super::{become_program, warn_of_speed_level};
use crate::report::text;
use crate::{cli, process};

/// A job's fingerprint, [`CAPTURE`] or [`TRACE`].
pub const TASK: &str = "DWINDLE_RUSTC_TASK";
/// Asks for each module from before optimization, as `*.no-opt.bc`.
pub const CAPTURE: &str = "capture";
/// Followed by a folder: asks a stock compiler which records it would look for in a profile.
pub const TRACE: &str = "trace:";
/// The wrapper that the user had, such as sccache.
pub const INNER_WRAPPER: &str = "DWINDLE_RUSTC_WRAPPER";

/// A build script or a test under our cargo may run dwindle's commands too.
pub fn is_called_by_cargo() -> bool {
    let is_ours =
        |word: &str| word.starts_with('-') || word == "help" || cli::Command::has_subcommand(word);
    env::var_os(TASK).is_some()
        && env::args_os().nth(1).is_some_and(|word| !is_ours(&word.to_string_lossy()))
}

/// The arguments start with the compiler.
pub fn run(arguments: Vec<OsString>) -> anyhow::Result<ExitCode> {
    let inner = env::var_os(INNER_WRAPPER).filter(|wrapper| !wrapper.is_empty());
    let words: Vec<_> = inner.iter().chain(&arguments).collect();
    let mut command = Command::new(words[0]);
    command.args(&words[1..]);
    let line = Line::read(&arguments);
    let task = env::var(TASK)?;
    if let Some(folder) = task.strip_prefix(TRACE) {
        return match line.value("--crate-name").filter(|_| line.value("--print").is_none()) {
            Some(_) => trace(&arguments, Path::new(folder)).map(process::end_like),
            None => Err(become_program(&mut command)),
        };
    }
    if line.0.iter().any(|word| word == "-vV") {
        let version = dwindle_plugin::tool::run(&mut command)?;
        text::print(&format!("{version}wrapper: dwindle\n"))?;
        return Ok(ExitCode::SUCCESS);
    }
    // Queries, build scripts and their probes, and procedural macros are not optimized.
    let level = line.codegen("opt-level").filter(|level| *level != "0");
    let mut job = Job::inherited(task.parse().unwrap_or_default());
    if job.pgo_flag().is_some() && line.runs_in_the_build() {
        job = job.without_pgo();
    }
    let (Some(level), Some(name)) = (level, line.value("--crate-name")) else {
        ensure!(
            job.pgo_flag().is_none() || !line.makes_users_program(),
            "PGO needs an optimized build: add --release"
        );
        return Err(become_program(&mut command));
    };
    // A workspace wrapper, such as clippy, comes before rustc itself.
    let program = arguments.iter().take(2).find(|word| Path::new(word).ends_with("rustc"));
    let compiler = Compiler::identify(program.unwrap_or(&arguments[0]))?;
    if env::var_os("CARGO_PRIMARY_PACKAGE").is_some() && (job.inlines() || task == CAPTURE) {
        warn_of_speed_level(level, "opt-level \"z\" or \"s\"");
    }
    if task == CAPTURE {
        // Only cargo itself sets the metadata, and a build script's probe does not.
        if line.runs_in_the_build() || line.codegen("metadata").is_none() {
            return Err(become_program(&mut command));
        }
        return Err(become_program(command.args([
            "-Copt-level=z",
            "-Csave-temps",
            "-Cdebuginfo=0",
        ])));
    }
    if job.pgo_flag().is_some() {
        if let Some(other) = line.values("-C").find(|setting| is_profile_setting(setting)) {
            return Err(Error::OtherProfileFlag { flag: format!("-C{other}") }.into());
        }
        command.env(variables::SETTINGS, line.settings());
    }
    command.envs(job.environment.clone()).env(dwindle_policy::variables::RUST_LEVEL, level);
    command
        .env(dwindle_policy::variables::JOINS_CRATES, if line.joins_crates() { "1" } else { "" });
    rustc::load(&mut command, &compiler, &Plugin::find(&compiler)?, &job, name);
    let status = command.status().with_context(|| format!("cannot run {}", words[0].display()))?;
    if let Some(path) = line.dependency_file(name).filter(|path| status.success() && path.exists())
    {
        let file = File::options().append(true).open(&path);
        let added = file.and_then(|mut file| writeln!(file, "\n# env-dep:{TASK}={task}"));
        added.map_err(Error::at(path))?;
    }
    Ok(process::end_like(status))
}

/// Compiles for training, and saves in the folder what each module would ask of a profile.
pub fn trace(command: &[OsString], folder: &Path) -> anyhow::Result<ExitStatus> {
    let scratch = tempfile::tempdir().map_err(Error::at(env::temp_dir()))?;
    let mut words = Vec::new();
    for word in &command[1..] {
        let text = word.to_string_lossy();
        match is_profile_setting(text.trim_start_matches("-C")) {
            true => drop(words.pop_if(|last| *last == "-C")),
            false => words.push(word),
        }
    }
    let mut rustc = Command::new(&command[0]);
    rustc.args(words).arg("-Cprofile-generate");
    rustc.args(trace::llvm_options(scratch.path()).map(|option| format!("-Cllvm-args={option}")));
    let status = rustc.status().with_context(|| format!("cannot run {}", command[0].display()))?;
    trace::read_printed(scratch.path())?.iter().try_for_each(|module| module.save(folder))?;
    Ok(status)
}

/// A command of rustc's that writes only where `--out-dir` will say.
pub fn without_outputs(command: &[String]) -> Vec<OsString> {
    let line = Line::read(&command.iter().map(OsString::from).collect::<Vec<_>>());
    let (mut kept, mut words) = (Vec::new(), line.0.into_iter());
    while let Some(mut word) = words.next() {
        match word.as_str() {
            "-o" | "-C" => word += &words.next().unwrap_or_default(),
            "--out-dir" | "--emit" | "--codegen" => {
                word += &format!("={}", words.next().unwrap_or_default())
            }
            _ => {}
        }
        if let Some(outputs) = word.strip_prefix("--emit=") {
            let kinds = outputs.split(',').flat_map(|output| output.split('=').next());
            kept.extend(kinds.map(|kind| format!("--emit={kind}").into()));
        } else if !["-o", "--out-dir=", "-Cincremental=", "--codegen=incremental="]
            .iter()
            .any(|flag| word.starts_with(flag))
        {
            kept.push(word.into());
        }
    }
    kept
}

fn is_profile_setting(setting: &str) -> bool {
    let name = setting.split('=').next().unwrap_or_default().replace('_', "-");
    ["profile-generate", "profile-use", "instrument-coverage"].contains(&name.as_str())
}

/// rustc's arguments. `@FILE` stands for the lines of FILE.
struct Line(Vec<String>);

impl Line {
    fn read(arguments: &[OsString]) -> Self {
        let expand = |word: &OsString| {
            let word = word.to_string_lossy();
            match word.strip_prefix('@').and_then(|path| std::fs::read_to_string(path).ok()) {
                Some(text) => text.lines().map(String::from).collect(),
                None => vec![word.into_owned()],
            }
        };
        Self(arguments.iter().flat_map(expand).collect())
    }

    /// What follows each use of a flag, the last first.
    fn values(&self, flag: &str) -> impl Iterator<Item = &str> {
        (0..self.0.len()).rev().filter_map(move |index| match self.0[index].strip_prefix(flag)? {
            "" => self.0.get(index + 1).map(String::as_str),
            joined => Some(joined.trim_start_matches('=')),
        })
    }

    fn value(&self, flag: &str) -> Option<&str> {
        self.values(flag).next()
    }

    fn codegen(&self, option: &str) -> Option<&str> {
        self.values("-C").find_map(|setting| setting.strip_prefix(option)?.strip_prefix('='))
    }

    fn runs_in_the_build(&self) -> bool {
        self.value("--crate-name").is_some_and(|name| name.starts_with("build_script_"))
            || self.values("--crate-type").any(|kind| kind == "proc-macro")
    }

    /// Unlike a library, which a build script may be using.
    fn makes_users_program(&self) -> bool {
        let is_linked =
            self.values("--crate-type").any(|kind| ["bin", "cdylib", "staticlib"].contains(&kind));
        env::var_os("CARGO_PRIMARY_PACKAGE").is_some()
            && self.value("--emit").is_some_and(|outputs| outputs.contains("link"))
            && (is_linked || self.value("--test").is_some())
    }

    /// The flags that change code, one a line.
    fn settings(&self) -> String {
        const HARMLESS: [&str; 6] =
            ["metadata", "extra-filename", "link-", "linker=", "strip", "incremental"];
        let options =
            self.values("-C").filter(|it| !HARMLESS.iter().any(|start| it.starts_with(start)));
        let options = options.map(|it| format!("-C{it}"));
        options
            .chain(self.values("--cfg").map(|it| format!("--cfg={it}")))
            .take(500)
            .collect::<Vec<_>>()
            .join("\n")
    }

    /// Cargo tells the last crate of its LTO with one flag, and the others with another.
    fn joins_crates(&self) -> bool {
        let is_on = |setting: &str| match setting.split_once('=').unwrap_or((setting, "")) {
            ("lto" | "linker-plugin-lto", value) => !["off", "no", "n", "false"].contains(&value),
            _ => false,
        };
        self.values("-C").any(is_on)
    }

    fn dependency_file(&self, name: &str) -> Option<PathBuf> {
        let suffix = self.codegen("extra-filename").unwrap_or_default();
        Some(Path::new(self.value("--out-dir")?).join(format!("{name}{suffix}.d")))
    }
}
