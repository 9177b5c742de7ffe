//! `pgo check`: compiles the build again, aside, to see what it takes from the profile.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use anyhow::{Context, bail, ensure};
use clap::Args;
use clap::builder::{OsStringValueParser, TypedValueParser};
use dwindle_plugin::{Compiler, Family, Job, Pgo, Plugin, clang, database, tool};
use dwindle_profile::check::{self, Report, Stock, Variant};
use dwindle_profile::trace::{self, Module};
use dwindle_profile::{Cache, Profile};
use rayon::prelude::*;

use super::cmake::BuildFolder;
use super::{project, report};
use crate::cli::Style;
use crate::report::{json, text};
use crate::response;
use crate::wrap::rustc::{INNER_WRAPPER, TRACE};
use crate::wrap::{self, cargo};

/// Flags that are tried, to see whether the profile was made with one of them.
const TRIALS: [&str; 10] = [
    "-O2",
    "-O3",
    "-O1",
    "-Os",
    "-Oz",
    "-O0",
    "-DNDEBUG",
    "-UNDEBUG",
    "-fno-exceptions",
    "-fexceptions",
];

#[derive(Args)]
pub struct Flags {
    /// A merged profile, a raw one, or a folder of raw ones
    profile: PathBuf,
    /// A CMake build folder, a compile_commands.json, or the folder of a Cargo.toml
    #[arg(required_unless_present = "command", conflicts_with = "command")]
    project: Option<PathBuf>,
    /// Or the final build as one command of clang, cargo or rustc
    #[arg(last = true, value_name = "COMMAND", value_parser = OsStringValueParser::new().try_map(utf8))]
    command: Vec<String>,
    /// Exit with 1 if more than this share of the counts is lost
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    max_lost: Option<f64>,
    /// Check a build without dwindle [default: if the profile was made without it]
    #[arg(long)]
    stock: bool,
}

/// clap's own refusal does not say which word it was.
fn utf8(word: OsString) -> Result<String, &'static str> {
    word.into_string().map_err(|_| "it is not UTF-8, which a check needs")
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').parse().ok();
    number.filter(|number| (0.0..=100.0).contains(number)).ok_or("it must be from 0 to 100")
}

enum Build {
    Clang(Vec<Compilation>),
    Cargo { folder: PathBuf, arguments: Vec<OsString> },
    Rustc(Vec<String>),
}

/// A command of clang's that writes no file.
struct Compilation {
    folder: PathBuf,
    program: OsString,
    arguments: Vec<OsString>,
}

pub fn run(flags: &Flags, style: Style, jobs: Option<NonZeroUsize>) -> anyhow::Result<ExitCode> {
    let (mut build, compiler) = match &flags.project {
        Some(project) => Build::of_project(project)?,
        None => Build::of_command(&flags.command)?,
    };
    if let Build::Cargo { arguments, .. } = &mut build {
        let at = usize::from(
            arguments.first().is_some_and(|word| word.as_encoded_bytes().starts_with(b"+")),
        );
        let ours = jobs.map(|jobs| format!("--config=build.jobs={jobs}")).into_iter();
        arguments.splice(
            at..at,
            ours.chain(style.quiet.then(|| "--config=term.quiet=true".into())).map(OsString::from),
        );
    }
    let profile = Profile::open(&flags.profile, compiler.llvm, Cache::from_environment().as_ref())?;
    let scratch = tempfile::tempdir().with_context(|| text::path(&env::temp_dir()))?;
    let found = scratch.path().join("found");
    fs::create_dir(&found)?;
    let is_wrapped = cargo::unwrapped(&flags.command)?.is_some();
    let is_stock = flags.stock
        || (profile.copies().is_none() && !is_wrapped)
        || matches!(build, Build::Rustc(_));
    if !is_stock {
        wrap::warn_of_gaps(&profile, &flags.profile);
    }
    let report = if is_stock {
        build.check_stock(&profile, &found, style)?
    } else {
        Plugin::find(&compiler)
            .context("dwindle made this profile; to check a build without it, add --stock")?;
        build.check_with_plugin(&compiler, &profile, &found, style)?
    };
    let limit = flags.max_lost.filter(|&limit| report.percent(report.lost()) > limit);
    if style.json {
        text::print(&json::to_text(&report::to_json(&report, is_stock, limit.is_some())))?;
    } else if !style.quiet {
        text::print(&report::to_text(&report, is_stock))?;
    }
    let Some(limit) = limit else { return Ok(ExitCode::SUCCESS) };
    text::complain(format_args!(
        "{} of the counts are lost, which is over {limit}%",
        report::share(&report, report.lost())
    ));
    Ok(ExitCode::FAILURE)
}

