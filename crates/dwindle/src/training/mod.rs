//! `train corpus`, `train fit`, `train eval` and `tune`.

mod chart;
mod eval;
mod fit;
pub mod tune;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use clap::{Args, Subcommand, ValueEnum};
use dwindle_plugin::database;
use dwindle_train::{Program, Subject, Toolchain, capture};
use serde_json::json;

use crate::cli::Style;
use crate::report::{conclude, text};
use crate::{scratch, wrap};

#[derive(Args)]
pub struct Flags {
    #[command(subcommand)]
    step: Step,
}

#[derive(Subcommand)]
enum Step {
    /// Capture one program's modules from before inlining
    #[command(
        after_help = "Examples:\n  dwindle train corpus build/compile_commands.json -o corpus/app\n  \
                            dwindle train corpus Cargo.toml -o corpus/tool -- --bin tool"
    )]
    Corpus(CorpusFlags),
    /// Learn a model from linked sizes; run it again to resume
    #[command(after_help = "Example:\n  dwindle train fit corpus -o ours.model")]
    Fit(fit::Flags),
    /// Compare a model with -Oz and with the best -inline-threshold
    #[command(
        after_help = "Example:\n  dwindle train eval others --model ours.model --chart sizes.svg"
    )]
    Eval(eval::Flags),
    /// What each task of `fit --slurm` runs
    #[command(hide = true)]
    Task { file: PathBuf, index: usize },
}

#[derive(Args)]
struct CorpusFlags {
    /// A compile_commands.json or a Cargo.toml, or its folder
    project: PathBuf,
    /// A new folder for this program
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Take only the commands whose source or output path contains this
    #[arg(long, value_name = "TEXT")]
    only: Vec<String>,
    /// The kinds of link-time optimization to build it with [default: the project's own]
    #[arg(long, value_enum, value_delimiter = ',')]
    lto: Vec<Lto>,
    /// Leave Rust's standard library out of full LTO: quicker, and less exact
    #[arg(long)]
    no_library: bool,
    /// The clang that builds the modules [default: clang, or clang-N if they are newer]
    #[arg(long, value_name = "PROGRAM")]
    clang: Option<PathBuf>,
    /// For `cargo build`
    #[arg(last = true, value_name = "CARGO-ARGS")]
    cargo: Vec<String>,
}

// How captured programs are built. As a doc comment, this would be the title of `tune --help`.
#[derive(Args)]
struct BuildFlags {
    /// The clang that builds the modules [default: clang, or clang-N if they are newer]
    #[arg(long, value_name = "PROGRAM")]
    clang: Option<PathBuf>,
    /// Link without folding identical code
    #[arg(long)]
    no_icf: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Lto {
    Off,
    /// ThinLTO within each crate, which is cargo's default
    Local,
    Thin,
    Full,
}

impl From<&Lto> for dwindle_train::Lto {
    fn from(lto: &Lto) -> Self {
        match lto {
            Lto::Off => Self::Off,
            Lto::Local => Self::Local,
            Lto::Thin => Self::Thin,
            Lto::Full => Self::Full,
        }
    }
}

/// Programs, and the ways to build each.
#[derive(Args)]
struct SubjectFlags {
    /// Captured programs, or folders of them
    #[arg(required = true, value_name = "CORPUS")]
    corpus: Vec<PathBuf>,
    /// The kinds of link-time optimization to build with [default: as each was captured]
    #[arg(long, value_enum, value_delimiter = ',')]
    lto: Vec<Lto>,
    #[command(flatten)]
    build: BuildFlags,
}

impl BuildFlags {
    /// One for each kind of LTO: those chosen, or else the program's own.
    fn subjects<'a>(
        &self,
        tools: &'a Toolchain,
        program: &'a Program,
        chosen: &[Lto],
    ) -> Vec<Subject<'a>> {
        let kinds = program.lto(&chosen.iter().map(Into::into).collect::<Vec<_>>());
        kinds
            .into_iter()
            .map(|lto| Subject { tools, program, lto, folds: !self.no_icf, counts_imports: false })
            .collect()
    }
}

