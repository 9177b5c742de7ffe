//! Runs compilers with the plugin loaded. Only [`JobFlags`] knows what the plugin can do.

pub mod cargo;
pub mod cc;
pub mod rustc;

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgGroup, Args, ValueEnum};
use dwindle_flow::Copies;
use dwindle_plugin::{Compiler, Error, Family, Inlining, Job, Pgo};
use dwindle_profile::{Cache, Prepared, Profile};

use crate::report::text::{self, complain};

#[derive(Args)]
#[command(group(ArgGroup::new("job").required(true).multiple(true)))]
struct JobFlags {
    /// Let a learned policy decide which calls to inline
    #[arg(long, value_enum, value_name = "GOAL", group = "job")]
    inline: Option<Goal>,
    /// Use this model [default: the one built in]
    #[arg(long, value_name = "FILE", requires = "inline")]
    model: Option<PathBuf>,
    /// Decisions for this project, which override the model
    #[arg(long, value_name = "FILE", requires = "inline")]
    decisions: Option<PathBuf>,
    /// Append each decision and its features to this file, as a line of JSON
    #[arg(long, value_name = "FILE", requires = "inline")]
    log: Option<PathBuf>,
    /// Instrument for PGO; the program writes raw profiles into DIR [default: where it runs]
    #[arg(long, value_name = "DIR", require_equals = true, group = "job")]
    profile_generate: Option<Option<PathBuf>>,
    /// How each copy of an inline function keeps its counts [default: split]
    #[arg(long, value_name = "CURE", value_parser = copies_parser(), requires = "profile_generate")]
    copies: Option<Copies>,
    /// Optimize by this profile: a merged one, a raw one, or a folder of raw ones
    #[arg(long, value_name = "FILE", group = "job", conflicts_with = "profile_generate")]
    profile_use: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Goal {
    /// For code built with -Oz or -Os
    Size,
}

pub fn copies_parser() -> impl TypedValueParser<Value = Copies> {
    PossibleValuesParser::new(Copies::ALL.map(Copies::name))
        .map(|name| Copies::named(&name).unwrap_or_default())
}

impl JobFlags {
    fn job(&self, compiler: &Compiler) -> anyhow::Result<Job> {
        let [model, decisions, log] =
            [&self.model, &self.decisions, &self.log].map(Option::as_deref);
        let mut job = match self.inline {
            Some(Goal::Size) => Job::inline_for_size(Inlining { model, decisions, log })?,
            None => Job::default(),
        };
        if let Some(folder) = &self.profile_generate {
            let cache = cache()?;
            let (copies, epoch) =
                (self.copies.unwrap_or_default(), dwindle_profile::units_epoch(&cache)?);
            job = job.with_pgo(Pgo::Generate {
                folder: folder.as_deref(),
                copies,
                units: &cache.folder,
                epoch,
            })?;
        }
        if let Some(given) = &self.profile_use {
            let Prepared { path, footer, fresh } = Prepared::new(given, compiler.llvm, &cache()?)?;
            ensure!(
                footer.copies.is_some() || compiler.family == Family::Clang,
                "{} is not from `dwindle cargo --profile-generate`, or was merged with -sparse; plain \
                 cargo gives functions other names, so its profiles do not apply",
                text::path(given)
            );
            fresh.iter().for_each(|profile| warn_of_gaps(profile, given));
            job = job.with_pgo(Pgo::Use { profile: &path, footer, usage: None })?;
        }
        Ok(job.alone())
    }
}

pub fn cache() -> anyhow::Result<Cache> {
    Cache::from_environment().context("PGO needs a cache folder: set HOME or DWINDLE_CACHE_DIR")
}

/// Without shapes a profile works, but no better than it does in a stock compiler.
pub fn warn_of_gaps(profile: &Profile, path: &Path) {
    let path = text::path(path);
    match (profile.copies(), profile.shapeless()) {
        (None, _) => complain(format_args!(
            "warning: {path} is not from `--profile-generate`, or was merged with -sparse, so it \
             loses counts as in a stock build"
        )),
        (_, 0) => {}
        (_, count) => complain(format_args!(
            "warning: {count} functions in {path} have no shapes, and may lose counts: build \
             all code with `--profile-generate`, and run `dwindle pgo merge` where you built it"
        )),
    }
    let mut blends = profile.blends();
    if let Some(first) = blends.next() {
        complain(format_args!(
            "warning: {path} adds up runs of different versions of {first:?} and {} more, which \
             get no counts: delete the older profiles, or keep apart those of programs whose \
             sources share a name",
            blends.count()
        ));
    }
}

/// Code that is optimized for speed is left to LLVM, which should not come as a surprise.
pub fn warn_of_speed_level(level: &str, cure: &str) {
    if matches!(level, "" | "1" | "2" | "3" | "fast") {
        complain(format_args!("warning: the learned inliner changes only code built with {cure}"));
    }
}

/// Returns only if the program cannot be started.
fn become_program(command: &mut Command) -> anyhow::Error {
    let cause = command.exec();
    Error::CannotRun { program: command.get_program().into(), cause }.into()
}