impl Build {
    fn of_project(path: &Path) -> anyhow::Result<(Self, Compiler)> {
        if let Some(folder) = project::cargo_root(path) {
            let compiler = cargo::compiler_in(&folder)?;
            let arguments = ["build", "--release"].map(OsString::from).into();
            return Ok((Self::Cargo { folder, arguments }, compiler));
        }
        let database = match BuildFolder::find(path) {
            Some(folder) => folder.compile_commands()?,
            None if path.is_dir() => path.join("compile_commands.json"),
            None => path.into(),
        };
        let entries = database::read(&database)?;
        let all = entries.iter().map(|entry| Compilation::new(&entry.directory, &entry.arguments));
        let compilations = all.collect::<anyhow::Result<Vec<_>>>()?;
        let first = compilations
            .first()
            .with_context(|| format!("{} compiles nothing", text::path(&database)))?;
        let compiler = Compiler::identify(&first.program)?;
        Ok((Self::Clang(compilations), compiler))
    }

    fn of_command(words: &[String]) -> anyhow::Result<(Self, Compiler)> {
        let plain = || {
            let is_cargo = Path::new(&words[0]).ends_with("cargo");
            is_cargo.then(|| words[1..].iter().map(OsString::from).collect())
        };
        if let Some(arguments) = cargo::unwrapped(words)?.or_else(plain) {
            let compiler = cargo::compiler(&arguments)?;
            return Ok((Self::Cargo { folder: ".".into(), arguments }, compiler));
        }
        let compilation = Compilation::new(Path::new("."), words)?;
        let compiler = Compiler::identify(&compilation.program)?;
        let build = if compiler.family == Family::Clang {
            Self::Clang(vec![compilation])
        } else {
            Self::Rustc(words.into())
        };
        Ok((build, compiler))
    }

    fn check_stock(&self, profile: &Profile, found: &Path, style: Style) -> anyhow::Result<Report> {
        match self {
            Self::Clang(compilations) => return check_stock_clang(compilations, profile),
            Self::Cargo { folder, arguments } => {
                let mut cargo = cargo::command(&format!("{TRACE}{}", found.display()))?;
                run_cargo(cargo.current_dir(folder).args(arguments), found, style)?;
            }
            Self::Rustc(words) => {
                let mut command = wrap::rustc::without_outputs(words);
                let target = found.with_file_name("target");
                fs::create_dir(&target)?;
                command.extend(["--out-dir".into(), target.into()]);
                ensure!(wrap::rustc::trace(&command, found)?.success(), "the build failed");
            }
        }
        let modules: Vec<Module> = some(trace::read_saved(found)?)?;
        Ok(Stock::new(&profile.records, &modules).report(None))
    }

    fn check_with_plugin(
        &self,
        compiler: &Compiler,
        profile: &Profile,
        found: &Path,
        style: Style,
    ) -> anyhow::Result<Report> {
        let path = found.with_file_name("profile");
        profile.write(&path)?;
        let job = Job::default()
            .with_pgo(Pgo::Use {
                profile: &path,
                footer: profile.catalog().footer,
                usage: Some(found),
            })?
            .alone();
        match self {
            Self::Clang(compilations) => compilations.par_iter().try_for_each(|it| {
                let programs = [it.program.clone()];
                let mut command =
                    wrap::cc::command(&programs, compiler, job.clone(), &it.arguments)?;
                anyhow::Ok(tool::run(command.current_dir(&it.folder)).map(drop)?)
            })?,
            Self::Cargo { folder, arguments } => {
                let mut cargo = cargo::command(&job.fingerprint.to_string())?;
                run_cargo(
                    cargo.current_dir(folder).args(arguments).envs(job.environment),
                    found,
                    style,
                )?;
            }
            Self::Rustc(_) => bail!("dwindle runs rustc only through cargo"),
        }
        Ok(check::with_plugin(profile, &some(trace::read_saved(found)?)?))
    }
}