impl SubjectFlags {
    fn open(&self) -> anyhow::Result<(Toolchain, Vec<Program>)> {
        let programs = Program::open_all(&self.corpus)?;
        let llvm = programs.iter().map(Program::llvm).max().unwrap_or_default();
        Ok((Toolchain::for_modules(llvm, self.build.clang.as_deref())?, programs))
    }

    /// Grouped by kind of LTO.
    fn subjects<'a>(&self, tools: &'a Toolchain, programs: &'a [Program]) -> Vec<Subject<'a>> {
        let each = programs.iter().map(|program| self.build.subjects(tools, program, &self.lto));
        let mut subjects: Vec<_> = each.flatten().collect();
        subjects.sort_by_key(|subject| subject.lto);
        subjects
    }
}

pub fn run(flags: &Flags, style: Style) -> anyhow::Result<ExitCode> {
    match &flags.step {
        Step::Corpus(flags) => capture(flags, style),
        Step::Fit(flags) => fit::run(flags, style),
        Step::Eval(flags) => eval::run(flags, style),
        Step::Task { file, index } => {
            Ok(dwindle_train::run_task(file, *index).map(|()| ExitCode::SUCCESS)?)
        }
    }
}

fn capture(flags: &CorpusFlags, style: Style) -> anyhow::Result<ExitCode> {
    let CorpusFlags { project, output, only, lto, no_library, clang, cargo } = flags;
    let inside = ["compile_commands.json", "Cargo.toml"].map(|name| project.join(name));
    let project = inside.iter().find(|path| path.exists()).unwrap_or(project);
    let lto: Vec<_> = lto.iter().map(Into::into).collect();
    let is_rust = project.extension().is_some_and(|extension| extension == "toml");
    let folder = std::path::absolute(project)?.with_file_name("");
    let llvm = if is_rust && folder.is_dir() { wrap::cargo::compiler_in(&folder)?.llvm } else { 0 };
    let tools = &Toolchain::for_modules(llvm, clang.as_deref())?;
    let destination = &capture::Destination::new(output)?;
    scratch::remove_on_signal(destination.draft());
    let request = capture::Request { tools, project, output: destination, lto: &lto };
    let program = if is_rust {
        ensure!(only.is_empty(), "--only is for compile_commands.json; give cargo `-- --bin NAME`");
        let command = wrap::cargo::command(wrap::rustc::CAPTURE)?;
        capture::from_cargo(&request, command, cargo, !no_library)?
    } else {
        ensure!(cargo.is_empty(), "arguments after `--` are for a Cargo.toml");
        let is_json = project.extension().is_some_and(|extension| extension == "json");
        ensure!(is_json, "{}: name a compile_commands.json or a Cargo.toml", text::path(project));
        let mut entries = database::read(project)?;
        for entry in &mut entries {
            entry.arguments = crate::response::expand_command(&entry.directory, &entry.arguments)?;
        }
        let first = entries.first().map_or(&[][..], |entry| &entry.arguments);
        if let Some(level) = first.iter().rev().find_map(|word| word.strip_prefix("-O")) {
            wrap::warn_of_speed_level(level, "-Oz or -Os");
        }
        capture::from_compile_commands(&request, entries, only)?
    };
    let modules = program.module_count();
    conclude(
        style,
        json!({ "modules": modules }),
        &format!("{}: {modules} modules\n", text::path(output)),
    )
}

/// Before hours of work, and not after.
fn check_output(path: &Path) -> anyhow::Result<()> {
    ensure!(!path.is_dir(), "{}: is a folder", text::path(path));
    let draft = tempfile::tempfile_in(path.with_file_name("."));
    draft.map(drop).with_context(|| format!("cannot write {}", text::path(path)))
}

/// A ratio of sizes, as a change.
fn percent(ratio: f64) -> String {
    format!("{:+.1}%", (ratio - 1.0) * 100.0)
}