fn some<T>(modules: Vec<T>) -> anyhow::Result<Vec<T>> {
    ensure!(!modules.is_empty(), "the build compiled no code that a profile applies to");
    Ok(modules)
}

/// In a target folder of its own, and past any cache: every crate must be compiled.
fn run_cargo(cargo: &mut Command, found: &Path, style: Style) -> anyhow::Result<()> {
    let words: Vec<_> = cargo.get_args().map(|word| word.to_string_lossy()).collect();
    let mut before_build =
        words.iter().take_while(|it| !["build", "run", "rustc"].contains(&&***it));
    ensure!(
        !before_build.any(|word| word == "install"),
        "name `cargo build`: the check must install nothing"
    );
    for flag in ["--target-dir", "--artifact-dir"] {
        let is_given = words.iter().any(|word| word.starts_with(flag));
        ensure!(!is_given, "leave out {flag}: the check builds in a folder of its own");
    }
    for variable in ["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"] {
        cargo.env(variable, found.with_file_name("target"));
    }
    cargo.env(INNER_WRAPPER, "").env(project::RAW_PROFILES, found.with_file_name("%m.profraw"));
    project::run(cargo, style).context("the build failed")
}

fn check_stock_clang(compilations: &[Compilation], profile: &Profile) -> anyhow::Result<Report> {
    let traces =
        compilations.par_iter().map(|it| it.trace(None)).collect::<anyhow::Result<Vec<_>>>()?;
    some(traces.iter().flatten().collect())?;
    let stock = Stock::new(&profile.records, traces.iter().flatten());
    let mismatched =
        |index: &usize| traces[*index].iter().map(|module| stock.mismatched(module)).max();
    let suspects: Vec<usize> =
        (0..traces.len()).filter(|index| mismatched(index) > Some(0)).collect();
    // A flag that the code cannot be compiled with was not the one.
    let trial = |index: usize, flag| compilations[index].trace(Some(flag)).unwrap_or_default();
    let best = suspects.iter().max_by_key(|index| mismatched(index)).and_then(|&worst| {
        let gains: Vec<_> =
            TRIALS.par_iter().map(|&flag| stock.regained(&trial(worst, flag))).collect();
        let best = (0..TRIALS.len()).rev().max_by_key(|&index| gains[index])?;
        (gains[best] > 0).then_some(TRIALS[best])
    });
    let variant = best.map(|flag| Variant {
        flag: flag.into(),
        modules: suspects.par_iter().flat_map(|&index| trial(index, flag)).collect(),
    });
    Ok(stock.report(variant.as_ref()))
}

impl Compilation {
    /// Leaves out launchers, outputs, and the flags of PGO and of the plugin.
    fn new(folder: &Path, words: &[String]) -> anyhow::Result<Self> {
        let command = response::expand_command(folder, database::without_launchers(words))?;
        let (program, words) = command.split_at(1);
        let mut kept = database::without_outputs(words);
        kept.retain(|word| !clang::is_profile_flag(word) && !word.starts_with("-fpass-plugin="));
        // clang optimizes as usual, and stops before it makes machine code.
        let ours = ["-w", "-g0", "-fsyntax-only", "-Xclang", "-emit-llvm-only"];
        let arguments =
            kept.into_iter().map(String::as_str).chain(ours).map(OsString::from).collect();
        let program = match program[0].contains('/') {
            true => std::path::absolute(folder.join(&program[0]))?.into(),
            false => program[0].clone().into(),
        };
        Ok(Self { folder: folder.into(), program, arguments })
    }

    fn trace(&self, flag: Option<&str>) -> anyhow::Result<Vec<Module>> {
        let printed = tempfile::tempdir().with_context(|| text::path(&env::temp_dir()))?;
        let mut command = Command::new(&self.program);
        command
            .current_dir(&self.folder)
            .args(&self.arguments)
            .args(flag)
            .arg("-fprofile-generate");
        command.args(
            trace::llvm_options(printed.path()).into_iter().flat_map(|it| ["-mllvm".into(), it]),
        );
        tool::run(&mut command)?;
        Ok(trace::read_printed(printed.path())?)
    }
}
